"""A stream's last event, which is read from the journal. No error's own text goes into it."""

from typing import Literal

from .._util.jsontext import Json
from ..entries import Accepted, CallStarted, Decided, Failed, StepClosed, Stopped, Wiped
from ..entries.open_step import late_calls
from ..errors import LoginRequired
from ..messages import Prompt, Reply, Stop, ToolResult
from ..session import Session
from .client_tools import open_client_calls
from .interrupts import interrupts, open_interrupts

Ending = Stop | Literal["failed", "login_required", "unfinished"]

# Each ending is in one of these two tables, which a test holds to.
OUTCOMES: dict[Ending, str] = {
    "done": "success",
    "waiting": "success",  # To the protocol, a run that leaves a call without its result is complete.
    "cancelled": "cancelled",
    "approval": "interrupt",
}
MESSAGES: dict[Ending, str] = {
    "max_steps": "The assistant reached its limit of steps.",
    "max_cost": "The assistant reached its spending limit.",
    "stuck": "The assistant was making no progress, and was stopped.",
    "cut_off": "The answer was too long, and was cut off.",
    "empty": "The assistant gave no answer. Try again.",
    "refused": "The model declined to answer.",
    "unfinished": "The run stopped half way. It can go on from there.",
    "login_required": "The assistant needs your login to another service. Log in, and then go on.",
    "failed": "The assistant failed. Try again.",
}


def failure_ending(error: str) -> Ending:
    """By the name of the error's class. A login is the one failure that the user can mend."""
    return "login_required" if error == LoginRequired.__name__ else "failed"


def ending_of(session: Session) -> Ending:
    """How the latest run ended, if none is going on."""
    asks = bool(open_interrupts(session))
    for entry in reversed(session.live_entries):
        match entry:
            case Failed():
                return failure_ending(entry.error)
            case Stopped("waiting") if not asks:
                return "waiting" if _is_held_up(session) else "unfinished"
            case Stopped() if entry.stop != "approval" and not asks:
                return entry.stop
            case Reply(finish="complete", calls=[], held=False) | Accepted() | Wiped():
                break  # A loaded history has no `Stopped`.
            case Stopped() | Prompt() | Reply() | Decided() | CallStarted() | ToolResult() | StepClosed():
                return "approval" if asks else "unfinished"
    return "done"


def _is_held_up(session: Session) -> bool:
    """Whether a call still waits that the conversation has not gone on without."""
    late = late_calls(session.live_entries)
    return any(call.call_id not in late for call in session.pending)


def last_event(session: Session, ending: Ending, run: Json) -> Json:
    if ending == "waiting" and open_interrupts(session):  # The result that it waits for is the user's answer.
        ending = "approval"
    if ending not in OUTCOMES:
        return {"type": "RUN_ERROR", "code": ending, "message": MESSAGES[ending]}
    outcome: Json = {"type": OUTCOMES[ending]}
    if outcome["type"] == "interrupt":
        outcome["interrupts"] = interrupts(session)
    elif ending == "waiting" and (ids := open_client_calls(session)):
        outcome["pendingToolCallIds"] = ids
    return {"type": "RUN_FINISHED", **run, "outcome": outcome}
