"""All that one call of `map` does about batches."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence

from ...entries import unwrapped
from ...errors import SessionBusy
from ...journal.batched import OpenRequest, open_requests
from ...journal.stores.base import Store
from ...loop.config import Config
from ...providers.transport.remote import Remote
from ...session import journal_of
from ..jobs import Job, Standing, standings
from ..spending import StoredBudget
from .courier import BatchCourier, Shared
from .forecast import Forecast
from .recovery import Leftovers
from .rounds import Rounds
from .seats import Seat, Seats
from .tracking import Account

log = logging.getLogger("toolring")

CLAIM_PAUSE_SECONDS = 0.25
CANCEL_SECONDS = 6  # After Ctrl-C, batches get so long to end. The next call collects those that take longer.


@contextlib.asynccontextmanager
async def only_sender(store: Store, id: str) -> AsyncIterator[None]:
    """Wait until no other process works on the map's batches. Two would split each round, and the budget, in two."""
    async with contextlib.AsyncExitStack() as stack:
        has_said = False
        while True:
            with contextlib.suppress(SessionBusy):
                await stack.enter_async_context(store.claim(f"{id}/"))  # No job has an empty key.
                break
            if not has_said:
                log.warning("Another call is working on the batches of %s. This one waits for it to end.", id)
            has_said = True
            await asyncio.sleep(CLAIM_PAUSE_SECONDS)
        yield


class Batching:
    def __init__(
        self,
        config: Config,
        sends: bool,
        places: asyncio.Semaphore,
        budget: StoredBudget | None,
        forecast: Forecast,
        on_error: Callable[[BaseException], None],
    ) -> None:
        remotes = [provider for provider in config.providers if isinstance(provider, Remote)]
        accounts = [Account(remote, api, config.poll_seconds) for remote in remotes if (api := remote.batches)]
        self._seats, self._forecast = Seats(places), forecast
        self.leftovers = Leftovers(accounts, budget)
        self._shared = Shared(accounts, Rounds(self._seats, on_error) if sends else None, self.leftovers)
        self._collecting: asyncio.Task[None] | None = None
        self._dismissing: asyncio.Task[None] | None = None

    async def collect(self, store: Store, jobs: Sequence[Job], has_ended: Callable[[Standing], object]) -> None:
        """Wait for the batches that these jobs are in. A map that no longer sends batches cancels them first."""
        requests: list[OpenRequest] = []
        unwanted: set[str] = set()
        async for _, standing in standings(store, jobs):
            if isinstance(standing, Standing) and (found := open_requests(journal_of(standing.session).entries)):
                requests += found
                wanted = [] if has_ended(standing) else [unwrapped(entry) for entry in standing.entries]
                unwanted.update(request.entry.request for request in found if request.entry not in wanted)
        self._collecting = asyncio.create_task(self.leftovers.collect(requests, unwanted, not self._shared.rounds))
        await asyncio.shield(self._collecting)  # `stop` ends it.

    def admit(self) -> tuple[Seat, BatchCourier]:
        """For a job that has just been given a place."""
        courier = BatchCourier(self._shared, seat := Seat(self._seats), self._forecast)
        seat.waits_for = courier.waits_for
        return seat, courier

    async def stop(self, cancels: bool) -> None:
        """Unless it `cancels`, the batches go on at the provider, and the next call collects them."""
        if self._collecting and not self._collecting.done():
            try:
                if cancels:
                    self.leftovers.cancel()
                    await asyncio.wait([self._collecting], timeout=CANCEL_SECONDS)
            finally:
                self._collecting.cancel()
        if self._shared.rounds:
            await self._shared.rounds.stop(CANCEL_SECONDS if cancels else None)
        self._dismissing = asyncio.create_task(self._seats.dismiss())
