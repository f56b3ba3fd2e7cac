"""Tell the model what a person would: today's date, and that it works in a folder.

It goes into a note after the prompt. In the system prompt, a new date would lose the cache of every session each day.
"""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ..messages import Note
from ..session import Session
from ..tools.context import Context

OPENING = "(For context: "
IN_FOLDER = "You work in the user's folder"


def is_situation(message: object) -> bool:
    return isinstance(message, Note) and message.text.startswith(OPENING)


def has_worked_in_folder(session: Session) -> bool:
    """Whether any turn had --dir. The note tells, since a worker's flags are not remembered."""
    notes = (entry for entry in session.entries if isinstance(entry, Note))
    return any(is_situation(note) and IN_FOLDER in note.text for note in notes)


def situation_hook(folder: str | None) -> Callable[[Context], str | None]:
    """A `before_request` hook. It speaks at the start of a turn, and only if the model does not know already."""

    def tell(ctx: Context) -> str | None:
        if ctx.step > 1:
            return None
        facts = f"today is {datetime.now().astimezone():%A, %Y-%m-%d}."
        if folder:
            name = json.dumps(Path(folder).name or folder, ensure_ascii=False)
            facts += f" {IN_FOLDER} {name}. The file tools take paths relative to it."
        note = Note(f"{OPENING}{facts})")
        return None if note == next(filter(is_situation, reversed(ctx.session.messages)), None) else note.text

    return tell
