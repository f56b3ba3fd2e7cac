"""One connection to a server, from its start to its end. Every failure leaves as a ToolError."""

import asyncio
import logging
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from http.client import responses
from importlib import import_module
from importlib.metadata import version
from typing import Any, Self

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.oauth import OAuthError, OAuthUnavailableError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from .._util.forks import no_fork
from .._util.jsontext import Json
from .._util.loops import MCP_LOOP
from ..errors import OutcomeUnknown, ToolError
from ..messages import Attachment
from ..values import describe_error
from .failures import NoAnswer, Refused, ServerDown, TryAgain
from .lifetime import CLOSED
from .oauth import reason_of, refusal_of
from .process import LONGEST_MESSAGE, spawned
from .reading import Exchange, current_exchange, read_leniently
from .targets import Target

MOST_PAGES = 1000
SHUTDOWN_SECONDS = 2.0
LISTEN_AGAIN_SECONDS = 10.0
# How the SDK's errors begin when an answer never arrived in full. It has no exception class for these.
UNANSWERED = ("Connection closed", "SSE stream", "Unexpected content type", "server answered a request with 202")

# We report the failures of our own connections. These loggers would add tracebacks, and URLs that hold keys.
for _name in ("client", "mcp.client.streamable_http", "mcp.client.sse", "mcp.client.oauth", "httpx2"):
    logging.getLogger(_name).addFilter(lambda _: not MCP_LOOP.is_current())


def _finish_imports(target: Target) -> None:
    """Import what the SDK's libraries load on first use, so that a forked child never inherits half a module."""
    with no_fork:
        anyio.current_time()  # This loads anyio's asyncio backend.
        if target.url:
            import_module("httpcore2")


@cache
def _tls() -> ssl.SSLContext:
    """One for all connections, since each would otherwise load every root certificate again."""
    return httpx2.create_ssl_context()


