"""Collect the batches that an earlier call of the map left under way, before anything new is sent."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._util.jsontext import Json
from ..._util.tasks import run_together
from ...billing.budget import counted
from ...entries import ABANDONED, Batched, BatchSettled, Entry, Spent
from ...errors import ProviderError
from ...journal.batched import OpenRequest, open_requests
from ...journal.journal import Journal
from ...providers.batches.base import Intent, NotSent
from ..spending import StoredBudget
from .tracking import Account, Tracker

log = logging.getLogger("toolring")


class Collected(NamedTuple):
    response: Json
    cost: Spent  # What goes into the journal if no run has a use for the response.


class Leftovers:
    """The answers that are paid for, and that no journal has yet. Until one does, the budget holds their cost back."""

    def __init__(self, accounts: Sequence[Account], budget: StoredBudget | None) -> None:
        self._accounts, self._budget = accounts, budget
        self._answers: dict[str, Collected | None] = {}  # By request. None: there is no reply, and no cost.
        self._trackers: list[Tracker] = []

    async def collect(self, requests: Sequence[OpenRequest], unwanted: set[str], cancel_all: bool) -> None:
        """A batch is cancelled first if all of its requests are `unwanted`."""
        by_batch: dict[str, list[OpenRequest]] = defaultdict(list)
        for request in requests:
            by_batch[request.entry.batch].append(request)
        work = []
        for name, some in by_batch.items():
            first, id = some[0].entry, next(filter(None, (request.batch_id for request in some)), None)
            if (account := self._account_for(first)) is None:
                log.warning("A batch for %s is not collected or billed: the agent has no model there.", first.model)
                continue
            self._trackers.append(tracker := Tracker(account, Intent(name, first.size, first.after), id))
            if cancel_all or sum(request.entry.request in unwanted for request in some) == first.size:
                tracker.cancel()
            log.info("Waiting for batch %s, which an earlier call sent.", id or name)
            work.append(self._collect(tracker, [request.entry for request in some]))
        await run_together(work)

    def cancel(self) -> None:
        for tracker in self._trackers:
            tracker.cancel()

    def has_reply(self, request: Batched) -> bool:
        return self._answers.get(request.request) is not None

    def take(self, request: Batched) -> Collected | None:
        """The caller then counts its cost."""
        if (collected := self._answers.pop(request.request)) and self._budget:
            self._budget.hold_back(-counted(collected.cost))
        return collected

    async def settle(self, journal: Journal) -> None:
        """Bill the answers that the job had no use for, as after someone undid it or ran it directly."""
        entries: list[Entry] = []
        for request, _ in open_requests(journal.entries) if self._answers else ():
            if request.request in self._answers:
                entries.append(BatchSettled(request.request))
                if collected := self.take(request):
                    entries.append(collected.cost)
                    if self._budget:
                        self._budget.add(collected.cost, 0)
        if entries:
            await journal.append(*entries)

    def _account_for(self, request: Batched) -> Account | None:
        """Another address may lead to the same account, as through a gateway."""
        wire = request.model.partition(":")[0]
        accounts = [account for account in self._accounts if account.provider.wire == wire]
        same = [account for account in accounts if account.provider.endpoint.address == request.address]
        named = [account for account in same if account.provider.name == request.model]
        return next(iter(named or same or accounts), None)

    async def _collect(self, tracker: Tracker, requests: Sequence[Batched]) -> None:
        try:
            answers = await tracker.answers() or {}
        except NotSent:
            answers = {}
        for request in requests:
            self._answers[request.request] = None
            if isinstance(response := answers.get(request.request), dict):
                self._answers[request.request] = Collected(response, cost := _cost(tracker.account, request, response))
                if self._budget:
                    self._budget.hold_back(counted(cost))


def _cost(account: Account, request: Batched, response: Json) -> Spent:
    codec = account.provider.codec
    reader = codec.reader(lambda event: None)
    with contextlib.suppress(ProviderError):  # A reply that failed half way is billed too.
        reader.read_batched(response)
    return Spent.of(ABANDONED, replace(codec.unfinished(reader), model=request.model, price=request.price))
