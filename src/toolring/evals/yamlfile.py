"""YAML in which every value knows its line, and `no`, `007` and dates stay the text that was typed."""

import difflib
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

import yaml

from .._util import jsontext
from ..errors import ConfigError

MOST_BYTES, MOST_VALUES = 100_000_000, 1_000_000  # An alias counts each time that it is used.
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
HASH = re.compile(r" +#\w")  # As in `prompt: Close issue #42`.
LONGEST_REPEATED = 2000  # Characters.
YES_NO = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
LITERALS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Node(NamedTuple):
    path: Path
    raw: yaml.Node
    place: str = ""  # For a value given in code, which has no line: where it stands, as in cases[0]['calls'].

    def fail(self, message: str) -> NoReturn:
        place = self.place or f"{self.path}, line {self.raw.start_mark.line + 1}"
        raise ConfigError(f"{place}: {message}")

    def _inner(self, raw: yaml.Node, step: str = "") -> "Node":
        return Node(self.path, raw, self.place and self.place + step)

    def text(self) -> str:
        if not isinstance(self.raw, yaml.ScalarNode):
            self.fail("this must be text. If it holds a colon, brace or bracket, put it in quotes.")
        if not (self.raw.style or self.place) and HASH.match(self.raw.end_mark.buffer or "", self.raw.end_mark.pointer):
            self.fail("YAML drops all from ` #` on. Put the text in quotes or, for a comment, a space after the #.")
        return jsontext.clean(self.raw.value)

    def one_of(self, choices: Collection[str], what: str) -> str:
        if (name := self.text()) not in choices:
            meant = difflib.get_close_matches(name.lower(), choices, 1)
            cure = f"Did you mean {meant[0]}?" if meant else f"There are: {', '.join(choices) or 'none'}."
            self.fail(f"there is no {what} {name!r:.80}. {cure}")
        return name

    def flag(self) -> bool:
        return YES_NO[word] if (word := self.text().lower()) in YES_NO else self.fail("write true or false.")

    @property
    def is_map(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

    @property
    def is_quoted(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode) and bool(self.raw.style)

    def items(self) -> list["Node"]:
        """A list's. Any other value is a list of one, and an empty one of none."""
        if isinstance(self.raw, yaml.SequenceNode):
            return [self._inner(raw, f"[{at}]") for at, raw in enumerate(self.raw.value)]
        return [self] if self.raw.value != "" else []

    def fields(self, known: Collection[str] | None = None, what: str = "key") -> dict[str, "Node"]:
        if not self.is_map and self.raw.value != "":
            self.fail(f"this must be `{what}: value` pairs, with a space after each colon.")
        found: dict[str, Node] = {}
        merges: list[Node] = []
        for key, value in ((self._inner(key), self._inner(value, f"[{key.value!r}]")) for key, value in self.raw.value):
            if key.text() in found:
                key.fail(f"{key.text()!r:.80} is given twice. Remove one, or begin a new list item with `- `.")
            if key.text() == "<<" and not key.is_quoted:
                merges += value.items()
            else:
                found[key.text() if known is None else key.one_of(known, what)] = value
        for merged in merges:
            found = merged.fields(known, what) | found
        return found

    def json(self) -> str:
        """Only what JSON would read as a number, true, false or null becomes one. 1.10 keeps its zero."""
        if self.is_map:
            return "{" + ",".join(f"{jsontext.dumps(key)}:{node.json()}" for key, node in self.fields().items()) + "}"
        if not isinstance(self.raw, yaml.ScalarNode):
            return "[" + ",".join(node.json() for node in self.items()) + "]"
        if self.raw.style:
            return jsontext.dumps(self.text())
        return text if NUMBER.fullmatch(text := self.text()) else jsontext.dumps(LITERALS.get(text.lower(), text))


def _size(node: Node, sizes: dict[yaml.Node, tuple[int, int]], depth: int = 0) -> tuple[int, int]:
    """Its characters and its values with every alias written out, found without writing one out."""
    raw = node.raw
    if raw not in sizes and depth <= jsontext.MAX_DEPTH:
        inner = [one for pair in raw.value for one in pair] if isinstance(raw, yaml.MappingNode) else raw.value
        each = (
            [(len(inner), 0)]
            if isinstance(inner, str)
            else [_size(node._replace(raw=one), sizes, depth + 1) for one in inner]
        )
        sizes[raw] = sum(characters for characters, _ in each), 1 + sum(values for _, values in each)
    if raw not in sizes or sizes[raw][0] > MOST_BYTES or sizes[raw][1] > MOST_VALUES:
        limits = f"{MOST_BYTES:,} bytes, {MOST_VALUES:,} values or {jsontext.MAX_DEPTH} levels"
        node.fail(f"this is over {limits}. Check its aliases.")
    return sizes[raw]


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return not (isinstance(data, str) and len(data) > LONGEST_REPEATED)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # `Node.json` reads more spellings as numbers and literals than YAML does.
        is_ambiguous = NUMBER.fullmatch(text) or text.lower() in LITERALS
        style = "|" if "\n" in text else "'" if is_ambiguous else None
        needs_escapes = not text.replace("\n", "").isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_escapes else style)


_Dumper.add_representer(str, _Dumper.represent_text)


def written(value: object) -> str:
    """YAML that `read` reads back to the letter. A long text that comes again is written once, with an alias."""
    texts: dict[str, str] = {}

    def shared(one: object) -> object:
        if isinstance(one, dict):
            return {key: shared(inner) for key, inner in one.items()}
        if isinstance(one, list):
            return [shared(inner) for inner in one]
        return texts.setdefault(one, one) if isinstance(one, str) else one

    _size(from_value(value, "The file of cases"), {})
    text = yaml.dump(shared(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    # YAML lets invisible signs stand, such as those that reverse a line. All of them are within double quotes.
    return text.translate({ord(sign): f"\\U{ord(sign):08x}" for sign in set(text) - {"\n"} if not sign.isprintable()})


def from_value(value: object, place: str) -> Node:
    """Read dicts and lists from code as if they stood in a file in the current folder."""

    def raw(one: object, depth: int) -> yaml.Node:
        if depth > jsontext.MAX_DEPTH:
            raise ConfigError(f"{place} is nested more than {jsontext.MAX_DEPTH} deep. Flatten it.")
        if isinstance(one, Mapping):
            return yaml.MappingNode("", [(raw(key, depth + 1), raw(inner, depth + 1)) for key, inner in one.items()])
        if isinstance(one, list | tuple):
            return yaml.SequenceNode("", [raw(inner, depth + 1) for inner in one])
        if isinstance(one, str):
            return yaml.ScalarNode("", one, style='"')
        if isinstance(one, int | float | None):
            return yaml.ScalarNode("", jsontext.dumps(one))
        raise ConfigError(f"{place} may hold dicts, lists, text, numbers and None, but not a {type(one).__name__}.")

    return Node(Path("cases"), raw(value, 0), place)


def read(path: Path) -> Node:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ConfigError(f"{path} is over {MOST_BYTES:,} bytes. Split it.")
        raw = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        cure = "Indent evenly with spaces, and quote text that holds `: ` or begins with a sign."
        raise ConfigError(f"{path}, line {line}: {error.problem}{begun}. {cure}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} must be saved as UTF-8, with no control characters.") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested more than {jsontext.MAX_DEPTH} deep. Flatten it.") from None
    if raw is None:
        raise ConfigError(f"{path} is empty. Begin with `cases:`.")
    _size(Node(path, raw), {})
    return Node(path, raw)
