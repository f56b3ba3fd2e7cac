"""The proxy: it passes each request to one server and the response back, and hands on a copy of both."""

import contextlib
import logging
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from ..errors import ConfigError
from ..providers.transport.addresses import bare_url, keys_in
from ..providers.transport.client_options import Proxy
from ..providers.transport.http import CONNECT_SECONDS, proxy_for, system_roots
from ..web.server import OWN_HOST
from .capture import Body, Capture, secrets_in

# These describe one connection and not the message, so no proxy passes them on (RFC 9110, section 7.6.1).
HOP_BY_HOP = frozenset(
    ("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade")
)
# aiohttp adds these to a message that lacks them.
ADDED_TO_REQUESTS = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
ADDED_TO_RESPONSES = ("Content-Type", "Date", "Server")
LONGEST_HEADER = 64 * 1024
IDLE_SECONDS = 4  # Many servers close an idle connection after 5, and a request sent at that moment would be lost.

Headers = list[tuple[str, str]]


def target_of(address: str) -> URL:
    """The server that `--to` names. An error does not repeat the address, which may hold a key."""
    with contextlib.suppress(ValueError):
        url = URL(address.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            if url.user or url.password or url.query_string or url.fragment:
                raise ConfigError("--to cannot hold a login or a query. Give those to the client, which sends them on.")
            return url
    raise ConfigError("--to must be the provider's base URL, such as https://api.anthropic.com.")


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:  # aiohttp writes headers in UTF-8 only.
        return raw.decode("latin-1")


def _end_to_end(raw: Iterable[tuple[bytes, bytes]], *also_without: str) -> Headers:
    headers = [(_text(name), _text(value)) for name, value in raw]
    named = ",".join(value for name, value in headers if name.lower() == "connection")
    dropped = {*HOP_BY_HOP, *also_without, *named.lower().replace(",", " ").split()}
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def _error(status: int, message: str) -> web.Response:
    """In the shape from which the providers' SDKs take an error's message."""
    error = {"type": "proxy_error", "message": f"toolring watch: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)


def _refusal(request: web.Request) -> web.Response | None:
    # A browser sends one of these two with every request. Node's fetch sends neither, though it sends Sec-Fetch-Mode.
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        return _error(403, "requests from web pages are refused.")
    if not OWN_HOST.fullmatch(request.headers.get("Host", "")):
        return _error(403, "the host must be 127.0.0.1 or localhost.")
    if not request.raw_path.startswith("/"):
        return _error(400, "give this address as the client's base URL, not as its HTTP proxy.")
    if ".." in re.split(r"[/\\]", unquote(request.raw_path.partition("?")[0])):
        return _error(400, "a path cannot hold `..`, which could lead out of --to.")
    if request.headers.get("Upgrade", "").lower() == "websocket":
        # On this status Codex turns to HTTP at once. On any other it tries again for seven seconds.
        return _error(426, "a WebSocket cannot be watched. Use HTTP.")
    return None


class _Relayed(web.StreamResponse):
    """A response with the provider's headers and no others."""

    def __init__(self, upstream: aiohttp.ClientResponse) -> None:
        super().__init__(status=upstream.status, headers=_end_to_end(upstream.raw_headers))
        if upstream.reason and upstream.reason.isascii():
            self.set_status(upstream.status, upstream.reason)
        self.absent = [name for name in ADDED_TO_RESPONSES if name not in self.headers]


async def _drop_added_headers(request: web.Request, response: web.StreamResponse) -> None:
    if isinstance(response, _Relayed):
        for name in response.absent:
            response.headers.popall(name, None)


async def _copied(content: aiohttp.StreamReader, copy: Body) -> AsyncIterator[bytes]:
    async for chunk in content.iter_any():
        copy.add(chunk)
        yield chunk


class Relay:
    """`keep` is given each capture when its response has ended. It must neither block nor raise."""

    def __init__(self, target: URL, client: aiohttp.ClientSession, keep: Callable[[Capture], None]) -> None:
        self._client, self._keep = client, keep
        self._base = str(target).rstrip("/")
        self._keys = keys_in(self._base)
        self._proxy = Proxy(url) if (url := proxy_for(target)) else None

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if (refusal := _refusal(request)) is not None:
            return refusal
        # Joined as text, since resolving it as a reference would take the start of //host/path for another server.
        url = URL(self._base + request.raw_path, encoded=True)
        headers = _end_to_end(request.raw_headers, "host", "expect")  # aiohttp has already answered Expect.
        secrets = (*self._keys, *secrets_in(headers, url.raw_query_string))
        body = Body(request.headers.get("Content-Encoding", ""))
        capture = Capture(request.method, url.host or "", url.raw_path, secrets, body)
        try:
            try:
                upstream = await self._send(request, url, headers, body)
            except (aiohttp.ClientError, OSError) as error:
                capture.failure = self._describe(error)
                return _error(502, f"{capture.failure}.")
            # Leaving this block early closes the connection, which is how the provider learns of a hang-up.
            async with upstream:
                return await self._pass_back(request, upstream, capture)
        finally:
            capture.at = time.time()
            self._keep(capture)

    async def _send(self, request: web.Request, url: URL, headers: Headers, copy: Body) -> aiohttp.ClientResponse:
        login = self._proxy.headers if self._proxy else {}
        # For HTTPS the proxy's login goes with the CONNECT, since headers inside the tunnel reach the provider.
        for_tunnel, for_request = (login, {}) if url.scheme == "https" else (None, login)
        return await self._client.request(
            request.method,
            url,
            headers=[*headers, *for_request.items()],
            data=_copied(request.content, copy) if request.body_exists else None,
            proxy=self._proxy.url if self._proxy else None,
            proxy_headers=for_tunnel,
            allow_redirects=False,
        )

    async def _pass_back(
        self, request: web.Request, upstream: aiohttp.ClientResponse, capture: Capture
    ) -> web.StreamResponse:
        response = _Relayed(upstream)
        capture.status, capture.response = upstream.status, Body(upstream.headers.get("Content-Encoding", ""))
        try:
            await response.prepare(request)
            async for chunk in _copied(upstream.content, capture.response):
                await response.write(chunk)
        except (aiohttp.ClientError, OSError):
            # Ending the response in the usual way would make a part of it look like the whole.
            if request.transport:
                request.transport.close()
        finally:
            capture.is_whole = upstream.content.at_eof()
        return response

    def _describe(self, error: Exception) -> str:
        """aiohttp's own text is left out, since it can hold the request's headers and query."""
        address = bare_url(self._base)
        if isinstance(error, aiohttp.ClientSSLError):
            return f"TLS with {address} failed: {getattr(error, 'certificate_error', None) or error.os_error}"
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError | TimeoutError):
            return f"cannot reach {address}{' through the proxy' if self._proxy else ''}"
        return f"{address} gave no valid response"


@contextlib.asynccontextmanager
async def listening(target: URL, port: int, keep: Callable[[Capture], None]) -> AsyncIterator[str]:
    """Serve on loopback, and give the base URL that stands for `target`."""
    client = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=system_roots(), keepalive_timeout=IDLE_SECONDS),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),  # How long to wait is the client's choice.
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=ADDED_TO_REQUESTS,
        auto_decompress=False,
        requote_redirect_url=False,
        max_field_size=LONGEST_HEADER,
    )
    async with client:
        relay = Relay(target, client, keep)

        @web.middleware
        async def every_request(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await relay.answer(request)

        app = web.Application(middlewares=[every_request])
        app.on_response_prepare.append(_drop_added_headers)
        # aiohttp logs the line of a request that it cannot parse, and that line may hold a key.
        silent = logging.getLogger(__name__)
        silent.disabled = True
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=silent,
            handler_cancellation=True,
            auto_decompress=False,
            max_line_size=LONGEST_HEADER,
            max_field_size=LONGEST_HEADER,
            read_bufsize=2**20,  # A long history is then read without pauses.
            shutdown_timeout=0.05,
        )
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
            except OSError as error:
                raise ConfigError(f"Cannot listen on port {port}: it is taken or not allowed. Try another.") from error
            if target.host in ("127.0.0.1", "localhost") and target.port == runner.addresses[0][1]:
                raise ConfigError("--to is this command's own address. Give the provider's.")
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()
