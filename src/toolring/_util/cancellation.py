"""What may go on after a task is cancelled, and for how long."""

import asyncio
import contextlib
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

TIDY_SECONDS = 0.5  # How long an interrupted caller waits for its task to clean up.
WRITE_GRACE_SECONDS = 10  # How long a write that has started may go on after its run is cancelled.


async def uninterrupted(work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled, and pass the cancellation on afterwards."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # Reading the error keeps asyncio from logging it. The caller gets the cancellation.
        raise
