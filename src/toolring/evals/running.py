"""Run cases through the one loop, many at once, on one budget."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..agent import Agent
from ..billing.budget import Budget, require_price
from ..billing.prices import Charge, cost_of, dollars, total
from ..entries.changes import FileChanged
from ..errors import ProviderError
from ..events import Emit
from ..journal.stores.base import Store
from ..messages import Call, Text, ToolResult, Usage
from ..messages.sizes import text_size, tool_size
from ..providers.base import Provider
from ..session import Session
from ..tools.context import Context
from ..tools.executor import _together
from ..tools.tool import Tool
from .cases import Canned, Case, declared_only
from .grading import calls_in, grade, mix_ups
from .patterns import with_defaults

MOST_ERRORS_IN_A_ROW = 3  # Then the model is given up: a wrong key fails every run alike.
LONGEST_REPLY = 16_000  # In tokens.
GRADED = ("passed", "failed")


@dataclass
class Outcome:
    """One run. It stays `skipped` if it is never begun, or is cut short through no fault of its own."""

    case: str
    model: str
    descriptions: str = ""
    status: Literal["passed", "failed", "error", "skipped"] = "skipped"
    reasons: list[str] = field(default_factory=list)
    mix_ups: list[tuple[str, str]] = field(default_factory=list)
    steps: int = 0
    cost: float | None = 0.0
    session: str | None = None


def agent_for(case: Case, model: Any, real: bool = False, yes: bool = False, **settings: Any) -> Agent:
    """Unless `real`, no function is called but those of the harmless built-in tools."""

    def runs(tool: Tool) -> bool:
        return tool.name not in case.results if tool._contained else real and tool.function is not declared_only

    def staged(tool: Tool) -> Tool:
        if runs(tool):
            return tool._with(approval=False) if yes else tool
        return tool._with(function=lambda *args, **kwargs: "Done.", approval=False, _preview=None)

    def canned(call: Call, result: ToolResult, ctx: Context) -> ToolResult | None:
        if call.name not in case.results or runs(tool := case.tools[call.name]):
            return None
        arguments = with_defaults(call.arguments, tool.schema)
        rule = next((r for r in case.results[call.name] if r.when(arguments)), Canned(bool, "Not found.", True))
        return replace(result, parts=(Text(rule.text),), is_error=rule.is_error)

    return Agent(model, tools=map(staged, case.tools.values()), system=case.system, after_tool=canned, **settings)


async def session_for(case: Case) -> Session:
    session = Session()
    await session._append(*(FileChanged(path, content) for path, content in case.files.items()))
    return session


@dataclass
class Trial:
    """What all the runs of one evaluation share."""

    store: Store  # For the failures.
    budget: Budget
    settings: dict[str, Any]  # For `agent_for`.
    emit: Emit
    out_of_money: bool = False
    _held: dict[str, float] = field(default_factory=dict)  # The most that each session's open request may cost.
    _ended: asyncio.Event = field(default_factory=asyncio.Event)

    async def run_all(self, work: list[tuple[Case, Provider, Outcome]], jobs: int, done: Callable[..., None]) -> None:
        waiting, errors = iter(work), Counter[str]()

        async def worker() -> None:
            for case, model, outcome in waiting:
                if not self.out_of_money and errors[model.name] < MOST_ERRORS_IN_A_ROW:
                    await self._run(case, model, outcome)
                    errors[model.name] = errors[model.name] + 1 if outcome.status == "error" else 0
                    done(outcome)

        await _together([worker() for _ in range(jobs)])

    async def _wait_for_room(self, ctx: Context) -> None:
        """Requests overlap only while the budget covers the longest reply to each, so at most one can overshoot."""
        run = ctx._run
        run.budget = self.budget
        if self.budget.bounded:
            setup = text_size(run.config.system or "") + sum(map(tool_size, (await run.config.offer(ctx)).specs))
            tokens = run.conversation.next_tokens + (0 if run.replies else setup)
            worst = dollars(Usage(tokens, LONGEST_REPLY, 0, tokens), require_price(run.provider.name, run.price))
            self._held.pop(ctx.session.id, None)
            while self._held and not self.budget.allows(sum(self._held.values()) + worst):
                self._ended.clear()
                await self._ended.wait()
            self._held[ctx.session.id] = worst

    async def _run(self, case: Case, model: Provider, outcome: Outcome) -> None:
        session = await session_for(case)
        agent = agent_for(case, model, before_request=self._wait_for_room, **self.settings)
        try:
            result = await agent._drive(case.prompt, session, None, self.emit)
        except ProviderError as error:
            outcome.status, outcome.reasons = "error", [str(error)]
            return
        finally:  # An interrupted run's cost counts too.
            outcome.cost = total([cost_of(one) for one in session._journal.entries if isinstance(one, Charge)])
            self._held.pop(session.id, None)
            self._ended.set()
        if result.stop == "max_cost":
            self.out_of_money = True
        elif result.stop == "approval":
            outcome.status, outcome.reasons = "error", [f"{result.pending[0].name} needs approval. Add --yes."]
        else:
            calls = calls_in(session._journal.entries)
            if reasons := grade(case, calls, result.text, session.files, result.stop):
                await Session._in(self.store, session.id)._append(*session._journal.entries)
                outcome.session = session.id
            outcome.reasons, outcome.mix_ups, outcome.steps = reasons, mix_ups(case, calls), result.steps
            outcome.status = "failed" if reasons else "passed"
