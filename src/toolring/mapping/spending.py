"""`max_cost` for all of a map's jobs, over every call and every process, and the limits of each job."""

import asyncio
import time

from ..billing.budget import Budget
from ..entries import DEFAULT_MAX_STEPS, TurnLimits
from ..journal.costs import costs
from ..journal.stores.base import Store
from ..journal.stores.queries import Summing
from ..loop.config import NO_BUDGET, require_limits
from ..pricing.prices import quote
from ..session import Session, journal_of
from .jobs import Standing

LOOK_SECONDS = 0.25
LOOKING_SHARE = 0.05  # Of the time. In a very large map the looks are further apart.
UNSEEN_SHARE = 0.01  # Of what is left. Once this process has spent so much, another may have too.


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

    @property
    def left(self) -> float:
        return self._limit.left

    def count(self, standing: Standing, start: int = 0) -> None:
        """Take off a job's requests that were not made through this budget, but for the first `start`."""
        for charge in standing.charges[start:]:
            self.add(charge, journal_of(standing.session).conversation.tokens.next_request)

    def hold_back(self, dollars: float) -> None:
        """For what has been spent, but is not in the store yet. A negative amount gives it back."""
        self._most -= dollars
        self._limit.left -= dollars

    async def _catch_up(self) -> None:
        has_spent_much = self._left_at_look - self._limit.left > max(self._limit.left * UNSEEN_SHARE, 0)
        is_due = time.monotonic() > self._next_look or (has_spent_much and self._looks_are_cheap)
        if is_due and asyncio.get_running_loop() is self._loop:  # A tool may run a child agent on a loop of its own.
            if self._look is None or self._look.done():
                self._look = asyncio.create_task(self.read_store())
            await asyncio.shield(self._look)

    async def read_store(self) -> None:
        """All the sessions of the map count, also those whose keys are not in this call."""
        began = time.monotonic()
        spent = sum(
            one.known_dollars for one in await costs(self._store, "model", None, None, None, None, f"{self._id}/")
        )
        # The store lacks what this process has yet to write, and counts a request with no usage as free.
        self._limit.left = self._left_at_look = min(self._limit.left, self._most - spent)
        self._next_look = began + max(LOOK_SECONDS, (time.monotonic() - began) / LOOKING_SHARE)


def budget_for(max_cost: float | None, store: Store, id: str) -> StoredBudget | None:
    require_limits(None, max_cost)
    return None if max_cost is None or max_cost >= NO_BUDGET else StoredBudget(max_cost, store, id)


def limits_left(session: Session, max_steps: int | None, max_cost: float | None) -> TurnLimits:
    """The loop counts afresh after a stop at a limit, but an agent's limits are for the whole of a job."""
    turn = journal_of(session).conversation.turn
    steps = (max_steps or DEFAULT_MAX_STEPS) - (turn.replies - turn.counted_steps)
    spent = sum(quote(charge).at_least for charge in turn.charges[: len(turn.charges) - len(turn.counted_charges)])
    return TurnLimits(max(steps, 1), NO_BUDGET if max_cost is None else min(max(max_cost - spent, 0), NO_BUDGET))
