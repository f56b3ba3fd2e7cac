"""What every run does to a SQLite store at every step, done for many runs in a few statements."""

import itertools
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....entries import Entry
from ... import format
from .. import catalog, headings, sums
from ..base import InboxMessage, stale
from . import tables

VALUES_IN_A_STATEMENT = 999  # An old SQLite takes no more.

LENGTHS = "SELECT id, length FROM sessions WHERE id IN (VALUES {})"
STATES = "SELECT id, length, waiting, tally FROM sessions LEFT JOIN tallies ON session = id WHERE id IN (VALUES {})"
SET_TALLIES = "INSERT INTO tallies VALUES {} ON CONFLICT (session) DO UPDATE SET tally = excluded.tally"
ADD_SUMS = "INSERT INTO sums VALUES {} ON CONFLICT (session, kind, name, quarter) DO UPDATE SET " + ", ".join(
    f"{column} = {column} + excluded.{column}" for column in sums.Sums._fields
)
GROW = (
    "INSERT INTO sessions VALUES {} ON CONFLICT (id)"
    " DO UPDATE SET length = excluded.length, updated = excluded.updated, waiting = excluded.waiting"
)
ENTRIES = (
    "SELECT wanted.column1, position, entry, checksum FROM (VALUES {}) AS wanted CROSS JOIN entries"
    " WHERE session = wanted.column2 AND position >= wanted.column3"
)
MESSAGES = "SELECT session, number, at, kind, text FROM inbox WHERE session IN (VALUES {}) ORDER BY number"


class Append(NamedTuple):
    session: str
    position: int
    entries: Sequence[Entry]


class Read(NamedTuple):
    session: str
    start: int


def _execute(db: sqlite3.Connection, statement: str, rows: Iterable[Sequence[object]]) -> list[Any]:
    """Run a statement with these rows in place of its braces."""
    found: list[Any] = []
    left = iter(rows)
    for first in left:
        some = [first, *itertools.islice(left, VALUES_IN_A_STATEMENT // len(first) - 1)]
        marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        found += db.execute(statement.format(marks), [value for row in some for value in row])
    return found


def append(db: sqlite3.Connection, appends: Sequence[Append]) -> list[None]:
    stored = {id: rest for id, *rest in _execute(db, STATES, {(one.session,) for one in appends})}
    entry_rows: list[Sequence[object]] = []
    prompt_rows: list[Sequence[object]] = []
    tally_rows: list[Sequence[object]] = []
    sum_rows: list[Sequence[object]] = []
    session_rows: dict[str, Sequence[object]] = {}
    for session, position, entries in appends:
        if session in session_rows:
            break  # It must see the session's first append, so it is left for the next transaction.
        length, waiting, tally_text = stored.get(session, (0, False, None))
        if length != position:
            raise stale(session)
        if catalog.may_change_waiting(waiting, entries):
            waiting = catalog.waits_after(entries, tables.latest_first(db, session))
        now, texts = time.time(), enumerate(map(format.as_text, entries), position)
        entry_rows += ((session, at, now, text, format.checksum(session, at, text)) for at, text in texts)
        prompt_rows += ((session, *row) for row in catalog.prompt_rows(entries, position))
        if sums.only_outdates_tally(entries):
            tally_rows.append((session, sums.OUT_OF_DATE))
        elif sums.changes_tally(entries):
            if not (tally := sums.Tally.before(entries, tally_text)):
                tally = sums.Tally.of(list(tables.latest_first(db, session))[::-1] if position else ())
            sum_rows += ((session, *account, *added) for account, added in tally.add(entries).items())
            tally_rows.append((session, tally.as_text()))
        session_rows[session] = (session, position + len(entries), now, waiting)
    _execute(db, "INSERT INTO entries VALUES {}", entry_rows)
    _execute(db, "INSERT INTO prompts VALUES {}", prompt_rows)
    _execute(db, SET_TALLIES, tally_rows)
    _execute(db, ADD_SUMS, sum_rows)
    _execute(db, GROW, session_rows.values())
    for session, _, entries in appends[: len(session_rows)]:
        if headings.may_change(entries):
            tables.update_heading(db, session)
        if (labels := catalog.new_labels(entries)) is not None:
            tables.set_labels(db, session, labels)
    return [None] * len(session_rows)


def read(db: sqlite3.Connection, reads: Sequence[Read], path: Path) -> list[list[Entry]]:
    lengths = dict(_execute(db, LENGTHS, {(one.session,) for one in reads}))
    stored: list[list[tuple[str, int]]] = [[] for _ in reads]
    found = _execute(db, ENTRIES, ((number, *one) for number, one in enumerate(reads)))
    # They are sorted here, because SQLite would copy long entries to temporary files. A damaged position sorts last.
    for number, _, text, checksum in sorted(found, key=lambda row: row[1] if isinstance(row[1], int) else math.inf):
        stored[number].append((text, checksum))
    journals = []
    for (session, start), rows in zip(reads, stored, strict=True):
        where, length = f"Session {session} in {path}", lengths.get(session, 0)
        if not isinstance(length, int) or len(rows) != max(length - start, 0):
            raise format.damaged(where, "entries are missing")
        journals.append(format.from_rows(session, start, rows, where))
    return journals


def inbox_messages(db: sqlite3.Connection, sessions: Sequence[str]) -> list[list[InboxMessage]]:
    found: dict[str, list[InboxMessage]] = {session: [] for session in sessions}
    for row in _execute(db, MESSAGES, zip(found)):
        found[row[0]].append(InboxMessage(*row))
    return [found[session].copy() for session in sessions]
