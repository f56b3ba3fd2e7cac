"""How a run's requests travel: directly, or in the batches of a map."""

import contextlib
import logging
from collections.abc import Sequence

from ..billing.budget import Estimate
from ..entries import Charge, Entry
from ..journal.batched import awaited_step
from ..journal.journal import Journal
from ..providers.base import Provider
from ..tools.executor import Executor
from ..wires.request import ViaBatch
from .models import Models

log = logging.getLogger("toolring")


class Courier:
    """As it stands here, it sends everything directly. mapping/batches/ has the other kind, one for each run.

    `summary` is empty for a step's request. For a summary's, it is a digest of what is to be summarised.
    """

    def serve(self, executor: Executor) -> None:
        """It is told this first."""

    def resumes_step(self, journal: Journal, models: Models) -> bool:
        """Whether an earlier run has already prepared and sent the next step's request. Its model then goes on."""
        if awaited_step(journal.live):
            log.warning(
                "Session %s has a request in a batch, which may be paid for as well. Call its map again to bill it.",
                journal.id,
            )
        return False

    def has_reply(self, model: str, summary: str) -> bool:
        """Whether an earlier run has paid for the reply to this request."""
        return False

    async def route(self, provider: Provider, estimate: Estimate, summary: str) -> ViaBatch | None:
        """None: the request goes directly."""
        return None

    def settled(self) -> list[Entry]:
        """The entries to store together with what the latest attempt has cost, so that a crash cannot part them."""
        return []

    def to_hold(self, estimate: Estimate, summary: str) -> float:
        """The dollars that the budget holds back while this request is under way."""
        return estimate.most_dollars()

    def note_cost(self, charge: Charge) -> None:
        """It is told this just before the charge is stored."""

    def waiting_for_budget(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    async def before_work(self) -> None:
        """Wait until the run may go on with a reply that it has stored."""

    def for_child(self, call_id: str, providers: Sequence[Provider]) -> tuple["Courier", tuple[Provider, ...]]:
        return DIRECT, tuple(providers)


DIRECT = Courier()


class RunExecutor(Executor):
    """A run's, through which a child agent finds its parent's courier."""

    courier = DIRECT
