"""Run cases through the one loop, many at once, on one budget."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .._util.tasks import run_together
from ..agent import Agent, config_of, prompt_of
from ..billing.budget import Budget
from ..billing.prices import cost_of, total
from ..entries import Charge
from ..entries.changes import FileChanged
from ..errors import ProviderError
from ..events import Emit
from ..handle import run_to_end
from ..journal.journal import Journal
from ..journal.stores.base import Store
from ..loop.config import RunOptions
from ..messages import Call, Text, ToolResult
from ..providers.base import Provider
from ..session import Session, journal_of
from ..tools.context import Context
from ..tools.tool import Tool, traits_of, with_changes
from .cases import Canned, Case, declared_only
from .grading import calls_in, grade, mix_ups
from .patterns import with_defaults

MOST_ERRORS_IN_A_ROW = 3  # Then the model is given up: a wrong key fails every run alike.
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
        return (
            tool.name not in case.results if traits_of(tool).contained else real and tool.function is not declared_only
        )

    def staged(tool: Tool) -> Tool:
        if runs(tool):
            return with_changes(tool, approval=False) if yes else tool
        return with_changes(tool, function=lambda *args, **kwargs: "Done.", approval=False, preview=None)

    def canned(call: Call, result: ToolResult, ctx: Context) -> ToolResult | None:
        if call.name not in case.results or runs(tool := case.tools[call.name]):
            return None
        arguments = with_defaults(call.arguments, tool.schema)
        rule = next((r for r in case.results[call.name] if r.when(arguments)), Canned(bool, "Not found.", True))
        return replace(result, parts=(Text(rule.text),), is_error=rule.is_error)

    return Agent(model, tools=map(staged, case.tools.values()), system=case.system, after_tool=canned, **settings)


async def session_for(case: Case) -> Session:
    session = Session()
    await journal_of(session).write(*(FileChanged(path, content) for path, content in case.files.items()))
    return session


@dataclass
class Trial:
    """What all the runs of one evaluation share."""

    store: Store  # For the failures.
    budget: Budget
    settings: dict[str, Any]  # For `agent_for`.
    emit: Emit
    out_of_money: bool = False

    async def run_all(self, work: list[tuple[Case, Provider, Outcome]], jobs: int, done: Callable[..., None]) -> None:
        waiting, errors = iter(work), Counter[str]()

        async def worker() -> None:
            for case, model, outcome in waiting:
                if not self.out_of_money and errors[model.name] < MOST_ERRORS_IN_A_ROW:
                    await self._run(case, model, outcome)
                    errors[model.name] = errors[model.name] + 1 if outcome.status == "error" else 0
                    done(outcome)

        await run_together([worker() for _ in range(jobs)])

    async def _run(self, case: Case, model: Provider, outcome: Outcome) -> None:
        session = await session_for(case)
        agent = agent_for(case, model, **self.settings)
        options = RunOptions(on_event=self.emit, budget=self.budget)
        try:
            result = await run_to_end(config_of(agent), session, prompt_of(case.prompt), options)
        except ProviderError as error:
            outcome.status, outcome.reasons = "error", [str(error)]
            return
        finally:  # An interrupted run's cost counts too.
            outcome.cost = total([cost_of(one) for one in journal_of(session).entries if isinstance(one, Charge)])
        if result.stop == "max_cost":
            self.out_of_money = True
        elif result.stop == "approval":
            outcome.status, outcome.reasons = "error", [f"{result.pending[0].name} needs approval. Add --yes."]
        else:
            calls = calls_in(journal_of(session).entries)
            if reasons := grade(case, calls, result.text, session.files, result.stop):
                await Journal(self.store, session.id).write(*journal_of(session).entries)
                outcome.session = session.id
            outcome.reasons, outcome.mix_ups, outcome.steps = reasons, mix_ups(case, calls), result.steps
            outcome.status = "failed" if reasons else "passed"
