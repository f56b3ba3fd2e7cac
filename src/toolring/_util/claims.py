"""Wait for a claim that another writer holds. A store refuses such a claim at once, so it is asked again."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..errors import SessionBusy

T = TypeVar("T")


async def when_free(work: Callable[[], Awaitable[T]], *, patience: float, pause: float) -> T:
    """Try again after each `pause` while `work` raises SessionBusy. After `patience` seconds, that error is raised."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return await work()
        except SessionBusy:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(pause)
