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
from ..entries import Charge
from ..entries.pending import PendingCall
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import Reply, Text
from ..pricing.prices import cost_of, total
from ..providers.base import Provider
from ..result import WAITS, Result
from ..run_arguments import Asked
from ..session import Session
from ..stores import Store
from ..toolbox import aupload
from .cases import Case, Suite
from .grading import calls_in, grade, mix_ups
from .history import session_with
from .staging import Stage

MOST_ERRORS_IN_A_ROW = 3  # Then the model is given up: a wrong key fails every run alike.
USUAL_STEPS = 10
GRADED = ("passed", "failed")

AgentFor = Callable[[Stage, Provider], Agent]  # Gives the agent of one run.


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


def agent_for(stage: Stage, model: Any, **settings: Any) -> Agent:
    """An agent with nothing but what the case gives it."""
    case = stage.case
    settings = {"max_steps": USUAL_STEPS} | case.stand_in | ({"system": case.system} if case.system else {}) | settings
    tools = map(stage.staged, case.tools.values())
    return Agent(model, tools=tools, after_tool=stage.canned, **settings)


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
    session = await session_with(case.history)
    for path, content in case.files.items():
        try:
            await aupload(session, path, content)
        except ConfigError as error:
            raise ConfigError(f"{case.name}, under `files`: {error}") from None
    return session


@dataclass
class Trial:
    """What all the runs of one evaluation share."""

    store: Store | None  # For the failures.
    budget: SharedBudget | None
    agent_for: AgentFor
    emit: Emit | None = None
    context: Any = None
    how_to_approve: str = "Add --yes."
    real: bool = False
    approve: bool = False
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
        session, stage = await session_for(case), Stage(case, self.real, self.approve)
        start = len(session.entries)  # The history is neither graded nor paid for.
        try:
            result = await self._take_turn(self.agent_for(stage, model), stage, session)
        except ProviderError as error:
            outcome.status, outcome.reasons = "error", [str(error)]
            return
        finally:  # An interrupted run's cost counts too.
            entries = list(session.entries)[start:]
            outcome.cost = total([cost_of(entry) for entry in entries if isinstance(entry, Charge)])
        if result.stop == "max_cost":
            self.out_of_money = True
        elif result.stop in WAITS and (stuck := [call for call in result.pending if not stage.waits_by_rule(call)]):
            outcome.status, outcome.reasons = "error", self._why_waiting(stuck)
        else:
            calls = calls_in(entries)
            reasons = grade(case, calls, result.text, session.files, "done" if result.stop in WAITS else result.stop)
            if reasons and self.store is not None:
                outcome.session = (await session.acopy_to(self.store)).id
            outcome.reasons, outcome.mix_ups = reasons, mix_ups(case, calls)
            outcome.steps = sum(isinstance(entry, Reply) for entry in entries)
            outcome.status = "failed" if reasons else "passed"

    async def _take_turn(self, agent: Agent, stage: Stage, session: Session) -> Result:
        """Go on for as long as the case has results for the calls that are deferred."""
        case = stage.case
        result = await self._until_stop(agent, [case.prompt, *case.attachments], stage, session)
        while result.stop in WAITS:
            deferred = [call for call in result.pending if call.kind == "result" and call.name in case.results]
            if not (known := [call for call in deferred if not stage.waits_by_rule(call)]):
                break
            for call in known:
                canned = stage.result_for(call.call_id, call)
                value = [part.text if isinstance(part, Text) else part for part in canned.parts]
                await session.aanswer(call.id, value[0] if len(value) == 1 else value, is_error=canned.is_error)
            result = await self._until_stop(agent, None, stage, session)
        return result

    async def _until_stop(self, agent: Agent, prompt: Asked, stage: Stage, session: Session) -> Result:
        stream = agent.astream(prompt, session=session, context=self.context, budget=self.budget, approver=stage.decide)
        async with contextlib.aclosing(stream):
            async for event in stream:
                if self.emit and not isinstance(event, Result):
                    self.emit(event)
        assert isinstance(event, Result)  # A stream ends with it.
        return event

    def _why_waiting(self, pending: list[PendingCall]) -> list[str]:
        if asking := next((call for call in pending if call.kind == "approval"), None):
            return [f"{asking.name} needs approval. {asking.note or self.how_to_approve}"]
        return [f"{pending[0].name} waits for a result from outside. Give it one under `results`."]
