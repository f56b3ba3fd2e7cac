"""The queue in which all of a process's requests for one key and model wait after a 429. pace.py decides how long."""

import asyncio
import functools
import hmac
import os
import weakref
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from ..._util.forks import fork_safe_lock, this_process
from ...errors import ProviderError
from ...events import Emit, Retrying
from .pace import Pace, Sent

T = TypeVar("T")

LONGEST_WAIT = 120  # A longer Retry-After is reported, and neither waited for nor shared.
LONGEST_NAP = 0.1  # The first in a queue looks this often at what other threads have learned.
MOST_PASSED_OVER = 20  # A request that is refused this often while others succeed is itself the cause.

_SALT = os.urandom(16)
_lock = fork_safe_lock()  # This guards the tables and every throttle. It is never held across an await.
_throttles: weakref.WeakValueDictionary[tuple[object, bytes], "Throttle"] = weakref.WeakValueDictionary()
_limited: set["Throttle"] = set()  # These are kept alive, since a limit outlasts the requests that met it.


def account_of(address: str, model: str, secrets: tuple[str, ...]) -> bytes:
    """Name a key's use of a model at a server, in a form from which the key cannot be read."""
    return hmac.digest(_SALT, ascii((address, model, sorted(secrets))).encode(), "sha256")


def is_rate_limit(error: ProviderError) -> bool:
    return error.status == 429 and error.kind == "transient" and (error.retry_after or 0) <= LONGEST_WAIT


class Throttle:
    """What the requests for one key and model share."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.waiting = 0  # This many requests have been refused or queued, and have not ended.
        self.refusal = ""  # The latest 429 in words, with keys hidden.
        self.retry_after: float | None = None

    @functools.cached_property
    def queues(self) -> "weakref.WeakValueDictionary[object, asyncio.Lock]":
        """Each event loop has its own queue, so that a blocked or closed loop holds up no other.

        So has each number of retries, so that a request which should give up is not stuck behind a more patient one.
        """
        return weakref.WeakValueDictionary()


class Ticket:
    """One request's dealings with its throttle, over all of its attempts."""

    def __init__(self, account: bytes, retries: int, emit: Emit, describe: Callable[[ProviderError], str]) -> None:
        self._retries, self._emit, self._describe = retries, emit, describe
        key = this_process(), account  # A forked child has none of its parent's requests in flight.
        with _lock:
            self._throttle = _throttles.get(key) or _throttles.setdefault(key, Throttle())
            self._pace = self._throttle.pace
            self._first_round, self._refused_after = self._pace.round, self._pace.successes
        self._is_waiting = self._has_given_up = False
        self._passed_over = 0
        self.wait = 0.0  # After a 429, the request should wait for this many seconds.

    def close(self) -> None:
        with _lock:
            self._throttle.waiting -= self._is_waiting

    def is_spent(self, failures: int) -> bool:
        """Whether to give up. `failures` retries went on other errors. A 429 uses one only while nobody succeeds."""
        with _lock:
            used = failures + min(self._pace.strikes, self._pace.round - self._first_round)
        is_the_cause = self._passed_over > MOST_PASSED_OVER + self._retries
        return self._has_given_up or not self._retries or used > self._retries or is_the_cause

    async def send(self, attempt: Callable[[], Awaitable[T]], failures: int) -> T:
        """Make one attempt when its turn comes. With no retries it does not queue, as its owner wants no waiting."""
        with _lock:
            must_queue = self._retries and self._pace.is_limited(monotonic())
            sent = None if must_queue else self._pace.send()
        sent = sent or await self._queue(failures)
        try:
            reply = await attempt()
        except BaseException as error:
            with _lock:
                if isinstance(error, ProviderError) and is_rate_limit(error):
                    self._note_refusal(sent, error)
                else:
                    self._pace.abandon()
            raise
        with _lock:
            self._pace.succeed(monotonic(), others_wait=self._throttle.waiting > self._is_waiting)
        return reply

    async def _queue(self, failures: int) -> Sent:
        throttle = self._throttle
        with _lock:
            queue = throttle.queues.setdefault((asyncio.get_running_loop(), self._retries), asyncio.Lock())
            delay, is_announced = self._pace.delay(monotonic()), self._is_waiting
            self._count_as_waiting()
        if not is_announced and (delay or queue.locked()):
            self._emit(Retrying(f"waiting for the key's rate limit: {throttle.refusal}", delay))
        async with queue:
            while not self.is_spent(failures):
                with _lock:
                    if not (delay := self._pace.delay(monotonic())):
                        return self._pace.send()
                await asyncio.sleep(min(delay, LONGEST_NAP))
        said = throttle.refusal.removesuffix(" (HTTP 429)")
        self._has_given_up = True
        raise ProviderError(said, kind="transient", status=429, retry_after=throttle.retry_after)

    def _note_refusal(self, sent: Sent, error: ProviderError) -> None:
        now, throttle = monotonic(), self._throttle
        self.wait = self._pace.refuse(now, sent, error.retry_after)
        throttle.refusal, throttle.retry_after = self._describe(error), error.retry_after
        self._count_as_waiting()
        self._passed_over += self._refused_after != self._pace.successes
        self._refused_after = self._pace.successes
        if throttle not in _limited:
            _limited.difference_update([other for other in _limited if not other.pace.is_limited(now)])
            _limited.add(throttle)

    def _count_as_waiting(self) -> None:
        self._throttle.waiting += not self._is_waiting
        self._is_waiting = True
