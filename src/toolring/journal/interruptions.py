"""Tell that a run was killed with a request under way, although nothing is written before a direct request."""

from collections.abc import Sequence

from ..entries import (
    Cleared,
    Compacted,
    Cut,
    Entry,
    Forked,
    Interrupted,
    Labelled,
    LateResult,
    Remembered,
    Setup,
    Steered,
    StepClosed,
    Submitted,
    TurnLimits,
    Undone,
    Wiped,
    unwrapped,
)
from ..messages import Note, Prompt, ToolsChanged

BEFORE_A_REQUEST = (
    Prompt | TurnLimits | StepClosed | Note | Steered | LateResult | Setup | ToolsChanged | Cut | Cleared | Compacted
)
FROM_OUTSIDE = Labelled | Remembered | Submitted | Undone | Wiped


def ends_at_request(entries: Sequence[Entry]) -> bool:
    """Whether a request was the next thing for the latest run, which has recorded neither a reply nor an ending."""
    last = next((entry for entry in reversed(entries) if not isinstance(entry, FROM_OUTSIDE)), None)
    return last.during_request if isinstance(last, Interrupted) else isinstance(last, BEFORE_A_REQUEST)


def lost_requests(entries: Sequence[Entry]) -> int:
    """Those of child agents too, but not those from before a fork."""
    count = 0
    for entry in map(unwrapped, entries):
        if isinstance(entry, Interrupted):
            count += entry.during_request
        elif isinstance(entry, Forked):
            count = 0
    return count
