"""`toolring tools`."""

from typing import Any

import click

from .._util.jsontext import counted, shorten
from ..messages import ToolSpec
from ..messages.sizes import tool_size
from ..tools.tool import Tool
from .settings import Settings, json_option, store_option, tool_options
from .terminal import show, show_json, stdout_kept_clear
from .toolkit import listed, switched_off, tools_for


@click.command()
@tool_options
@store_option
@json_option
def tools(store: str, as_json: bool, web: bool | None, **flags: Any) -> None:
    """List the tools, with what each costs in tokens a request."""
    with stdout_kept_clear():
        found = listed(tools_for(Settings(web=True, **flags), store))
    off = switched_off(Settings(web=bool(web)), found)
    if as_json:
        described = [{"name": t.name, "description": t.description, "schema": t.schema} for t in found]
        show_json(
            [one | {"tokens": _tokens(t), "on": t.name not in off} for one, t in zip(described, found, strict=True)]
        )
    else:
        show_tools(found, off)


def show_tools(found: list[Tool], off: frozenset[str] = frozenset()) -> None:
    width = max((len(tool.name) for tool in found), default=4)
    show(f"{'tool':<{width}}  tokens", "bold")
    for tool in found:
        about = shorten("(with --web) " * (tool.name in off) + tool.description, max(90 - width, 40))
        show(f"{tool.name:<{width}}  {_tokens(tool):>6,}  {about}", "dim" if tool.name in off else None)
    on = [tool for tool in found if tool.name not in off]
    everything = f"; {sum(map(_tokens, found)):,} with all {len(found)}" if off else ""
    show(f"\n{counted(len(on), 'tool')} on: about {sum(map(_tokens, on)):,} tokens in each request{everything}.")


def _tokens(tool: Tool) -> int:
    return tool_size(ToolSpec(tool.name, tool.description, tool.schema))
