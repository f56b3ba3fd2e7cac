"""A store that lasts as long as its process."""

import os
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ...entries import Entry
from .base import Listing, busy, stale, title_of


class MemoryStore:
    def __init__(self) -> None:
        self._journals: dict[str, list[Entry]] = {}
        self._updated: dict[str, float] = {}
        self._claims: dict[tuple[int, str], threading.Lock] = {}  # A fork copies the store, so the key has the pid.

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
