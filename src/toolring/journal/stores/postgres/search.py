"""Listing and searching the sessions of a PostgreSQL store, in either format."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ....entries import Entry
from .. import catalog
from ..base import Listing
from .pool import Pool

HAS_WORD = " AND EXISTS (SELECT FROM toolring_prompts WHERE session = id AND words LIKE %(word)s)"
HAS_WORDS = """ AND NOT EXISTS (SELECT FROM unnest(%(words)s::text[]) AS word
    WHERE NOT EXISTS (SELECT FROM toolring_prompts WHERE session = id AND words LIKE word))"""
PAGE = """
    SELECT id, updated, coalesce(title, ''), waiting FROM toolring_sessions WHERE id LIKE %(prefix)s {}
    ORDER BY updated DESC, id LIMIT %(limit)s OFFSET %(offset)s"""
LIST_FORMAT_1 = """
    SELECT id, updated, coalesce(title, '') FROM toolring_sessions WHERE id LIKE %(prefix)s ORDER BY updated DESC, id"""
HOLDING = "SELECT DISTINCT session FROM toolring_entries WHERE session = ANY(%(sessions)s) AND entry LIKE %(kind)s"
ENTRIES = """
    SELECT session, position, entry, checksum FROM toolring_entries
    WHERE session = ANY(%(sessions)s) AND entry LIKE %(kind)s ORDER BY session, position"""


def _literal(text: str) -> str:
    """A pattern for LIKE that matches only this text."""
    return re.sub(r"[%_\\]", r"\\\g<0>", text)


async def find(pool: Pool, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
    # The longest word is likely the rarest. It has a condition of its own, from which the planner can start.
    patterns = [f"%{_literal(word)}%" for word in sorted(words, key=len)]
    conditions = "".join([HAS_WORD, HAS_WORDS][: len(words)])
    wanted = {"prefix": f"{_literal(prefix)}%", "word": "".join(patterns[-1:]), "words": patterns[:-1]}
    rows = await pool.run(PAGE.format(conditions), limit=limit, offset=offset, **wanted)
    return [Listing(id, at.timestamp(), title.decode(), waiting) for id, at, title, waiting in rows]


async def find_in_format_1(pool: Pool, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
    """That format keeps neither words nor `waiting`, so they are worked out from the entries."""
    rows = await pool.run(LIST_FORMAT_1, prefix=f"{_literal(prefix)}%")
    if words:
        prompts = await _entries_of(pool, [row[0] for row in rows], catalog.PROMPTS)
        rows = [row for row in rows if catalog.mentions(prompts[row[0]], words)]
    rows = rows[offset : offset + limit]
    asked = await pool.run(HOLDING, sessions=[row[0] for row in rows], kind=catalog.APPROVALS)
    journals = await _entries_of(pool, [id for (id,) in asked], "%")
    return [
        Listing(id, at.timestamp(), title.decode(), catalog.waits_after(journals[id], ())) for id, at, title in rows
    ]


async def _entries_of(pool: Pool, sessions: list[str], kind: str) -> defaultdict[str, list[Entry]]:
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for session, position, text, checksum in await pool.run(ENTRIES, sessions=sessions, kind=kind):
        found[session] += catalog.readable(session, [(position, text, checksum)])
    return found
