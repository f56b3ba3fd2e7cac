"""Journals in one SQLite file."""

import logging
import sqlite3
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import TypeVar

from ...._util.forks import fork_safe_lock, this_process
from ...._util.jsontext import clean, shorten
from ....entries import Entry
from ....errors import SessionError
from ... import format
from .. import catalog
from ..base import MOST_ROWS, InboxKind, InboxMessage, Listing, inherited
from ..queries import Group, Grouping, Wanted
from . import bulk, costs, migrations, search, tables
from .file import SqliteFile, may_write
from .locks import is_locked, locked
from .worker import Worker

T = TypeVar("T")
log = logging.getLogger("toolring")

MIGRATION = "\nmigration"  # The name of its lock. No session has it, since an id is printable.
# The index passes over the blank rows of messages that were taken.
CANCELS = (
    "SELECT session, number, at, kind, text FROM inbox INDEXED BY inbox_by_session"
    " WHERE session > '' AND kind = 'cancel' ORDER BY number"
)

# Making a file opens and closes it, which would drop the locks of a connection that another thread had just made.
_creating = fork_safe_lock()
_open: "weakref.WeakValueDictionary[tuple[Path, int], SqliteStore]" = weakref.WeakValueDictionary()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if not name or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise format.damaged(str(path), shorten(str(error), 100)) from error
        advice = " Free some disk space, then go on." if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) else ""
        raise SessionError(f"Cannot use {path}: {error}. What was stored is safe.{advice}") from error
    except OSError as error:
        raise SessionError(f"Cannot use {path}: {error.strerror}.") from error


def open_sqlite(path: Path) -> "SqliteStore":
    """The store at `path`. All sessions of a process share one connection to it."""
    path = path.expanduser().resolve()
    with _explained(path):
        if path.is_dir():
            raise SessionError(f"{path} is a folder. A store is a file, such as {path / 'sessions.db'}.")
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with _creating:
                if not path.exists():
                    path.touch(0o600)  # SQLite gives its side files the same mode.
        elif path.is_file() and not path.stat().st_size and may_write(path):
            path.chmod(0o600)
        key = path, path.stat().st_ino
        return _open.get(key) or _open.setdefault(key, SqliteStore(path))


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = SqliteFile(path)
        self._worker = Worker()
        weakref.finalize(self, self._file.discard)
        version = self._version = self._file.read(lambda db: tables.version_of(db, path))
        if version < format.VERSION and self._file.is_writable():
            try:
                self._write(lambda db: None)
            except SessionError as error:
                if not version:
                    raise
                # A full disk or a damaged page must not keep the sessions from being read. Each write tries again.
                log.warning("%s stays in format %d for now. %s", path, version, error)

    def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` as one transaction, on tables of the current format."""

        def transaction(db: sqlite3.Connection) -> T:
            self._begin_writing(db)
            with ExitStack() as until_committed, db:
                if (version := tables.version_of(db, self.path)) < format.VERSION:
                    if version:
                        until_committed.enter_context(locked(self._file.beside("lock"), MIGRATION))
                    migrations.bring_up_to_date(db, version)
                return work(db)

        with _explained(self.path):
            return self._file.write(transaction)

    def _begin_writing(self, db: sqlite3.Connection) -> None:
        """The migration of a large store takes longer than SQLite waits, so it is waited for as long as it runs."""
        while True:
            try:
                db.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not (error.sqlite_errorname == "SQLITE_BUSY" and is_locked(self._file.beside("lock"), MIGRATION)):
                    raise
                log.warning("Another process is still bringing %s to a new format. This one waits for it.", self.path)

    @asynccontextmanager
    async def claim(self, session: str) -> AsyncIterator[object]:
        with ExitStack() as stack:
            with _explained(self.path):
                self._file.refuse_if_read_only()
                stack.enter_context(locked(self._file.beside("lock"), session))
            yield this_process()

    async def append(self, session: str, position: int, entries: Sequence[Entry], claim: object) -> None:
        if claim and claim is not this_process():
            raise inherited(session)
        await self._worker.in_bulk(self._write, bulk.append, bulk.Append(session, position, entries))

    async def read(self, session: str, start: int = 0) -> list[Entry]:
        return await self._worker.in_bulk(self._read, self._journals, bulk.Read(session, start))

    def _journals(self, db: sqlite3.Connection, reads: Sequence[bulk.Read]) -> list[list[Entry]]:
        return bulk.read(db, reads, self.path) if self._version else [[] for _ in reads]

    def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` on one state of the file, whose format it finds in `_version`."""

        def transaction(db: sqlite3.Connection) -> T:
            self._version = tables.version_of(db, self.path)
            return work(db)

        with _explained(self.path):
            return self._file.read(transaction)

    async def sessions(self) -> list[Listing]:
        return await self.find("", (), MOST_ROWS, 0)

    async def find(self, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
        def work(db: sqlite3.Connection) -> list[Listing]:
            if not self._version or not prefix.isprintable():
                return []
            find = {1: search.find_in_format_1, 2: search.find_in_format_2}.get(self._version, search.find)
            distinct = catalog.distinct_words(" ".join(words))
            return find(db, Wanted(prefix, distinct, min(limit, MOST_ROWS), min(offset, MOST_ROWS)))

        return await self._worker.together(self._read, work)

    async def select(self, wanted: Wanted) -> list[Listing] | None:
        return await self._read_if_current(lambda db: search.find(db, wanted))

    async def sums(self, grouping: Grouping) -> list[Group] | None:
        return await self._read_if_current(lambda db: costs.sums(db, grouping))

    async def _read_if_current(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        return await self._worker.together(self._read, lambda db: work(db) if self._version == format.VERSION else None)

    async def is_claimed(self, session: str) -> bool:
        with _explained(self.path):
            return is_locked(self._file.beside("lock"), session)

    async def post(self, session: str, kind: InboxKind, text: str) -> None:
        def work(db: sqlite3.Connection) -> None:
            db.execute("INSERT INTO inbox VALUES (NULL, ?, ?, ?, ?)", (session, time.time(), kind, clean(text)))

        await self._worker.together(self._write, work)

    async def read_inbox(self, session: str) -> list[InboxMessage]:
        return await self._worker.in_bulk(self._read, self._messages, session)

    def _messages(self, db: sqlite3.Connection, sessions: Sequence[str]) -> list[list[InboxMessage]]:
        return bulk.inbox_messages(db, sessions) if self._version > 1 else [[] for _ in sessions]

    async def cancels(self) -> list[InboxMessage]:
        def work(db: sqlite3.Connection) -> list[InboxMessage]:
            return [InboxMessage(*row) for row in db.execute(CANCELS)] if self._version > 1 else []

        return await self._worker.together(self._read, work)

    async def discard(self, messages: Sequence[InboxMessage]) -> None:
        if messages:
            await self._worker.together(self._write, lambda db: tables.erase_messages(db, messages))

    async def delete(self, *sessions: str) -> None:
        def work() -> None:
            if self._write(lambda db: tables.erase(db, sessions)):
                try:
                    self._file.write(tables.rewrite)
                except sqlite3.Error as error:
                    log.warning("Deleted, but scraps may stay in %s until the next deletion: %s.", self.path, error)
            with _explained(self.path):  # The log holds earlier states of the pages.
                blocked = self._file.write(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
            if blocked:
                log.warning("Deleted, but scraps may stay in %s until the next deletion: it is in use.", self.path)

        await self._worker.alone(work)