class Connection:
    def __init__(
        self, target: Target, seconds: float, earlier: "Connection | None", auth: Any, on_token: Callable[[str], None]
    ) -> None:
        _finish_imports(target)
        self.changed = True  # True when the server's tools may differ from the last listing.
        self.instructions = ""  # What the server says of how to use its tools.
        self._target, self._auth, self._on_token = target, auth, on_token
        self._refusal: Refused | None = None  # Set if it could not be opened for want of a login.
        self._handshake_only: bool = bool(earlier and earlier.needs_handshake)
        self._client: Client | None = None
        self._calls = 0
        self._problem = ""  # Once set, this is the reason why the connection takes no more calls.
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + seconds)
        # The earlier server may still hold a port or a lock, so the new one starts after it has ended.
        ending = [earlier.task] if earlier and earlier.idle else []
        self.task: asyncio.Task[None] = asyncio.create_task(self._run(seconds, ending))

    @property
    def _is_ours(self) -> bool:
        """False in a forked child, for a connection that its parent made."""
        return self.task.get_loop() is asyncio.get_running_loop()

    @property
    def idle(self) -> bool:
        """Whether it belongs to this process and has no call under way."""
        return self._is_ours and not self._calls

    @property
    def usable(self) -> bool:
        return not self._problem and self._is_ours

    @property
    def ready(self) -> bool:
        return self.usable and self._client is not None

    @property
    def needs_handshake(self) -> bool:
        """Whether to use the older handshake. Servers on Python SDKs of early 2025 exit at a discovery request."""
        if self._client or self._handshake_only:
            return bool(self._client and self._handshake_only)
        return self._problem.startswith(("it exited", "Connection closed"))

    async def opened(self) -> Self:
        await self._settled.wait()
        if self._client is None:
            if self._refusal:
                raise Refused(str(self._refusal), self._refusal.challenge)
            raise (TryAgain if self.needs_handshake else ServerDown)(self._problem)
        return self

    def close(self, why: str = CLOSED) -> None:
        self._problem = self._problem or why
        if not self._closing.is_set():
            self._closing.set()
            # This uses the loop's clock, because with sniffio installed anyio's clock fails outside a task.
            self._scope.deadline = asyncio.get_running_loop().time() + (SHUTDOWN_SECONDS if self._client else 0)

    async def _run(self, seconds: float, ending: list[asyncio.Task[None]]) -> None:
        current_exchange.set(exchange := Exchange())
        try:
            with self._scope:
                if ending:
                    await asyncio.wait(ending)
                client = Client(
                    self._transport(),
                    client_info=types.Implementation(name="toolring", version=version("toolring")),
                    mode="legacy" if self._handshake_only else "auto",
                    message_handler=self._on_message,
                    middleware=[read_leniently],
                    validate_tool_results=False,
                    cache=None,
                )
                async with client, anyio.create_task_group() as group:
                    if not self._closing.is_set():
                        self._client, self._scope.deadline = client, float("inf")
                    self.instructions = client.instructions or ""
                    group.start_soon(self._listen, client)
                    self._settled.set()
                    await self._closing.wait()
                    group.cancel_scope.cancel()
        except Exception as error:
            self._refusal = _refusal(error, exchange.status, is_call=False)
            self.close(_reason(error, exchange.status))
        finally:
            self.close(f"it did not answer within {seconds:g} seconds of its start")
            self._settled.set()

    def _transport(self) -> Any:
        target = self._target
        if target.sse:
            return sse_client(target.url, httpx_client_factory=self._http_client, max_sse_event_size=LONGEST_MESSAGE)
        if target.url:
            return _streamable(target.url, self._http_client())
        if target.command and sys.platform == "win32":  # There the SDK's job object ends every process.
            program, *args = target.command
            return StdioServerParameters(command=program, args=args, env=target.env, cwd=target.cwd)
        return spawned(target, self.close) if target.command else target.server

    def _http_client(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        """The SDK's SSE transport passes its defaults, which are not used."""

        async def note_token(request: httpx2.Request) -> None:
            if self._auth and (token := request.headers.get("Authorization", "").rpartition(" ")[2]):
                self._on_token(token)

        async def record_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                current_exchange.get().status = response.status_code

        return httpx2.AsyncClient(
            headers=self._target.headers,
            auth=self._auth,
            verify=_tls(),
            timeout=httpx2.Timeout(None, connect=30),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"request": [note_token], "response": [] if self._target.sse else [record_status]},
        )

    async def _on_message(self, message: object) -> None:
        self.changed |= isinstance(message, types.ToolListChangedNotification)

    async def _listen(self, client: Client) -> None:
        """Subscribe to changes of the tool list. A server of the newer protocol sends them only to subscribers."""
        tools = client.server_capabilities.tools
        while client.session.discover_result and tools and tools.list_changed:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as events:
                    self.changed = True  # The tools may have changed while we were not subscribed.
                    async for _ in events:
                        self.changed = True
            await anyio.sleep(LISTEN_AGAIN_SECONDS)

    @asynccontextmanager
    async def _requesting(self, seconds: float | None, is_call: bool) -> AsyncIterator[tuple[Client, Exchange]]:
        if not (self._client and self.usable):
            raise TryAgain(self._problem)
        legacy = self._client.session.initialize_result is not None
        current_exchange.set(exchange := Exchange())
        self._calls += 1
        try:
            async with asyncio.timeout(seconds) as limit:
                yield self._client, exchange
        except Exception as error:
            why = _reason(error, exchange.status)
            if limit.expired():
                why = f"it did not answer within {seconds:g} seconds, and the next call connects afresh"
                self._problem = self._problem or why
                raise OutcomeUnknown(why) from None
            refusal = _refusal(error, exchange.status, is_call)
            if refusal and is_call and 200 <= exchange.status < 300:  # Only the way to its result is barred.
                raise OutcomeUnknown(why) from None
            raise refusal or self._failure(error, why, exchange.status, legacy) from None
        finally:
            self._calls -= 1
            if self._problem and not self._calls:  # A failed connection closes when its last call has ended.
                self.close()

    def _failure(self, error: Exception, why: str, status: int, legacy: bool) -> ToolError:
        if legacy and status in (400, 404):
            self._problem = self._problem or why
            return TryAgain(why)
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return ServerDown(why)
        if isinstance(error, OAuthUnavailableError) and not 200 <= status < 300:
            return ServerDown(why)
        if 400 <= status < 500:
            return ToolError(why)
        if isinstance(error, ConnectionClosedError):
            self._problem = self._problem or why
            return NoAnswer(self._problem)
        if status >= 500:
            return NoAnswer(why)
        answered = isinstance(error, MCPError) and error.code != types.PARSE_ERROR
        return ToolError(why) if answered and not str(error).startswith(UNANSWERED) else OutcomeUnknown(why)

    async def list_tools(self, seconds: float) -> tuple[dict[str, Json], list[str]]:
        """The definitions by name, and what was wrong with the rest."""
        self.changed = False
        cursors: list[str | None] = [None]
        async with self._requesting(seconds, is_call=False) as (client, exchange):
            while (cursor := (await client.list_tools(cursor=cursors[-1])).next_cursor) and cursor not in cursors:
                if len(cursors) == MOST_PAGES:
                    exchange.problems.append(f"only the first {MOST_PAGES:,} pages of its tools were read")
                    break
                cursors.append(cursor)
        return exchange.tools, exchange.problems

    async def call(
        self, name: str, arguments: Json, seconds: float | None, report: Callable[..., None]
    ) -> tuple[list[str | Attachment], bool]:
        """The result, and whether it is an error."""

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            report(message or "", progress, total)

        async with self._requesting(seconds, is_call=True) as (client, exchange):
            result = await client.call_tool(name, arguments, progress_callback=on_progress)
        return exchange.parts, result.is_error


@asynccontextmanager
async def _streamable(url: str, http: httpx2.AsyncClient) -> AsyncIterator[Any]:
    async with (
        http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=LONGEST_MESSAGE, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def _unwrapped(error: BaseException, status: int) -> tuple[BaseException, int]:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error, error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else status


def _refusal(error: BaseException, status: int, is_call: bool) -> Refused | None:
    """A plain 403 to a call is no matter of the login: the user may just not be allowed this one thing."""
    error, status = _unwrapped(error, status)
    if isinstance(error, OAuthError):
        return None if isinstance(error, OAuthUnavailableError) else refusal_of(error)
    return Refused(_reason(error, status)) if status == 401 or (status == 403 and not is_call) else None


def _reason(error: BaseException, status: int) -> str:
    error, status = _unwrapped(error, status)
    if isinstance(error, OAuthError):
        return reason_of(error)
    if status >= 400:
        said = f" {error}" if isinstance(error, MCPError) and "returned an error response" not in str(error) else ""
        return f"it answered HTTP {status} {responses.get(status, '')}.{said}"
    if isinstance(cause := error.__cause__ if isinstance(error, MCPError) else error, httpx2.RequestError):
        return f"the connection failed ({describe_error(cause)})"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MCPError) and error.code != types.PARSE_ERROR:
        return error.message
    # A parser's own words would quote part of the answer, and so perhaps part of a secret.
    return "its answer was not valid MCP" if isinstance(error, MCPError | ValueError) else describe_error(error)
