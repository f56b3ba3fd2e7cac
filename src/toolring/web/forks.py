"""Where the page cuts a session to fork it, and how it rewinds a real folder to run a prompt again."""

from collections.abc import Sequence

from .._util.threads import in_thread
from ..entries import Entry, StepClosed
from ..entries.changes import Change, FileChanged
from ..errors import ConfigError
from ..journal.journal import Journal
from ..journal.restore import take_back
from ..messages import Prompt, Reply


def last_prompt(live: Sequence[Entry]) -> tuple[int, Prompt]:
    """The latest prompt, after its position."""
    prompts = [(at, entry) for at, entry in enumerate(live) if isinstance(entry, Prompt)]
    if not prompts:
        raise ConfigError("There is no prompt to run again.")
    return prompts[-1]


def end_of_step(live: Sequence[Entry], step: int) -> int:
    """The position after the reply at `step` and the results of its calls."""
    reply = live[step] if 0 <= step < len(live) else None
    if not isinstance(reply, Reply):
        raise ConfigError("There is no such step.")
    closed = (at for at in range(step, len(live)) if isinstance(live[at], StepClosed))
    return next(closed, len(live) - 1) + 1 if reply.calls else step + 1


async def rewind_folder(journal: Journal, start: int) -> dict[str, str]:
    """Take back the changes to real files from `start` on. Returns the files that were left alone, with the reasons.

    A fork has its own virtual files, but shares a real folder with its parent.
    """

    def on_disk() -> list[Change]:
        return [e for e in journal.live[start:] if isinstance(e, Change) and not isinstance(e, FileChanged)]

    if not on_disk():
        return {}
    async with journal.writing():  # A run that still changes the files makes this raise SessionBusy.
        return (await in_thread(lambda: take_back(on_disk()))).kept
