"""The user's own Agent in an evaluation. It keeps all its settings, and only its tools are staged."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._util import threads
from ..agent import Agent
from ..errors import ConfigError
from ..messages import Call, ToolResult
from ..providers.base import Provider
from ..tools.context import Context
from ..tools.tool import Tool, with_changes
from . import yamlfile
from .cases import FILE_KEYS, Suite, harmless_tools, suite_of
from .staging import Stage

Cases = str | os.PathLike[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any]


class OwnAgent:
    def __init__(self, agent: Agent, real: bool) -> None:
        self._agent, self._real = agent, real
        self._harmless = [tool.function for tool in harmless_tools().values()]
        self._first: dict[str, Tool] = {}  # The agent has these tools at its first step.

    async def suite(self, cases: Cases, context: Any) -> Suite:
        """Read the cases, and check them against the tools that the agent has at its first step."""
        if isinstance(cases, str | os.PathLike):
            root = yamlfile.read(Path(cases))
        else:
            root = yamlfile.from_value(cases, "cases")
        top = {"cases": root} if isinstance(cases, list | tuple) else root.fields(FILE_KEYS)
        self._first = {tool.name: self._distrusted(tool) for tool in await self._agent.alist_tools(context=context)}
        # With no `tools` at all, a file would get the built-in ones.
        suite = suite_of(root, {"tools": yamlfile.from_value([], "tools")} | top, list(self._first.values()))
        if any(case.system is not None for case in suite.cases):
            raise ConfigError("The Agent has its own system prompt. Remove `system`, or move it under `agent`.")
        return suite

    def agent_for(self, stage: Stage, model: Provider) -> Agent:
        case = stage.case

        def staged(tool: Tool, ctx: Context) -> Tool | None:
            if case.limits_tools and tool.name not in case.tools:
                return None
            tool = self._distrusted(tool)
            if (first := self._first.get(tool.name)) is None:
                # The grader must know whether a tool that comes at a later step makes changes.
                is_listed = tool.name in case.tools and case.tools[tool.name].writes
                case.tools[tool.name] = tool.replace(writes=tool.writes or is_listed)
            elif ((worded := case.tools[tool.name]).description, worded.schema) != (first.description, first.schema):
                tool = with_changes(tool, description=worded.description, schema=worded.schema)
            return stage.staged(tool)

        async def after_tool(call: Call, result: ToolResult, ctx: Context) -> Any:
            """The agent's own hook sees a canned result as it would a real one."""
            canned, hook = await stage.canned(call, result, ctx), self._agent.arguments["after_tool"]
            changed = await threads.call(hook, call, canned or result, ctx) if hook else None
            return canned if changed is None else changed

        return self._agent.adjust_tools(staged).replace(after_tool=after_tool)

    def _distrusted(self, tool: Tool) -> Tool:
        """A built-in tool may have been given a real folder, so it counts as the user's own unless it is the same."""
        return tool if self._real or tool.function in self._harmless else with_changes(tool, undoable=False)
