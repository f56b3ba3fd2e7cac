"""A list that grows, and that any number of readers follow from any thread or event loop."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import AsyncGenerator
from typing import Generic, TypeVar

T = TypeVar("T")


class Broadcast(Generic[T]):
    def __init__(self) -> None:
        self._items: list[T] = []
        self._closed = False
        self._readers: list[tuple[asyncio.Event, asyncio.AbstractEventLoop, int]] = []  # With their threads' ids.

    def append(self, item: T) -> None:
        if not self._closed:
            self._items.append(item)
            self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        for news, loop, thread in self._readers.copy():
            with contextlib.suppress(RuntimeError):  # The reader's loop has closed.
                if thread == threading.get_ident():
                    news.set()
                else:
                    loop.call_soon_threadsafe(news.set)

    async def until_closed(self) -> None:
        async for _ in self.follow(sys.maxsize):
            pass

    async def follow(self, position: int = 0) -> AsyncGenerator[T, None]:
        """Yield the items from `position` on, as they come, until the list is closed."""
        news = asyncio.Event()
        self._readers.append(reader := (news, asyncio.get_running_loop(), threading.get_ident()))
        try:
            while True:
                news.clear()
                was_closed = self._closed
                while position < len(self._items):
                    yield self._items[position]
                    position += 1
                if was_closed:
                    return
                await news.wait()
        finally:
            self._readers.remove(reader)
