"""An async generator, for a blocking caller."""

import contextlib
import queue
from collections.abc import AsyncGenerator, Generator
from typing import TypeVar

from .loops import Background

T = TypeVar("T")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """The generator runs ahead in the background. Closing this one closes it, and waits for that."""
    ready: queue.SimpleQueue[tuple[T] | None] = queue.SimpleQueue()

    async def relay() -> None:
        async with contextlib.aclosing(items):
            async for item in items:
                ready.put((item,))

    with Background(relay()) as background:
        background.outcome.add_done_callback(lambda _: ready.put(None))
        while item := ready.get():
            yield item[0]
        background.result()
