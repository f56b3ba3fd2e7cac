"""What the loop of one job, or of one of its child agents, sees of the batches."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ..._util.jsontext import Json
from ...billing.budget import Estimate
from ...entries import Batched, BatchSettled, Charge, Entry
from ...errors import ConfigError, ProviderError
from ...journal.batched import awaited_step, open_requests
from ...journal.journal import Journal
from ...loop.courier import Courier
from ...loop.models import Models
from ...messages import Reply
from ...providers.base import Provider
from ...providers.transport.remote import Remote
from ...tools.executor import Executor
from ...wires.request import ViaBatch
from .forecast import Forecast
from .recovery import Leftovers
from .rounds import Parcel, Rounds
from .seats import Seat, Wait
from .tracking import Account


@dataclass
class Shared:
    """What all the couriers of a map have in common."""

    accounts: Sequence[Account]
    rounds: Rounds | None  # None: the map sends directly, and only collects what an earlier call left.
    leftovers: Leftovers

    def account_of(self, provider: Provider) -> Account | None:
        if not (isinstance(provider, Remote) and provider.batches):
            return None
        return next((account for account in self.accounts if account.serves(provider)), None)


class BatchCourier(Courier):
    _executor: Executor

    def __init__(self, shared: Shared, seat: Seat, forecast: Forecast) -> None:
        self._shared, self._seat, self._forecast = shared, seat, forecast
        self._children: dict[str, BatchCourier] = {}  # By call id.
        self._wait: Wait = None
        self._paid: dict[tuple[str, str], Batched] = {}  # By model and summary.
        self._settled: list[Entry] = []

    def serve(self, executor: Executor) -> None:
        self._executor = executor
        for request, _ in open_requests(executor.journal.live):
            if request.summary and self._shared.leftovers.has_reply(request):
                self._paid[request.model, request.summary] = request

    def waits_for(self) -> Wait:
        """An agent whose calls are all child agents waits when all of those do."""
        if self._wait or not self._children:
            return self._wait
        waits = {child.waits_for() if (child := self._children.get(id)) else None for id in self._executor.active}
        return None if not waits or None in waits else "budget" if "budget" in waits else "batch"

    def resumes_step(self, journal: Journal, models: Models) -> bool:
        request = awaited_step(journal.live)
        if not (request and self._shared.leftovers.has_reply(request) and models.skip_to(request.model)):
            return False
        self._paid[request.model, ""] = request
        return True

    def has_reply(self, model: str, summary: str) -> bool:
        return (model, summary) in self._paid

    async def route(self, provider: Provider, estimate: Estimate, summary: str) -> ViaBatch | None:
        if self.has_reply(provider.name, summary) or provider.terms.tier == "batch":
            return partial(self._send, provider, estimate, summary)
        await self.before_work()
        return None

    async def _send(
        self, provider: Provider, estimate: Estimate, summary: str, body: list[bytes], headers: Mapping[str, str]
    ) -> Json:
        shared = self._shared
        if (paid := self._paid.pop((provider.name, summary), None)) and (collected := shared.leftovers.take(paid)):
            self._settled.append(BatchSettled(paid.request))
            return collected.response
        if not (shared.rounds and (account := shared.account_of(provider))):
            raise ProviderError(f"the reply that {provider.name} gave in a batch cannot be used")
        while True:
            parcel = Parcel(self._executor.journal, estimate, summary, body, partial(self._wait_for, None))
            try:
                with self._waiting("batch"):
                    shared.rounds.add(account, headers, parcel)
                    answer = await parcel.answer
            except asyncio.CancelledError:
                # It may be billed, and only the next call of the map will learn for how much.
                if parcel.request and (budget := self._executor.budget) and budget.bounded:
                    budget.take_off(self.to_hold(estimate, summary))
                raise
            self._settled += [BatchSettled(parcel.request)] if parcel.request else []
            if isinstance(answer, ProviderError):
                raise answer
            if answer is not None:
                return answer
            if settled := self.settled():
                await self._executor.journal.append(*settled)

    def to_hold(self, estimate: Estimate, summary: str) -> float:
        if not self._shared.rounds:
            return super().to_hold(estimate, summary)
        return self._forecast.dollars(None if summary else self._executor.journal.conversation.turn.replies, estimate)

    def note_cost(self, charge: Charge) -> None:
        if isinstance(charge, Reply) and (budget := self._executor.budget) and budget.bounded:
            self._forecast.learn(self._executor.journal.conversation.turn.replies, charge)

    def settled(self) -> list[Entry]:
        settled, self._settled = self._settled, []
        return settled

    def waiting_for_budget(self) -> contextlib.AbstractContextManager[None]:
        return self._waiting("budget")

    async def before_work(self) -> None:
        await self._seat.take_place()

    def for_child(self, call_id: str, providers: Sequence[Provider]) -> tuple[Courier, tuple[Provider, ...]]:
        tool = self._executor.journal.conversation.calls.open[call_id].call.name
        self._children[call_id] = child = BatchCourier(self._shared, self._seat, self._forecast.children[tool])
        return child, tuple(map(self._twin, providers))

    def _twin(self, provider: Provider) -> Provider:
        """A child's model on another account goes directly, since no later call would have the key to its batch."""
        if self._shared.rounds and self._shared.account_of(provider):
            with contextlib.suppress(ConfigError):  # It asks for another tier.
                return provider.for_batches()
        return provider

    @contextlib.contextmanager
    def _waiting(self, wait: Wait) -> Iterator[None]:
        self._wait_for(wait)
        try:
            yield
        finally:
            self._wait_for(None)

    def _wait_for(self, wait: Wait) -> None:
        self._seat.waiting_runs += bool(wait) - bool(self._wait)
        self._wait = wait
        self._seat.review()
        if wait and self._shared.rounds:
            self._shared.rounds.watch_seats()
