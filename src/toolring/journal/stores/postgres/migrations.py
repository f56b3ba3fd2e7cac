"""Making the tables of a PostgreSQL store, and bringing those of an older format up to date.

A new store goes through every migration, so its tables are the same as a migrated one's. A released format's
migration never changes.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg import sql

from ... import format
from .. import catalog, headings, sums
from ..address import shown_store
from .pool import explained, settings_of
from .tables import DECIDING_HEADING, heading_values

Connection = psycopg.Connection[Any]

LOCK = int.from_bytes(b"toolring")
BATCH = 1000
FORMAT_1 = """
    CREATE TABLE toolring_format AS SELECT 1 AS version;
    CREATE TABLE toolring_sessions (id text PRIMARY KEY, length integer NOT NULL, updated timestamptz NOT NULL,
        title bytea, last_append text NOT NULL);
    CREATE TABLE toolring_entries (session text, position integer, at timestamptz NOT NULL, entry text NOT NULL,
        checksum bigint NOT NULL, PRIMARY KEY (session, position));
    CREATE TABLE toolring_claims (session text PRIMARY KEY, token text NOT NULL, writer text NOT NULL,
        renewed timestamptz NOT NULL)"""
# `waiting` keeps no default, so that a writer of format 1 that is still running fails, and leaves nothing out of date.
FORMAT_2 = """
    ALTER TABLE toolring_sessions ADD waiting boolean NOT NULL DEFAULT false;
    ALTER TABLE toolring_sessions ALTER waiting DROP DEFAULT;
    ALTER TABLE toolring_sessions ADD inherited_title bytea, ADD parent text NOT NULL DEFAULT '';
    CREATE INDEX toolring_sessions_by_updated ON toolring_sessions (updated);
    CREATE INDEX toolring_sessions_by_prefix ON toolring_sessions (id text_pattern_ops);
    CREATE TABLE toolring_prompts (session text, position integer, words text NOT NULL,
        PRIMARY KEY (session, position));
    CREATE TABLE toolring_inbox (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, session text NOT NULL,
        at timestamptz NOT NULL, kind text NOT NULL CHECK (kind IN ('text', 'cancel')), text bytea NOT NULL);
    CREATE INDEX toolring_inbox_by_session ON toolring_inbox (session, number)"""
# `tally` keeps no default for the same reason: a writer of format 2 would append entries that no sum counts. Its
# deletions do no harm, since labels and sums go with their session's row.
FORMAT_3 = """
    ALTER TABLE toolring_sessions ADD tally text NOT NULL DEFAULT '';
    ALTER TABLE toolring_sessions ALTER tally DROP DEFAULT;
    CREATE TABLE toolring_labels (session text REFERENCES toolring_sessions ON DELETE CASCADE, key text,
        value text NOT NULL, PRIMARY KEY (session, key));
    CREATE INDEX toolring_labels_by_value ON toolring_labels (key, value);
    CREATE TABLE toolring_sums (session text REFERENCES toolring_sessions ON DELETE CASCADE, kind text, name text,
        quarter integer, requests bigint NOT NULL, unknown bigint NOT NULL, dollars double precision NOT NULL,
        calls bigint NOT NULL, failures bigint NOT NULL, input_tokens bigint NOT NULL, output_tokens bigint NOT NULL,
        cache_read_tokens bigint NOT NULL, cache_write_tokens bigint NOT NULL,
        long_cache_write_tokens bigint NOT NULL, PRIMARY KEY (session, kind, name, quarter));
    CREATE INDEX toolring_sums_by_failure ON toolring_sums (name) WHERE failures > 0;
    ALTER TABLE toolring_inbox DROP CONSTRAINT toolring_inbox_kind_check,
        ADD CONSTRAINT toolring_inbox_kind_check CHECK (kind IN ('text', 'cancel', 'answer'))"""
# A query of the catalog, unlike to_regclass, always sees a table that another process has just made.
SCHEMA = """
    SELECT relnamespace::regnamespace::text FROM pg_class WHERE relname = 'toolring_format' AND relnamespace IN (
        SELECT oid FROM pg_namespace WHERE nspname = ANY(current_schemas(false)))
    ORDER BY pg_table_is_visible(oid) DESC LIMIT 1"""
SET_HEADING = """
    UPDATE toolring_sessions SET title = %(title)s, inherited_title = %(inherited)s, parent = %(parent)s
    WHERE id = %(session)s"""
JOURNALS = """
    SELECT id, length, position, entry, checksum FROM toolring_sessions LEFT JOIN toolring_entries ON session = id
    ORDER BY id, position"""
SET_TALLIES = """
    UPDATE toolring_sessions SET tally = new.tally FROM unnest(%s::text[], %s::text[]) AS new (session, tally)
    WHERE id = session"""
GRANTS = """
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = 'toolring_entries'::regclass"""


def prepare(url: str) -> int:
    """Make or migrate the tables. Returns their format, which stays older if this connection may not change them."""
    with explained(url), psycopg.connect(settings_of(url), autocommit=True) as db:
        if (version := _version(db, url)) == format.VERSION:
            return version
        db.isolation_level = psycopg.IsolationLevel.READ_COMMITTED  # We must see what was done while we waited.
        try:
            with db.transaction():
                db.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])
                _migrate(db, _version(db, url))  # Another process may have been quicker.
        except (psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction):
            if not version:
                raise
            return version
    return format.VERSION


def _version(db: Connection, url: str) -> int:
    """The store's format, or 0 if it has no tables yet."""
    if not db.execute(SCHEMA).rowcount:
        return 0
    [(version,)] = db.execute("SELECT max(version) FROM toolring_format")
    if version is None:
        raise format.damaged(shown_store(url), "it names no format")
    if version > format.VERSION:
        raise format.newer(shown_store(url))
    return int(version)


