"""Which tools really run in an evaluation, what the others answer, and who is told yes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ..entries.pending import Decision, PendingCall
from ..errors import Deferred
from ..messages import Call, Text, ToolResult
from ..tools.context import Context
from ..tools.tool import Tool, traits_of
from .cases import Canned, Case, Verdict, declared_only
from .patterns import with_defaults

Rule = TypeVar("Rule", Canned, Verdict)
NOT_FOUND = Canned(bool, (Text("Not found."),), is_error=True)


@dataclass
class Stage:
    """One run of a case. Unless `real`, no function is called but those of the harmless built-in tools."""

    case: Case
    real: bool = False
    approve: bool = False
    _used: set[int] = field(default_factory=set)  # The ids of the rules that have been applied.
    _results: dict[str, Canned] = field(default_factory=dict)  # By call id.
    _decisions: dict[str, Decision | None] = field(default_factory=dict)  # By call id. None: it is to wait.
    _stubs: set[str] = field(default_factory=set)  # The tools whose functions are not called.

    def runs(self, tool: Tool) -> bool:
        if traits_of(tool).undoable:
            return tool.name not in self.case.results
        return self.real and tool.function is not declared_only

    def staged(self, tool: Tool) -> Tool:
        asks = tool.name in self.case.approvals
        if self.runs(tool):
            return tool.replace(approval=asks) if self.approve else tool
        self._stubs.add(tool.name)
        may_wait = any(rule.waits for rule in self.case.results.get(tool.name, ()))
        return tool.replace(function=_deferring if may_wait else _done, approval=asks, cache=None)

    async def canned(self, call: Call, result: ToolResult, ctx: Context) -> ToolResult | None:
        """An `after_tool` hook that puts the case's result in place of a staged tool's."""
        if call.name not in self.case.results or call.name not in self._stubs:
            return None
        rule = self.result_for(call.id, call)
        return replace(result, parts=rule.parts, is_error=rule.is_error)

    def result_for(self, call_id: str, call: Call) -> Canned:
        """For a tool that the case's `results` name. A call keeps its rule, however often it is asked for."""
        if call_id not in self._results:
            self._results[call_id] = self._rule_for(call, self.case.results[call.name]) or NOT_FOUND
        return self._results[call_id]

    async def decide(self, asked: PendingCall) -> Decision | None:
        """The run's approver. A file can refuse a call that would really run, but only `approve` can allow one."""
        earlier = self._decisions.get(asked.call_id, Decision(True))
        if earlier is None or earlier.arguments is not None:  # An edit that is asked about again was not valid.
            return None
        verdict = self._rule_for(asked, self.case.approvals.get(asked.name, ()))
        decision = self._decisions[asked.call_id] = verdict.decision if verdict else Decision(True)
        may_approve = not asked.repeat and (self.approve or asked.name in self._stubs)
        return decision if decision and (may_approve or not decision.approved) else None

    def waits_by_rule(self, call: PendingCall) -> bool:
        """Whether the case itself says that this call gets no answer."""
        if call.kind == "approval":
            return self._decisions.get(call.call_id, True) is None
        return call.name in self.case.results and self.result_for(call.call_id, call).waits

    def _rule_for(self, call: Call, rules: Sequence[Rule]) -> Rule | None:
        """The first that fits and is not used up, or else the last that fits."""
        tool = self.case.tools.get(call.name)
        arguments = with_defaults(call.arguments, tool.schema if tool else {})
        if not (fitting := [rule for rule in rules if rule.when(arguments)]):
            return None
        rule = next((one for one in fitting if not (one.once and id(one) in self._used)), fitting[-1])
        self._used.add(id(rule))
        return rule


# These are async, so that the calls of one reply end in their order, and take their rules in it.


async def _done(*args: Any, **kwargs: Any) -> str:
    return "Done."


async def _deferring(*args: Any, **kwargs: Any) -> None:
    raise Deferred
