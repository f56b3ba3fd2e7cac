"""One request to a model, in a form that belongs to no wire."""

from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._util.jsontext import Json
from ..messages import Message, Reply, ToolsChanged, ToolSpec
from .workarounds import Workaround

# Takes a body and its headers in place of the host, and returns the body of the response.
ViaBatch = Callable[[list[bytes], Mapping[str, str]], Awaitable[Json]]


@dataclass(frozen=True, slots=True)
class Request:
    """One request to a model, in a form that belongs to no provider."""

    system: str | None
    tools: tuple[ToolSpec, ...]
    messages: Sequence[Message]
    used_ids: Container[str] = ()
    output: Json | None = None  # The final answer must match this schema, if there is one.
    is_output: Callable[[str], bool] = lambda text: False
    # An adapter caches its work on this conversation here. Any change but an append empties the cache.
    memo: dict[object, Any] = field(default_factory=dict)
    # This cache outlives such changes, so whoever uses it must check that an entry still applies.
    lasting_memo: dict[object, Any] = field(default_factory=dict)
    # Each key is the index of the message that the changes precede. It is filled only if `appends_tools` is true.
    tool_changes: Mapping[int, Sequence[ToolsChanged]] = field(default_factory=dict)
    # This is called if the request is billed, but fails or is cancelled. The reply has no parts, and the usage so far.
    on_unfinished: Callable[[Reply], None] = lambda reply: None
    # The indexes of messages that end a prefix which outlasts the clearing of old results, and so is worth caching.
    stable_prefixes: Sequence[int] = ()
    writing_tools: Container[str] = ()  # The names of the tools that are declared with `writes`.
    result_reader: str | None = None  # The name of the tool, if any, that is only for opening partial results.
    tool_choice: str | None = None  # "auto", "required", "none" or a name in `tools`. It overrides the settings.
    # Whether a setting that forces a call applies: this is a step before the turn's first call.
    may_force: bool = False
    grammar: Json | None = None  # The whole reply is held to this schema. Only guided replies have one.
    workarounds: frozenset[Workaround] = frozenset()  # The codec departs from its usual form in these ways.
    via_batch: ViaBatch | None = None

    @property
    def has_tools(self) -> bool:
        return bool(self.tools or self.tool_changes)

    @property
    def forces(self) -> bool:
        return is_forcing(self.tool_choice)


def is_forcing(tool_choice: str | None) -> bool:
    return tool_choice not in (None, "auto", "none")
