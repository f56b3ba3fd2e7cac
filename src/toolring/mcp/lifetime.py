"""When connections end: when their `MCPServer` is closed or collected, or when the process exits.

Connections live on `MCP_LOOP`, so that they outlast each caller's own event loop. Call these functions on that loop.
"""

import asyncio
import weakref
from typing import Protocol

from .._util.loops import MCP_LOOP

CLOSING_SECONDS = 6.0
CLOSED = "the connection was closed"


class OpenConnection(Protocol):
    task: asyncio.Task[None]  # It is done when the connection has ended.

    def close(self) -> None: ...


# An owner is kept as its id, so that an MCPServer that the program has dropped can be collected.
_owners: dict[OpenConnection, int] = {}


def keep_open(connection: OpenConnection, owner: object) -> None:
    """Keep a connection until it ends, or until its owner is collected."""
    _owners[connection] = id(owner)
    loop = asyncio.get_running_loop()
    finalizer = weakref.finalize(owner, lambda: loop.call_soon_threadsafe(connection.close))
    connection.task.add_done_callback(lambda _: finalizer.detach())
    connection.task.add_done_callback(lambda _: _owners.pop(connection))


async def close_connections(*owners: object) -> None:
    """End the connections of these owners, or of all. A forked child leaves those of its parent alone."""
    ids = set(map(id, owners))
    closing = [
        connection
        for connection, owner_id in _owners.items()
        if (not owners or owner_id in ids) and connection.task.get_loop() is asyncio.get_running_loop()
    ]
    for connection in closing:
        connection.close()
    if closing:
        await asyncio.wait([connection.task for connection in closing], timeout=CLOSING_SECONDS)


MCP_LOOP.at_exit(close_connections, CLOSING_SECONDS)
