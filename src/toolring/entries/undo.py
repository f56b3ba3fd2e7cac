"""The report of an undo or a redo."""

from dataclasses import dataclass

from ..messages import Call


@dataclass(frozen=True)
class Undo:
    """What `Session.undo` took back or `Session.redo` brought back, and what it could not."""

    prompt: str | None  # The turn's. None: it was a wipe.
    restored: list[str]  # Files that are as they were.
    kept: dict[str, str]  # Files that were left alone, each with the reason.
    effects: list[Call]  # Calls that ran, in child agents too, and whose effects toolring cannot see.
