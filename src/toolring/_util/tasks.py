"""Run coroutines side by side."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any


async def run_together(work: Sequence[Coroutine[Any, Any, None]]) -> None:
    """The first error cancels the others, and is raised as it is and not in a group."""
    if len(work) == 1:
        await work[0]
    elif work:
        try:
            async with asyncio.TaskGroup() as group:
                for coroutine in work:
                    group.create_task(coroutine)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
