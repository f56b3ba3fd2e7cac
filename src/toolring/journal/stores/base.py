"""Where journals are kept: the interface, and the store in memory."""

import os
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..._util.jsontext import clean
from ...entries import Entry
from ...errors import ConfigError, SessionBusy
from ...messages import Prompt

LONGEST_TITLE = 500


@dataclass(frozen=True)
class Listing:
    id: str
    updated: float
    title: str  # The start of its first prompt.


class Store(Protocol):
    """Any number of journals, by id. Every method may be called from any event loop."""

    def claim(self, session: str) -> AbstractAsyncContextManager[object]:
        """Become the one writer, or raise SessionBusy at once. A claim ends with its process."""

    async def append(self, session: str, position: int, entries: Sequence[Entry], claim: object) -> None:
        """Add all of the entries for good, or none. Fails unless the journal holds `position` entries."""

    async def read(self, session: str, start: int = 0) -> list[Entry]:
        """The entries from `start` on. A session that does not exist has none."""

    async def sessions(self) -> list[Listing]:
        """Every session, the one written last first."""

    async def delete(self, *sessions: str) -> None:
        """Remove sessions for good. The caller holds their claims."""


def open_store(where: "str | os.PathLike[str] | Store") -> Store:
    if not isinstance(where, str | os.PathLike):
        if not hasattr(where, "claim"):
            raise ConfigError(f"A store is the path of a SQLite file or a postgresql:// URL, not {where!r:.80}.")
        return where
    if "://" not in (address := os.fspath(where)):
        from .sqlite.store import open_sqlite

        return open_sqlite(Path(where))
    if (scheme := address.partition(":")[0]).lower() not in ("postgresql", "postgres"):
        raise ConfigError(f"A store is the path of a SQLite file or a postgresql:// URL, not a {scheme!r} URL.")
    try:
        from .postgres.store import open_postgres
    except ImportError as error:
        advice = 'In a clone of toolring: pip install ".[postgres]"'
        raise ConfigError(f"A PostgreSQL store needs the postgres extra. {advice}") from error
    return open_postgres(address)


def title_of(entries: Sequence[Entry]) -> str | None:
    return next((clean(entry.text[:LONGEST_TITLE]) for entry in entries if isinstance(entry, Prompt)), None)


def busy(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} is in use by another run. Wait for it to end, or use another session.")


def stale(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} was changed by another writer, so this run stopped.")


def inherited(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} was claimed by the process that forked this one, so this run stopped.")


class MemoryStore:
    def __init__(self) -> None:
        self._journals: dict[str, list[Entry]] = {}
        self._updated: dict[str, float] = {}
        self._claims: dict[tuple[int, str], threading.Lock] = {}  # By process, since a fork copies the store.

    @asynccontextmanager
    async def claim(self, session: str) -> AsyncIterator[object]:
        lock = self._claims.setdefault((os.getpid(), session), threading.Lock())
        if not lock.acquire(blocking=False):
            raise busy(session)
        try:
            yield lock
        finally:
            lock.release()

    async def append(self, session: str, position: int, entries: Sequence[Entry], claim: object) -> None:
        if len(self._journals.get(session, ())) != position:
            raise stale(session)
        self._journals.setdefault(session, []).extend(entries)
        self._updated[session] = time.time()

    async def read(self, session: str, start: int = 0) -> list[Entry]:
        return self._journals.get(session, [])[start:]

    async def sessions(self) -> list[Listing]:
        found = [Listing(id, at, title_of(self._journals[id]) or "") for id, at in self._updated.items()]
        return sorted(found, key=lambda listing: -listing.updated)

    async def delete(self, *sessions: str) -> None:
        for session in sessions:
            self._journals.pop(session, None)
            self._updated.pop(session, None)
