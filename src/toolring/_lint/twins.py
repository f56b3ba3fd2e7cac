"""Find tools that a model could not tell apart. Each is compared with a bounded number of others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .reading import Definition, Fault, properties_of
from .words import gist, listed

RARE_WORDS = 4  # Two tools that say the same share their rarest words.
NEIGHBOURS = 12
CONTRASTS = listed("all not no only multiple several many batch 所有 全部 批量")


class Gist(NamedTuple):
    tool: Definition
    name: frozenset[str]
    text: frozenset[str]
    parameters: frozenset[str]


def faults(tools: list[Definition]) -> Iterator[list[Fault]]:
    """For each tool, its clash with an earlier one."""
    gists = list(_gists(tools))
    uses = Counter(word for one in gists for word in one.text)
    earlier: dict[object, list[Gist]] = defaultdict(list)
    names = set()
    for one in gists:
        rare = sorted((uses[word], word) for word in one.text if uses[word] > 1)[:RARE_WORDS]
        keys = [one.text, ("name", one.name), *rare] if one.text else []
        twin = next((other.tool for key in keys for other in earlier[key][-NEIGHBOURS:] if _alike(one, other)), None)
        if (name := (one.tool.server, one.tool.label)) in names and one.tool.name:
            yield [("duplicate-name", "name", "An earlier tool has the same name.", "Rename or remove one.")]
        elif twin:
            better = f'Merge them, or say when each applies: "Use this for <case>. For <other case>, use {twin.label}."'
            yield [("similar-tools", "description", f"A model could not tell it from {twin.label}.", better)]
        else:
            yield []
        names.add(name)
        for key in keys:
            earlier[key].append(one)


def _gists(tools: list[Definition]) -> Iterator[Gist]:
    """Without a name's version, or a sentence that three tools repeat, such as a note on their service."""
    texts = [re.split(r"\.\s|[。\n]", tool.text) for tool in tools]
    repeats = Counter(sentence for sentences in texts for sentence in set(sentences) if sentence)
    for tool, sentences in zip(tools, texts, strict=True):
        own = " ".join(sentence for sentence in sentences if repeats[sentence] < 3).strip() or tool.text
        name = gist(re.sub(r"v?\d{1,9}$", "", tool.label)) - {"search"}
        yield Gist(tool, name, gist(own), gist(" ".join(properties_of(tool.schema))))


def _alike(a: Gist, b: Gist) -> bool:
    differ = a.text ^ b.text
    if "search" in differ and a.parameters != b.parameters:
        return False  # One gets by a key, the other searches.
    if not (differ := differ - {"search"}):
        return True
    if len(differ) > len(a.text & b.text):
        return False
    if differ & (CONTRASTS | (a.parameters ^ b.parameters)) or re.search(r"\d", "".join(differ)):
        return False  # "By id" and "by email"; "SHA-1" and "SHA-256".
    if any(not x.tool.label.isalpha() and x.tool.label in y.tool.text for x, y in ((a, b), (b, a))):
        return False  # One says how it relates to the other.
    return a.name <= b.name | b.text and b.name <= a.name | a.text  # Neither name adds anything.
