"""The tables of a SQLite store: making them, migrating them and erasing from them. docs/journal.md describes them.

When SQLite moves rows between pages it leaves old copies behind, even with secure_delete. It moves a table's rows
only when one is deleted, grows, or is inserted before another. So in the tables that hold a session's text, a row
is only ever added at the end, or blanked. Its text then lies in one place, and erasing it is quick and complete.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....entries import Entry
from ....errors import SessionError
from ... import format
from .. import catalog, headings
from ..base import Letter

APPLICATION_ID = int.from_bytes(b"ring")
ROW_BYTES = 60  # About what a row takes beside its text, with its index.
REWRITE_SHARE = 0.25  # Of the file. Once so much has been erased, the file is rewritten to give the space back.

ENTRIES = (
    "CREATE TABLE entries (session TEXT NOT NULL, position INTEGER NOT NULL, at REAL NOT NULL,"
    " entry TEXT NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (session, position))"
)
SINCE_FORMAT_2 = (
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, length INTEGER NOT NULL, updated REAL NOT NULL,"
    " waiting INTEGER NOT NULL)",
    "CREATE INDEX sessions_by_updated ON sessions (updated)",
    "CREATE TABLE prompts (session TEXT NOT NULL, position INTEGER NOT NULL, title TEXT NOT NULL, words TEXT NOT NULL)",
    "CREATE INDEX prompts_by_session ON prompts (session, position)",
    "CREATE TABLE headings (session TEXT PRIMARY KEY, title_from INTEGER NOT NULL, inherited INTEGER,"
    " parent TEXT NOT NULL)",
    "CREATE TABLE inbox (number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, at REAL NOT NULL,"
    " kind TEXT NOT NULL CHECK (kind IN ('text', 'cancel')), text TEXT NOT NULL)",
    "CREATE INDEX inbox_by_session ON inbox (session)",
    "CREATE TABLE erased (bytes INTEGER NOT NULL, rewrite_due INTEGER NOT NULL)",
    "INSERT INTO erased VALUES (0, 0)",
)
# For each table that holds text: its size in a row, and how the row is blanked. No session has the empty id.
BLANKING = {
    "entries": ("length(CAST(entry AS BLOB))", "position = -rowid, at = 0, entry = '', checksum = 0"),
    "prompts": ("length(title) + length(words)", "position = 0, title = '', words = ''"),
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


def bring_up_to_date(db: sqlite3.Connection, path: Path) -> None:
    """Call this inside a write transaction, so that it happens once, and in whole or not at all."""
    if (version := version_of(db, path)) == format.VERSION:
        return
    db.execute("ALTER TABLE sessions RENAME TO sessions_1" if version else ENTRIES)
    for statement in SINCE_FORMAT_2:
        db.execute(statement)
    if version:
        _fill_from_format_1(db)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {format.VERSION}")


def _fill_from_format_1(db: sqlite3.Connection) -> None:
    db.execute("INSERT INTO sessions SELECT id, length, updated, 0 FROM sessions_1")
    db.execute("DROP TABLE sessions_1")  # This clears its pages, with any old copies of titles.
    prompts = "SELECT session, position, CAST(entry AS BLOB), checksum FROM entries WHERE entry LIKE ?"
    for session, position, text, checksum in db.execute(prompts, (catalog.PROMPTS,)):
        found = catalog.readable(session, [(position, text.decode(errors="replace"), checksum)])
        add_prompts(db, session, position, list(found))
    asked = "SELECT DISTINCT session FROM entries NOT INDEXED WHERE entry LIKE ?"
    for (session,) in db.execute(asked, (catalog.APPROVALS,)).fetchall():
        if catalog.is_waiting(latest_first(db, session)):
            db.execute("UPDATE sessions SET waiting = 1 WHERE id = ?", (session,))
    changed = f"SELECT DISTINCT session FROM entries NOT INDEXED WHERE {_like_any(headings.CHANGING)}"
    for (session,) in db.execute(changed, headings.CHANGING).fetchall():
        update_heading(db, session)


def _like_any(patterns: Sequence[str]) -> str:
    return f"({' OR '.join(['entry LIKE ?'] * len(patterns))})"


def heading_of(db: sqlite3.Connection, session: str) -> headings.Heading:
    query = (
        "SELECT position, CAST(entry AS BLOB), checksum FROM entries"
        f" WHERE session = ? AND {_like_any(headings.DECIDING)} ORDER BY position"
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


def add_prompts(db: sqlite3.Connection, session: str, position: int, entries: Sequence[Entry]) -> None:
    for row in catalog.prompt_rows(entries, position):
        db.execute("INSERT INTO prompts VALUES (?, ?, ?, ?)", (session, *row))


def latest_first(db: sqlite3.Connection, session: str) -> Iterator[Entry]:
    query = "SELECT position, CAST(entry AS BLOB), checksum FROM entries WHERE session = ? ORDER BY position DESC"
    rows = ((at, text.decode(errors="replace"), checksum) for at, text, checksum in db.execute(query, (session,)))
    yield from catalog.readable(session, rows)


def _blank(db: sqlite3.Connection, table: str, condition: str, values: Sequence[Sequence[object]]) -> None:
    size, blank = BLANKING[table]
    held = f"SELECT total({size} + {ROW_BYTES}) FROM {table} WHERE {condition}"
    db.executemany(f"UPDATE erased SET bytes = bytes + ({held})", values)
    db.executemany(f"UPDATE {table} SET session = '', {blank} WHERE {condition}", values)


def erase_letters(db: sqlite3.Connection, letters: Sequence[Letter]) -> None:
    _blank(db, "inbox", "number = ? AND session = ?", [(letter.number, letter.session) for letter in letters])


def erase(db: sqlite3.Connection, sessions: Sequence[str]) -> bool:
    """Blank all that these sessions hold. Returns whether the file must now be rewritten."""
    db.executemany("DELETE FROM sessions WHERE id = ?", zip(sessions))
    db.executemany("DELETE FROM headings WHERE session = ?", zip(sessions))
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
