"""The user's own Agent in an evaluation. It keeps all its settings, and only its tools are staged."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._util import threads
from ..billing.budget import Budget
from ..errors import ConfigError
from ..loop.config import Config
from ..messages import Call, ToolResult
from ..providers.base import Provider
from ..session import Session
from ..tools.context import Context
from ..tools.executor import Executor
from ..tools.policy import Policy
from ..tools.sources import ToolChooser
from ..tools.tool import Tool, with_changes
from ..tools.toolset import Toolset
from . import yamlfile
from .cases import FILE_KEYS, Case, Suite, harmless_tools, suite_of
from .staging import Stage

Cases = str | os.PathLike[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any]


class OwnAgent:
    def __init__(self, config: Config, real: bool, approve: bool) -> None:
        self._config, self._real, self._approve = config, real, approve
        self._harmless = [tool.function for tool in harmless_tools().values()]
        self._first: dict[str, Tool] = {}  # The agent has these tools at its first step.

    async def suite(self, cases: Cases, context: Any) -> Suite:
        """Read the cases, and check them against the tools that the agent has at its first step."""
        if isinstance(cases, str | os.PathLike):
            root = yamlfile.read(Path(cases))
        else:
            root = yamlfile.from_value(cases, "cases")
        top = {"cases": root} if isinstance(cases, list | tuple) else root.fields(FILE_KEYS)
        ctx = Executor(Session(), Policy(), context, lambda event: None, Budget(None)).context_for()
        tools = await self._config.tools()(ctx)
        self._first = {tool.name: self._distrusted(tool) for tool in (*tools.given, *tools.on_demand.values())}
        # With no `tools` at all, a file would get the built-in ones.
        suite = suite_of(root, {"tools": yamlfile.from_value([], "tools")} | top, list(self._first.values()))
        if any(case.system is not None for case in suite.cases):
            raise ConfigError("The Agent has its own system prompt. Remove `system` from the cases.")
        return suite

    def config_for(self, case: Case, model: Provider) -> Config:
        stage = Stage(case, self._real, self._approve)

        def staged(tool: Tool) -> Tool:
            tool = self._distrusted(tool)
            if (first := self._first.get(tool.name)) is None:
                # The grader must know whether a tool that comes at a later step makes changes.
                is_listed = tool.name in case.tools and case.tools[tool.name].writes
                case.tools[tool.name] = with_changes(tool, writes=tool.writes or is_listed)
            elif ((worded := case.tools[tool.name]).description, worded.schema) != (first.description, first.schema):
                tool = with_changes(tool, description=worded.description, schema=worded.schema)
            return stage.staged(tool)

        def is_wanted(tool: Tool) -> bool:
            return not case.limits_tools or tool.name in case.tools

        def tools_for_run() -> ToolChooser:
            choose_own = self._config.tools()

            async def choose(ctx: Context) -> Toolset:
                own = await choose_own(ctx)
                on_demand = {name: staged(tool) for name, tool in own.on_demand.items() if is_wanted(tool)}
                return Toolset(map(staged, filter(is_wanted, own.given)), on_demand)

            return choose

        async def after_tool(call: Call, result: ToolResult, ctx: Context) -> Any:
            """The agent's own hook sees a canned result as it would a real one."""
            canned, hook = stage.canned(call, result, ctx), self._config.after_tool
            changed = await threads.call(hook, call, canned or result, ctx) if hook else None
            return canned if changed is None else changed

        return replace(self._config, tools=tools_for_run, after_tool=after_tool)

    def _distrusted(self, tool: Tool) -> Tool:
        """A built-in tool may have been given a real folder, so it counts as the user's own unless it is the same."""
        return tool if self._real or tool.function in self._harmless else with_changes(tool, undoable=False)
