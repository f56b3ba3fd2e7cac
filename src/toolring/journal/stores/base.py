"""The interface of a store, and the errors that every store raises."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from ..._util.jsontext import clean
from ...entries import Entry
from ...errors import SessionBusy
from ...messages import Prompt

LONGEST_TITLE = 500


@dataclass(frozen=True)
class Listing:
    id: str
    updated: float
    title: str  # The start of its first prompt.


class Store(Protocol):
    """Keeps the journals of any number of sessions. Every method may be called from any event loop."""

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


def title_of(entries: Sequence[Entry]) -> str | None:
    return next((clean(entry.text[:LONGEST_TITLE]) for entry in entries if isinstance(entry, Prompt)), None)


def busy(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} is in use by another run. Wait for it to end, or use another session.")


def stale(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} was changed by another writer, so this run stopped.")


def inherited(session: str) -> SessionBusy:
    return SessionBusy(f"Session {session} was claimed by the process that forked this one, so this run stopped.")
