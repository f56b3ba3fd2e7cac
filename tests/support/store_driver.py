"""What the tests of stores share: stored fixtures, plain SQL on either kind of store, and other processes."""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from paths import FIXTURES
from postgres_server import postgres  # noqa: F401

# As the release of format 1 made them.
POSTGRES_1 = """
    CREATE TABLE toolring_format AS SELECT 1 AS version;
    CREATE TABLE toolring_sessions (id text PRIMARY KEY, length integer NOT NULL, updated timestamptz NOT NULL,
        title bytea, last_append text NOT NULL);
    CREATE TABLE toolring_entries (session text, position integer, at timestamptz NOT NULL, entry text NOT NULL,
        checksum bigint NOT NULL, PRIMARY KEY (session, position));
    CREATE TABLE toolring_claims (session text PRIMARY KEY, token text NOT NULL, writer text NOT NULL,
        renewed timestamptz NOT NULL)"""
# What the release of format 2 added.
POSTGRES_2 = """
    ALTER TABLE toolring_sessions ADD waiting boolean NOT NULL, ADD inherited_title bytea,
        ADD parent text NOT NULL DEFAULT '';
    CREATE INDEX toolring_sessions_by_updated ON toolring_sessions (updated);
    CREATE INDEX toolring_sessions_by_prefix ON toolring_sessions (id text_pattern_ops);
    CREATE TABLE toolring_prompts (session text, position integer, words text NOT NULL,
        PRIMARY KEY (session, position));
    CREATE TABLE toolring_inbox (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, session text NOT NULL,
        at timestamptz NOT NULL, kind text NOT NULL CHECK (kind IN ('text', 'cancel')), text bytea NOT NULL);
    CREATE INDEX toolring_inbox_by_session ON toolring_inbox (session, number);
    UPDATE toolring_format SET version = 2"""
# How the rows of a fixture get into PostgreSQL: a query of SQLite, and the statement that takes each row.
COPY_ENTRIES = (
    "SELECT * FROM entries WHERE session != ''",
    "INSERT INTO toolring_entries VALUES (%s, %s, to_timestamp(%s), %s, %s)",
)
COPY_1 = (
    "SELECT id, length, updated, CAST(title AS BLOB) FROM sessions",
    "INSERT INTO toolring_sessions VALUES (%s, %s, to_timestamp(%s), %s, '')",
)
COPY_2 = [
    (
        """SELECT id, length, updated, (SELECT CAST(title AS BLOB) FROM prompts
                WHERE session = id AND position >= coalesce(title_from, 0) ORDER BY position),
            waiting, coalesce(parent, '') FROM sessions LEFT JOIN headings ON session = id""",
        "INSERT INTO toolring_sessions VALUES (%s, %s, to_timestamp(%s), %s, '', %s = 1, NULL, %s)",
    ),
    (
        "SELECT session, position, words FROM prompts WHERE session != ''",
        "INSERT INTO toolring_prompts VALUES (%s, %s, %s)",
    ),
    (
        "SELECT session, at, kind, CAST(text AS BLOB) FROM inbox ORDER BY number",
        "INSERT INTO toolring_inbox (session, at, kind, text) VALUES (%s, to_timestamp(%s), %s, %s)",
    ),
]
POSTGRES = {1: ([POSTGRES_1], [COPY_ENTRIES, COPY_1]), 2: ([POSTGRES_1, POSTGRES_2], [COPY_ENTRIES, *COPY_2])}


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def address(request, tmp_path):
    """Where a store may be made."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_schema()
    return str(tmp_path / "sessions.db")


def query(address, statement):
    """Table names are written in braces, since those of PostgreSQL have a prefix."""
    if "://" not in str(address):
        with closing(sqlite3.connect(address)) as db, db:
            return db.execute(statement.replace("{", "").replace("}", "")).fetchall()
    import psycopg

    with psycopg.connect(address, autocommit=True) as db:
        cursor = db.execute(statement.replace("{", "toolring_").replace("}", ""))
        return cursor.description and cursor.fetchall()


def version_of(address):
    return query(address, "TABLE {format}" if "://" in str(address) else "PRAGMA user_version")[0][0]


def from_fixture(address, version, suffix=""):
    """Make a store that holds a fixture of this format."""
    remote = "://" in str(address)
    with closing(sqlite3.connect(":memory:" if remote else address)) as source:
        source.executescript((FIXTURES / f"format-{version}{suffix}.sql").read_text())
        if remote:
            import psycopg

            with psycopg.connect(address) as db:
                tables, copies = POSTGRES[version]
                db.execute(";".join(tables))
                for select, insert in copies:
                    db.cursor().executemany(insert, source.execute(select))
    return address


@contextmanager
def python(code, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", code, *map(str, args)]
    with subprocess.Popen(command, text=True, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def output_of(code, *args):
    """What this program and its children print. They must print no error."""
    with python(code, *args) as child:
        out, err = child.communicate(timeout=120)
    assert (err, child.returncode) == ("", 0), err
    return out
