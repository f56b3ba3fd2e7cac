"""Find tools that a model could not tell apart. Each is compared with a bounded number of others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .reading import Definition, Fault, properties_of
from .words import keywords, word_set

RARE_WORDS = 4  # Similar tools share their rarest words, so a tool is compared only with those that do.
NEIGHBOURS = 12
CONTRASTS = word_set("all not no only multiple several many batch 所有 全部 批量")


class ToolKeywords(NamedTuple):
    """The meaningful words of a tool's name, description and parameter names."""

    tool: Definition
    name: frozenset[str]
    text: frozenset[str]
    parameters: frozenset[str]


def faults(tools: list[Definition]) -> Iterator[list[Fault]]:
    """For each tool, its clash with an earlier one."""
    summaries = list(_tool_keywords(tools))
    uses = Counter(word for one in summaries for word in one.text)
    earlier: dict[object, list[ToolKeywords]] = defaultdict(list)
    names = set()
    for one in summaries:
        rare = sorted((uses[word], word) for word in one.text if uses[word] > 1)[:RARE_WORDS]
        keys = [one.text, ("name", one.name), *rare] if one.text else []
        similar = next((other.tool for key in keys for other in earlier[key][-NEIGHBOURS:] if _alike(one, other)), None)
        if (name := (one.tool.server, one.tool.label)) in names and one.tool.name:
            yield [("duplicate-name", "name", "An earlier tool has the same name.", "Rename or remove one.")]
        elif similar:
            better = (
                f'Merge them, or say when each applies: "Use this for <case>. For <other case>, use {similar.label}."'
            )
            yield [("similar-tools", "description", f"A model could not tell it from {similar.label}.", better)]
        else:
            yield []
        names.add(name)
        for key in keys:
            earlier[key].append(one)


def _tool_keywords(tools: list[Definition]) -> Iterator[ToolKeywords]:
    """Each tool's keywords, ignoring a version number in its name and any sentence that three tools repeat."""
    texts = [re.split(r"\.\s|[。\n]", tool.text) for tool in tools]
    repeats = Counter(sentence for sentences in texts for sentence in set(sentences) if sentence)
    for tool, sentences in zip(tools, texts, strict=True):
        own = " ".join(sentence for sentence in sentences if repeats[sentence] < 3).strip() or tool.text
        name = keywords(re.sub(r"v?\d{1,9}$", "", tool.label)) - {"search"}
        yield ToolKeywords(tool, name, keywords(own), keywords(" ".join(properties_of(tool.schema))))


def _alike(a: ToolKeywords, b: ToolKeywords) -> bool:
    differ = a.text ^ b.text
    if "search" in differ and a.parameters != b.parameters:
        return False  # One tool fetches by a key, and the other searches.
    if not (differ := differ - {"search"}):
        return True
    if len(differ) > len(a.text & b.text):
        return False
    if differ & (CONTRASTS | (a.parameters ^ b.parameters)) or re.search(r"\d", "".join(differ)):
        return False  # They differ as "by id" does from "by email", or "SHA-1" from "SHA-256".
    if any(not x.tool.label.isalpha() and x.tool.label in y.tool.text for x, y in ((a, b), (b, a))):
        return False  # One description names the other tool, and so says how they relate.
    # The tools are alike if neither name has a word that the other tool lacks.
    return a.name <= b.name | b.text and b.name <= a.name | a.text
