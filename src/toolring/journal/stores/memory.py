"""The store of `Session()`, and the smallest example of one."""

import itertools
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ..._util.forks import PerProcess
from ...entries import Entry
from . import catalog
from .base import InboxKind, InboxMessage, Listing, busy, stale
from .headings import heading_of


class MemoryStore:
    """A `Store` and `Inbox` that lasts as long as its process."""

    def __init__(self) -> None:
        self._journals: dict[str, list[Entry]] = {}
        self._updated: dict[str, float] = {}
        self._claims: PerProcess[dict[str, threading.Lock]] = PerProcess(dict)
        self._messages: dict[int, InboxMessage] = {}
        self._numbers = itertools.count(1)

    @asynccontextmanager
    async def claim(self, session: str) -> AsyncIterator[object]:
        lock = self._claims.get().setdefault(session, threading.Lock())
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
        found = []
        for id, entries in self._journals.items():
            heading, waiting = heading_of(enumerate(entries)), catalog.waits_after(entries, ())
            found.append(Listing(id, self._updated[id], heading.title, waiting, heading.parent))
        return sorted(found, key=lambda listing: -listing.updated)

    async def delete(self, *sessions: str) -> None:
        for session in sessions:
            self._journals.pop(session, None)
            self._updated.pop(session, None)
            await self.discard(await self.read_inbox(session))

    async def is_claimed(self, session: str) -> bool:
        return bool((lock := self._claims.get().get(session)) and lock.locked())

    async def post(self, session: str, kind: InboxKind, text: str) -> None:
        number = next(self._numbers)
        self._messages[number] = InboxMessage(session, number, time.time(), kind, text)

    async def read_inbox(self, session: str) -> list[InboxMessage]:
        return [message for message in self._messages.copy().values() if message.session == session]

    async def cancels(self) -> list[InboxMessage]:
        return [message for message in self._messages.copy().values() if message.kind == "cancel"]

    async def discard(self, messages: Sequence[InboxMessage]) -> None:
        for message in messages:
            self._messages.pop(message.number, None)
