"""The tools offered at one step."""

import difflib
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from .._util.jsontext import fingerprint, shorten
from ..errors import ConfigError, ToolError
from ..messages import RESULT_READER, ToolSpec
from ..wires.calls import wire_name
from .read_result import read_result
from .tool import Tool, traits_of, with_changes

MOST_NAMED = 30
MOST_INSTRUCTIONS = 20_000  # Characters, for all sources together.


class SourceTool(Tool):
    """A tool that carries its source's instructions, so that they are sent whenever it is offered, by any route."""

    instructions = ""  # Labelled with the source's name.


@cache
def _reader() -> Tool:
    return with_changes(Tool(function=read_result, idempotent=True), undoable=True)


def _settings(tool: Tool) -> dict[str, object]:
    return {name: value for name, value in vars(tool).items() if not name.startswith("_")}


def _instructions_for(tools: Iterable[Tool]) -> str:
    """Sorted, so that the order of the tools does not change the system prompt, and with it the cache."""
    texts = sorted({tool.instructions for tool in tools if isinstance(tool, SourceTool) and tool.instructions})
    if not texts:
        return ""
    kept = [text for text, end in zip(texts, accumulate(map(len, texts)), strict=True) if end <= MOST_INSTRUCTIONS]
    left_out = [f"[Left out for lack of room: those of {len(texts) - len(kept)} more.]"] if kept != texts else []
    return "\n\n".join(["The servers that provide your tools say this of how to use them.", *kept, *left_out])


class Toolset:
    """Tools by the names that the model sees. A name that a provider would refuse gets a stable alias."""

    def __init__(self, tools: Iterable[Tool], on_demand: dict[str, Tool] | None = None) -> None:
        self.on_demand = on_demand or {}  # Those that the model may load, by their own names.
        self._by_own_name: dict[str, Tool] = {}
        for tool in tools:
            if _settings(self._by_own_name.setdefault(tool.name, tool)) != _settings(tool):
                raise ConfigError(f'Two tools are called {tool.name}. Rename one with tool(name="...").')
        if RESULT_READER in self._by_own_name:
            raise ConfigError('The name read_result is taken by the loop. Rename yours with tool(name="...").')
        if self._by_own_name:
            self._by_own_name[RESULT_READER] = _reader()
        self.offered: dict[str, Tool] = {}
        for name, tool in self._by_own_name.items():
            alias = wire_name(name)
            if alias != name and (alias in self._by_own_name or alias in self.offered or not name.isascii()):
                alias = f"{alias[:55]}_{fingerprint(name)[:8]}"
            self.offered[alias] = tool
        self.specs = tuple(ToolSpec(alias, tool.description, tool.schema) for alias, tool in self.offered.items())
        # A tool answers to its own name as well as to its alias.
        self.writing = frozenset(name for name, tool in (self._by_own_name | self.offered).items() if tool.writes)
        self.secrets = tuple(key for tool in self.offered.values() for key in traits_of(tool).secrets)
        self.instructions = _instructions_for(self.offered.values())  # For the system prompt.

    @property
    def given(self) -> list[Tool]:
        """The offered tools without `read_result`, which is the loop's own and comes with any other."""
        return [tool for name, tool in self.offered.items() if name != RESULT_READER]

    def get(self, name: str) -> Tool | None:
        return self.offered.get(name) or self._by_own_name.get(name)

    def find(self, name: str) -> Tool:
        if tool := self.get(name):
            return tool
        names = list(self.offered)
        nearest = difflib.get_close_matches(name[:128], names, 1)
        guess = f" Did you mean {nearest[0]}?" if nearest else ""
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        listed = f"The tools are: {', '.join(names[:MOST_NAMED])}{more}." if names else "No tools are offered."
        raise ToolError(f"There is no tool called {shorten(name, 80)!r}.{guess} {listed}")
