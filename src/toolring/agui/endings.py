"""A stream's last event, which is read from the journal. No error's own text goes into it."""

from typing import Literal

from .._util.jsontext import Json
from ..entries import Accepted, CallStarted, Decided, Failed, StepClosed, Stopped, Wiped
from ..journal.journal import Journal
from ..messages import Prompt, Reply, Stop, ToolResult
from .approvals import interrupts

Ending = Stop | Literal["failed", "unfinished"]

# Each ending is in one of these two tables, which a test holds to.
OUTCOMES: dict[Ending, str] = {"done": "success", "cancelled": "cancelled", "approval": "interrupt"}
MESSAGES: dict[Ending, str] = {
    "max_steps": "The assistant reached its limit of steps.",
    "max_cost": "The assistant reached its spending limit.",
    "stuck": "The assistant was making no progress, and was stopped.",
    "cut_off": "The answer was too long, and was cut off.",
    "empty": "The assistant gave no answer. Try again.",
    "waiting": "The assistant waits for a result. It can go on once that has come.",
    "refused": "The model declined to answer.",
    "unfinished": "The run stopped half way. It can go on from there.",
    "failed": "The assistant failed. Try again.",
}


def ending_of(journal: Journal) -> Ending:
    """How the latest run ended, if none is going on."""
    waits = bool(journal.conversation.calls.blocking)
    for entry in reversed(journal.live):
        match entry:
            case Failed():
                return "failed"
            case Stopped() if entry.stop == "waiting" or (entry.stop != "approval" and not waits):
                return entry.stop
            case Reply(finish="complete", calls=[], held=False) | Accepted() | Wiped():
                break  # A loaded history has no `Stopped`.
            case Stopped() | Prompt() | Reply() | Decided() | CallStarted() | ToolResult() | StepClosed():
                return "approval" if waits else "unfinished"
    return "done"


def last_event(journal: Journal, ending: Ending, run: Json) -> Json:
    if ending not in OUTCOMES:
        return {"type": "RUN_ERROR", "code": ending, "message": MESSAGES[ending]}
    outcome: Json = {"type": OUTCOMES[ending]}
    if outcome["type"] == "interrupt":
        outcome["interrupts"] = interrupts(journal)
    return {"type": "RUN_FINISHED", **run, "outcome": outcome}
