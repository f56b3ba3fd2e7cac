"""Where the page cuts a session to fork it, and how it rewinds a real folder to run a prompt again."""

from collections.abc import Sequence

from .._util.threads import in_thread
from ..entries import Accepted, ByHand, Entry, StepClosed, Wiped
from ..entries.changes import Change, FileChanged
from ..errors import ConfigError
from ..journal.journal import Journal
from ..journal.restore import take_back
from ..journal.snapshots import Snapshot
from ..journal.turns import changes_by_author
from ..journal.undo import can_redo
from ..messages import Prompt, Reply


def last_prompt(live: Sequence[Entry]) -> tuple[int, Prompt]:
    """The latest prompt that was not wiped, after its position."""
    for at in reversed(range(len(live))):
        if isinstance(entry := live[at], Prompt):
            return at, entry
        if isinstance(entry, Wiped):
            break
    raise ConfigError("There is no prompt to run again.")


def end_of_step(live: Sequence[Entry], step: int) -> int:
    """The position after the reply at `step` and the results of its calls, or its acceptance."""
    reply = live[step] if 0 <= step < len(live) else None
    if not isinstance(reply, Reply):
        raise ConfigError("There is no such step.")
    if step + 1 < len(live) and isinstance(live[step + 1], Accepted):
        return step + 2
    closed = (at for at in range(step, len(live)) if isinstance(live[at], StepClosed))
    return next(closed, len(live) - 1) + 1 if reply.calls else step + 1


async def rewind_folder(journal: Journal, start: int) -> dict[str, str]:
    """Take back the model's changes to real files from `start` on. Returns the files left alone, with the reasons.

    A fork has its own virtual files, but shares a real folder with its parent. So the parent journals the rewind,
    and its undo brings the first run's files back.
    """

    def on_disk() -> list[Change]:
        by_model, _ = changes_by_author(journal.live[start:])
        return [change for change in by_model if not isinstance(change, FileChanged)]

    if not on_disk():
        return {}
    async with journal.writing():  # A run that still changes the files makes this raise SessionBusy.
        changes = on_disk()
        snapshot = await in_thread(lambda: Snapshot(changes))
        files = await in_thread(lambda: take_back(changes))
        # Any new entry would end the chance to redo, which may be the only way back to what the user wrote.
        if not can_redo(journal) and (rewound := await in_thread(snapshot.changes_since)):
            await journal.append(ByHand("rewound the folder to run the prompt again"), *rewound)
        return files.kept
