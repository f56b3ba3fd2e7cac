"""A stream's last event, which is read from the journal. No error's own text goes into it."""

from .._util.jsontext import Json
from ..entries import CallStarted, Decided, Failed, StepClosed, Stopped, Wiped
from ..journal.journal import Journal
from ..messages import Prompt, Reply, ToolResult
from .approvals import interrupts

MESSAGES = {
    "max_steps": "The assistant reached its limit of steps.",
    "max_cost": "The assistant reached its spending limit.",
    "stuck": "The assistant was making no progress, and was stopped.",
    "cut_off": "The answer was too long, and was cut off.",
    "refused": "The model declined to answer.",
    "unfinished": "The run stopped half way. It can go on from there.",
    "failed": "The assistant failed. Try again.",
}


def ending_of(journal: Journal) -> str:
    """How the latest run ended, if none is going on: a `stop`, "failed" or "unfinished"."""
    waits = bool(journal.conversation.pending)
    for entry in reversed(journal.live):
        match entry:
            case Failed():
                return "failed"
            case Stopped() if entry.stop != "approval" and not waits:
                return entry.stop
            case Reply(finish="complete", calls=[]) | Wiped():  # A loaded history has no `Stopped`.
                break
            case Stopped() | Prompt() | Reply() | Decided() | CallStarted() | ToolResult() | StepClosed():
                return "approval" if waits else "unfinished"
    return "done"


def last_event(journal: Journal, ending: str, run: Json) -> Json:
    if ending == "approval":
        outcome: Json = {"type": "interrupt", "interrupts": interrupts(journal)}
    elif ending in ("done", "cancelled"):
        outcome = {"type": "success" if ending == "done" else "cancelled"}
    else:
        return {"type": "RUN_ERROR", "code": ending, "message": MESSAGES[ending]}
    return {"type": "RUN_FINISHED", **run, "outcome": outcome}
