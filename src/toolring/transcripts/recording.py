"""The one door through which `watch` reads and writes journals.

It records another program's requests, so it writes entries that no user would, and runs nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..entries import Entry, Setup, StepClosed
from ..journal.journal import conversation_of
from ..messages import Call, Message, Results
from ..stores import Store


class Checkpoint(NamedTuple):
    """A few entries that give the same conversation as all those before a position."""

    position: int
    entries: list[Entry]


class Past(NamedTuple):
    """A stored session up to some position."""

    entries: list[Entry]
    messages: Sequence[Message]
    setup: Setup
    open_calls: list[Call]
    length: int

    @property
    def checkpoint(self) -> Checkpoint:
        entries: list[Entry] = [self.setup]
        for message in self.messages:
            entries += [*message.results, StepClosed()] if isinstance(message, Results) else [message]
        return Checkpoint(self.length, entries)


class Recording:
    """It holds no journal in memory, since a proxy may see thousands of conversations."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def read(self, id: str, length: int | None = None) -> Past:
        """The session's first entries, or all of them. It is empty if the session is shorter than `length`."""
        entries = await self._store.read(id)
        entries = entries[:length] if len(entries) >= (length or 0) else []
        return _past(entries, len(entries))

    async def read_from(self, id: str, checkpoint: Checkpoint) -> Past:
        """The whole session, in time that does not grow with what it had dropped before the checkpoint."""
        later = await self._store.read(id, checkpoint.position)
        return _past([*checkpoint.entries, *later], checkpoint.position + len(later))

    async def append(self, id: str, position: int, entries: Sequence[Entry]) -> None:
        """Raises SessionBusy if the session has another writer, or does not end at `position`."""
        async with self._store.claim(id) as claim:
            await self._store.append(id, position, entries, claim)


def _past(entries: list[Entry], length: int) -> Past:
    conversation = conversation_of(entries)
    open_calls = [state.call for state in conversation.calls.open.values()]
    return Past(entries, conversation.messages, conversation.setup, open_calls, length)
