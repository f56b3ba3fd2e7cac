"""Follow one batch to its end, even if its id was lost. Nothing here sends a request to a model."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...providers.batches.base import Answer, BatchApi, Intent, NotSent
from ...providers.transport.remote import Remote
from ...providers.transport.throttle import LONGEST_WAIT

T = TypeVar("T")
log = logging.getLogger("toolring")

FIRST_PAUSE, GROWTH = 0.25, 1.5  # Seconds between looks, up to `poll_seconds`.
LISTING_SECONDS = 2  # A batch that was sent just before a crash gets so long to show in the list.
MOST_FAILURES, LEAST_PATIENCE = 25, 10  # In a row, and over so many seconds. Then the map stops.
MOST_NOT_FOUND = 3


class Account:
    """One key's batches at one host, and the limits that its refusals have shown."""

    def __init__(self, provider: Remote, api: BatchApi, poll_seconds: float) -> None:
        self.provider, self.api, self.poll_seconds = provider, api, poll_seconds
        self.most_bytes = api.most_bytes
        self.one_at_a_time: asyncio.Lock | None = None

    def serves(self, other: Remote) -> bool:
        ours = self.provider
        return (other.wire, other.key, other.endpoint.base) == (ours.wire, ours.key, ours.endpoint.base)


class Tracker:
    def __init__(self, account: Account, intent: Intent, id: str | None = None) -> None:
        self.account, self.intent, self.id = account, intent, id
        self._api = account.api
        self._is_unwanted, self._is_cancelled = asyncio.Event(), False

    def cancel(self) -> None:
        """What has been answered by then is still collected. A batch that may be another's is never cancelled."""
        self._is_unwanted.set()

    async def answers(self) -> dict[str, Answer] | None:
        """None: the batch was never sent. Raises NotSent if it was refused, and ProviderError if nobody can tell."""
        if self.id:
            return await self._follow([self.id])
        seen: set[str] = set()
        for pause in (0, LISTING_SECONDS):
            await asyncio.sleep(pause)
            if (candidates := await self._patiently(partial(self._api.candidates, self.intent))) is None:
                log.warning(
                    "%s does not list its batches, so one whose id was lost cannot be found. Its %d requests are sent"
                    " again, and may be paid for twice.",
                    self.account.provider.endpoint.address,
                    self.intent.size,
                )
                break
            if (answers := await self._follow([id for id in candidates if id not in seen])) is not None:
                return answers
            seen.update(candidates)
        return None

    async def _follow(self, ids: list[str]) -> dict[str, Answer] | None:
        """Look at each of these until one has ended and is ours."""
        pause = FIRST_PAUSE
        while ids:
            for id in ids.copy():
                await self._cancel_if_unwanted()
                batch = await self._patiently(partial(self._api.look, id))
                if batch and self._api.is_certain(batch, self.intent):
                    self.id = id
                if batch is None or self._api.has_ended(batch):
                    answers = batch and await self._answers_of(batch)
                    if answers is None and id == self.id:
                        log.warning("The results of batch %s are gone, so its requests are sent again.", id)
                    if id == self.id or any(request.startswith(self.intent.name) for request in answers or ()):
                        return answers or {}
                    ids.remove(id)
            if ids:
                was_unwanted = self._is_unwanted.is_set()
                await self._pause(pause)
                is_news = self._is_unwanted.is_set() != was_unwanted  # A cancelled batch may end at any moment.
                pause = FIRST_PAUSE if is_news else min(pause * GROWTH, self.account.poll_seconds)
        return None

    async def _answers_of(self, batch: Json) -> dict[str, Answer] | None:
        try:
            answers = await self._patiently(partial(self._api.answers, batch))
        except NotSent:
            await self._api.tidy(batch)
            raise
        if batch["id"] == self.id:
            await self._api.tidy(batch)
        return answers

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, self.account.poll_seconds)):
                await (asyncio.Event() if self._is_unwanted.is_set() else self._is_unwanted).wait()

    async def _cancel_if_unwanted(self) -> None:
        if self.id and self._is_unwanted.is_set() and not self._is_cancelled:
            try:
                await self._api.cancel(self.id)
            except ProviderError as error:  # A batch that has ended refuses.
                self._is_cancelled = error.kind == "final"
            else:
                self._is_cancelled = True

    async def _patiently(self, ask: Callable[[], Awaitable[T]]) -> T | None:
        """None: the host has no such thing. Giving up must not look like a failed request, which would be resent."""
        provider, began, pause = self.account.provider, time.monotonic(), FIRST_PAUSE
        failures = not_found = 0
        while True:
            try:
                return await ask()
            except ProviderError as failed:
                error = failed
            failures += 1
            if error.status in (404, 405, 410, 501):
                if (not_found := not_found + 1) == MOST_NOT_FOUND:
                    return None
            elif error.kind == "final":
                if not (error.status == 401 and failures == 1 and await provider.renew_key()):
                    break
            elif failures >= MOST_FAILURES and time.monotonic() - began > LEAST_PATIENCE:
                break
            await asyncio.sleep(max(min(pause, self.account.poll_seconds), min(error.retry_after or 0, LONGEST_WAIT)))
            pause *= GROWTH
        said = f"{provider.name}: {provider.describe(error)}. {provider.advice(error)}".strip()
        raise ProviderError(
            f"{said} A batch may still be under way: call the map again to collect it.",
            kind=error.kind,
            status=error.status,
        )
