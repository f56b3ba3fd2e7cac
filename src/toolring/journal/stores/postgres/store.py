"""Journals in a PostgreSQL database, for many machines. __init__.py describes the tables."""

import asyncio
import contextvars
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ...._util.cancellation import uninterrupted
from ...._util.forks import PerProcess, this_process
from ...._util.jsontext import clean
from ...._util.loops import DATABASE_LOOP
from ...._util.threads import Job, announce, in_pool, once_at_a_time
from ....entries import Entry
from ....errors import SessionError
from ... import format
from .. import catalog, headings, sums
from ..address import shown_store
from ..base import MOST_ROWS, InboxKind, InboxMessage, Listing, busy, inherited, stale
from ..queries import Group, Grouping, Wanted
from . import costs, search
from .migrations import prepare
from .pool import Pool
from .tables import heading_values

LEASE_SECONDS = 10
RENEW_SECONDS = 2
RELEASE_SECONDS = 2
FIRST_LOOK_BACK = 16  # How many entries to read first when looking for a waiting call. Most steps have fewer.
# A claim can be taken when its lease has run out or its writer has no connection. A restart of the server disconnects
# live writers too, so after one every writer has a whole lease in which to reconnect.
ABANDONED = """
    greatest(old.renewed, pg_postmaster_start_time()) < now() - make_interval(secs => %(lease)s)
    OR old.renewed > pg_postmaster_start_time()
        AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = old.writer)"""
CLAIM = f"""
    INSERT INTO toolring_claims AS old VALUES (%(session)s, %(token)s, %(writer)s, now())
    ON CONFLICT (session) DO UPDATE SET token = excluded.token, writer = excluded.writer, renewed = now()
    WHERE old.writer = excluded.writer OR {ABANDONED}
    RETURNING true"""
CLAIMED_ELSEWHERE = f"""
    SELECT true FROM toolring_claims AS old
    WHERE session = %(session)s AND writer != %(writer)s AND NOT ({ABANDONED})"""
RENEW = """
    UPDATE toolring_claims SET renewed = now() WHERE session IN (
        SELECT session FROM toolring_claims WHERE session = ANY(%(sessions)s) AND writer = %(writer)s
        FOR UPDATE SKIP LOCKED)"""
RELEASE = "DELETE FROM toolring_claims WHERE session = %(session)s AND token = %(token)s"
SUMS_ADDED = ", ".join(f"{column} = old.{column} + excluded.{column}" for column in sums.Sums._fields)
# The claim's row stays locked until the entries are in, so it cannot change hands in between.
APPEND = f"""
    WITH held AS (
        UPDATE toolring_claims SET renewed = now() WHERE session = %(session)s AND token = %(token)s RETURNING session
    ), grown AS (
        INSERT INTO toolring_sessions AS old
        SELECT session, %(length)s, now(), %(title)s, %(append)s, coalesce(%(waiting)s::boolean, false),
            %(inherited)s, %(parent)s, coalesce(%(tally)s::text, '') FROM held
        WHERE %(position)s = 0 OR EXISTS (SELECT FROM toolring_sessions WHERE id = session)
        ON CONFLICT (id) DO UPDATE SET length = excluded.length, updated = now(),
            title = CASE WHEN %(retitled)s THEN excluded.title ELSE coalesce(old.title, excluded.title) END,
            inherited_title = CASE WHEN %(retitled)s THEN excluded.inherited_title ELSE old.inherited_title END,
            parent = CASE WHEN %(retitled)s THEN excluded.parent ELSE old.parent END,
            last_append = excluded.last_append, tally = coalesce(%(tally)s::text, old.tally),
            waiting = coalesce(%(waiting)s::boolean, old.waiting)
        WHERE old.length = %(position)s RETURNING id
    ), added AS (
        INSERT INTO toolring_entries SELECT id, %(position)s + number - 1, now(), entry, checksum FROM grown,
            unnest(%(texts)b::text[], %(checksums)s::bigint[]) WITH ORDINALITY AS new (entry, checksum, number)
    ), prompts AS (
        INSERT INTO toolring_prompts SELECT id, position, words FROM grown,
            unnest(%(prompts)s::integer[], %(words)b::text[]) AS new (position, words)
    ), summed AS (
        INSERT INTO toolring_sums AS old
        SELECT new.* FROM grown, json_populate_recordset(NULL::toolring_sums, %(sums)s::json) AS new
        ON CONFLICT (session, kind, name, quarter) DO UPDATE SET {SUMS_ADDED}
    ), labelled AS (
        INSERT INTO toolring_labels SELECT id, key, value FROM grown, json_each_text(%(labels)s::json)
        ON CONFLICT (session, key) DO UPDATE SET value = excluded.value
    ) SELECT id FROM grown"""
TALLY = "SELECT tally FROM toolring_sessions WHERE id = %(session)s"
APPENDED = "SELECT id FROM toolring_sessions WHERE id = %(session)s AND last_append = %(append)s"
READ = """
    SELECT length, entry, checksum
    FROM (SELECT coalesce(max(length), 0) AS length FROM toolring_sessions WHERE id = %(session)s) AS expected
    LEFT JOIN toolring_entries ON session = %(session)s AND position >= %(start)s ORDER BY position"""
