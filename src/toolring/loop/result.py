"""How a run ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..billing.prices import cost_of, total
from ..entries import Charge, Entry
from ..messages import Call, Reply, Stop, Usage
from ..session import Session, journal_of


@dataclass(frozen=True)
class Result:
    """After any `stop`, the session can go on."""

    text: str  # The latest reply's.
    output: Any  # The answer as the `output` type, or as text. None unless `stop` is "done".
    stop: Stop
    steps: int  # The requests of this run.
    usage: Usage
    pending: list[Call]  # The calls that wait for approval.
    session: Session
    _charges: list[Charge] = field(repr=False)

    @property
    def cost(self) -> float | None:
        """This run's dollars. None: a price or a request's usage is unknown."""
        return total(list(map(cost_of, self._charges)))  # On demand, since the price list is slow to load.


def result_of(session: Session, stop: Stop, entries: Sequence[Entry], output: Any = None) -> Result:
    """`entries` are those that the run wrote."""
    conversation = journal_of(session).conversation
    charges = [entry for entry in entries if isinstance(entry, Charge)]
    usage = sum((charge.usage for charge in charges if charge.usage), Usage())
    steps = sum(isinstance(charge, Reply) for charge in charges)
    return Result(conversation.latest_text, output, stop, steps, usage, conversation.pending, session, charges)
