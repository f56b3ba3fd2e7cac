"""How a run ended."""

from dataclasses import dataclass, field
from typing import Any

from ..billing.prices import Charge, cost_of, total
from ..messages import Call, Reply, Stop, Usage
from ..session import Session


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


def result_of(session: Session, stop: Stop, charges: list[Charge], output: Any = None) -> Result:
    conversation = session._journal.conversation
    text = conversation.latest_text
    usage = sum((charge.usage for charge in charges if charge.usage), Usage())
    steps = sum(isinstance(charge, Reply) for charge in charges)
    return Result(text, output, stop, steps, usage, conversation.pending, session, charges)