# A statement may run twice. Its time was fixed beforehand, so the second try finds the first one's message.
POST = """
    INSERT INTO toolring_inbox (session, at, kind, text) SELECT %(session)s, %(at)s, %(kind)s, %(text)s
    WHERE NOT EXISTS (SELECT FROM toolring_inbox
        WHERE session = %(session)s AND at = %(at)s AND kind = %(kind)s AND text = %(text)s)"""
MESSAGES = "SELECT session, number, at, kind, text FROM toolring_inbox WHERE {} = %(value)s ORDER BY number"
DISCARD = "DELETE FROM toolring_inbox WHERE number = ANY(%(numbers)s)"
HAS_INBOX = "SELECT true WHERE to_regclass('toolring_inbox') IS NOT NULL"
DELETE = """
    WITH held AS (
        SELECT session FROM toolring_claims WHERE session = ANY(%(sessions)s) AND writer = %(writer)s FOR UPDATE
    ), entries AS (DELETE FROM toolring_entries WHERE session IN (TABLE held)
    ), prompts AS (DELETE FROM toolring_prompts WHERE session IN (TABLE held)
    ), inbox AS (DELETE FROM toolring_inbox WHERE session IN (TABLE held)
    ), sessions AS (DELETE FROM toolring_sessions WHERE id IN (TABLE held)
    ) TABLE held"""


@dataclass
class _Claim:
    token: str
    process: object
    may_be_waiting: bool = True  # False once an append has shown that no call waits for approval.
    tally: str | None = None  # As it is stored. None: it has not been read under this claim.
    failure: SessionError | None = None  # After one append has failed, later ones fail at once with its error.


class _Writer:
    """This process, as the database knows it."""

    def __init__(self, url: str) -> None:
        self.pool = Pool(url)
        self.claims: dict[str, str] = {}  # The token of each session that this process has claimed.
        # The context is empty, or this endless task would keep the first caller's variables alive.
        self._renewing = contextvars.Context().run(DATABASE_LOOP.submit, self._renew())

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            if sessions := list(self.claims):
                with suppress(SessionError):  # The next append says what is wrong.
                    await self.pool.run(RENEW, urgent=True, sessions=sessions, writer=self.pool.name)


_stores: dict[str, "PostgresStore"] = {}


def open_postgres(url: str) -> "PostgresStore":
    """The store at `url`. All sessions of a process share one pool of connections to it."""
    if url not in _stores:
        _stores.setdefault(url, PostgresStore(url))
    return _stores[url]


