"""How a run ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from ._util.generics import Output
from .entries import Charge, Entry, ServerFailed, Spent, unwrapped
from .entries.pending import PendingCall
from .messages import Call, Reply, Stop, Usage
from .pricing.prices import cost_of, total
from .session import Session, journal_of

WAITS = ("approval", "waiting")  # For these stops, the reason names the calls.
REASONS = {
    "done": "",
    "max_steps": "It reached the cap on steps.",
    "max_cost": "The next request would probably pass the budget.",
    "stuck": "The model kept repeating itself, or kept giving answers that were not accepted.",
    "cut_off": "The reply was cut off.",
    "empty": "The model gave an empty reply, and did so again when it was asked once more.",
    "refused": "The model refused.",
    "cancelled": "It was cancelled.",
}


@dataclass(frozen=True)
class Result(Generic[Output]):
    """How a run ended. After any `stop`, the session can go on."""

    text: str  # The latest reply's.
    output: Output  # The answer as the `output` type, or as text. None unless `stop` is "done".
    stop: Stop
    steps: int  # The requests of this run.
    usage: Usage
    pending: list[PendingCall]  # The calls that wait for a decision or a result.
    session: Session
    _charges: list[Spent] = field(repr=False)
    reason: str = field(default="", repr=False)  # Why it stopped, and what is `unknown`, in words. Otherwise empty.
    failed_servers: dict[str, str] = field(default_factory=dict)  # Why each MCP server was down in this run, by name.
    unknown: list[Call] = field(default_factory=list)  # The turn's calls that may or may not have taken effect.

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
    pending = conversation.calls.pending
    reason = " ".join(map(_why_waiting, conversation.calls.blocking)) if stop in WAITS else REASONS[stop]
    if unknown := conversation.calls.unknown:
        names = ", ".join(dict.fromkeys(call.name for call in unknown))
        reason = f"{reason} The outcome of {names} is unknown: it may or may not have taken effect.".strip()
    paid = [Spent.of("step", charge) if isinstance(charge, Reply) else charge for charge in charges]  # Without text.
    text, failed = conversation.latest_text, failed_servers_in(entries)
    return Result(text, output, stop, steps, usage, pending, session, paid, reason, failed, unknown)


def failed_servers_in(entries: Sequence[Entry]) -> dict[str, str]:
    """Those of child agents too."""
    return {entry.name: entry.reason for entry in map(unwrapped, entries) if isinstance(entry, ServerFailed)}


def _why_waiting(call: PendingCall) -> str:
    if call.kind == "result":
        return f"{call.name} waits for its result."
    if not call.repeat:
        return f"{call.name} needs approval."
    return (
        f"The model asked for {call.name} again, after the same call timed out or was interrupted. It may have"
        " taken effect, so a repeat needs approval. If the tool is safe to repeat, as a lookup is, mark it"
        " @tool(idempotent=True)."
    )
