"""A key that the user's function gives anew for each request, such as a token that expires."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ..._util import threads
from ..._util.keys import note_key
from ...errors import ProviderError

# This holds the key that an attempt fetched for its probes, until the attempt's own request uses it.
_fetched_early: ContextVar[list[str] | None] = ContextVar("fetched_early", default=None)
_sent: ContextVar[str] = ContextVar("sent", default="")  # The latest attempt had this key.


def begin_attempt() -> None:
    _fetched_early.set([])


class KeyFunction:
    def __init__(self, function: Callable[[], Any], seconds: float) -> None:
        self._function, self._seconds = function, seconds
        # Rate limits follow the function and not its values, since a renewed token belongs to the same account.
        # A bound method is a new object at each mention, so it is known by its two parts.
        self.identity = str([id(getattr(function, part, function)) for part in ("__self__", "__func__")])

    async def get(self, is_probe: bool) -> str:
        """Return a key. Probes borrow that of the request which they precede, so that they cost no further call."""
        early = _fetched_early.get()
        key = early.pop() if early else await self._call()
        if is_probe and early is not None:
            early.append(key)
        _sent.set(key)
        return key

    async def has_new_key(self) -> bool:
        """Whether the function now gives another key than the latest attempt had."""
        return await self._call() != _sent.get()

    async def _call(self) -> str:
        try:
            async with asyncio.timeout(self._seconds):
                key = await threads.call(self._function)
        except TimeoutError:
            raise ProviderError("the api_key function timed out", kind="transient") from None
        except Exception as error:
            reason = f"the api_key function raised {type(error).__name__}: {error}"
            raise ProviderError(reason, kind="transient" if isinstance(error, ConnectionError) else "final") from None
        if not isinstance(key, str):
            raise ProviderError(f"the api_key function must return text, not a {type(key).__name__}")
        if not ((key := key.strip()) and key.isascii() and key.isprintable()):
            raise ProviderError("the api_key function returned nothing, a line break or a non-ASCII sign")
        note_key(key)
        return key
