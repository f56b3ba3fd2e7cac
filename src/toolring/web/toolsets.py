"""An agent's tools as the page lists them, and as its switches and edited descriptions leave them."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

from .._util.jsontext import Json
from ..agent import Agent, config_of
from ..mcp.client import noting_failures
from ..messages import ToolSpec
from ..messages.sizes import tool_size
from ..session import Session
from ..tools.executor import Executor
from ..tools.policy import Policy
from ..tools.tool import Tool, with_changes
from ..tools.toolset import Toolset

IsOn = Callable[[Tool], bool]


def as_chosen(toolset: Toolset, is_on: IsOn, descriptions: Mapping[str, str]) -> Toolset:
    """The choices hold for the tools on demand too, so that a search finds only what is on, by its edited words."""

    def edited(tool: Tool) -> Tool:
        return with_changes(tool, description=descriptions[tool.name]) if tool.name in descriptions else tool

    on_demand = {name: edited(tool) for name, tool in toolset.on_demand.items() if is_on(tool)}
    return Toolset(map(edited, filter(is_on, toolset.given)), on_demand)


async def listing(agent: Agent, session: Session, is_on: IsOn, descriptions: Mapping[str, str]) -> Json:
    """Every tool as it would be at the next step, and the MCP servers whose tools are missing."""
    with noting_failures() as failures:
        toolset = await config_of(agent).tools()(Executor(session, Policy()).context_for())

    def row(tool: Tool) -> Json:
        spec = ToolSpec(tool.name, descriptions.get(tool.name, tool.description), tool.schema)
        return asdict(spec) | {
            "on": is_on(tool),
            "edited": spec.description != tool.description,
            "tokens": tool_size(spec),
            "asks": bool(tool.approval),
            "on_demand": tool.name in toolset.on_demand,
        }

    return {
        "tools": [row(tool) for tool in (*toolset.given, *toolset.on_demand.values())],
        "failed_servers": [{"name": name, "reason": reason} for name, reason in sorted(failures)],
    }
