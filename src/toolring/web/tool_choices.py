"""The page's switches and edited descriptions, as they stood when a turn began.

A journal holds the tools that the model was offered, but nothing of a tool on demand until it is loaded. So the choices
are stored among the session's remembered settings, just before the prompt.
"""

from collections.abc import Collection, Mapping, Sequence

from .._util.jsontext import Json
from ..agent import Agent
from ..entries import Entry, Failed, Remembered, Setup, Stopped
from ..mcp.client import noting_failures
from ..messages import Reply, ToolsChanged, ToolSpec
from ..session import Session
from .toolsets import IsOn

KEY = "tool_choices"


async def record_choices(
    session: Session, agent: Agent, is_on: IsOn, switched: Collection[str], descriptions: Mapping[str, str]
) -> None:
    """`agent` is the session's own, before any choice."""
    choices = {}
    if switched or descriptions:
        with noting_failures():  # The turn reports a server that fails.
            tools = await agent.alist_tools(session=session)
        choices = {
            tool.name: {
                "own": tool.description,
                "used": descriptions.get(tool.name, tool.description) if is_on(tool) else None,
                "schema": tool.schema,
                "on_demand": tool.on_demand,
            }
            for tool in tools
            if tool.name in switched or tool.name in descriptions
        }
    settings = session.remembered
    if settings.pop(KEY, {}) != choices:
        await session.aremember(settings | ({KEY: choices} if choices else {}))


def recorded_choices(session: Session, prompt: Entry) -> dict[str, Json]:
    """By tool: its `own` description, the one `used` (None: it was off), its `schema`, and `on_demand`."""
    settings: Json = {}
    for entry in session.entries:  # An undo may have taken the entry out of the live ones.
        if entry is prompt:
            break
        if isinstance(entry, Remembered):
            settings = entry.settings
    return dict(settings.get(KEY, {}))


def offered_in(live: Sequence[Entry], turn: slice) -> dict[str, ToolSpec]:
    """Each tool that some request of the turn offered, as it was last described."""
    current: dict[str, ToolSpec] = {}
    offered: dict[str, ToolSpec] = {}
    for at, entry in enumerate(live[: turn.stop]):
        if isinstance(entry, Setup):
            current = {tool.name: tool for tool in entry.tools}
        elif isinstance(entry, ToolsChanged):
            current = {name: tool for name, tool in current.items() if name not in entry.removed}
            current |= {tool.name: tool for tool in entry.added}
        elif at >= turn.start and isinstance(entry, Reply | Failed | Stopped):
            offered |= current
    return offered
