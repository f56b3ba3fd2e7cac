"""Taking a real folder back to where it was before the latest prompt, so that a fork can run that prompt again."""

from .._util.threads import in_thread
from ..entries import ByHand, Wiped
from ..entries.changes import Change, FileChanged
from ..messages import Prompt
from .journal import Journal
from .restore import take_back
from .snapshots import Snapshot
from .turns import changes_by_author


async def rewind_folder(journal: Journal) -> dict[str, str]:
    """A fork has its own virtual files, but shares a real folder with its parent.

    So the parent journals the rewind, and its undo brings the first run's files back.
    """
    if journal.writer is None:
        await journal.catch_up()
    if not _changes_on_disk(journal):
        return {}
    async with journal.writing():  # A run that still changes the files makes this raise SessionBusy.
        changes = _changes_on_disk(journal)
        snapshot = await in_thread(lambda: Snapshot(changes))
        files = await in_thread(lambda: take_back(changes))
        # Any new entry would end the chance to redo, which may be the only way back to what the user wrote.
        if not journal.undone and (rewound := await in_thread(snapshot.changes_since)):
            await journal.append(ByHand("rewound the folder to run the prompt again"), *rewound)
        return files.kept


def _changes_on_disk(journal: Journal) -> list[Change]:
    live = journal.live
    start = next((at for at in reversed(range(len(live))) if isinstance(live[at], Prompt | Wiped)), 0)
    by_model, _ = changes_by_author(live[start:])
    return [change for change in by_model if not isinstance(change, FileChanged)]
