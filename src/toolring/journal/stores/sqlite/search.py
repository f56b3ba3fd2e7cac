"""Listing and searching the sessions of a SQLite store, in any format."""

import itertools
import sqlite3
from collections.abc import Sequence

from .. import catalog
from ..base import Listing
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
    ), waiting, coalesce(parent, '') FROM sessions LEFT JOIN headings ON session = id"""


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


def find(db: sqlite3.Connection, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
    conditions, values = ([HAS_PREFIX], [prefix, prefix]) if prefix else (["1"], [])
    if words:
        if (rare := _prompts_with_rare_word(db, prefix, words)) is not None:
            conditions.append(f"id IN (SELECT session FROM prompts WHERE rowid IN ({','.join(map(str, rare))}))")
        conditions.append(HAS_WORDS.format(", ".join(["(?)"] * len(words))))
    page = f"SELECT rowid FROM sessions WHERE {' AND '.join(conditions)} {LATEST_FIRST} LIMIT ? OFFSET ?"
    query = f"{LISTINGS} WHERE sessions.rowid IN ({page}) {LATEST_FIRST}"
    rows = db.execute(query, (*values, *words, limit, offset))
    return [Listing(id, updated, title, bool(waiting), parent) for id, updated, title, waiting, parent in rows]


def find_in_format_1(
    db: sqlite3.Connection, prefix: str, words: Sequence[str], limit: int, offset: int
) -> list[Listing]:
    """That format keeps no words, headings or `waiting`, so journals are read until the page is full."""
    query = f"SELECT id, updated FROM sessions WHERE {HAS_PREFIX} {LATEST_FIRST}"
    rows = db.execute(query, (prefix, prefix)).fetchall()
    matching = (row for row in rows if not words or catalog.mentions(tables.latest_first(db, row[0]), words))
    found = []
    for id, updated in itertools.islice(itertools.islice(matching, offset, None), limit):
        heading, waiting = tables.heading_of(db, id), catalog.waits_after((), tables.latest_first(db, id))
        found.append(Listing(id, updated, heading.title, waiting, heading.parent))
    return found
