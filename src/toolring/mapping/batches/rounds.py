"""Gather the jobs' requests, and send them as few batches once no job is at work."""

import asyncio
import contextlib
import copy
import logging
import secrets
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...billing.budget import Estimate
from ...entries import Batched, BatchSent, Entry
from ...errors import ConfigError, ProviderError, SessionError
from ...journal.journal import Journal
from ...providers.batches.base import Answer, Intent, NotSent, TooLarge, not_run
from ...wires.failures import failure
from .seats import Seats
from .tracking import Account, Tracker

log = logging.getLogger("toolring")

TICK_SECONDS = 0.02
LINGER_SECONDS = 30  # When no request has come for so long, a round leaves without the jobs that are still at work.
LINE_BYTES = 120  # At least what a request's line adds to its body.
WRITTEN_AT_ONCE = 200


@dataclass(slots=True, eq=False)
class Parcel:
    """One attempt at one request."""

    journal: Journal
    estimate: Estimate
    summary: str
    body: list[bytes]
    on_answer: Callable[[], None]
    answer: "asyncio.Future[Answer]" = field(default_factory=asyncio.Future)
    request: str | None = None  # Its id, once the journal has that.

    def deliver(self, answer: Answer) -> None:
        if not self.answer.done():
            # Each job gets an error of its own, since the loop notes on it what may be tried next.
            self.answer.set_result(copy.copy(answer) if isinstance(answer, ProviderError) else answer)
            self.on_answer()


class Lane(NamedTuple):
    """Only requests with all of these in common can share a batch."""

    account: Account
    model: str
    headers: tuple[tuple[str, str], ...]


