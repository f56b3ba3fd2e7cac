"""`Workers.map`: submit a map's jobs, a bounded number at a time, and follow each to its end."""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Mapping
from typing import Any

from .. import submissions
from .._util.tasks import run_together
from ..entries import Failed, Submitted, TurnLimits
from ..errors import SessionBusy, SessionError, ToolringError
from ..handle import error_of
from ..mapping import OnProgress, Outcome, jobs
from ..mapping.outcomes import Outcomes
from ..mapping.running import require_concurrency, stops_the_map
from ..mapping.spending import StoredBudget, budget_for
from ..run_arguments import Asked
from ..session import Session
from ..stores import Store
from .job import Job
from .queue import Queue

log = logging.getLogger("toolring")

BUSY_SECONDS = 0.25  # Between two tries for a claim.


class Allowances:
    """Workers share no memory, so each run is handed a part of the budget, and gives back what it has not spent."""

    def __init__(self, budget: StoredBudget, concurrency: int) -> None:
        self.budget, self._concurrency = budget, concurrency
        self.held: dict[jobs.Job, float] = {}
        self._least = 0.0  # Twice the largest allowance that has proved too small.
        self._with_all: jobs.Job | None = None  # It has been given all that is left.
        self._is_spent = False
        self._given_back = asyncio.Event()

    async def take(self, job: jobs.Job) -> float | None:
        """None: the budget is spent."""
        while not self._is_spent and (left := self.budget.left) > 0:
            amount = min(max(left / self._concurrency, self._least), left)
            if sum(self.held.values()) + amount <= left * (1 + 1e-9):  # Sums of floats are not exact.
                self.held[job], self._with_all = amount, job if amount == left else None
                return amount
            self._given_back.clear()
            await self._given_back.wait()
        return None

    def give_back(self, job: jobs.Job, was_too_small: bool) -> None:
        amount = self.held.pop(job, 0)
        if was_too_small:
            self._least = max(self._least, 2 * amount)
            self._is_spent = self._is_spent or job is self._with_all
        self._given_back.set()


class Submitter:
    """One call of `Workers.map`."""

    def __init__(self, queue: Queue, output: Any, outcomes: Outcomes, allowances: Allowances | None) -> None:
        self._queue, self._outcomes, self._allowances = queue, outcomes, allowances
        self._typed = jobs.reader_for(output)
        self._read: dict[jobs.Job, tuple[int, int]] = {}  # How many entries and charges each had when this call began.

    async def unfinished(self, all_jobs: list[jobs.Job]) -> list[jobs.Job]:
        """Read every job before anything is submitted, and report those that have ended."""
        ended: dict[jobs.Job, Outcome] = {}
        async for job, standing in jobs.standings(self._queue.store, all_jobs):
            if isinstance(standing, SessionError):
                ended[job] = standing
                continue
            self._read[job] = len(standing.entries), len(standing.charges)
            run = submissions.under_way(standing.session)
            if self._allowances:
                self._allowances.budget.count(standing)
                if run:
                    given = (run.limits or TurnLimits()).max_cost
                    self._allowances.held[job] = math.inf if given is None else given
            if not run and (stop := standing.stop) and (stop != "max_cost" or standing.is_superseded):
                ended[job] = standing.stored_result(stop, self._typed)
        for job, outcome in ended.items():
            await self._outcomes.add(job, outcome, is_earlier=True)
        held = self._allowances.held if self._allowances else {}
        return [*held, *(job for job in all_jobs if job not in ended and job not in held)]

    async def run(self, unfinished: list[jobs.Job], concurrency: int) -> None:
        line = iter(unfinished)

        async def follow_one_after_another() -> None:
            for job in line:
                outcome = await self._outcome_of(job)
                if isinstance(outcome, ToolringError) and stops_the_map(outcome):
                    raise outcome
                await self._outcomes.add(job, outcome)

        # Each run of an earlier call is followed at once, since the others may wait for its allowance.
        most = max(concurrency, len(self._allowances.held) if self._allowances else 0)
        await run_together([follow_one_after_another() for _ in range(min(most, len(unfinished)))])

    async def _outcome_of(self, job: jobs.Job) -> Outcome:
        session = await Session.aopen(self._queue.store, job.session)
        length, counted = self._read[job]
        while True:
            if run := submissions.under_way(session):
                await self._queue.start(run)
                with contextlib.suppress(ToolringError):  # How the run ended is read from its journal.
                    await Job(self._queue, session.id, run.id).aresult()
                await session.arefresh()
            standing = jobs.Standing(job, session)
            is_new = run is not None or len(standing.entries) != length
            needs_more = is_new and _ran_out_of_allowance(standing)
            if self._allowances:
                self._allowances.budget.count(standing, counted)
                self._allowances.give_back(job, needs_more)
                counted = len(standing.charges)
            if run and (still := submissions.under_way(session)):
                if still.id == run.id:
                    return ToolringError(f"The workers gave up on {session.id}. Call map again to go on.")
                continue
            if standing.has_other_prompt:
                return jobs.other_prompt(job)
            if is_new and isinstance(standing.ending, Failed):
                return error_of(standing.ending)
            stop = standing.stop if standing.has_begun or not run else "cancelled"
            if stop and (stop != "max_cost" or (is_new and not needs_more)):
                return standing.stored_result(stop, self._typed)
            allowance = await self._allowances.take(job) if self._allowances else None
            if self._allowances and allowance is None:
                return standing.result("max_cost")
            try:
                await submissions.submit_job(standing, allowance)
            except SessionBusy:  # Another process is submitting it, or running it.
                await asyncio.sleep(BUSY_SECONDS)
                await session.arefresh()
            if self._allowances and not submissions.under_way(session):
                self._allowances.give_back(job, False)


def _ran_out_of_allowance(standing: jobs.Standing) -> bool:
    """The other cause of that stop is the workers' own `max_cost`, which then took the allowance's place."""
    limits = next((one.limits for one in reversed(standing.session.entries) if isinstance(one, Submitted)), None)
    given = limits and limits.max_cost
    used = next((entry.max_cost for entry in reversed(standing.entries) if isinstance(entry, TurnLimits)), None)
    return standing.stop == "max_cost" and given is not None and used == given


@contextlib.asynccontextmanager
async def _as_only_spender(store: Store, id: str) -> AsyncIterator[None]:
    """No session has the claim's name, since an id is printable."""
    async with contextlib.AsyncExitStack() as held:
        has_waited = False
        while True:
            try:
                await held.enter_async_context(store.claim(f"{id}\nbudget"))
                break
            except SessionBusy:
                if not has_waited:
                    log.warning("Map %s waits for another process, which is handing out its budget.", id)
                has_waited = True
                await asyncio.sleep(BUSY_SECONDS)
        yield


async def map_on(
    queue: Queue,
    prompts: Mapping[Any, Asked],
    id: str,
    output: Any,
    concurrency: int,
    max_cost: float | None,
    progress: OnProgress | None,
) -> dict[Any, Outcome]:
    require_concurrency(concurrency)
    all_jobs, budget = jobs.jobs_of(prompts, id), budget_for(max_cost, queue.store, id)
    outcomes = Outcomes(all_jobs, progress)
    submitter = Submitter(queue, output, outcomes, Allowances(budget, concurrency) if budget else None)
    async with _as_only_spender(queue.store, id) if budget else contextlib.nullcontext():
        unfinished = await submitter.unfinished(all_jobs)
        if budget:
            await budget.read_store()
        await submitter.run(unfinished, concurrency)
    return outcomes.in_order()
