"""Which tools really run in an evaluation, and what the others answer."""

from dataclasses import dataclass, replace

from ..messages import Call, Text, ToolResult
from ..tools.context import Context
from ..tools.tool import Tool, traits_of
from .cases import Canned, Case, declared_only
from .patterns import with_defaults


@dataclass(frozen=True)
class Stage:
    """Unless `real`, no function is called but those of the harmless built-in tools."""

    case: Case
    real: bool = False
    approve: bool = False

    def runs(self, tool: Tool) -> bool:
        if traits_of(tool).undoable:
            return tool.name not in self.case.results
        return self.real and tool.function is not declared_only

    def staged(self, tool: Tool) -> Tool:
        if self.runs(tool):
            return tool.replace(approval=False) if self.approve else tool
        return tool.replace(function=lambda *args, **kwargs: "Done.", approval=False)

    def canned(self, call: Call, result: ToolResult, ctx: Context) -> ToolResult | None:
        """An `after_tool` hook that puts the case's result in place of a staged tool's."""
        if call.name not in self.case.results or self.runs(self.case.tools[call.name]):
            return None
        rule = result_for(self.case, call)
        return replace(result, parts=(Text(rule.text),), is_error=rule.is_error)


def result_for(case: Case, call: Call) -> Canned:
    """The first rule that fits a call to a tool which the case's `results` name."""
    arguments = with_defaults(call.arguments, case.tools[call.name].schema if call.name in case.tools else {})
    return next((rule for rule in case.results[call.name] if rule.when(arguments)), Canned(bool, "Not found.", True))
