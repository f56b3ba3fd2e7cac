"""Run cases through the one loop, many at once, on one budget."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal

from .._util.tasks import run_together
from ..agent import Agent
from ..billing.budget import Budget
from ..billing.prices import cost_of, total
from ..entries import Charge
from ..entries.changes import FileChanged
from ..entries.pending import PendingCall
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..handle import run_to_end
from ..journal.journal import Journal
from ..loop.config import Config, RunOptions
from ..providers.base import Provider
from ..run_arguments import prompt_of
from ..session import Session, journal_of
from ..stores import Store
from ..tools.policy import Approver
from .cases import Case, Suite
from .grading import calls_in, grade, mix_ups
from .staging import Stage

MOST_ERRORS_IN_A_ROW = 3  # Then the model is given up: a wrong key fails every run alike.
GRADED = ("passed", "failed")

ConfigFor = Callable[[Case, Provider], Config]  # Gives the settings of one run.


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
    await journal_of(session).write(*(FileChanged(path, content) for path, content in case.files.items()))
    return session


async def _say_yes(asked: PendingCall) -> bool | None:
    return None if asked.repeat else True


@dataclass
class Trial:
    """What all the runs of one evaluation share."""

    store: Store | None  # For the failures.
    budget: Budget
    config_for: ConfigFor
    emit: Emit | None = None
    context: Any = None
    how_to_approve: str = "Add --yes."
    approve: bool = False  # For the calls of child agents. The gates of the agent's own tools are simply taken off.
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
        config = self.config_for(case, model)
        options = RunOptions(
            self.context, Approver(_say_yes) if self.approve else None, on_event=self.emit, budget=self.budget
        )
        try:
            result = await run_to_end(config, session, prompt_of(case.prompt), options)
        except ProviderError as error:
            outcome.status, outcome.reasons = "error", [str(error)]
            return
        finally:  # An interrupted run's cost counts too.
            outcome.cost = total([cost_of(one) for one in journal_of(session).entries if isinstance(one, Charge)])
        if result.stop == "max_cost":
            self.out_of_money = True
        elif result.stop == "approval":
            outcome.status, outcome.reasons = (
                "error",
                [f"{result.pending[0].name} needs approval. {self.how_to_approve}"],
            )
        else:
            calls = calls_in(journal_of(session).entries)
            reasons = grade(case, calls, result.text, session.files, result.stop)
            if reasons and self.store is not None:
                await Journal(self.store, session.id).write(*journal_of(session).entries)
                outcome.session = session.id
            outcome.reasons, outcome.mix_ups, outcome.steps = reasons, mix_ups(case, calls), result.steps
            outcome.status = "failed" if reasons else "passed"
