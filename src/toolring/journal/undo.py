"""Take back a turn: its changes to files, and then its place in the conversation."""

from dataclasses import dataclass

from .._util.threads import in_thread
from ..entries import ByHand, CallStarted, Undone, unwrapped
from ..entries.changes import Change
from ..messages import Call, Prompt
from .journal import Journal
from .turns import latest_turn


@dataclass(frozen=True)
class Undo:
    """What `Session.undo` took back, and what it could not."""

    prompt: str | None  # The turn's. None: it was a wipe.
    restored: list[str]  # Files that are as they were.
    kept: dict[str, str]  # Files that were left alone, each with the reason.
    effects: list[Call]  # Calls that ran, in child agents too, and whose effects toolring cannot see.


async def undo_turn(journal: Journal) -> Undo | None:
    from .restore import take_back

    async with journal.writing():
        if not (pieces := latest_turn(journal.live)):
            return None
        first, *turn = (entry for piece in pieces for entry in piece)
        # Files come first: if the process dies in between, another undo finishes the job.
        files = await in_thread(lambda: take_back([entry for entry in turn if isinstance(entry, Change)]))
        await journal.append(*(Undone() for _ in pieces))
    started = (entry for entry in map(unwrapped, turn) if isinstance(entry, CallStarted))
    what = first.text if isinstance(first, Prompt) else first.what if isinstance(first, ByHand) else None
    return Undo(what, files.restored, files.kept, [entry.call for entry in started if not entry.contained])
