"""Listing and searching the sessions of a SQLite store, in any format."""

import itertools
import sqlite3
from collections.abc import Mapping, Sequence

from .. import catalog
from ..base import MOST_ROWS, Listing
from ..queries import Wanted
from ..sums import amounts
from . import tables

FEW = 1000
WORDS_SCANNED = 3

LATEST_FIRST = "ORDER BY updated DESC, sessions.rowid DESC"
# A range uses the index, and has no wildcards to escape. No id holds the last character, which is not printable.
HAS_PREFIX = "id >= ? AND id < ? || char(0x10FFFF)"
HAS_WORDS = (
    "NOT EXISTS (SELECT 1 FROM (VALUES {}) AS wanted"
    " WHERE NOT EXISTS (SELECT 1 FROM prompts WHERE session = id AND instr(words, wanted.column1)))"
)
LISTINGS = """
    SELECT id, updated, coalesce(
        (SELECT title FROM prompts WHERE session = id AND position >= coalesce(title_from, 0)
            ORDER BY position LIMIT 1),
        (SELECT title FROM prompts WHERE session = id AND position = inherited), ''
    ), waiting, coalesce(parent, '') {} FROM sessions LEFT JOIN headings ON session = id"""
HAS_LABEL = "{} IN (SELECT session FROM labels WHERE digest = ? AND key = ? AND value = ?)"
HAS_FAILED = "id IN (SELECT session FROM sums WHERE failures > 0 AND name = ?)"
SPENT = "(SELECT total({}) FROM sums WHERE session = id AND kind = 'model')"
DEAREST_FIRST = f"ORDER BY {SPENT.format('dollars')} DESC, updated DESC, sessions.rowid DESC"
# No label holds a line feed, and no key an equals sign.
DETAILS = f""", {SPENT.format("dollars")}, {SPENT.format("unknown")},
    (SELECT group_concat(key || '=' || value, char(10)) FROM labels WHERE session = id)"""


def _prompts_with_rare_word(db: sqlite3.Connection, prefix: str, words: Sequence[str]) -> list[int] | None:
    """The row ids of the few prompts that hold one of the words. None if trying the latest sessions is quicker.

    To try a session takes several times as long as to scan a prompt, and a rare word would have them all tried.
    """
    if not db.execute(f"SELECT 1 FROM sessions WHERE {HAS_PREFIX} LIMIT 1 OFFSET ?", (prefix, prefix, FEW)).fetchall():
        return None
    for word in sorted(words, key=len, reverse=True)[:WORDS_SCANNED]:
        rows = db.execute("SELECT rowid FROM prompts WHERE instr(words, ?) LIMIT ?", (word, FEW)).fetchall()
        if len(rows) < FEW:
            return [rowid for (rowid,) in rows]
    return None


def has_labels(session_column: str, labels: Mapping[str, str]) -> tuple[str, Sequence[object]]:
    """A condition and its values."""
    values = [part for key, value in labels.items() for part in (tables.label_digest(key, value), key, value)]
    return " AND ".join([HAS_LABEL.format(session_column)] * len(labels)) or "1", values


def _page(db: sqlite3.Connection, wanted: Wanted, details: str) -> sqlite3.Cursor:
    prefix, words = wanted.prefix, wanted.words
    conditions: list[tuple[str, Sequence[object]]] = [has_labels("id", wanted.labels)]
    if prefix:
        conditions.append((HAS_PREFIX, [prefix, prefix]))
    if wanted.ids is not None:
        conditions.append((f"id IN ({','.join('?' * len(wanted.ids))})", wanted.ids))
    given = {"updated < ?": wanted.before, "updated > ?": wanted.after, HAS_FAILED: wanted.failed}
    conditions += [(condition, [value]) for condition, value in given.items() if value is not None]
    if words:
        if (rare := _prompts_with_rare_word(db, prefix, words)) is not None:
            conditions.append((f"id IN (SELECT session FROM prompts WHERE rowid IN ({','.join(map(str, rare))}))", ()))
        conditions.append((HAS_WORDS.format(", ".join(["(?)"] * len(words))), words))
    where, order = (
        " AND ".join(text for text, _ in conditions),
        DEAREST_FIRST if wanted.order == "cost" else LATEST_FIRST,
    )
    page = f"SELECT rowid FROM sessions WHERE {where} {order} LIMIT ? OFFSET ?"
    values = [value for _, values in conditions for value in values]
    limits = min(wanted.limit, MOST_ROWS), min(wanted.offset, MOST_ROWS)
    return db.execute(f"{LISTINGS.format(details)} WHERE sessions.rowid IN ({page}) {order}", (*values, *limits))


def find(db: sqlite3.Connection, wanted: Wanted) -> list[Listing]:
    return [
        Listing(id, updated, title, bool(waiting), parent, _labels(pairs), *amounts(dollars, unknown))
        for id, updated, title, waiting, parent, dollars, unknown, pairs in _page(db, wanted, DETAILS)
    ]


def _labels(pairs: str | None) -> dict[str, str]:
    return dict(pair.split("=", 1) for pair in pairs.split("\n")) if pairs else {}


def find_in_format_2(db: sqlite3.Connection, wanted: Wanted) -> list[Listing]:
    rows = _page(db, wanted, "")
    return [Listing(id, updated, title, bool(waiting), parent) for id, updated, title, waiting, parent in rows]


def find_in_format_1(db: sqlite3.Connection, wanted: Wanted) -> list[Listing]:
    """That format keeps no words, headings or `waiting`, so journals are read until the page is full."""
    prefix, words, limit, offset = wanted.prefix, wanted.words, wanted.limit, wanted.offset
    query = f"SELECT id, updated FROM sessions WHERE {HAS_PREFIX} {LATEST_FIRST}"
    rows = db.execute(query, (prefix, prefix)).fetchall()
    matching = (row for row in rows if not words or catalog.mentions(tables.latest_first(db, row[0]), words))
    found = []
    for id, updated in itertools.islice(itertools.islice(matching, offset, None), limit):
        heading, waiting = tables.heading_of(db, id), catalog.waits_after((), tables.latest_first(db, id))
        found.append(Listing(id, updated, heading.title, waiting, heading.parent))
    return found
