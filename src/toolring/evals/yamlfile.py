"""YAML in which every value knows its line, and `no`, `007` and dates stay the text that was typed."""

import difflib
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

import yaml

from .._util import jsontext
from ..errors import ConfigError

MOST_BYTES = 2_000_000  # An alias counts each time that it is used.
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
HASH = re.compile(r" +#\w")  # As in `prompt: Close issue #42`.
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

    def items(self) -> list["Node"]:
        """A list's. Any other value is a list of one, and an empty one of none."""
        if isinstance(self.raw, yaml.SequenceNode):
            return [self._inner(raw, f"[{at}]") for at, raw in enumerate(self.raw.value)]
        return [self] if self.raw.value != "" else []

    def fields(self, known: Collection[str] | None = None, what: str = "key") -> dict[str, "Node"]:
        if not self.is_map and self.raw.value != "":
            self.fail(f"this must be `{what}: value` pairs, with a space after each colon.")
        found: dict[str, Node] = {}
        for key, value in ((self._inner(key), self._inner(value, f"[{key.value!r}]")) for key, value in self.raw.value):
            if key.text() in found:
                key.fail(f"{key.text()!r:.80} is given twice. Remove one, or begin a new list item with `- `.")
            found[key.text() if known is None or key.text() == "<<" else key.one_of(known, what)] = value
        for merged in found.pop("<<").items() if "<<" in found else ():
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


def _size(path: Path, raw: yaml.Node, sizes: dict[yaml.Node, int], depth: int = 0) -> int:
    """About its bytes with every alias written out, found without writing one out."""
    if raw not in sizes and depth <= jsontext.MAX_DEPTH:
        inner = [one for pair in raw.value for one in pair] if isinstance(raw, yaml.MappingNode) else raw.value
        sizes[raw] = len(inner) + sum(_size(path, one, sizes, depth + 1) for one in inner if not isinstance(one, str))
    if raw not in sizes or sizes[raw] > MOST_BYTES:
        Node(path, raw).fail(f"this is over {MOST_BYTES:,} bytes or {jsontext.MAX_DEPTH} levels. Check its aliases.")
    return sizes[raw]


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
    _size(path, raw, {})
    return Node(path, raw)
