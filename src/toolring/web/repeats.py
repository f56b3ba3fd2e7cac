"""Carries out an action once, however often its request arrives."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable

from aiohttp import web

Route = Callable[[web.Request], Awaitable[web.Response]]

MOST_REMEMBERED = 256


class Repeats:
    """A request gets the answer of an identical one that is under way, or that had the same Idempotency-Key."""

    def __init__(self) -> None:
        self._actions: dict[tuple[str, str | None, bytes], asyncio.Future[web.Response]] = {}

    async def answer(self, request: web.Request, route: Route) -> web.Response:
        key = request.headers.get("Idempotency-Key")
        identity = request.path_qs, key, hashlib.sha256(await request.read()).digest()

        def settle(action: asyncio.Future[web.Response]) -> None:
            # A refused action did not happen, so it may be tried again.
            if action.cancelled() or action.exception() or key is None:
                self._actions.pop(identity, None)
            for old in [known for known, one in self._actions.items() if one.done()][:-MOST_REMEMBERED]:
                del self._actions[old]

        if identity not in self._actions:
            self._actions[identity] = asyncio.ensure_future(route(request))
            self._actions[identity].add_done_callback(settle)
        response = await asyncio.shield(self._actions[identity])
        return web.json_response(text=response.text)  # A response can be sent only once.
