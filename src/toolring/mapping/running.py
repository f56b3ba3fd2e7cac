"""Take a map's unfinished jobs through the loop, a bounded number at a time."""

import asyncio
import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._util.threads import in_pool
from ..entries import DEFAULT_MAX_STEPS, Failed, Interrupted
from ..errors import ConfigError, LoginRequired, ProviderError, SessionBusy, SessionError, ToolringError
from ..events import Event, StepStarted
from ..handle import error_of, failure_of, run_to_end
from ..journal.batched import open_requests
from ..journal.inbox import claim_for_new_run
from ..journal.interruptions import ends_at_request
from ..journal.stores import aopen_store
from ..journal.stores.base import Store
from ..loop.config import Attempt, Config, RunOptions
from ..loop.courier import DIRECT, Courier
from ..messages import Reply, Stop
from ..run_arguments import Asked
from ..session import Session, StoreLike, journal_of
from ..wires.failures import would_fail_any_request
from .batches.forecast import Forecast
from .jobs import Job, Standing, jobs_of, other_prompt, standings
from .outcomes import OnProgress, Outcome, Outcomes
from .spending import StoredBudget, budget_for, limits_left

if TYPE_CHECKING:
    from .batches.batching import Batching

MOST_OPEN = 10_000  # Jobs that have begun and not ended. Each keeps its conversation in memory while it is in a batch.
BUSY_SECONDS = (0.1, 2.0)  # The first and the longest pause before another look at a job that is held elsewhere.
REPLY_GRACE_SECONDS = 1  # When the map stops, a request that is under way gets so long, since it is paid for.
CALL_GRACE_SECONDS = 8  # After Ctrl-C, a call that is under way gets so long, so that its outcome is known.


def require_concurrency(concurrency: object) -> None:
    if type(concurrency) is not int or concurrency < 1:
        raise ConfigError(f"concurrency must be a whole number of 1 or more, not {concurrency!r}.")


def stops_the_map(error: BaseException) -> bool:
    """Whether every other job would end the same way."""
    if isinstance(error, ProviderError):
        return would_fail_any_request(error)
    return isinstance(error, LoginRequired | SessionError)


async def run_map(
    config: Config,
    prompts: Mapping[Any, Asked],
    store: StoreLike,
    id: str,
    context: Any,
    concurrency: int,
    max_cost: float | None,
    batch: bool,
    progress: OnProgress | None,
) -> dict[Any, Outcome]:
    require_concurrency(concurrency)
    if batch:
        config = replace(config, providers=tuple(provider.for_batches() for provider in config.providers))
    jobs, opened = jobs_of(prompts, id), await aopen_store(store)
    budget = budget_for(max_cost, opened, id)
    runner = Runner(config, opened, context, budget, concurrency, outcomes := Outcomes(jobs, progress))
    jobs = await runner.unfinished(jobs)
    if jobs and (batch or runner.has_open_requests):
        from .batches.batching import Batching, only_sender  # Here, since it loads the HTTP client.

        async with only_sender(opened, id):
            runner.batching = Batching(config, batch, runner.places, budget, runner.forecast, runner.stop)
            await runner.run(jobs)
    else:
        await runner.run(jobs)
    return outcomes.in_order()


class _Halted(Exception):
    """Ends a job between two stations of the loop, where nothing is under way. It leaves no ending in the journal."""


