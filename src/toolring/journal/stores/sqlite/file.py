"""A process's connection to one SQLite file, which may be read-only. It is never carried across a fork.

SQLite keeps a table of the locks that its process holds. A forked child would inherit the table but not the locks,
so the parent, on leaving, would take itself for the last user and remove the log that the child is writing to.
Hence every connection is closed before a fork, and opened again when it is next needed.
"""

import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...._util.forks import fork_safe_lock
from ....errors import SessionError
from .tables import version_of

T = TypeVar("T")

BUSY_SECONDS = 30
READ_TRIES = 20
NO_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"


def may_write(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = fork_safe_lock(before_fork=self._close)
        self._db: sqlite3.Connection | None = None
        self._read_only = False
        self._snapshot: object = None  # How the files stood when a read-only connection was opened.
        self._unlocked = False  # The connection takes no locks, so a writer may change the file under it.

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}-{suffix}")

    def is_writable(self) -> bool:
        log = [self.beside("wal"), self.beside("shm")]
        return may_write(self.path) and (may_write(self.path.parent) or all(map(may_write, log)))

    def refuse_if_read_only(self) -> None:
        if self.path.exists() and not self.is_writable():
            raise SessionError(
                f"Cannot write to {self.path}: it or its folder is read-only. Its sessions can be read, and"
                " `toolring copy` copies them to a store in which they can go on."
            )

    def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` with sole use of the connection. `work` begins and commits its own transactions."""
        with self._lock:
            if self._db is None or self._read_only:
                self._close()
                self.refuse_if_read_only()
            return work(self._connection())

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` on one consistent state of the file. It may run more than once."""
        with self._lock:
            for _ in range(READ_TRIES):
                if self._read_only and self._snapshot != self._state():
                    self._close()
                try:
                    db = self._connection()
                    db.execute("BEGIN")
                    with db:
                        found = work(db)
                except (sqlite3.Error, SessionError, UnicodeDecodeError):
                    if not (self._read_only and self._snapshot != self._state()):
                        raise
                else:
                    if not (self._unlocked and self._snapshot != self._state()):
                        return found
        raise SessionError(f"Cannot read {self.path}: it is read-only here, and another process keeps changing it.")

    def _state(self) -> object:
        state = {}
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                found = os.stat(f"{self.path}{suffix}")  # noqa: PTH116
                state[suffix] = found.st_ino, found.st_size, found.st_mtime_ns
        return state

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self._read_only, self._unlocked = not self.is_writable(), False
            self._db = self._open_to_read() if self._read_only else self._open_to_write()
        return self._db

    def _connect(self, options: str) -> sqlite3.Connection:
        address = f"{self.path.as_uri()}?{options}"
        return sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)

    def _open_to_write(self) -> sqlite3.Connection:
        db = self._connect("mode=rw")
        try:
            db.execute("BEGIN")
            with db:
                version_of(db, self.path)  # A file that we must not use is refused before it is changed.
            db.execute("PRAGMA synchronous = FULL")  # A call's start must outlive a power cut.
            db.execute("PRAGMA secure_delete = ON")
            try:
                db.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                # Another process is making this very switch, or the log is another user's. Reading works anyway.
                if not error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_READONLY")):
                    raise
        except BaseException:
            db.close()
            raise
        return db

    def _open_to_read(self) -> sqlite3.Connection:
        """It makes no file beside the store: one that a reader owned would shut out the store's own writer."""
        self._snapshot = self._state()
        log = self.beside("wal")
        if self.beside("journal").exists() or (log.exists() and self.beside("shm").exists()):
            return self._connect("mode=ro")  # A writer may be at work, and SQLite's own locks keep us in step.
        self._unlocked = True
        if not (log.exists() and log.stat().st_size):
            return self._connect("mode=ro&immutable=1")
        # The log was copied without its index. In this mode SQLite builds one in memory.
        db = self._connect(f"mode=ro&vfs={NO_LOCKS}")
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        return db

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def discard(self) -> None:
        if self._lock.acquire(blocking=False):  # At exit, an abandoned thread may still be using it.
            self._close()
            self._lock.release()
