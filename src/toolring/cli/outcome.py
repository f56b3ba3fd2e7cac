"""How a command's turn ended. It may have taken several runs, or been interrupted before it had a `Result`."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._util.jsontext import counted
from ..billing.bill import money
from ..entries import Charge, Entry
from ..messages import Reply, Stop, Usage
from ..pricing.prices import quote, total
from ..result import Result, failed_servers_in


@dataclass(frozen=True)
class Outcome:
    text: str
    stop: Stop
    reason: str
    steps: int
    usage: Usage
    cost: float | None
    failed_servers: dict[str, str]
    known_cost: float = 0  # The part of the cost that is known, even if the whole is not.

    @classmethod
    def of(cls, result: Result) -> "Outcome":
        return cls(
            result.text, result.stop, result.reason, result.steps, result.usage, result.cost, result.failed_servers
        )

    @classmethod
    def counting(cls, written: Sequence[Entry], text: str, stop: Stop, reason: str) -> "Outcome":
        """With the steps and the cost of all the entries that the command has written."""
        charges = [entry for entry in written if isinstance(entry, Charge)]
        usage = sum((charge.usage for charge in charges if charge.usage), Usage())
        steps = sum(isinstance(charge, Reply) for charge in charges)
        quotes = list(map(quote, charges))
        cost, known = total([one.dollars for one in quotes]), sum(one.at_least for one in quotes)
        return cls(text, stop, reason, steps, usage, cost, failed_servers_in(written), known)

    @classmethod
    def interrupted(cls, written: Sequence[Entry]) -> "Outcome":
        latest = next((entry for entry in reversed(written) if isinstance(entry, Reply)), None)
        text = latest.text if latest and not latest.held else ""
        return cls.counting(written, text, "cancelled", "it was interrupted.")

    @property
    def summary(self) -> str:
        usage = self.usage
        tokens = f", {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage.input_tokens else ""
        cost = money(self.cost, self.known_cost).replace("unknown", "cost unknown")
        return f"{counted(self.steps, 'step')}{tokens}, {cost}"
