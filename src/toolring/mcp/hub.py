"""The event loop on which all connections live, so that they outlast each caller's own loop."""

import asyncio
import atexit
import concurrent.futures
import os
import threading
import weakref
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from .._util.descriptors import no_fork

if TYPE_CHECKING:
    from .connection import Connection

T = TypeVar("T")

THREAD = "toolring-mcp"
CLOSING_SECONDS = 6.0
CLOSED = "the connection was closed"

_loop: asyncio.AbstractEventLoop | None = None
_owners: dict["Connection", int] = {}  # By id, so that a server that nobody holds can be collected.
# The parent's connections, in a forked child. Collecting one would run the code that ends its server.
_inherited: list[object] = []


def submit(work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    global _loop
    if _loop is None:  # Checked twice, so that callers do not wait while a server starts.
        with no_fork:
            if _loop is None:
                _loop = asyncio.new_event_loop()
                threading.Thread(target=_loop.run_forever, name=THREAD, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)


def hold(connection: "Connection", owner: object) -> None:
    """Keep a connection until it ends, or until its owner is collected."""
    _owners[connection] = id(owner)
    loop = asyncio.get_running_loop()
    finalizer = weakref.finalize(owner, lambda: loop.call_soon_threadsafe(connection.close))
    connection.task.add_done_callback(lambda _: finalizer.detach())
    connection.task.add_done_callback(lambda _: _owners.pop(connection))


async def close_all(owner: object = None) -> None:
    """End the connections of one owner, or of all."""
    ours = [connection for connection, held_by in _owners.items() if not owner or held_by == id(owner)]
    for connection in ours:
        connection.close()
    if ours:
        await asyncio.wait([connection.task for connection in ours], timeout=CLOSING_SECONDS)


@atexit.register
def _close_at_exit() -> None:
    if _loop:
        concurrent.futures.wait([submit(close_all())], CLOSING_SECONDS)


def _leave_connections_to_parent() -> None:
    """The loop's thread does not survive a fork, so the child starts its own loop, and its own servers."""
    global _loop
    if _loop:
        _inherited.extend([_loop, *_owners, *asyncio.all_tasks(_loop)])
    _loop = None
    _owners.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)
