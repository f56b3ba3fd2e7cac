"""What `Session.load` takes: any export but Markdown, or a list of messages, as data or as saved text.

A journal may come from anyone, so its remembered settings and its changes to real folders are left out. As in a fork, a
call that was approved and has no result waits for approval again.
"""

import json
from dataclasses import replace
from typing import Any

from .._util import jsonfile
from .._util.jsontext import shorten
from ..entries import (
    ApprovalAsked,
    CallStarted,
    ChildEntry,
    Entry,
    Forked,
    Labelled,
    Remembered,
    StepClosed,
    Undone,
    unwrapped,
)
from ..entries.changes import DiskChanged, DiskMoved
from ..errors import ConfigError, SessionError
from ..journal import format as stored
from ..journal.conversation import Conversation
from ..journal.journal import Journal
from ..messages import Prompt, Reply
from . import history
from .programs.pydantic_ai import PydanticAIForm


async def entries_to_load(saved: object) -> list[Entry]:
    """Convert what was saved into journal entries.

    They end with `Forked`, so the new session is not billed for them, and their approvals must be given again.
    """
    value, lines = _parsed(saved) if isinstance(saved, str | bytes) else (saved, None)
    rows = value if isinstance(value, list) else [value]
    first = rows[0] if rows and isinstance(rows[0], dict) else {}
    if "kind" not in first or "role" in first or PydanticAIForm().shows_in(first):
        is_one_line = isinstance(value, dict) and first.keys() >= {"type", "message"}  # Of a log.
        entries = history.entries_of(rows if is_one_line else value, lines)
        return [*entries, Forked("")] if entries else []
    journal = await _replayed(dict(zip(lines or range(1, len(rows) + 1), rows, strict=True)))
    return [*_without_reach(journal.entries), Forked("")]


def _parsed(saved: str | bytes) -> tuple[Any, list[int] | None]:
    """Parse saved text. Return the value and, for JSON Lines, the line number of each row."""
    text = (jsonfile.decode(saved, may_be_cut=True) if isinstance(saved, bytes) else saved).removeprefix("\ufeff")
    start = text.lstrip()[:80]
    if not start:  # The journal of a session in which nothing has happened.
        return [], None
    if start.startswith("#"):
        raise ConfigError('Markdown is for reading, and cannot be loaded. Export the session as "journal".')
    if not start.startswith(("{", "[", '"')):
        raise ConfigError("This text is not JSON or a journal. To load a file, give its content and not its name.")
    value, lines = jsonfile.parse(text, keep_broken=True)
    # `toolring show --json` prints a journal as one JSON string.
    return _parsed(value) if isinstance(value, str) else (value, lines)


async def _replayed(rows: dict[int, Any]) -> Journal:
    """Try the entries in memory first, so that a damaged journal never reaches the user's store."""
    journal = Journal()
    async with journal.writing():
        for line, row in rows.items():
            entry = _entry(row, line)
            try:
                _require_in_order(entry, journal.conversation)
                await journal.append(entry)
            except (LookupError, ValueError):
                raise _damaged(line, f"this {row['kind']} does not follow from the lines before it") from None
    return journal


def _entry(row: Any, line: int) -> Entry:
    if isinstance(row, jsonfile.BrokenLine):
        raise ConfigError(row.complaint)
    if not (isinstance(row, dict) and isinstance(kind := row.get("kind"), str)):
        raise _damaged(line, "an entry is a JSON object with a kind")
    if kind not in stored.KINDS:
        raise _damaged(line, f"there is no kind {shorten(kind, 40)!r}, unless a newer toolring wrote it")
    try:
        text = json.dumps(row, allow_nan=False)
        return stored.from_rows("", line, [(text, stored.checksum("", line, text))], "The journal")[0]
    except (SessionError, ConfigError, TypeError, ValueError, RecursionError):
        raise _damaged(line, f"a field of this {kind} is missing or wrong") from None


def _require_in_order(entry: Entry, conversation: Conversation) -> None:
    """Refuse an order of entries that `Conversation.apply` would accept, but that every provider would reject."""
    if isinstance(entry, Prompt | Reply) and conversation.calls.open:
        raise ValueError("a step was left open")
    if isinstance(entry, StepClosed) and not conversation.calls.open:
        raise ValueError("no step is open")


def _damaged(line: int, how: str) -> ConfigError:
    return ConfigError(f"The journal cannot be loaded. Line {line}: {how}.")


def _without_reach(entries: list[Entry]) -> list[Entry]:
    """Drop the entries that could act on this machine, since anyone may have written the loaded text.

    Undo would write to any path that a real folder's change names. The command line would run the programs
    that remembered settings name, and send a key to their address. Labels would make it another user's session.
    """
    kept: list[Entry] = []
    latest: int | None = None  # Where the call that is running was started.
    for entry in entries:
        if isinstance(unwrapped(entry), CallStarted):
            latest = len(kept)
        elif isinstance(entry, StepClosed):
            latest = None
        if isinstance(entry, Undone):
            kept.append(replace(entry, files=entry.files and ()))
        elif isinstance(entry, ApprovalAsked):
            kept.append(replace(entry, folder=""))  # It need not be the folder in which the call would run here.
        elif not isinstance(entry, DiskChanged | DiskMoved | Remembered | Labelled):
            kept.append(entry)
        elif latest is not None and isinstance(entry, DiskChanged | DiskMoved):
            kept[latest] = _not_undoable(kept[latest])
    return kept


def _not_undoable(entry: Entry) -> Entry:
    """Mark a started call as having effects outside the journal, so that undo reports that it cannot take them back."""
    if isinstance(entry, ChildEntry):
        return replace(entry, entry=_not_undoable(entry.entry))
    return replace(entry, undoable=False) if isinstance(entry, CallStarted) else entry