class PostgresStore:
    def __init__(self, url: str) -> None:
        self._url = url
        self._version = prepare(url)  # Tables in an older format can only be read.
        self._writers = PerProcess(lambda: _Writer(url))

    def __repr__(self) -> str:
        return f"PostgresStore({shown_store(self._url)!r})"

    @property
    def _writer(self) -> _Writer:
        return self._writers.get()

    async def _require_current_format(self) -> None:
        if self._version < format.VERSION:
            self._version = await once_at_a_time((prepare, self._url), lambda: prepare(self._url))
        if self._version < format.VERSION:
            raise SessionError(
                f"Cannot write to {shown_store(self._url)}: it is in an older format, which this connection may not"
                " change. Run `toolring sessions` on it once as the owner of its tables. Its sessions can be read."
            )

    @asynccontextmanager
    async def claim(self, session: str) -> AsyncIterator[object]:
        await self._require_current_format()
        pool, claims, token = self._writer.pool, self._writer.claims, secrets.token_hex(8)
        if claims.setdefault(session, token) != token:
            raise busy(session)
        try:
            claiming = pool.run(CLAIM, session=session, token=token, writer=pool.name, lease=LEASE_SECONDS)
            if not await uninterrupted(claiming):  # An interrupted claim might reach the server after its release.
                raise busy(session)
            yield _Claim(token, this_process())
        finally:
            del claims[session]
            if pool is self._writer.pool:  # A forked child leaves its parent's claims alone.
                # If the server is down, the release keeps retrying in the background after the caller has gone on.
                released: Job[None] = Job()
                pool.start(RELEASE, session=session, token=token).add_done_callback(lambda _: announce([released]))
                await asyncio.wait([released.finished], timeout=RELEASE_SECONDS)

    async def append(self, session: str, position: int, entries: Sequence[Entry], claim: object) -> None:
        assert isinstance(claim, _Claim)
        if claim.process is not this_process():
            raise inherited(session)
        if claim.failure:
            raise claim.failure
        texts, retitled = [format.as_text(entry) for entry in entries], headings.may_change(entries)
        prompts = list(catalog.prompt_rows(entries, position))
        values: dict[str, Any] = {
            "session": session,
            "token": claim.token,
            "append": secrets.token_hex(8),
            "position": position,
            "length": position + len(texts),
            "retitled": retitled,
            "prompts": [row.position for row in prompts],
            "words": [row.words for row in prompts],
            "waiting": None,  # None leaves the stored value as it is.
            "tally": None,  # Likewise.
            "sums": "[]",
            "labels": json.dumps(catalog.new_labels(entries) or {}),  # A label is replaced, but never removed.
            "texts": texts,
            "checksums": [format.checksum(session, at, text) for at, text in enumerate(texts, position)],
        }
        pool = self._writer.pool
        try:
            earlier = await search.deciding_heading(pool, session) if retitled and position else []
            values |= heading_values(headings.heading_of([*earlier, *enumerate(entries, position)]))
            if catalog.may_change_waiting(claim.may_be_waiting, entries):
                values["waiting"] = await self._waits_after(session, position, entries)
            if sums.only_outdates_tally(entries):
                values["tally"] = sums.OUT_OF_DATE
            elif sums.changes_tally(entries):
                values |= await self._summed(session, position, entries, claim.tally)
            # An earlier try may have got through, and only its answer been lost.
            added = await pool.run(APPEND, **values) or await pool.run(APPENDED, **values)
        except SessionError as error:
            claim.failure = error
            raise
        if not added:
            raise stale(session)
        if values["waiting"] is not None:
            claim.may_be_waiting = values["waiting"]
        if values["tally"] is not None:
            claim.tally = values["tally"]

    async def _summed(
        self, session: str, position: int, entries: Sequence[Entry], stored: str | None
    ) -> dict[str, str]:
        if position and stored is None:
            stored = "".join(text for (text,) in await self._writer.pool.run(TALLY, session=session))
        if not (tally := sums.Tally.before(entries, stored) if position else sums.Tally()):
            journal = await self.read(session)
            tally = await in_pool(lambda: sums.Tally.of(journal))
        added = tally.add(entries)
        rows = [{"session": session, **account._asdict(), **one._asdict()} for account, one in added.items()]
        return {"tally": tally.as_text(), "sums": json.dumps(rows)}

    async def _waits_after(self, session: str, position: int, entries: Sequence[Entry]) -> bool:
        waiting, start, look_back = catalog.is_waiting(reversed(entries)), position, FIRST_LOOK_BACK
        while waiting is None and start:
            start, look_back = max(position - look_back, 0), look_back * 4
            waiting = catalog.is_waiting(reversed([*await self.read(session, start), *entries]))
        return bool(waiting)

    async def read(self, session: str, start: int = 0) -> list[Entry]:
        where = f"Session {session} in {shown_store(self._url)}"
        found = await self._writer.pool.run(READ, session=session, start=start)
        rows = [(text, checksum) for _, text, checksum in found if text is not None]
        if len(rows) != max(found[0][0] - start, 0):
            raise format.damaged(where, "entries are missing")
        return await in_pool(lambda: format.from_rows(session, start, rows, where)) if rows else []

    async def sessions(self) -> list[Listing]:
        return await self.find("", (), MOST_ROWS, 0)

    async def find(self, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
        if not prefix.isprintable():
            return []
        find = {1: search.find_in_format_1, 2: search.find_in_format_2}.get(self._version, search.find)
        return await find(self._writer.pool, Wanted(prefix, catalog.distinct_words(" ".join(words)), limit, offset))

    async def select(self, wanted: Wanted) -> list[Listing] | None:
        return await search.find(self._writer.pool, wanted) if self._version == format.VERSION else None

    async def sums(self, grouping: Grouping) -> list[Group] | None:
        return await costs.sums(self._writer.pool, grouping) if self._version == format.VERSION else None

    async def is_claimed(self, session: str) -> bool:
        pool = self._writer.pool
        return session in self._writer.claims or bool(
            await pool.run(CLAIMED_ELSEWHERE, session=session, writer=pool.name, lease=LEASE_SECONDS)
        )

    async def post(self, session: str, kind: InboxKind, text: str) -> None:
        await self._require_current_format()
        [(now,)] = await self._writer.pool.run("SELECT now()")
        await self._writer.pool.run(POST, session=session, at=now, kind=kind, text=clean(text).encode())

    async def read_inbox(self, session: str) -> list[InboxMessage]:
        return await self._messages_with("session", session)

    async def cancels(self) -> list[InboxMessage]:
        return await self._messages_with("kind", "cancel")

    async def _messages_with(self, column: str, value: str) -> list[InboxMessage]:
        if self._version == 1 and not await self._writer.pool.run(HAS_INBOX):
            return []
        rows = await self._writer.pool.run(MESSAGES.format(column), value=value)
        return [
            InboxMessage(session, number, at.timestamp(), kind, text.decode())
            for session, number, at, kind, text in rows
        ]

    async def discard(self, messages: Sequence[InboxMessage]) -> None:
        if messages:
            await self._writer.pool.run(DISCARD, numbers=[message.number for message in messages])

    async def delete(self, *sessions: str) -> None:
        pool = self._writer.pool
        deleted = await pool.run(DELETE, sessions=list(sessions), writer=pool.name)
        if lost := set(sessions) - {session for (session,) in deleted}:
            raise stale(min(lost))
