"""The tools that the flags ask for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._util.home import home
from .._util.loops import wait_for
from ..errors import ConfigError
from ..tools.context import Context
from ..tools.sources import Source, gathered
from ..tools.tool import Tool, with_changes
from .settings import Settings, is_file
from .situation import has_worked_in_folder
from .toolfile import load_tools

MOST_OFFERED = 100  # With more, the user's tools are loaded on demand. Some providers refuse over 128.


class _Without:
    """A server's tools, less those that are turned off."""

    def __init__(self, source: Source, names: tuple[str, ...]) -> None:
        self.name, self._source, self._names = source.name, source, set(names)

    async def list_tools(self, ctx: Context | None = None) -> list[Tool]:
        tools = await self._source.list_tools(ctx)
        return [tool for tool in tools if not {tool.name, f"{self.name}__{tool.name}"} & self._names]


def _after_a_folder(ctx: Context) -> bool:
    return has_worked_in_folder(ctx.session)


def tools_for(settings: Settings, store: str, web_asks: bool | Callable[..., bool] = _after_a_folder) -> list[Any]:
    """What an Agent takes as `tools`. With a folder, network calls always ask; without one, `web_asks` decides."""
    from .. import toolbox

    stored = [store + suffix for suffix in ("", "-wal", "-shm", "-journal", "-lock")]
    protected = [str(home()), *stored, *settings.tools, *filter(is_file, settings.mcp)]
    own = [tool for path in dict.fromkeys(settings.tools) for tool in load_tools(Path(path))]
    servers = mcp_servers(settings.mcp)
    built_in = [*toolbox.file_tools(settings.folder, protect=protected), *toolbox.reckoning_tools(settings.folder)]
    if settings.web:  # A page could tell the model to send a private file away in a URL.
        built_in += [with_changes(tool, approval=bool(settings.folder) or web_asks) for tool in toolbox.network_tools()]
    replaced = {tool.name for tool in own}
    built_in = [tool for tool in built_in if tool.name not in replaced]
    reflection = [tool for tool in toolbox.reflection_tools() if tool.name not in replaced]
    everything = listed([*own, *servers, *built_in, *reflection])
    require_known(settings.without, everything)
    added = [*(t for t in own if t.name not in settings.without), *(_Without(s, settings.without) for s in servers)]
    finders = {tool.name for tool in reflection} - set(settings.without)
    if len(everything) - len(settings.without) > MOST_OFFERED and len(finders) == 2:
        added, reflection = [], toolbox.reflection_tools(added)
    return [*added, *(t for t in (*built_in, *reflection) if getattr(t, "name", None) not in settings.without)]


def require_known(without: tuple[str, ...], tools: list[Tool]) -> None:
    """A misspelt name would leave its tool on."""
    names = [tool.name for tool in tools]
    if unknown := [name for name in without if name not in names]:
        raise ConfigError(f"--without {unknown[0]}: there is no such tool. There are {', '.join(names)}.")


def switched_off(settings: Settings, tools: list[Tool]) -> frozenset[str]:
    """Which of all the tools the flags leave out. A user's own `get_weather` needs no --web."""
    from ..toolbox import network_tools

    network = set() if settings.web else {tool.name for tool in network_tools()}
    built_in = {tool.name for tool in tools if getattr(tool.function, "__module__", "").startswith("toolring.toolbox")}
    return frozenset({*settings.without, *(network & built_in)})


def mcp_servers(given: tuple[str, ...]) -> list[Source]:
    if not given:
        return []
    from ..mcp import servers_from

    return [server for one in dict.fromkeys(given) for server in servers_from(one, approval=True)]


def listed(tools: list[Any]) -> list[Tool]:
    """Each tool, with those of servers and those on demand."""
    offered, on_demand = wait_for(gathered(tools))
    return [*offered, *on_demand.values()]
