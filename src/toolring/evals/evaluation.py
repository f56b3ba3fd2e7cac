"""Evaluate an Agent from Python, as in a test."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._util.jsontext import counted
from .._util.loops import wait_for
from ..agent import Agent
from ..billing.budget import SharedBudget
from ..errors import ConfigError
from ..stores import open_store
from .own_agent import Cases, OwnAgent
from .running import Outcome, Trial, plan, usual_jobs
from .scores import rate_text, score


@dataclass(frozen=True, repr=False)
class Report:
    """How an evaluation went. It is true if it passed, and prints as its failures and its rate."""

    runs: list[Outcome]
    threshold: float

    @property
    def rate(self) -> float | None:
        rate: float | None = score(self.runs)["rate"]
        return rate

    @property
    def cost(self) -> float | None:
        cost: float | None = score(self.runs)["cost"]
        return cost

    @property
    def ok(self) -> bool:
        """Whether every run was graded, and every set of descriptions reached the threshold."""
        return all(not (s["errors"] or s["skipped"]) and s["rate"] >= self.threshold for s in self._scores().values())

    def assert_ok(self) -> None:
        __tracebackhide__ = True  # pytest then shows the caller's line, and not this one.
        if not self.ok:
            raise AssertionError(str(self))

    def _scores(self) -> dict[str, dict[str, Any]]:
        sets = dict.fromkeys(run.descriptions for run in self.runs)
        return {words: score([run for run in self.runs if run.descriptions == words]) for words in sets}

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Report: passed {rate_text(score(self.runs))}>"

    def __str__(self) -> str:
        lines = [
            f"Passed{words and f' with {words}'}: {rate_text(s)}. Needed: {self.threshold:.0%}."
            for words, s in self._scores().items()
        ]
        alike: dict[tuple[str, ...], list[Outcome]] = {}
        for run in self.runs:
            if run.reasons:
                alike.setdefault((run.status, run.case, run.descriptions, *run.reasons), []).append(run)
        totals = Counter((run.case, run.descriptions) for run in self.runs)
        for (status, case, words, *reasons), runs in alike.items():
            times = f"{len(runs)} of {counted(totals[case, words], 'run')}"
            session = runs[0].session and f"session {runs[0].session}"
            lines.append(f"{status.upper()} {case} ({'; '.join(filter(None, (words, times, session)))})")
            lines += [f"  {reason}" for reason in reasons]
        if skipped := score(self.runs)["skipped"]:
            lines.append(f"SKIPPED {counted(skipped, 'run')}: the budget ran out, or the model kept failing.")
        return "\n".join(lines)


async def aevaluate(
    agent: Agent,
    cases: Cases,
    *,
    context: Any = None,
    real: bool = False,
    approve: bool = False,
    only: str = "",
    repeat: int = 1,
    jobs: int | None = None,
    threshold: float = 1.0,
    max_cost: float | None = None,
    store: str | Path | None = None,
) -> Report:
    """Like `evaluate`."""
    if not isinstance(agent, Agent):
        raise ConfigError(f"The first argument must be an Agent, not a {type(agent).__name__}.")
    models = agent.models[:1]
    jobs = usual_jobs(models) if jobs is None else jobs
    for name, count, most in (("repeat", repeat, 1000), ("jobs", jobs, 256)):
        if type(count) is not int or not 1 <= count <= most:
            raise ConfigError(f"{name} must be a whole number from 1 to {most}, not {count!r}.")
    if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise ConfigError(f"threshold must be a rate from 0 to 1, not {threshold!r}.")
    budget = None if max_cost is None else SharedBudget(max_cost)
    own = OwnAgent(agent, real)
    work = plan(await own.suite(cases, context), only, repeat, models)
    failures = None if store is None else open_store(store)
    trial = Trial(
        failures,
        budget,
        own.agent_for,
        context=context,
        how_to_approve="Give approve=True.",
        real=real,
        approve=approve,
    )
    await trial.run_all(work, jobs, lambda outcome: None)
    return Report([outcome for *_, outcome in work], threshold)


def evaluate(
    agent: Agent,
    cases: Cases,
    *,
    context: Any = None,
    real: bool = False,
    approve: bool = False,
    only: str = "",
    repeat: int = 1,
    jobs: int | None = None,
    threshold: float = 1.0,
    max_cost: float | None = None,
    store: str | Path | None = None,
) -> Report:
    """Run cases on an agent, and grade them.

    Args:
        agent: It keeps its model, system prompt, hooks, tools and limits.
        cases: The path of a YAML file, a list of cases, or a dict with the keys of a file.
        context: Tools and hooks get it as `ctx.context`.
        real: Call the agent's tools. Otherwise they answer from the cases' `results`.
        approve: With `real`, approve every call that asks.
        only: Run only the cases with this in their name.
        repeat: The runs of each case.
        jobs: The most runs at once. By default 4, or 1 for a local model.
        threshold: The least pass rate.
        max_cost: The most dollars to spend on all runs.
        store: Where to keep the failed runs. By default they are not kept.
    """
    return wait_for(
        aevaluate(
            agent,
            cases,
            context=context,
            real=real,
            approve=approve,
            only=only,
            repeat=repeat,
            jobs=jobs,
            threshold=threshold,
            max_cost=max_cost,
            store=store,
        )
    )
