"""Listing and searching the sessions of a PostgreSQL store, in any format."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ....entries import Entry
from .. import catalog, headings
from ..base import MOST_ROWS, Listing
from ..queries import Wanted
from ..sums import amounts
from .pool import Pool, Rows
from .tables import DECIDING_HEADING

HAS_WORD = " AND EXISTS (SELECT FROM toolring_prompts WHERE session = id AND words LIKE %(word)s)"
HAS_WORDS = """ AND NOT EXISTS (SELECT FROM unnest(%(words)s::text[]) AS word
    WHERE NOT EXISTS (SELECT FROM toolring_prompts WHERE session = id AND words LIKE word))"""
HAS_LABEL = " AND {0} IN (SELECT session FROM toolring_labels WHERE key = %(key{1})s AND value = %(value{1})s)"
# By the field of `Wanted` that each is for.
CONDITIONS = {
    "ids": " AND id = ANY(%(ids)s)",
    "before": " AND updated < to_timestamp(%(before)s)",
    "after": " AND updated > to_timestamp(%(after)s)",
    "failed": " AND id IN (SELECT session FROM toolring_sums WHERE failures > 0 AND name = %(failed)s)",
}
SPENT = "(SELECT coalesce(sum({}), 0) FROM toolring_sums WHERE session = id AND kind = 'model')"
ORDERS = {"updated": "updated DESC, id", "cost": f"{SPENT.format('dollars')} DESC, updated DESC, id"}
DETAILS = f""", {SPENT.format("dollars")}, {SPENT.format("unknown")} > 0,
    (SELECT json_object_agg(key, value) FROM toolring_labels WHERE session = id)"""
PAGE = """
    SELECT id, updated, coalesce(title, inherited_title, ''), waiting, parent {details} FROM (
        SELECT id, updated, title, inherited_title, waiting, parent FROM toolring_sessions
        WHERE id LIKE %(prefix)s {conditions} ORDER BY {order} LIMIT %(limit)s OFFSET %(offset)s
    ) AS page ORDER BY {order}"""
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


def has_labels(session_column: str, labels: Mapping[str, str]) -> tuple[str, dict[str, Any]]:
    """Conditions, each after an AND, and their values."""
    values: dict[str, Any] = {}
    for number, (key, value) in enumerate(labels.items()):
        values |= {f"key{number}": key, f"value{number}": value}
    return "".join(HAS_LABEL.format(session_column, number) for number in range(len(labels))), values


async def _page(pool: Pool, wanted: Wanted, details: str) -> Rows:
    conditions, values = has_labels("id", wanted.labels)
    # The longest word is likely the rarest. It has a condition of its own, from which the planner can start.
    patterns = [f"%{_literal(word)}%" for word in sorted(wanted.words, key=len)]
    conditions += "".join([HAS_WORD, HAS_WORDS][: len(patterns)])
    values |= {"prefix": f"{_literal(wanted.prefix)}%", "word": "".join(patterns[-1:]), "words": patterns[:-1]}
    for name, condition in CONDITIONS.items():
        if (value := getattr(wanted, name)) is not None:
            conditions += condition
            values[name] = value
    query = PAGE.format(details=details, conditions=conditions, order=ORDERS[wanted.order])
    return await pool.run(query, limit=min(wanted.limit, MOST_ROWS), offset=min(wanted.offset, MOST_ROWS), **values)


async def find(pool: Pool, wanted: Wanted) -> list[Listing]:
    return [
        Listing(id, at.timestamp(), title.decode(), waiting, parent, labels or {}, *amounts(dollars, unknown))
        for id, at, title, waiting, parent, dollars, unknown, labels in await _page(pool, wanted, DETAILS)
    ]


async def find_in_format_2(pool: Pool, wanted: Wanted) -> list[Listing]:
    rows = await _page(pool, wanted, "")
    return [Listing(id, at.timestamp(), title.decode(), waiting, parent) for id, at, title, waiting, parent in rows]


async def find_in_format_1(pool: Pool, wanted: Wanted) -> list[Listing]:
    """That format keeps no words, headings or `waiting`, so they are worked out from the entries."""
    prefix, words, limit, offset = wanted.prefix, wanted.words, wanted.limit, wanted.offset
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
