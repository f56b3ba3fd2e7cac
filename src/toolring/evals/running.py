"""Run cases through the one loop, many at once, on one budget."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal

from .._util.tasks import run_together
from ..agent import Agent
from ..billing.budget import SharedBudget
from ..billing.prices import cost_of, total
from ..entries import Charge
from ..entries.pending import PendingCall
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import Reply
from ..providers.base import Provider
from ..result import WAITS, Result
from ..session import Session
from ..stores import Store
from ..toolbox import aupload
from .cases import Case, Suite
from .grading import calls_in, grade, mix_ups
from .staging import Stage, result_for

MOST_ERRORS_IN_A_ROW = 3  # Then the model is given up: a wrong key fails every run alike.
GRADED = ("passed", "failed")

AgentFor = Callable[[Case, Provider], Agent]  # Gives the agent of one run.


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
    """An agent with nothing but what the case gives it."""
    stage = Stage(case, real, yes)
    tools = map(stage.staged, case.tools.values())
    return Agent(model, tools=tools, system=case.system, after_tool=stage.canned, **settings)


def plan(suite: Suite, only: str, repeat: int, models: Sequence[Provider]) -> list[tuple[Case, Provider, Outcome]]:
    """Every model and set has its turn at a case before the next, so that an early stop leaves them comparable."""
    if not (cases := [case for case in suite.cases if only.casefold() in case.name.casefold()]):
        raise ConfigError(f"No case has {only!r} in its name.")
    work = []
    for case, model, (words, reworded) in product(cases * repeat, models, suite.descriptions.items()):
        tools = {name: reworded.get(name, tool) for name, tool in case.tools.items()}
        work.append((replace(case, tools=tools), model, Outcome(case.name, model.name, words)))
    return work


def usual_jobs(models: Sequence[Provider]) -> int:
    return 1 if all(model.free for model in models) else 4


async def session_for(case: Case) -> Session:
    session = Session()
    for path, content in case.files.items():
        try:
            await aupload(session, path, content)
        except ConfigError as error:
            raise ConfigError(f"{case.name}, under `files`: {error}") from None
    return session


async def _say_yes(asked: PendingCall) -> bool | None:
    return None if asked.repeat else True


@dataclass
class Trial:
    """What all the runs of one evaluation share."""

    store: Store | None  # For the failures.
    budget: SharedBudget | None
    agent_for: AgentFor
    emit: Emit | None = None
    context: Any = None
    how_to_approve: str = "Add --yes."
    approve: bool = False  # For the calls of child agents. The gates of the agent's own tools are simply taken off.
    out_of_money: bool = False

    async def run_all(self, work: list[tuple[Case, Provider, Outcome]], jobs: int, done: Callable[..., None]) -> None:
        for case in {case.name: case for case, *_ in work if case.files}.values():
            await session_for(case)  # A path that cannot be used is refused before anything is paid for.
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
        try:
            result = await self._take_turn(self.agent_for(case, model), case, session)
        except ProviderError as error:
            outcome.status, outcome.reasons = "error", [str(error)]
            return
        finally:  # An interrupted run's cost counts too.
            outcome.cost = total([cost_of(entry) for entry in session.entries if isinstance(entry, Charge)])
        if result.stop == "max_cost":
            self.out_of_money = True
        elif result.stop in WAITS:
            outcome.status, outcome.reasons = "error", self._why_waiting(result.pending)
        else:
            calls = calls_in(session.entries)
            reasons = grade(case, calls, result.text, session.files, result.stop)
            if reasons and self.store is not None:
                outcome.session = (await session.acopy_to(self.store)).id
            outcome.reasons, outcome.mix_ups = reasons, mix_ups(case, calls)
            outcome.steps = sum(isinstance(entry, Reply) for entry in session.entries)
            outcome.status = "failed" if reasons else "passed"

    async def _take_turn(self, agent: Agent, case: Case, session: Session) -> Result:
        """Go on for as long as the case has results for the calls that are deferred."""
        result = await self._until_stop(agent, case.prompt, session)
        while result.stop == "waiting" and (known := [call for call in result.pending if call.name in case.results]):
            for call in known:
                canned = result_for(case, call)
                await session.aanswer(call.id, canned.text, is_error=canned.is_error)
            result = await self._until_stop(agent, None, session)
        return result

    async def _until_stop(self, agent: Agent, prompt: str | None, session: Session) -> Result:
        approver = _say_yes if self.approve else None
        stream = agent.astream(prompt, session=session, context=self.context, budget=self.budget, approver=approver)
        async with contextlib.aclosing(stream):
            async for event in stream:
                if self.emit and not isinstance(event, Result):
                    self.emit(event)
        assert isinstance(event, Result)  # A stream ends with it.
        return event

    def _why_waiting(self, pending: list[PendingCall]) -> list[str]:
        if asking := next((call for call in pending if call.kind == "approval"), None):
            return [f"{asking.name} needs approval. {self.how_to_approve}"]
        return [f"{pending[0].name} waits for a result from outside. Give it one under `results`."]
