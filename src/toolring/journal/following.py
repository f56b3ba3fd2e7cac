"""Read a session's entries as any process writes them."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import overload

from ..entries import Entry
from ..errors import ConfigError
from .inbox import is_running
from .journal import Journal

POLL_SECONDS = 0.1


class Entries(Sequence[Entry]):
    """The entries that a journal had when this was made. It copies none, since a journal only grows."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries, self._positions = entries, range(len(entries))

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, at: int) -> Entry: ...
    @overload
    def __getitem__(self, at: slice) -> list[Entry]: ...
    def __getitem__(self, at: int | slice) -> Entry | list[Entry]:
        if isinstance(at, slice):
            return [self._entries[position] for position in self._positions[at]]
        return self._entries[self._positions[at]]

    def __iter__(self) -> Iterator[Entry]:
        return map(self._entries.__getitem__, self._positions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{len(self)} entries>"


async def follow(journal: Journal, start: int) -> AsyncGenerator[Entry, None]:
    if type(start) is not int or start < 0:
        raise ConfigError(f"start is a position in the journal, from 0 up, not {start!r}.")
    while True:
        # This also reads what is new, after it has looked at the claim. So a run's last entries are never missed.
        running = await is_running(journal)
        while start < len(journal.entries):
            yield journal.entries[start]
            start += 1
        if not running:
            return
        await asyncio.sleep(POLL_SECONDS)
