"""Making the tables of a SQLite store, and bringing those of an older format up to date.

A new store goes through every migration, so its tables are the same as a migrated one's. A released format's
migration never changes. A new table that holds a session's text must also be listed in `tables.BLANKING`.
"""

import sqlite3

from ... import format
from .. import catalog, headings, sums
from . import tables

TABLES_OF_FORMAT_1 = (
    "CREATE TABLE entries (session TEXT NOT NULL, position INTEGER NOT NULL, at REAL NOT NULL,"
    " entry TEXT NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (session, position))",
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, length INTEGER NOT NULL, updated REAL NOT NULL, title TEXT)",
)
TABLES_OF_FORMAT_2 = (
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
TABLES_OF_FORMAT_3 = (
    "CREATE TABLE inbox (number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, at REAL NOT NULL,"
    " kind TEXT NOT NULL CHECK (kind IN ('text', 'cancel', 'answer')), text TEXT NOT NULL)",
    "CREATE INDEX inbox_by_session ON inbox (session)",
    "CREATE TABLE labels (session TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, digest INTEGER NOT NULL)",
    "CREATE INDEX labels_by_session ON labels (session)",
    "CREATE INDEX labels_by_digest ON labels (digest)",
    "CREATE TABLE tallies (session TEXT PRIMARY KEY, tally TEXT NOT NULL)",
    "CREATE TABLE sums (session TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, quarter INTEGER NOT NULL,"
    " requests INTEGER NOT NULL, unknown INTEGER NOT NULL, dollars REAL NOT NULL, calls INTEGER NOT NULL,"
    " failures INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,"
    " cache_read_tokens INTEGER NOT NULL, cache_write_tokens INTEGER NOT NULL,"
    " long_cache_write_tokens INTEGER NOT NULL, PRIMARY KEY (session, kind, name, quarter)) WITHOUT ROWID",
    "CREATE INDEX sums_by_failure ON sums (name) WHERE failures > 0",
)


def bring_up_to_date(db: sqlite3.Connection, version: int) -> None:
    """Call this inside a write transaction, so that it happens once, and in whole or not at all."""
    for migrate in (_to_format_1, _to_format_2, _to_format_3)[version:]:
        migrate(db)
    db.execute(f"PRAGMA application_id = {tables.APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {format.VERSION}")


def _execute(db: sqlite3.Connection, *statements: str) -> None:
    for statement in statements:  # `executescript` would commit the transaction.
        db.execute(statement)


def _to_format_1(db: sqlite3.Connection) -> None:
    _execute(db, *TABLES_OF_FORMAT_1)


def _to_format_2(db: sqlite3.Connection) -> None:
    _execute(
        db,
        "ALTER TABLE sessions RENAME TO sessions_1",
        *TABLES_OF_FORMAT_2,
        "INSERT INTO sessions SELECT id, length, updated, 0 FROM sessions_1",
        "DROP TABLE sessions_1",  # This clears its pages, with any old copies of titles.
    )
    prompts = "SELECT session, position, CAST(entry AS BLOB), checksum FROM entries WHERE entry LIKE ?"
    for session, position, text, checksum in db.execute(prompts, (catalog.PROMPTS,)):
        found = catalog.readable(session, [(position, text.decode(errors="replace"), checksum)])
        for row in catalog.prompt_rows(list(found), position):
            db.execute("INSERT INTO prompts VALUES (?, ?, ?, ?)", (session, *row))
    asked = "SELECT DISTINCT session FROM entries NOT INDEXED WHERE entry LIKE ?"
    for (session,) in db.execute(asked, (catalog.APPROVALS,)).fetchall():
        if catalog.is_waiting(tables.latest_first(db, session)):
            db.execute("UPDATE sessions SET waiting = 1 WHERE id = ?", (session,))
    changed = f"SELECT DISTINCT session FROM entries NOT INDEXED WHERE {tables.like_any(headings.CHANGING)}"
    for (session,) in db.execute(changed, headings.CHANGING).fetchall():
        tables.update_heading(db, session)


def _to_format_3(db: sqlite3.Connection) -> None:
    """SQLite cannot change a CHECK, so the inbox is made anew. Every journal is read once, for its sums."""
    _execute(
        db,
        "DROP INDEX inbox_by_session",
        "ALTER TABLE inbox RENAME TO inbox_2",
        *TABLES_OF_FORMAT_3,
        # The counter moves too, so that the number of a message that is gone is not used again.
        "UPDATE sqlite_sequence SET name = 'inbox' WHERE name = 'inbox_2'",
        # Rows that are added in order do not move, and dropping a table clears its pages, so no copy is left.
        "INSERT INTO inbox SELECT * FROM inbox_2 ORDER BY number",
        "DROP TABLE inbox_2",
    )
    for session, length in db.execute("SELECT id, length FROM sessions"):
        tally, added = sums.sums_of_stored(list(tables.latest_first(db, session))[::-1], length)
        db.execute("INSERT INTO tallies VALUES (?, ?)", (session, tally.as_text()))
        rows = [(session, *account, *one) for account, one in added.items()]
        db.executemany("INSERT INTO sums VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
