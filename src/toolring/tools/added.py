"""An Agent's `tools=` after `Agent.add_tools`."""

from collections.abc import Callable
from typing import Any

from .context import Context
from .sources import Adjusted, ToolChooser, choosers_for
from .toolset import Toolset


def with_added(own: Callable[[], ToolChooser], tools: Any) -> Adjusted:
    added = choosers_for(tools)

    def for_run() -> ToolChooser:
        choose_own, choose_added = own(), added()

        async def choose(ctx: Context) -> Toolset:
            first, second = await choose_own(ctx), await choose_added(ctx)
            return Toolset([*first.given, *second.given], second.on_demand | first.on_demand)

        return choose

    return Adjusted(for_run, lambda tool, ctx: tool)
