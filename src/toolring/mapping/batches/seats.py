"""Which jobs are at work. A job gives up its place while it waits for a batch, so that the others can join it."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal

# What a job or one of its agents waits for. None: it is at work.
Wait = Literal["batch", "budget"] | None
DISMISS_SECONDS = 0.05


class Seats:
    def __init__(self, places: asyncio.Semaphore) -> None:
        self.places = places
        self.at_work: set[Seat] = set()  # Each of these may yet add a request to the round.
        # One of these has a child agent that waits beside other calls. Nobody says when those end.
        self.partly_waiting: set[Seat] = set()
        self.changes = 0
        self.taken: dict[Seat, asyncio.Task[Any]] = {}  # Each with its job's task.

    async def dismiss(self) -> None:
        """Cancel each job as soon as it does nothing but wait, until none is left."""
        while self.taken:
            for seat in [seat for seat in self.taken if seat.waits_for()]:
                self.taken.pop(seat).cancel()
            await asyncio.sleep(DISMISS_SECONDS)

    def review(self) -> None:
        for seat in list(self.partly_waiting):
            seat.review()


class Seat:
    """One job's. It begins with a place."""

    def __init__(self, seats: Seats) -> None:
        self._seats, self._has_place, self._has_left = seats, True, False
        self._taking = asyncio.Lock()  # Child agents wake side by side.
        self.waits_for: Callable[[], Wait] = lambda: None
        self.waiting_runs = 0
        task = asyncio.current_task()
        assert task
        seats.taken[self] = task
        self._set(at_work=True)

    def review(self) -> None:
        """A job that waits for the budget keeps its place, or every job would be opened only to wait too."""
        if self._has_left:
            return
        wait = self.waits_for()
        self._set(at_work=wait is None and not self._taking.locked())
        if wait == "batch":
            self._give_up_place()

    async def take_place(self) -> None:
        if self._has_place:
            return
        async with self._taking:
            if not self._has_place:
                self._set(at_work=False)
                await self._seats.places.acquire()
                self._has_place = True
        self.review()

    def leave(self) -> None:
        self._has_left, self.waits_for = True, lambda: None
        self._seats.taken.pop(self, None)
        self._set(at_work=False)
        self._give_up_place()

    def _give_up_place(self) -> None:
        if self._has_place:
            self._has_place = False
            self._seats.places.release()

    def _set(self, at_work: bool) -> None:
        seats = self._seats
        seats.changes += at_work != (self in seats.at_work)
        (seats.at_work.add if at_work else seats.at_work.discard)(self)
        (seats.partly_waiting.add if at_work and self.waiting_runs else seats.partly_waiting.discard)(self)
