"""From an Agent's `tools=` to the tools of each step."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from .._util import threads
from ..errors import ConfigError
from ..messages import RESULT_READER
from .context import Context, scope_of
from .hints import signature_of
from .signature import context_parameters
from .tool import Tool, as_tool, options_of, with_changes
from .toolset import Toolset


@runtime_checkable
class Source(Protocol):
    """Tools that live elsewhere, such as on an MCP server."""

    name: str

    async def list_tools(self, ctx: Context | None = None) -> list[Tool]:
        """Called at every step. It gives the same objects until they change, and does not raise for being down."""


class OnDemand:
    """Tools that the model is not offered until it loads them with `get_tool_help`."""

    def __init__(self, tools: Iterable[Any]) -> None:
        self.items = _items(tools, {})


Item = Tool | Source | OnDemand


ToolChooser = Callable[[Context], Awaitable[Toolset]]  # Gives the tools of one step.


@dataclass(frozen=True)
class Adjusted:
    """An Agent's `tools=` after `Agent.adjust_tools`."""

    own: Callable[[], ToolChooser]
    change: Callable[[Tool, Context[Any]], Tool | None]

    def for_run(self) -> ToolChooser:
        choose_own = self.own()

        async def choose(ctx: Context) -> Toolset:
            own = await choose_own(ctx)
            on_demand = {tool.name: tool for tool in self._changed(own.on_demand.values(), ctx)}
            return Toolset(self._changed(own.given, ctx), on_demand)

        return choose

    def _changed(self, tools: Iterable[Tool], ctx: Context) -> list[Tool]:
        kept = []
        for tool in tools:
            if (changed := self.change(tool, ctx)) is None:
                continue
            if not isinstance(changed, Tool):
                raise ConfigError(f"The function of adjust_tools returns a Tool or None, not {changed!r:.80}.")
            if changed.name != tool.name:  # A session knows its loaded and its approved tools by name.
                raise ConfigError(f"adjust_tools cannot rename {tool.name} to {changed.name}.")
            kept.append(changed)
        return kept


def choosers_for(tools: Any) -> Callable[[], ToolChooser]:
    """Check an Agent's `tools=`. The result is called once for each run."""
    return (tools if isinstance(tools, Adjusted) else AgentTools(tools)).for_run


class AgentTools:
    """An Agent's `tools=`, checked: a list, or a function that returns one."""

    def __init__(self, tools: Any) -> None:
        if isinstance(tools, Tool) or options_of(tools) is not None or (callable(tools) and not _takes_context(tools)):
            raise ConfigError("tools must be a list, such as tools=[get_weather], or a function of the Context.")
        self._choose: Callable[[Context], Any] | None = tools if callable(tools) else None
        self._items = [] if callable(tools) else _items(tools, {})
        own = Toolset(item for item in self._items if isinstance(item, Tool))
        self._fixed = own if not self._choose and all(isinstance(item, Tool) for item in self._items) else None

    def for_run(self) -> ToolChooser:
        made: dict[int, tuple[Any, Item]] = {}

        async def choose(ctx: Context) -> Toolset:
            if self._fixed:
                return self._fixed
            items = _items(await threads.call(self._choose, ctx), made) if self._choose else self._items
            offered, hidden = await gathered(items, ctx)
            loaded = [hidden.pop(name) for name in scope_of(ctx).journal.conversation.loaded if name in hidden]
            return Toolset([*offered, *loaded], hidden)

        return choose


def _takes_context(function: Callable[..., Any]) -> bool:
    signature = signature_of(function)
    try:
        name = next(iter(signature.bind(None).arguments))
    except TypeError:
        return False
    untyped = signature.parameters[name].annotation in (inspect.Parameter.empty, Any, "Any", object)
    return untyped or name in context_parameters(function)


def _items(tools: Any, made: dict[int, tuple[Any, Item]]) -> list[Item]:
    """`made` saves reading the same function at every step. It holds each one, so that its id stays its own."""
    if isinstance(tools, str | dict) or not isinstance(tools, Iterable):
        raise ConfigError(f"tools must be a list of functions, not a {type(tools).__name__}.")
    items = []
    for given in tools:
        if id(given) not in made:
            made[id(given)] = given, _item(given)
        items.append(made[id(given)][1])
    return items


def _item(given: Any) -> Item:
    if isinstance(given, dict):
        raise ConfigError(
            "A JSON definition cannot be a tool: it has no function. Write Tool(name=, description=, schema=, "
            "function=). A tool that the provider runs itself goes in server_tools."
        )
    if inspect.isroutine(given) or isinstance(given, Tool):
        return as_tool(given)
    if isinstance(given, Source | OnDemand):
        return given
    return as_tool(given.as_tool() if hasattr(given, "as_tool") else given)


async def gathered(items: list[Item], ctx: Context | None = None) -> tuple[list[Tool], dict[str, Tool]]:
    """The offered tools, and by name those on demand. A source's tool gives way when its name is taken."""
    flat = [
        (inner, isinstance(item, OnDemand))
        for item in items
        for inner in (item.items if isinstance(item, OnDemand) else [item])
    ]
    sources = {id(item): item for item, _ in flat if not isinstance(item, Tool | OnDemand)}
    lists = dict(zip(sources, await asyncio.gather(*(one.list_tools(ctx) for one in sources.values())), strict=True))
    taken = {RESULT_READER, *(item.name for item, _ in flat if isinstance(item, Tool))}
    counts = Counter([*taken, *(tool.name for tools in lists.values() for tool in tools)])
    offered: list[Tool] = []
    hidden: dict[str, Tool] = {}
    for item, on_demand in flat:
        for tool in [item] if isinstance(item, Tool) else lists.pop(id(item), []):
            if not isinstance(item, Tool | OnDemand):
                name = alias = f"{item.name}__{tool.name}" if counts[tool.name] > 1 else tool.name
                while name in taken:
                    counts[alias] += 1
                    name = f"{alias}_{counts[alias] + 1}"
                taken.add(name)
                tool = tool if name == tool.name else with_changes(tool, name=name)
            if on_demand:
                hidden[tool.name] = tool
            else:
                offered.append(tool)
    return offered, {name: tool for name, tool in hidden.items() if all(name != other.name for other in offered)}
