"""Send a request within the budget, and record each attempt at it that the provider bills, however that ends."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace

from ..billing.budget import Estimate, Reservation
from ..entries import Charge, Spent
from ..errors import ProviderError
from ..messages import Reply, Usage
from ..providers.base import Request
from .recovery import reply_to
from .replies import PartialReply, with_unique_ids
from .run import Run


class OverBudget(Exception):
    """The budget has no room for what must be sent next."""


async def paid_reply(
    run: Run, request: Request, estimate: Estimate, partial: PartialReply, summary: str = ""
) -> Reply | None:
    """Ask the current model. The caller records the reply. None: the budget has no room for it, or for a retry."""
    via_batch = await run.courier.route(run.provider, estimate, summary)
    request = replace(request, on_unfinished=partial.note_unfinished, via_batch=via_batch)
    courier = run.courier
    reservation = Reservation(run.budget, lambda asked: courier.to_hold(asked, summary), courier.waiting_for_budget)
    with closing(reservation):
        if not (courier.has_reply(run.provider.name, summary) or await reservation.take(estimate)):
            return None
        payment = _Payment(run, reservation, estimate, partial)

        async def ask() -> Reply:
            reply = with_unique_ids(await reply_to(request, run.provider, partial.emit, payment.attempt), request)
            run.journal.call_ids.update(call.id for call in reply.calls)  # Before a sibling agent can use one.
            return reply

        try:
            return await run.executor.tracer.request(run.provider.name, request, ask(), payment.charges)
        except OverBudget:
            return None


class _Payment:
    def __init__(self, run: Run, reservation: Reservation, estimate: Estimate, partial: PartialReply) -> None:
        self._run, self._reservation, self._estimate, self._partial = run, reservation, estimate, partial
        self._has_paid = False  # For an attempt that failed, since the reservation was last taken.
        self.charges: list[Charge] = []

    async def attempt(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        if self._has_paid and not await self._reservation.take(self._estimate):
            raise OverBudget
        self._has_paid = False
        self._partial.clear()
        try:
            return self._counted(await send())
        except ProviderError:
            if unfinished := self._partial.unfinished:
                await self._record_failure(unfinished)
            elif settled := self._run.courier.settled():
                await self._run.journal.append(*settled)
            raise
        except asyncio.CancelledError:
            if self._partial.has_begun:
                await self._record_cancellation()
            raise

    def _counted(self, reply: Reply) -> Reply:
        reply = replace(reply, price=self._estimate.price) if self._estimate.price else reply
        self._pay(reply)
        return reply

    def _pay(self, charge: Charge) -> None:
        self._run.budget.add(charge, self._estimate.tokens)
        self.charges.append(charge)

    async def _record_failure(self, unfinished: Reply) -> None:
        spent = Spent.of("failed", replace(unfinished, model=self._estimate.model, price=self._estimate.price))
        spent = replace(spent, is_partial=unfinished.interrupted)
        self._pay(spent)
        self._has_paid, self._estimate = True, self._estimate.for_retry(spent.usage)
        await self._run.journal.append(*self._run.courier.settled(), spent)

    async def _record_cancellation(self) -> None:
        """A reply that is cancelled half way is still paid for, so it is journalled as far as it came."""
        estimate = self._estimate
        reply = self._counted(self._partial.reply(estimate.model, Usage(estimate.tokens, 0, estimate.cached)))
        await self._run.journal.append(reply if reply.parts else Spent.of("cancelled", reply))
