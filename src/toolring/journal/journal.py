"""One session's entries, kept in step with their store and with the conversation that they make."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from .._util.threads import TIDY_SECONDS, WRITE_GRACE_SECONDS, uninterrupted
from ..entries import ByHand, Entry, Forked, Undone, Wiped
from ..errors import SessionBusy, SessionError
from ..messages import Prompt, Reply
from .conversation import Conversation
from .stores.base import Store
from .stores.memory import MemoryStore


def turn_start(live: Sequence[Entry]) -> int | None:
    """Where the latest turn begins."""
    return next((at for at in reversed(range(len(live))) if isinstance(live[at], Prompt | Wiped | ByHand)), None)


def conversation_of(live: Sequence[Entry]) -> Conversation:
    conversation = Conversation()
    wiped = next((at for at in reversed(range(len(live))) if isinstance(live[at], Wiped)), 0)
    for entry in live[wiped:]:
        conversation.apply(entry)
    return conversation


def _stamp(entry: Entry) -> object:
    return entry.at if isinstance(entry, Reply) else type(entry)


class Journal:
    def __init__(self, store: Store, id: str) -> None:
        self.store = store
        self.id = id
        self.entries: list[Entry] = []
        self.live: list[Entry] = []  # Those that were not undone.
        self.conversation = Conversation()
        self.call_ids: set[str] = set()
        self.windows: dict[str, int] = {}  # By model: the size that a provider's overflow error stated.
        self.writer: asyncio.Task[Any] | None = None
        self.interrupt: Callable[[], object] | None = None  # Ends the run that is writing, from any thread.
        self._claim: object = None
        self._failure: SessionError | None = None  # Of the latest append.
        self._order = asyncio.Lock()

    def _take_in(self, entries: Iterable[Entry]) -> None:
        view: Conversation | None = self.conversation
        for entry in entries:
            self.entries.append(entry)
            if isinstance(entry, Undone):
                start = turn_start(self.live) or 0
                # A fork stays a fork, so that undo cannot revive a yes that was given to its parent.
                self.live[start:] = [kept for kept in self.live[start:] if isinstance(kept, Forked)]
            else:
                self.live.append(entry)
            if isinstance(entry, Reply):
                self.call_ids.update(call.id for call in entry.calls)
            if isinstance(entry, Undone | Wiped):
                view = None  # Built again once, however many of these there are.
            elif view:
                view.apply(entry)
        self.conversation = view or conversation_of(self.live)

    async def catch_up(self) -> None:
        """Read what others have written."""
        known = len(self.entries)
        # From the latest reply on: its time tells this session from a new one that was given its id.
        start = next((at for at in reversed(range(known)) if isinstance(self.entries[at], Reply)), 0)
        stored = await self.store.read(self.id, start)
        if list(map(_stamp, stored[: known - start])) != list(map(_stamp, self.entries[start:])):
            raise SessionError(f"Session {self.id} was deleted.")
        try:
            self._take_in(stored[len(self.entries) - start :])
        except KeyError as error:
            raise SessionError(f"Session {self.id} is damaged: an entry names a call that is not open.") from error

    async def delete(self) -> None:
        async with self.store.claim(self.id):
            await self.store.delete(self.id)
        self.entries, self.live, self.conversation, self.call_ids = [], [], Conversation(), set()

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Hold the session as its one writer."""
        await self._let_abandoned_run_end()
        try:
            async with self.store.claim(self.id) as claim:
                self.writer, self._claim, self._order = asyncio.current_task(), claim, asyncio.Lock()
                self._failure = None
                await self.catch_up()
                yield
        finally:
            if self.writer is asyncio.current_task():
                self.writer = None

    async def _let_abandoned_run_end(self) -> None:
        # After `break` in `async for`, Python closes the stream a few turns of the loop later.
        if self.writer and self.writer.get_loop() is asyncio.get_running_loop():
            for _ in range(3):
                await asyncio.sleep(0)
            if self.writer and self.writer.cancelling():
                await asyncio.wait([self.writer], timeout=WRITE_GRACE_SECONDS + TIDY_SECONDS)

    async def append(self, *entries: Entry) -> None:
        """Write to the store and then to the view. A cancellation waits, so that the two never differ."""
        work = self._append(entries)
        await (work if isinstance(self.store, MemoryStore) else uninterrupted(work))  # That one never suspends.

    async def _append(self, entries: tuple[Entry, ...]) -> None:
        async with self._order:
            if self.writer is None:
                raise SessionError(f"The run in session {self.id} has ended.")
            try:
                await self.store.append(self.id, len(self.entries), entries, self._claim)
            except SessionError as error:
                # An append that failed may be stored all the same. The next one then finds the journal too long.
                if not (self._failure and isinstance(error, SessionBusy)):
                    self._failure = error
                raise self._failure from self._failure.__cause__
            self._failure = None
            self._take_in(entries)
