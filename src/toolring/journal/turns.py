"""Where a turn begins, and so what one undo takes back."""

from collections.abc import Sequence

from ..entries import (
    ApprovalAsked,
    ByHand,
    CallDeferred,
    CallRevised,
    CallStarted,
    ChildEntry,
    Decided,
    Entry,
    LateResult,
    Steered,
    StepClosed,
    Wiped,
)
from ..entries.changes import Change
from ..messages import Note, Prompt, Reply, ToolResult

# Each of these shows that a prompt's turn has gone on.
Progress = (
    Reply
    | Note
    | ApprovalAsked
    | Decided
    | CallStarted
    | CallDeferred
    | LateResult
    | CallRevised
    | ToolResult
    | StepClosed
    | ChildEntry
    | Steered
)


def turn_start(live: Sequence[Entry]) -> int | None:
    """Where the latest turn begins."""
    return next((at for at in reversed(range(len(live))) if isinstance(live[at], Prompt | Wiped | ByHand)), None)


def changes_by_author(entries: Sequence[Entry]) -> tuple[list[Change], list[Change]]:
    """The changes to files that the model's calls made, and those that the user made by hand."""
    by_model: list[Change] = []
    by_hand: list[Change] = []
    author = by_model
    for entry in entries:
        if isinstance(entry, Change):
            author.append(entry)
        elif isinstance(entry, ByHand | Progress):
            author = by_hand if isinstance(entry, ByHand) else by_model
    return by_model, by_hand


def latest_turn(live: Sequence[Entry]) -> list[Sequence[Entry]]:
    """Its entries in order, in the pieces that one `Undone` each takes back. Empty: there is no turn.

    A change by hand begins a piece. If the turn before it went on afterwards, the two are one turn:
    taking back only the later piece would reopen calls that have since run.
    """
    pieces: list[Sequence[Entry]] = []
    went_on = False
    while (start := turn_start(live)) is not None:
        live, piece = live[:start], live[start:]
        pieces.append(piece)
        went_on = went_on or any(isinstance(entry, Progress) for entry in piece)
        if not (went_on and isinstance(piece[0], ByHand)):
            return pieces[::-1]
    # A loaded history need not begin with a prompt. Its turn then reaches back to the first entry.
    return [live, *pieces[::-1]] if pieces and live else pieces[::-1]
