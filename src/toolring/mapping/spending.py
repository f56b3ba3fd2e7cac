"""`max_cost` for all of a map's jobs, over every call and every process."""

import asyncio
import time

from ..billing.budget import Budget
from ..journal.costs import costs
from ..journal.stores.base import Store
from ..journal.stores.queries import Summing

LOOK_SECONDS = 0.25
LOOKING_SHARE = 0.05  # Of the time. In a very large map the looks are further apart.
UNSEEN_SHARE = 0.01  # Of what is left. Once this process has spent so much, another may have too.


async def spent_by(store: Store, id: str) -> float:
    """All the sessions of the map count, also those whose keys are not in this call."""
    return sum(group.known_dollars for group in await costs(store, "model", None, None, None, None, f"{id}/"))


class StoredBudget(Budget):
    """It looks in the store for what other processes have spent: now and then, and near the end before each request."""

    def __init__(self, most: float, store: Store, id: str) -> None:
        super().__init__(most)
        self._most, self._store, self._id = most, store, id
        self._limit = self.limits[0]
        self._limit.catch_up = self._catch_up
        self._looks_are_cheap = isinstance(store, Summing)
        self._look: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        self._next_look, self._left_at_look = 0.0, most

    async def _catch_up(self) -> None:
        has_spent_much = self._left_at_look - self._limit.left > max(self._limit.left * UNSEEN_SHARE, 0)
        is_due = time.monotonic() > self._next_look or (has_spent_much and self._looks_are_cheap)
        if is_due and asyncio.get_running_loop() is self._loop:  # A tool may run a child agent on a loop of its own.
            if self._look is None or self._look.done():
                self._look = asyncio.create_task(self._read_store())
            await asyncio.shield(self._look)

    async def _read_store(self) -> None:
        began = time.monotonic()
        spent = await spent_by(self._store, self._id)
        # The store lacks what this process has yet to write, and counts a request with no usage as free.
        self._limit.left = self._left_at_look = min(self._limit.left, self._most - spent)
        self._next_look = began + max(LOOK_SECONDS, (time.monotonic() - began) / LOOKING_SHARE)
