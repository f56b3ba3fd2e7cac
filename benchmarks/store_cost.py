"""The processor time of `toolring cost` on a large store, in SQLite and in PostgreSQL.

python benchmarks/store_cost.py [--sessions 100000] [--stores sqlite postgres]

The sessions each have two requests and a call. They are written in format 1, so their sums come from the migration.
PostgreSQL is a throwaway server on loopback. Its work is in the elapsed time, and not in the processor time.
"""

import argparse
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from growth import command_cpu_seconds, fill_format_1

from toolring.journal.stores.sqlite.tables import label_digest

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))
from postgres_server import Postgres
from store_driver import POSTGRES_1, query

USERS = 1000
COMMANDS = [
    ["cost"],
    ["cost", "--json"],
    *(["cost", "--since", "2020-01-01", "--by", by, "--json"] for by in ("day", "model", "tool", "label:user")),
    ["sessions", "--order", "cost", "--limit", "50"],
    ["sessions", "--label", "user=7"],
]


@contextmanager
def sqlite_store(path):
    yield path


@contextmanager
def postgres_store(path):
    import psycopg

    with Postgres(path.parent / "postgres", fsync=False) as server:
        with psycopg.connect(server.url) as db, closing(sqlite3.connect(path)) as source:
            db.execute(POSTGRES_1)
            for table, rows in {
                "entries": "SELECT session, position, datetime(), entry, checksum FROM entries",
                "sessions": "SELECT id, length, datetime(updated, 'unixepoch'), title, '' FROM sessions",
            }.items():
                with db.cursor().copy(f"COPY toolring_{table} FROM STDIN") as copy:
                    for row in source.execute(rows):
                        copy.write_row(row)
        yield server.url


def add_labels(store):
    """Straight into the table, since opening each session would take minutes."""
    user = f"CAST(CAST(substr(id, 2) AS integer) % {USERS} AS text)"
    if "://" in str(store):
        query(store, f"INSERT INTO {{labels}} SELECT id, 'user', {user} FROM {{sessions}}; ANALYZE")
        return
    with closing(sqlite3.connect(store)) as db, db:
        db.create_function("digest", 2, label_digest)
        db.execute(f"INSERT INTO labels SELECT id, 'user', {user}, digest('user', {user}) FROM sessions")


def measure(store, name, arguments):
    start = time.perf_counter()
    used = command_cpu_seconds(*arguments, "--store", store)
    print(f"{name:<54}{used:>6.2f} s CPU{time.perf_counter() - start:>8.2f} s elapsed", flush=True)


def main():
    stores = {"sqlite": sqlite_store, "postgres": postgres_store}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--stores", nargs="+", choices=stores, default=list(stores))
    options = parser.parse_args()
    for kind in options.stores:
        print(f"{kind}, {options.sessions:,} sessions", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            fill_format_1(path := Path(folder) / "sessions.db", options.sessions)
            with stores[kind](path) as store:
                measure(store, "migration from format 1", ["sessions", "--limit", "1"])
                add_labels(store)
                for arguments in COMMANDS:
                    measure(store, " ".join(arguments), arguments)


if __name__ == "__main__":
    main()
