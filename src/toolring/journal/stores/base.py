"""The interface of a store, and the errors that every store raises."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from ..._util.jsontext import clean
from ...entries import Entry
from ...errors import SessionBusy
from ...messages import Prompt

LONGEST_TITLE = 500
MOST_ROWS = 2**31 - 1  # A limit or an offset that no store reaches, and that every database accepts.

InboxKind = Literal["text", "cancel", "answer"]


@dataclass(frozen=True)
class Listing:
    """A row of `Session.find`."""

    id: str
    updated: float
    title: str  # The start of its first prompt that was not undone or wiped. A fork's own prompts come first.
    waiting: bool = False  # A call waits for a decision or a result.
    parent: str = ""  # The session that it is a fork of.
    labels: dict[str, str] = field(default_factory=dict, hash=False)
    dollars: float | None = None  # What its own requests cost. None: that is unknown.
    known_dollars: float = 0.0  # The part of `dollars` that is known, even if the whole is not.


@dataclass(frozen=True)
class InboxMessage:
    """What one process leaves for a session's run, which may be in another."""

    session: str
    number: int  # Unique in its store, and growing.
    at: float
    kind: InboxKind
    text: str


class Store(Protocol):
    """Keeps the journals of any number of sessions. Every method may be called from any event loop."""

    def claim(self, session: str) -> AbstractAsyncContextManager[object]:
        """Become the one writer, or raise SessionBusy at once. A claim ends with its process.

        Answers to calls are claimed under a name of their own: the session's id, a line feed and "answers".
        """

    async def append(self, session: str, position: int, entries: Sequence[Entry], claim: object) -> None:
        """Add all of the entries for good, or none. Fails unless the journal holds `position` entries."""

    async def read(self, session: str, start: int = 0) -> list[Entry]:
        """The entries from `start` on. A session that does not exist has none."""

    async def sessions(self) -> list[Listing]:
        """Every session, the one written last first."""

    async def delete(self, *sessions: str) -> None:
        """Remove sessions for good. The caller holds their claims."""


@runtime_checkable
class Searchable(Protocol):
    """A store that can find sessions without reading their journals. For any other, they are read."""

    async def find(self, prefix: str, words: Sequence[str], limit: int, offset: int) -> list[Listing]:
        """The sessions whose id begins with `prefix` and whose prompts hold all `words`, the latest first.

        The words are case-folded, and each may be a part of a longer one.
        """


@runtime_checkable
class Inbox(Protocol):
    """A store through which any process can reach a session's run. None of these needs the session's claim."""

    async def is_claimed(self, session: str) -> bool:
        """Whether a live process, this one included, holds the claim. Asking never makes another's claim fail."""

    async def post(self, session: str, kind: InboxKind, text: str) -> None:
        """Keep a message durably, even for a session that has no entries yet."""

    async def read_inbox(self, session: str) -> list[InboxMessage]:
        """The session's messages, the oldest first. This is asked before every request, so it must be cheap."""

    async def cancels(self) -> list[InboxMessage]:
        """The messages of the kind "cancel", for all sessions."""

    async def discard(self, messages: Sequence[InboxMessage]) -> None:
        """Remove these messages for good."""


def title_of(entries: Sequence[Entry]) -> str | None:
    return next((clean(entry.text[:LONGEST_TITLE]) for entry in entries if isinstance(entry, Prompt)), None)


def busy(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} is in use by another run. Wait for it to end, or use another session.")


def stale(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} was changed by another writer, so this run stopped.")


def inherited(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} was claimed by the process that forked this one, so this run stopped.")
