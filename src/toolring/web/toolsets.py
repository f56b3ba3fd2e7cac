"""An agent's tools as the page lists them, and as its switches and edited descriptions leave them."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

from .._util.jsontext import Json
from ..agent import Agent
from ..mcp.client import noting_failures
from ..messages import ToolSpec
from ..messages.sizes import tool_size
from ..session import Session
from ..tools.context import Context
from ..tools.tool import Tool, traits_of

IsOn = Callable[[Tool], bool]


def as_chosen(agent: Agent, is_on: IsOn, descriptions: Mapping[str, str]) -> Agent:
    """The choices hold for the tools on demand too, so that a search finds only what is on, by its edited words."""

    def change(tool: Tool, ctx: Context) -> Tool | None:
        if not is_on(tool):
            return None
        return tool.replace(description=descriptions[tool.name]) if tool.name in descriptions else tool

    return agent.adjust_tools(change)


async def listing(agent: Agent, session: Session, is_on: IsOn, descriptions: Mapping[str, str]) -> Json:
    """Every tool as it would be at the next step, and the MCP servers whose tools are missing."""
    with noting_failures() as failures:
        tools = await agent.alist_tools(session=session)

    def row(tool: Tool) -> Json:
        spec = ToolSpec(tool.name, descriptions.get(tool.name, tool.description), tool.schema)
        return asdict(spec) | {
            "on": is_on(tool),
            "edited": spec.description != tool.description,
            "tokens": tool_size(spec),
            "asks": bool(tool.approval),
            "folder": traits_of(tool).folder,
            "on_demand": tool.on_demand,
        }

    return {
        "tools": [row(tool) for tool in tools],
        "failed_servers": [
            {"name": server.name, "reason": reason, "login": login} for server, reason, login in failures
        ],
    }
