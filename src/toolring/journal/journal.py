"""One session's entries, kept in step with their store and with the conversation that they make."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .._util.cancellation import TIDY_SECONDS, WRITE_GRACE_SECONDS, uninterrupted
from .._util.forks import fork_safe_lock
from ..entries import Answered, Entry, Forked, Labelled, Redone, Remembered, Undone, Wiped, unwrapped
from ..errors import ConfigError, SessionBusy, SessionError
from ..messages import Reply
from .conversation import Conversation
from .masking import without_keys
from .stores.base import Store
from .stores.memory import MemoryStore
from .turns import turn_start

LONGEST_ID = 200
# A fork stays a fork, so that undo cannot revive an approval that was given to its parent. An answer is not sent twice.
KEPT_BY_UNDO = Forked | Answered
_catching_up = fork_safe_lock()  # Threads may share a Session, as when one follows another's run.


def is_valid_id(id: object) -> bool:
    return isinstance(id, str) and bool(id.strip()) and id.isprintable() and len(id) <= LONGEST_ID


def conversation_of(live: Sequence[Entry]) -> Conversation:
    conversation = Conversation()
    wiped = next((at for at in reversed(range(len(live))) if isinstance(live[at], Wiped)), 0)
    for entry in live[wiped:]:
        conversation.apply(entry)
    return conversation


def _time_of(entry: Entry) -> object:
    return getattr(entry, "at", None)


def _stamp(entry: Entry) -> object:
    """Enough of an entry to tell it from the one at its position in another session."""
    return _time_of(entry) or type(entry)


class UndoneTurn(NamedTuple):
    by: Undone
    start: int  # Where it stood among the live entries.
    entries: list[Entry]


class Journal:
    """Only the holder of `writing` may `append`. The other methods that write take the claim themselves."""

    def __init__(self, store: Store | None = None, id: str | None = None) -> None:
        if not (id is None or is_valid_id(id)):
            raise ConfigError(f"A session's id is 1 to {LONGEST_ID} printable characters, not {id!r:.80}.")
        self.store: Store = MemoryStore() if store is None else store
        self.id = id or secrets.token_hex(6)
        # The store's file, if it has one, so that file tools can keep away from it.
        self.store_path: Path | None = getattr(self.store, "path", None)
        self.entries: list[Entry] = []
        self.live: list[Entry] = []  # Those that were not undone.
        self.undone: list[UndoneTurn] = []  # Those that a redo can bring back, the latest last.
        self.conversation = Conversation()
        self.call_ids: set[str] = set()  # Every id that was ever used here, by child agents too.
        self.windows: dict[str, int] = {}  # By model: the size that a provider's overflow error stated.
        # These four belong to whoever holds the claim.
        self.writer: asyncio.Task[Any] | None = None
        self.listener: Callable[[Entry], None] | None = None  # Told of each entry once it is stored.
        self.interrupt: Callable[[], object] | None = None  # Ends the run that is writing, from any thread.
        self.write_lock = asyncio.Lock()  # Held while a `writes` tool runs, since child agents work side by side.
        self._claim: object = None
        self._failure: SessionError | None = None  # Of the latest append.
        self._order = asyncio.Lock()

    @property
    def root(self) -> "Journal":
        """The session's own journal, if this is a child agent's."""
        return self

    def take_in(self, entries: Iterable[Entry]) -> None:
        """Bring the views up to date with entries that are already stored."""
        view: Conversation | None = self.conversation
        for entry in entries:
            self.entries.append(entry)
            if isinstance(entry, Undone):
                start = turn_start(self.live) or 0
                self.undone.append(UndoneTurn(entry, start, turn := self.live[start:]))
                self.live[start:] = [kept for kept in turn if isinstance(kept, KEPT_BY_UNDO)]
            elif isinstance(entry, Redone):
                _, start, turn = self.undone.pop()
                self.live[start:] = [
                    *turn,
                    *(later for later in self.live[start:] if not isinstance(later, KEPT_BY_UNDO)),
                ]
            else:
                self.live.append(entry)
                if self.undone and not isinstance(entry, Remembered | Labelled):
                    self.undone = []
            if isinstance(reply := unwrapped(entry), Reply):
                self.call_ids.update(call.id for call in reply.calls)
            if isinstance(entry, Undone | Redone | Wiped):
                view = None  # Built again once, however many of these there are.
            elif view:
                view.apply(entry)
        self.conversation = view or conversation_of(self.live)

    async def catch_up(self) -> None:
        """Read what others have written."""
        known = len(self.entries)
        # From the latest entry with a time on: that tells this session from a new one that was given its id.
        start = next((at for at in reversed(range(known)) if _time_of(self.entries[at])), 0)
        stored = await self.store.read(self.id, start)
        if list(map(_stamp, stored[: known - start])) != list(map(_stamp, self.entries[start:known])):
            raise SessionError(f"Session {self.id} was deleted.")
        try:
            with _catching_up:
                # A writer that began during the read takes in its own entries, so they must not be taken in here too.
                if self.writer in (None, asyncio.current_task()):
                    self.take_in(stored[len(self.entries) - start :])
        except LookupError as error:
            raise SessionError(f"Session {self.id} is damaged: an entry names a call that is not open.") from error

    async def delete(self) -> None:
        async with self.store.claim(self.id):
            await self.store.delete(self.id)
        self.entries, self.live, self.conversation, self.call_ids = [], [], Conversation(), set()
        self.undone = []

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Hold the session as its one writer."""
        await self._let_abandoned_run_end()
        try:
            async with self.store.claim(self.id) as claim:
                self.writer, self._claim, self._order = asyncio.current_task(), claim, asyncio.Lock()
                self._failure, self.write_lock = None, asyncio.Lock()
                await self.catch_up()
                yield
        finally:
            if self.writer is asyncio.current_task():
                self.writer = self.listener = None

    async def _let_abandoned_run_end(self) -> None:
        # After `break` in `async for`, Python closes the stream a few turns of the loop later.
        if self.writer and self.writer.get_loop() is asyncio.get_running_loop():
            for _ in range(3):
                await asyncio.sleep(0)
            if self.writer and self.writer.cancelling():
                await asyncio.wait([self.writer], timeout=WRITE_GRACE_SECONDS + TIDY_SECONDS)

    async def append(self, *entries: Entry) -> None:
        """Write to the store and then to the view. A cancellation waits, so that the two never differ."""
        work = self._append(tuple(map(without_keys, entries)))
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
            self.take_in(entries)
            self.announce(entries)

    def announce(self, entries: Iterable[Entry]) -> None:
        if self.listener:
            for entry in entries:
                self.listener(entry)

    async def write(self, *entries: Entry) -> None:
        """Claim the session, append, and let go."""
        async with self.writing():
            await self.append(*entries)

    async def begin(self, entries: Sequence[Entry], *, may_have_labels: bool = False) -> None:
        """Write the first entries of a session. One that already has some is left alone."""
        async with self.writing():
            if not all(may_have_labels and isinstance(entry, Labelled) for entry in self.entries):
                raise ConfigError(f"There is already a session called {self.id}.")
            if entries:
                await self.append(*entries)
