"""Find the calls that are still open, for the interfaces, which have only a session's entries."""

from ..messages import Reply, ToolResult
from . import Entry, LateResult, StepClosed, Wiped, unwrapped


def open_step(live: list[Entry]) -> list[Entry]:
    """The entries from the reply whose calls do not all have results yet. Empty if there is none."""
    for at in reversed(range(len(live))):
        if isinstance(entry := live[at], Reply | StepClosed | Wiped):
            return live[at:] if isinstance(entry, Reply) and entry.calls else []
    return []


def late_calls(live: list[Entry]) -> set[str]:
    """The ids of the calls that the model believes to be still under way."""
    late: set[str] = set()
    for entry in map(unwrapped, live):
        if isinstance(entry, ToolResult) and entry.under_way:
            late.add(entry.call_id)
        elif isinstance(entry, LateResult):
            late.discard(entry.result.call_id)
        elif isinstance(entry, Wiped):
            late.clear()
    return late
