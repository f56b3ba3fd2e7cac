"""One pool of HTTP connections for each event loop. It ends with its loop, and a forked child gets its own."""

import asyncio
import contextlib
import socket
import weakref
from collections.abc import AsyncGenerator

import aiohttp

from ..._util.exits import at_exit
from ..._util.forks import PerProcess, withhold_from_children

NEVER = 10**9  # A timer of this many seconds never fires.

# A forked child abandons these when it exits, since aiohttp warns when an open session is garbage collected.
_inherited: list["_Pool"] = []
_pools: PerProcess[dict[asyncio.AbstractEventLoop, "_Pool"]] = PerProcess(
    dict, disown=lambda pools: _inherited.extend(pools.values())
)


async def pooled_session() -> aiohttp.ClientSession:
    pools, loop = _pools.get(), asyncio.get_running_loop()
    if loop not in pools:
        pools[loop] = _Pool(loop)
        await pools[loop].end_with_loop()
    return pools[loop].session


class _Pool:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        connector = aiohttp.TCPConnector(limit=0, socket_factory=self._new_socket)
        self.session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    def _new_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        made = socket.socket(*address[:3])
        self._sockets.add(made)
        withhold_from_children(made)
        return made

    async def end_with_loop(self) -> None:
        """Close this pool when its event loop ends. A loop has no shutdown hook, so both ways of ending are watched."""
        # asyncio.run closes the async generators that are still open, while the loop can still run.
        self._until_shutdown = self._close_at_shutdown()
        await anext(self._until_shutdown)

        # A bare loop.close() drops its timers. That frees this function, which triggers the finalizer below.
        def held_by_loop() -> None: ...

        self._loop.call_later(NEVER, held_by_loop)
        weakref.finalize(held_by_loop, self._after_loop_closed)

    async def _close_at_shutdown(self) -> AsyncGenerator[None, None]:
        try:
            yield
        finally:
            self._forget()
            await self.session.close()

    def _after_loop_closed(self) -> None:
        if self._loop.is_closed():
            self._forget()
            self.abandon()
            if isinstance(self._loop, asyncio.BaseEventLoop):  # uvloop closes its sockets itself.
                for left_open in list(self._sockets):
                    left_open.close()

    def _forget(self) -> None:
        if (pools := _pools.get()).get(self._loop) is self:
            del pools[self._loop]

    def abandon(self) -> None:
        """Close the session without an event loop, by running `close` up to its first await."""
        with contextlib.closing(self.session.close()) as closing, contextlib.suppress(StopIteration, RuntimeError):
            closing.send(None)


@at_exit
def close_pools() -> None:
    for pool in _inherited:
        pool.abandon()
    for loop, pool in list(_pools.get().items()):
        if loop.is_running():
            with contextlib.suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(pool.session.close(), loop).result(0.1)
        else:
            pool.abandon()