def _migrate(db: Connection, version: int) -> None:
    if version == format.VERSION:
        return
    db.execute("SET LOCAL statement_timeout = 0")
    if version:  # New tables go beside the old ones.
        db.execute(f"SELECT set_config('search_path', ({SCHEMA}), true)")
    for migrate in (_to_format_1, _to_format_2, _to_format_3)[version:]:
        migrate(db)
    db.execute("UPDATE toolring_format SET version = %s", [format.VERSION])


def _share(db: Connection, *tables: str) -> None:
    """Let whoever can use the old tables use these new ones."""
    names = sql.SQL(", ").join(map(sql.Identifier, tables))
    for privilege, role in db.execute(GRANTS).fetchall():
        db.execute(sql.SQL("GRANT {} ON {} TO {}").format(sql.SQL(privilege), names, sql.SQL(role)))


def _to_format_1(db: Connection) -> None:
    db.execute(FORMAT_1)


def _to_format_2(db: Connection) -> None:
    db.execute(FORMAT_2)
    _share(db, "toolring_prompts", "toolring_inbox")
    _fill_prompts(db)
    asked = "SELECT DISTINCT session FROM toolring_entries WHERE entry LIKE %s"
    rows = "SELECT position, entry, checksum FROM toolring_entries WHERE session = %s ORDER BY position DESC"
    for (session,) in db.execute(asked, [catalog.APPROVALS]).fetchall():
        if catalog.is_waiting(catalog.readable(session, db.execute(rows, [session]))):
            db.execute("UPDATE toolring_sessions SET waiting = true WHERE id = %s", [session])
    changed = "SELECT DISTINCT session FROM toolring_entries WHERE entry LIKE ANY(%s)"
    for (session,) in db.execute(changed, [headings.CHANGING]).fetchall():
        deciding = db.execute(DECIDING_HEADING, {"session": session, "kinds": headings.DECIDING})
        heading = headings.heading_of(catalog.readable_with_positions(session, deciding))
        db.execute(SET_HEADING, {"session": session, **heading_values(heading)})


def _fill_prompts(db: Connection) -> None:
    with db.cursor("prompts") as stored:  # The cursor is server-side, since prompts with images are large.
        stored.execute(
            "SELECT session, position, entry, checksum FROM toolring_entries WHERE entry LIKE %s", [catalog.PROMPTS]
        )
        rows = (
            (session, row.position, row.words)
            for session, position, text, checksum in stored
            for row in catalog.prompt_rows(list(catalog.readable(session, [(position, text, checksum)])), position)
        )
        while batch := list(itertools.islice(rows, BATCH)):
            with db.cursor().copy("COPY toolring_prompts FROM STDIN") as copy:
                for one in batch:
                    copy.write_row(one)


def _to_format_3(db: Connection) -> None:
    db.execute(FORMAT_3)
    _share(db, "toolring_labels", "toolring_sums")
    summed = _summed_journals(db)
    while batch := list(itertools.islice(summed, BATCH)):
        db.execute(SET_TALLIES, [[id for id, _, _ in batch], [tally.as_text() for _, tally, _ in batch]], prepare=False)
        with db.cursor().copy("COPY toolring_sums FROM STDIN") as copy:
            for id, _, added in batch:
                for account, one in added.items():
                    copy.write_row((id, *account, *one))
    db.execute("ANALYZE toolring_sessions, toolring_sums")


def _summed_journals(db: Connection) -> Iterator[tuple[str, sums.Tally, dict[sums.Account, sums.Sums]]]:
    with db.cursor("journals") as stored:
        stored.execute(JOURNALS)
        for (id, length), rows in itertools.groupby(stored, lambda row: row[:2]):
            entries = catalog.readable(id, (row[2:] for row in rows if row[3] is not None))
            yield id, *sums.sums_of_stored(list(entries), length)
