"""Where the page cuts a session to fork it, and what a fork needs to run a prompt again.

Each position is one in `session.entries`, which has undone turns too.
"""

from ..entries import Accepted, ByHand, Entry, StepClosed, Wiped
from ..entries.changes import FileChanged, apply_change
from ..errors import ConfigError
from ..messages import Prompt, Reply
from ..session import Session
from ..toolbox import aupload
from .changes import virtual_files


def last_prompt(session: Session) -> tuple[int, Prompt]:
    """The latest prompt that was not wiped, after its position."""
    latest = next((entry for entry in reversed(session.live_entries) if isinstance(entry, Prompt | Wiped)), None)
    if not isinstance(latest, Prompt):
        raise ConfigError("There is no prompt to run again.")
    return _position(session, latest), latest


def split_at(session: Session, prompt: Prompt) -> tuple[list[Entry], list[Entry]]:
    """The live entries before this prompt, and those of its turn."""
    live = session.live_entries
    start = next(at for at, entry in enumerate(live) if entry is prompt)
    return live[:start], live[start:]


async def carry_files_over(before: list[Entry], turn: list[Entry], branch: Session) -> list[str]:
    """Give the fork the virtual files that the user has added or changed since the turn began.

    Returns a sentence for each change that could not be carried over.
    """
    files, is_by_hand = virtual_files(before), False
    own: dict[str, bytes | None] = {}
    for entry in turn:
        if isinstance(entry, FileChanged):
            apply_change(files, entry)
            if is_by_hand:
                own[entry.path] = bytes(files[entry.path]) if entry.path in files else None
        else:
            is_by_hand = isinstance(entry, ByHand)
    there = branch.files
    left = [f"{path} is back, though you removed it since." for path in own if own[path] is None and path in there]
    for path, content in own.items():
        try:
            if content is not None and content != there.get(path):
                await aupload(branch, path, content)
        except ConfigError as error:
            left.append(f"{path} was not carried over: {error}")
    return left


def end_of_step(session: Session, step: int) -> int:
    """The position after the reply that is the live entry `step`, and after its calls' results or its acceptance."""
    live = session.live_entries
    reply = live[step] if 0 <= step < len(live) else None
    if not isinstance(reply, Reply):
        raise ConfigError("There is no such step.")
    last: Entry | None = reply
    if step + 1 < len(live) and isinstance(live[step + 1], Accepted):
        last = live[step + 1]
    elif reply.calls:
        last = next((entry for entry in live[step:] if isinstance(entry, StepClosed)), None)
    return len(session.entries) if last is None else _position(session, last) + 1


def _position(session: Session, wanted: Entry) -> int:
    return next(at for at, entry in enumerate(session.entries) if entry is wanted)  # Others may be equal to it.