class Rounds:
    def __init__(self, seats: Seats, on_error: Callable[[BaseException], None]) -> None:
        self._seats, self._on_error = seats, on_error
        self._queued: dict[Lane, list[Parcel]] = {}
        self._latest = 0.0  # When the latest request came.
        self._gathering: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._trackers: set[Tracker] = set()
        self._is_stopping = False

    def add(self, account: Account, headers: Mapping[str, str], parcel: Parcel) -> None:
        if _size(parcel) > account.api.most_bytes:
            parcel.deliver(failure("the request is larger than a whole batch may be", 413))
        elif not self._is_stopping:
            self._queued.setdefault(Lane(account, parcel.estimate.model, tuple(headers.items())), []).append(parcel)
            self._latest = time.monotonic()
            self.watch_seats()

    def watch_seats(self) -> None:
        if not (self._gathering or self._is_stopping):
            self._gathering = self._start(self._gather())

    async def stop(self, cancel_within: float | None) -> None:
        """Send no more. Given a time, cancel the batches too, and pass on what they have answered by then."""
        self._is_stopping = True
        self._queued.clear()
        try:
            if cancel_within is not None and self._tasks:
                for tracker in self._trackers:
                    tracker.cancel()
                await asyncio.wait(self._tasks, timeout=cancel_within)
        finally:
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks)

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        def ended(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._on_error(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    async def _gather(self) -> None:
        """A place takes a moment to pass from one job to the next, so all must have been still for a whole tick."""
        seats, seen = self._seats, -1
        while (self._queued or seats.partly_waiting) and not self._is_stopping:
            is_still = not seats.at_work and seen == seats.changes
            if is_still or time.monotonic() - self._latest > LINGER_SECONDS:
                while self._queued:
                    lane, parcels = self._queued.popitem()
                    for some in _within_limits(lane.account, parcels):
                        self._start(self._send_in_turn(lane, some))
            seen = seats.changes
            await asyncio.sleep(TICK_SECONDS)
            seats.review()
        self._gathering = None

    async def _send_in_turn(self, lane: Lane, parcels: list[Parcel]) -> None:
        account, turn = lane.account, lane.account.one_at_a_time
        async with turn or contextlib.nullcontext():
            if self._is_stopping or not (parcels := [parcel for parcel in parcels if not parcel.answer.done()]):
                return
            size = sum(map(_size, parcels))
            try:
                answers = await self._send(lane, parcels)
            except TooLarge as refused:
                is_queue_full = refused.error.status == 429
                if is_queue_full and turn and len(parcels) == 1:
                    said = account.provider.describe(refused.error)
                    raise ProviderError(f"{lane.model}: {said}. Call the map again later.", status=429) from None
                if is_queue_full:
                    account.one_at_a_time = account.one_at_a_time or asyncio.Lock()
                if len(parcels) > 1:
                    account.most_bytes = min(account.most_bytes, size // 2)
                answers = [None if is_queue_full or len(parcels) > 1 else refused.error] * len(parcels)
            except NotSent as refused:
                named = [refused.answers.get(place) for place in range(len(parcels))]
                answers = named if any(named) else [refused.error] * len(parcels)
        for parcel, answer in zip(parcels, answers, strict=True):
            # A request that our own cancel has ended must not fail its job.
            parcel.deliver(None if self._is_stopping and isinstance(answer, ProviderError) else answer)

    async def _send(self, lane: Lane, parcels: Sequence[Parcel]) -> Sequence[Answer]:
        account = lane.account
        intent = await account.api.intent(f"toolring_{secrets.token_hex(10)}", len(parcels))
        ids = [intent.request_id(place) for place in range(intent.size)]
        where = intent.size, intent.after, account.provider.endpoint.address

        def note_intent(parcel: Parcel, id: str) -> Entry:
            parcel.request = id
            return Batched(id, *where, lane.model, parcel.estimate.price, parcel.summary)

        # A job that was cancelled meanwhile cannot record its part, so the others make a new batch without it.
        if not await _record(parcels, ids, note_intent) or self._is_stopping:
            return [None] * intent.size
        self._trackers.add(tracker := Tracker(account, intent))
        error = missing = not_run("got no result")
        try:
            try:
                tracker.id = batch_id = await self._create(lane, intent, parcels)
            except ProviderError as failed:  # The batch may exist, so it is looked for and not sent again.
                error = failed
            else:
                log.info("Sent %d requests to %s as batch %s.", intent.size, lane.model, batch_id)
                await _record(parcels, ids, lambda _, id: BatchSent(id, batch_id))
            if (answers := await tracker.answers()) is None:
                raise NotSent(error)
        finally:
            self._trackers.discard(tracker)
        return [answers.get(id, missing) for id in ids]

    async def _create(self, lane: Lane, intent: Intent, parcels: Sequence[Parcel]) -> str:
        account = lane.account
        bodies = [parcel.body for parcel in parcels]
        try:
            return await account.api.create(intent, bodies, dict(lane.headers))
        except NotSent as refused:
            if refused.error.status in (404, 405):
                address = account.provider.endpoint.address
                raise ConfigError(f"{address} has no batch API, so no request was run. Leave batch out.") from None
            if not (refused.error.status == 401 and await account.provider.renew_key()):
                raise
        return await account.api.create(intent, bodies, dict(lane.headers))


def _size(parcel: Parcel) -> int:
    return sum(map(len, parcel.body)) + LINE_BYTES


def _within_limits(account: Account, parcels: Sequence[Parcel]) -> Iterator[list[Parcel]]:
    some: list[Parcel] = []
    used = 0
    for parcel in parcels:
        if some and (len(some) == account.api.most_requests or used + _size(parcel) > account.most_bytes):
            yield some
            some, used = [], 0
        some.append(parcel)
        used += _size(parcel)
    yield some


async def _record(parcels: Sequence[Parcel], ids: Sequence[str], entry_for: Callable[[Parcel, str], Entry]) -> bool:
    """Add an entry to the journal of each. Returns whether every job was still there to take it."""

    async def record(parcel: Parcel, id: str) -> bool:
        if parcel.answer.done():
            return False
        try:
            await parcel.journal.append(entry_for(parcel, id))
        except SessionError:
            if not parcel.answer.done():
                raise
        return not parcel.answer.done()

    taken: list[bool] = []
    for start in range(0, len(parcels), WRITTEN_AT_ONCE):
        end = start + WRITTEN_AT_ONCE
        taken += await asyncio.gather(*map(record, parcels[start:end], ids[start:end]))
    return all(taken)
