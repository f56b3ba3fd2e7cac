"""Wipe, undo and redo. A turn's changes to files come first, and then its place in the conversation.

An upload or a call by hand is a turn of its own, unless the turn before it went on afterwards, as it does after an
approval. Then it is taken back with that turn, so that undo never reopens a call.

Redo puts files back from the copy that the undo journalled. It changes nothing if one of them has been changed since,
or if no copy was kept: they were over 50 MB together, held a key, or had already been taken back in a fork.
"""

from collections.abc import Sequence

from .._util.threads import in_thread
from ..entries import ByHand, CallRefused, CallStarted, Entry, Redone, Undone, Wiped, unwrapped
from ..entries.changes import DiskChanged, DiskMoved, FileChanged
from ..entries.undo import Undo
from ..errors import SessionError
from ..messages import Call, Prompt
from .inbox import drop_unread_text
from .journal import Journal
from .turns import Progress, changes_by_author, latest_turn


async def wipe_session(journal: Journal) -> None:
    async with journal.writing():
        await drop_unread_text(journal)
        await journal.append(Wiped())


async def undo_turn(journal: Journal) -> Undo | None:
    from .restore import take_back
    from .snapshots import Snapshot

    async with journal.writing():
        if not (pieces := latest_turn(journal.live)):
            return None
        turn = [entry for piece in pieces for entry in piece]
        is_by_hand = isinstance(turn[0], ByHand) and not any(isinstance(entry, Progress) for entry in turn)
        changes, spared = changes_by_author(turn)
        if is_by_hand:
            changes, spared = spared, []
        # Virtual files are a view of the entries, so they go with the turn whoever wrote them.
        changes = [*(change for change in spared if isinstance(change, FileChanged)), *changes]
        # Files come first: if the process dies in between, another undo finishes the job.
        snapshot = await in_thread(lambda: Snapshot(changes))
        files = await in_thread(lambda: take_back(changes))
        last = Undone(len(pieces), await in_thread(snapshot.changes_since))
        if not is_by_hand:
            await drop_unread_text(journal)
        await journal.append(*(Undone() for _ in pieces[1:]), last)
    own = {change.path: "You changed it by hand." for change in spared if change.path not in files.restored}
    return Undo(_title(turn), files.restored, own | files.kept, _effects(turn))


def _effects(turn: Sequence[Entry]) -> list[Call]:
    """The calls that may have changed something which undo cannot take back."""
    calls: list[Call] = []
    for entry in map(unwrapped, turn):
        if isinstance(entry, CallStarted) and not entry.undoable:
            calls.append(entry.call)
        elif isinstance(entry, CallRefused):
            del calls[max(at for at, call in enumerate(calls) if call.id == entry.call_id)]
    return calls


def can_redo(journal: Journal) -> bool:
    return bool(journal.undone)


async def redo_turn(journal: Journal) -> Undo | None:
    """No call is run again: the turn's results are in the journal, and its files are put back as it left them."""
    from .restore import take_back
    from .snapshots import require_untouched

    async with journal.writing():
        if not journal.undone:
            return None
        undone = journal.undone[-1].by
        turn = [entry for piece in reversed(journal.undone[-undone.count :]) for entry in piece.entries]
        if undone.files is None and any(isinstance(entry, DiskChanged | DiskMoved) for entry in turn):
            raise SessionError(
                "The turn cannot be redone, because the undo kept no copy of its files: they were too large or held"
                " a key, or had been taken back already, by a fork or by an undo that was interrupted."
            )
        await in_thread(lambda: require_untouched(undone.files or ()))
        virtual = [entry for entry in turn if isinstance(entry, FileChanged)]
        files = await in_thread(lambda: take_back([*(undone.files or ()), *virtual]))
        if turn and isinstance(turn[0], Wiped):
            await drop_unread_text(journal)
        await journal.append(*(Redone() for _ in range(undone.count)))
    return Undo(_title(turn), files.restored, files.kept, [])


def _title(turn: Sequence[Entry]) -> str | None:
    first = turn[0] if turn else None
    return first.text if isinstance(first, Prompt) else first.what if isinstance(first, ByHand) else None