class Runner:
    """One call of `map`."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: Any,
        budget: StoredBudget | None,
        concurrency: int,
        outcomes: Outcomes,
    ) -> None:
        self.config, self.store, self.context, self.budget, self.outcomes = config, store, context, budget, outcomes
        self.places = asyncio.Semaphore(concurrency)  # A job holds one, except while it waits for a batch.
        self.batching: Batching | None = None
        self.forecast = Forecast()
        self.has_open_requests = False  # An earlier call left some in a batch.
        self._room = asyncio.Semaphore(max(concurrency, MOST_OPEN))
        self._tasks: set[asyncio.Task[None]] = set()
        self._asking: set[asyncio.Task[Any]] = set()  # Those that wait for a reply.
        self._lengths: dict[Job, int] = {}  # Of the journals that had failed before this call.
        self._halt: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    async def unfinished(self, jobs: Sequence[Job]) -> list[Job]:
        """Read every job before anything is sent, and report those that have ended."""
        ended: dict[Job, Outcome] = {}
        async for job, standing in standings(self.store, jobs):
            if isinstance(standing, SessionError):
                ended[job] = standing
                continue
            if self.budget:
                self.budget.count(standing)
                for step, reply in enumerate(one for one in standing.charges if isinstance(one, Reply)):
                    self.forecast.learn(step, reply)
            is_in_batch = bool(open_requests(journal_of(standing.session).entries))
            self.has_open_requests |= is_in_batch
            if (stop := self._final_stop(standing)) and not is_in_batch:
                ended[job] = standing.stored_result(stop, self.config.output)
            elif isinstance(standing.ending, Failed):
                self._lengths[job] = len(standing.entries)
        if len(ended) < len(jobs) and (self.budget or self.config.max_cost is not None):
            await in_pool(self.config.require_prices)
        if len(ended) < len(jobs) and len(self.config.providers) == 1:
            self.config.providers[0].require_ready()
        for job, outcome in ended.items():
            await self.outcomes.add(job, outcome, is_earlier=True)
        return [job for job in jobs if job not in ended]

    async def run(self, jobs: Sequence[Job]) -> None:
        working = asyncio.create_task(self._work_through(jobs))
        try:
            either: list[asyncio.Future[Any]] = [working, self._halt]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError as cancelled:
            self.stop(cancelled)
            raise
        finally:
            working.cancel()
            await self._wind_down()
        if self._halt.done():
            raise self._halt.result()
        working.result()

    async def _work_through(self, jobs: Sequence[Job]) -> None:
        """Jobs that another process holds are passed over, and looked at again after the rest."""
        if self.batching:
            await self.batching.collect(self.store, jobs, self._final_stop)
        pause, longest = BUSY_SECONDS
        while jobs:
            busy: list[Job] = []
            for job in jobs:
                await self._room.acquire()
                await self.places.acquire()
                self._tasks.add(task := asyncio.create_task(self._work_on(job, busy)))
                task.add_done_callback(self._tasks.discard)
            await asyncio.wait(self._tasks)
            if jobs := busy:
                await asyncio.sleep(pause)
                pause = min(pause * 2, longest)

    async def _work_on(self, job: Job, busy: list[Job]) -> None:
        seat, courier = self.batching.admit() if self.batching else (None, DIRECT)
        try:
            if not self._halt.done():
                if (outcome := await self._outcome_of(job, courier)) is None:
                    busy.append(job)
                else:
                    await self.outcomes.add(job, outcome)
        except _Halted:
            pass
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            self.stop(error)
        finally:
            (seat.leave if seat else self.places.release)()
            self._room.release()

    async def _outcome_of(self, job: Job, courier: Courier) -> Outcome | None:
        """None: another process holds it."""
        session = await Session.aopen(self.store, job.session)
        try:
            async with claim_for_new_run(journal_of(session)):
                standing = Standing(job, session)  # Only under the claim is it certain.
                if standing.has_other_prompt:
                    return other_prompt(job)
                if stop := self._final_stop(standing):
                    return (await self._settled(standing)).stored_result(stop, self.config.output)
                if isinstance(standing.ending, Failed) and len(standing.entries) != self._lengths.get(job):
                    return error_of(standing.ending)  # Another process has just had this call's try at it.
                return await self._go_on(standing, courier)
        except SessionBusy:
            return None

    async def _go_on(self, standing: Standing, courier: Courier) -> Outcome:
        job, session, task = standing.job, standing.session, asyncio.current_task()
        journal = journal_of(session)
        assert task

        def on_event(event: Event) -> None:
            if isinstance(event, StepStarted | Reply):
                (self._asking.add if isinstance(event, StepStarted) else self._asking.discard)(task)
            has_calls = isinstance(event, Reply) and event.calls and event.finish == "complete"
            if self._halt.done() and (has_calls or isinstance(event, StepStarted)):
                raise _Halted

        limits = limits_left(session, self.config.max_steps, self.config.max_cost) if standing.had_limits else None
        attempt = Attempt(since=len(journal.entries))
        options = RunOptions(self.context, None, on_event, self.budget, attempt, limits=limits, courier=courier)
        try:
            result = await run_to_end(self.config, session, None if standing.has_begun else job.prompt, options)
        except Exception as error:
            if isinstance(error, _Halted) or stops_the_map(error):
                if ends_at_request(journal.entries) and not isinstance(error, SessionError):
                    await journal.append(Interrupted(during_request=False))  # Or the next call would suspect a kill.
                raise
            failure = failure_of(error, self.config.secrets())
            if isinstance(error, ProviderError):  # After any other, a reply that was collected may yet be used.
                await self._settled(standing)
            if journal.conversation.messages:
                await journal.append(failure)
            if isinstance(error, ToolringError):
                return error
            (wrapped := ToolringError(failure.message)).__cause__ = error
            return wrapped
        finally:
            self._asking.discard(task)
        return (await self._settled(standing)).result(result.stop, result.output)

    async def _settled(self, standing: Standing) -> Standing:
        """The job as it stands now, with the cost of any batched request for which it had no more use."""
        if self.batching:
            await self.batching.leftovers.settle(journal_of(standing.session))
        return Standing(standing.job, standing.session)

    def _final_stop(self, standing: Standing) -> Stop | None:
        """A job that stopped at a limit goes on if the limits, as they are now, leave it room."""
        stop = standing.stop
        if stop in ("max_steps", "max_cost") and not standing.is_superseded:
            steps = journal_of(standing.session).conversation.turn.replies
            return stop if steps >= (self.config.max_steps or DEFAULT_MAX_STEPS) else None
        return stop

    def stop(self, error: BaseException) -> None:
        if not self._halt.done():
            self._halt.set_result(error)

    async def _wind_down(self) -> None:
        """Let the jobs that are under way reach a point from which they can go on with nothing unknown."""
        is_cancelled = self._halt.done() and isinstance(self._halt.result(), asyncio.CancelledError)
        began = time.monotonic()
        try:
            if self.batching:  # A batch that outlasts all the jobs has only requests of those that were cancelled.
                await self.batching.stop(cancels=is_cancelled or not self._halt.done())
            await self._wait_for_jobs(REPLY_GRACE_SECONDS)
            for task in self._asking:
                task.cancel()
            left = began + REPLY_GRACE_SECONDS + CALL_GRACE_SECONDS - time.monotonic()
            await self._wait_for_jobs(max(left, 0) if is_cancelled else None)
        finally:
            for task in self._tasks:
                task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._wait_for_jobs(None)

    async def _wait_for_jobs(self, seconds: float | None) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
