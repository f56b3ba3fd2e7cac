"""One request's attempts at a server, and what each kind of failure leaves to try. loop/recovery.py has the order."""

from dataclasses import replace
from typing import Protocol

from ...errors import ProviderError
from ...events import Emit
from ...messages import Reply
from ...wires.codec import Codec
from ...wires.failures import Rejection
from ...wires.past_calls import as_accepted
from ...wires.workarounds import Correction, Workaround
from ..base import Attempts, Request
from .key_function import begin_attempt
from .pace import backoff
from .probes import Once
from .throttle import LONGEST_WAIT, Ticket, is_rate_limit

RETRIES = {"transient": 4, "unreachable": 2}
MOST_CORRECTIONS = 12  # A server may name only one of the things that it refuses in each error.


class Server(Protocol):
    """The part of `Remote` that attempts use."""

    name: str
    account: bytes
    retries: int | None
    codec: Codec
    probed: Once
    workarounds: frozenset[Workaround]

    async def attempt(self, request: Request, emit: Emit) -> Reply: ...

    async def renew_key(self) -> bool: ...

    def describe(self, error: ProviderError) -> str: ...

    def advice(self, error: ProviderError) -> str: ...


class RemoteAttempts(Attempts):
    def __init__(self, server: Server, request: Request, emit: Emit) -> None:
        self._server, self._request, self._emit = server, request, emit
        self._ticket = Ticket(server.account, self._retries_for("transient"), emit, server.describe)
        self._failures = 0  # Rate limits are not counted here, but by the ticket.
        self._has_renewed_key = False
        self._corrections: list[Correction] = []  # These are on trial until the request gets through.
        self._refusal = ""  # The latest correction answers these words.

    async def send(self) -> Reply:
        begin_attempt()
        try:
            await self._server.probed.get()
            reply = await self._ticket.send(self._attempt, self._failures)
        except ProviderError as error:
            if error.kind == "unreachable" or error.status in (404, 503):
                self._server.probed.forget()  # The server may yet be started, or the model pulled or loaded.
            raise
        self._keep_corrections()
        return reply

    async def _attempt(self) -> Reply:
        of_session = self._request.lasting_memo.get((self._server, "workarounds"), ())
        workarounds = self._server.workarounds.union(of_session, *(trial.workarounds for trial in self._corrections))
        if workarounds != self._request.workarounds:
            self._request = replace(self._request, workarounds=workarounds)
        return await self._server.attempt(as_accepted(self._request, self._server.codec.source), self._emit)

    def _keep_corrections(self) -> None:
        """This is the one place where a refusal changes what other sessions send."""
        for workarounds, is_about_host in self._corrections:
            if is_about_host:
                self._server.workarounds |= workarounds
            else:
                self._request.lasting_memo.setdefault((self._server, "workarounds"), set()).update(workarounds)

    def change_form(self, error: ProviderError) -> bool:
        if not isinstance(error, Rejection) or len(self._corrections) >= MOST_CORRECTIONS:
            return False
        if str(error) == self._refusal:  # The latest correction changed nothing, so it proves nothing of the host.
            self._corrections[-1] = self._corrections[-1]._replace(is_about_host=False)
        if untried := [one for one in error.corrections if not one.workarounds <= self._request.workarounds]:
            self._corrections.append(untried[0])
            self._refusal = str(error)
        return bool(untried)

    async def renew_key(self, error: ProviderError) -> bool:
        if error.status != 401 or self._has_renewed_key:
            return False
        self._has_renewed_key = True
        return await self._server.renew_key()

    def rate_limit_wait(self, error: ProviderError) -> float | None:
        return self._ticket.wait if is_rate_limit(error) and not self._ticket.is_spent(self._failures) else None

    def retry_wait(self, error: ProviderError) -> float | None:
        return None if is_rate_limit(error) else self._next_wait(error)

    def _next_wait(self, error: ProviderError) -> float | None:
        wait, self._failures = error.retry_after or backoff(self._failures), self._failures + 1
        return wait if self._failures <= self._retries_for(error.kind) and wait <= LONGEST_WAIT else None

    def _retries_for(self, kind: str) -> int:
        chosen = self._server.retries
        return RETRIES.get(kind, 0) if chosen is None or kind not in RETRIES else chosen

    def describe(self, error: ProviderError) -> str:
        return self._server.describe(error)

    def explained(self, error: ProviderError) -> ProviderError:
        server = self._server
        kind = "images" if server.codec.is_about_attachments(self._request, error) else error.kind
        message = f"{server.name}: {server.describe(error)}. {server.advice(error)}".strip()
        return ProviderError(message, kind=kind, status=error.status, retry_after=error.retry_after)

    def close(self) -> None:
        self._ticket.close()


class BatchAttempts(RemoteAttempts):
    """Batches have limits of their own, so a request does not queue with direct ones, and a 429 uses a retry."""

    async def send(self) -> Reply:
        reply = await self._attempt()
        self._keep_corrections()
        return reply

    async def renew_key(self, error: ProviderError) -> bool:
        return False  # Whoever sends the batch has tried that.

    def rate_limit_wait(self, error: ProviderError) -> float | None:
        return None

    def retry_wait(self, error: ProviderError) -> float | None:
        return self._next_wait(error)
