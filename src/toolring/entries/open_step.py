"""Find the step whose calls are still open, for the interfaces, which have only a session's entries."""

from ..messages import Reply
from . import Entry, StepClosed, Wiped


def open_step(live: list[Entry]) -> list[Entry]:
    """The entries from the reply whose calls do not all have results yet. Empty if there is none."""
    for at in reversed(range(len(live))):
        if isinstance(entry := live[at], Reply | StepClosed | Wiped):
            return live[at:] if isinstance(entry, Reply) and entry.calls else []
    return []
