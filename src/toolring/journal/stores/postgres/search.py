"""Listing and searching the sessions of a PostgreSQL store, in any format."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ....entries import Entry
from .. import catalog, headings
from ..base import Listing
from .pool import Pool
from .tables import DECIDING_HEADING

HAS_WORD = " AND EXISTS (SELECT FROM toolring_prompts WHERE session = id AND words LIKE %(word)s)"
HAS_WORDS = """ AND NOT EXISTS (SELECT FROM unnest(%(words)s::text[]) AS word
    WHERE NOT EXISTS (SELECT FROM toolring_prompts WHERE session = id AND words LIKE word))"""
PAGE = """
    SELECT id, updated, coalesce(title, inherited_title, ''), waiting, parent FROM toolring_sessions
    WHERE id LIKE %(prefix)s {}
    ORDER BY updated DESC, id LIMIT %(limit)s OFFSET %(offset)s"""
LIST_FORMAT_1 = """
    SELECT id, updated, coalesce(title, '') FROM toolring_sessions WHERE id LIKE %(prefix)s ORDER BY updated DESC, id"""
HOLDING = """
    SELECT DISTINCT session FROM toolring_entries WHERE session = ANY(%(sessions)s) AND entry LIKE ANY(%(kinds)s)"""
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
    return [Listing(id, at.timestamp(), title.decode(), waiting, parent) for id, at, title, waiting, parent in rows]


async def find_in_format_1(pool: Pool, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
    """That format keeps no words, headings or `waiting`, so they are worked out from the entries."""
    rows = await pool.run(LIST_FORMAT_1, prefix=f"{_literal(prefix)}%")
    if words:
        prompts = await _entries_of(pool, [row[0] for row in rows], catalog.PROMPTS)
        rows = [row for row in rows if catalog.mentions(prompts[row[0]], words)]
    rows = rows[offset : offset + limit]
    to_read = await pool.run(HOLDING, sessions=[row[0] for row in rows], kinds=[catalog.APPROVALS, *headings.CHANGING])
    journals = await _entries_of(pool, [id for (id,) in to_read], "%")
    found = []
    for id, at, first_title in rows:
        heading = headings.heading_of(enumerate(journals[id]))
        title = heading.title if journals[id] else first_title.decode()
        found.append(Listing(id, at.timestamp(), title, catalog.waits_after(journals[id], ()), heading.parent))
    return found


async def deciding_heading(pool: Pool, session: str) -> list[tuple[int, Entry]]:
    """The entries on which a session's heading depends, with their positions."""
    rows = await pool.run(DECIDING_HEADING, session=session, kinds=headings.DECIDING)
    return list(catalog.readable_with_positions(session, rows))


async def _entries_of(pool: Pool, sessions: list[str], kind: str) -> defaultdict[str, list[Entry]]:
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for session, position, text, checksum in await pool.run(ENTRIES, sessions=sessions, kind=kind):
        found[session] += catalog.readable(session, [(position, text, checksum)])
    return found
