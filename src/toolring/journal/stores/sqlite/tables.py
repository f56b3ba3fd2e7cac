"""The tables of a SQLite store: what reading, writing and erasing share. __init__.py describes them.

When SQLite moves rows between pages it leaves old copies behind, even with secure_delete. It moves a table's rows
only when one is deleted, grows, or is inserted before another. So in the tables that hold a session's text, a row
is only ever added at the end, or blanked. Its text then lies in one place, and erasing it is quick and complete.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ....entries import Entry
from ....errors import SessionError
from ... import format
from .. import catalog, headings
from ..base import InboxMessage

APPLICATION_ID = int.from_bytes(b"ring")
ROW_BYTES = 60  # About what a row takes beside its text, with its index.
REWRITE_SHARE = 0.25  # Of the file. Once so much has been erased, the file is rewritten to give the space back.

# For each table that holds text: its size in a row, and how the row is blanked. No session has the empty id.
BLANKING = {
    "entries": ("length(CAST(entry AS BLOB))", "position = -rowid, at = 0, entry = '', checksum = 0"),
    "prompts": ("length(title) + length(words)", "position = 0, title = '', words = ''"),
    "labels": ("length(key) + length(value)", "key = '', value = '', digest = 0"),
    "inbox": ("length(text)", "at = 0, text = ''"),
}


def version_of(db: sqlite3.Connection, path: Path) -> int:
    """The store's format, or 0 if it has no tables yet. Call this inside a transaction: another may be making them."""
    (owner,), (version,) = db.execute("PRAGMA application_id").fetchone(), db.execute("PRAGMA user_version").fetchone()
    if owner != APPLICATION_ID:
        if owner or db.execute("SELECT 1 FROM sqlite_master").fetchall():
            raise SessionError(f"{path} is another program's database. Give toolring a file of its own.")
        return 0
    if version > format.VERSION:
        raise format.newer(str(path))
    if version < 1:
        raise format.damaged(str(path), "it names no format")
    return int(version)


def like_any(patterns: Sequence[str]) -> str:
    return f"({' OR '.join(['entry LIKE ?'] * len(patterns))})"


def heading_of(db: sqlite3.Connection, session: str) -> headings.Heading:
    query = (
        "SELECT position, CAST(entry AS BLOB), checksum FROM entries"
        f" WHERE session = ? AND {like_any(headings.DECIDING)} ORDER BY position"
    )
    found = db.execute(query, (session, *headings.DECIDING))
    rows = ((at, text.decode(errors="replace"), checksum) for at, text, checksum in found)
    return headings.heading_of(catalog.readable_with_positions(session, rows))


def update_heading(db: sqlite3.Connection, session: str) -> None:
    """The row points into `prompts` and holds none of a title's text, so it is free to change."""
    own, inherited, parent = heading_of(db, session)
    db.execute(
        "INSERT OR REPLACE INTO headings SELECT id, coalesce(?, length), ?, ? FROM sessions WHERE id = ?",
        (own and own.position, inherited and inherited.position, parent, session),
    )


def latest_first(db: sqlite3.Connection, session: str) -> Iterator[Entry]:
    query = "SELECT position, CAST(entry AS BLOB), checksum FROM entries WHERE session = ? ORDER BY position DESC"
    rows = ((at, text.decode(errors="replace"), checksum) for at, text, checksum in db.execute(query, (session,)))
    yield from catalog.readable(session, rows)


def _blank(db: sqlite3.Connection, table: str, condition: str, values: Sequence[Sequence[object]]) -> None:
    size, blank = BLANKING[table]
    held = f"SELECT total({size} + {ROW_BYTES}) FROM {table} WHERE {condition}"
    db.executemany(f"UPDATE erased SET bytes = bytes + ({held})", values)
    db.executemany(f"UPDATE {table} SET session = '', {blank} WHERE {condition}", values)


def label_digest(key: str, value: str) -> int:
    """Labels are indexed by this, since the rows of an index move, and would leave copies of a label's text."""
    return zlib.crc32(f"{key}={value}".encode())


def set_labels(db: sqlite3.Connection, session: str, labels: Mapping[str, str]) -> None:
    _blank(db, "labels", "session = ?", [(session,)])
    rows = [(session, key, value, label_digest(key, value)) for key, value in labels.items()]
    db.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", rows)


def erase_messages(db: sqlite3.Connection, messages: Sequence[InboxMessage]) -> None:
    _blank(db, "inbox", "number = ? AND session = ?", [(message.number, message.session) for message in messages])


def erase(db: sqlite3.Connection, sessions: Sequence[str]) -> bool:
    """Blank all that these sessions hold. Returns whether the file must now be rewritten."""
    db.executemany("DELETE FROM sessions WHERE id = ?", zip(sessions))
    for table in ("headings", "tallies", "sums"):
        db.executemany(f"DELETE FROM {table} WHERE session = ?", zip(sessions))
    for table in BLANKING:
        _blank(db, table, "session = ?", list(zip(sessions)))
    (file_bytes,) = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
    if not db.execute("SELECT 1 FROM erased WHERE rewrite_due OR bytes >= ?", (file_bytes * REWRITE_SHARE,)).fetchall():
        return False
    # Removing the blank rows moves the others, so the rewrite stays due until one has succeeded.
    for table in BLANKING:
        db.execute(f"DELETE FROM {table} WHERE session = ''")
    db.execute("UPDATE erased SET bytes = 0, rewrite_due = 1")
    return True


def rewrite(db: sqlite3.Connection) -> None:
    db.execute("VACUUM")
    db.execute("UPDATE erased SET rewrite_due = 0")
