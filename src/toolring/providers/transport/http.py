"""HTTP for all adapters: the way to a server, and one streamed request."""

import asyncio
import contextlib
import functools
import ipaddress
import json
import ssl
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from ...errors import ProviderError
from ...wires.failures import LONGEST_ERROR, failure, reading_reply
from ...wires.reader import Reader
from ...wires.streams import Parser, StreamParser
from .addresses import bare_url
from .client_options import Proxy, proxy_url
from .pools import pooled_session
from .recorder import current_recorder

CONNECT_SECONDS = 10
SILENCE_SECONDS = 600  # A model on a CPU can read a long prompt for minutes before its first byte.
PROBE_SECONDS = 3
MOST_REDIRECTS = 3
NOT_CONNECTED = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
LARGEST_JOINED = 2**18  # Bytes. Up to here, copying a body's pieces into one costs less than sending each.

# This gives the login headers for one request, from its URL, its body and whether it is only a probe.
Authorizer = Callable[[URL, list[bytes], bool], Awaitable[Mapping[str, str]]]
ParserFor = Callable[[Callable[[Any], None]], Parser]


@functools.cache
def system_roots() -> ssl.SSLContext:
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def is_loopback(url: URL) -> bool:
    try:
        address = ipaddress.ip_address(url.host or "")
    except ValueError:
        return f".{url.host}".endswith(".localhost")
    # Servers often print 0.0.0.0 as their address, and users copy it.
    return address.is_loopback or address.is_unspecified


def proxy_for(base: URL) -> URL | None:
    """Find the environment's proxy for this address. aiohttp's trust_env would do so on a thread for every request."""
    if is_loopback(base) or urllib.request.proxy_bypass(f"{base.host}:{base.port}"):
        return None
    proxies = urllib.request.getproxies()
    name = base.scheme if base.scheme in proxies else "all"
    return proxy_url(proxies[name], f"{name.upper()}_PROXY") if proxies.get(name) else None


class Endpoint:
    """One server, and the headers that every request to it carries."""

    def __init__(
        self,
        base: URL,
        headers: Mapping[str, str],
        silence: float = SILENCE_SECONDS,
        proxy: URL | None = None,
        tls: ssl.SSLContext | bool = True,
    ) -> None:
        self.base = base
        self.address = bare_url(str(base)).rstrip("/")  # This form of the address holds no keys, so it is safe to show.
        self.headers = {"content-type": "application/json", "user-agent": "toolring", **headers}
        proxy = proxy or proxy_for(base)
        self.proxy = Proxy(proxy) if proxy else None
        self._tls = tls
        self._uses_tls = "https" in (base.scheme, proxy and proxy.scheme)
        self._timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=silence)
        self._urls: dict[str, URL] = {}
        self.authorize: Authorizer | None = None
        self.parser: ParserFor = StreamParser

    def url_of(self, path: str) -> URL:
        if path not in self._urls:
            escaped = quote(path, safe="/:@%")  # What the caller has escaped stays as it is, such as a slash in an ARN.
            url = self.base.join(URL(path)) if path.startswith("/") else self.base.joinpath(escaped, encoded=True)
            self._urls[path] = url.with_query(self.base.query)
        return self._urls[path]

    def is_own(self, url: URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.base.scheme, self.base.host, self.base.port)

    async def _login(self, url: URL, body: list[bytes], is_probe: bool) -> dict[str, str]:
        login = await self.authorize(url, body, is_probe) if self.authorize else {}
        return {name: value for name, value in login.items() if name not in self.headers}

    async def _open(
        self, url: URL, body: list[bytes], more: Mapping[str, str], method: str = ""
    ) -> aiohttp.ClientResponse:
        data: bytes | AsyncIterator[bytes] | None
        if (size := sum(map(len, body))) > LARGEST_JOINED:
            data, more = _in_turn(body), {**more, "content-length": str(size)}
        else:
            data = b"".join(body) or None
        login = self.proxy.headers if self.proxy else {}
        # For HTTPS the proxy's login goes with the CONNECT, since headers inside the tunnel reach the provider.
        for_tunnel, for_request = (login, {}) if url.scheme == "https" else (None, login)
        return await (await pooled_session()).request(
            method or ("POST" if body else "GET"),
            url,
            data=data,
            timeout=self._timeout,
            ssl=system_roots() if self._uses_tls and self._tls is True else self._tls,
            headers={**(self.headers if self.is_own(url) else {}), **more, **for_request},
            proxy=self.proxy.url if self.proxy else None,
            proxy_headers=for_tunnel,
            allow_redirects=False,  # A redirect could take the key elsewhere.
        )

    async def probe(self, path: str, body: bytes | None = None) -> Any:
        """Return the JSON at `path`, or None on any failure, since not every server offers such information."""
        if (recorder := current_recorder.get()) and recorder.dry:
            return None
        pieces = [body] if body else []
        login = await self._login(self.url_of(path), pieces, is_probe=True)
        with contextlib.suppress(aiohttp.ClientError, OSError, ValueError, RecursionError):
            async with asyncio.timeout(PROBE_SECONDS), await self._open(self.url_of(path), pieces, login) as response:
                return json.loads(await response.read()) if response.status == 200 else None
        return None

    async def stream(self, path: str, body: list[bytes], reader: Reader, headers: Mapping[str, str] = {}) -> None:
        """POST `body` and feed the response to `reader`. A `path` with no leading slash is relative to the base URL."""
        recorder = current_recorder.get()
        exchange = recorder and recorder.open(f"{self.address}/{path.lstrip('/')}", {**self.headers, **headers}, body)
        headers = {**headers, **await self._login(self.url_of(path), body, is_probe=False)}
        try:
            async with await self._open(self.url_of(path), body, headers) as response:
                if exchange:
                    exchange.status = response.status
                if response.status != 200:
                    raise await _failure_of(response, exchange.response if exchange else [])
                reader.has_begun = True
                await _read(response, reader, self.parser, exchange.response if exchange else None)
        except (aiohttp.ClientError, OSError) as error:
            if not reader.finished:
                # The model may have been at work all the time that it was silent.
                reader.has_begun |= isinstance(error, TimeoutError) and not isinstance(error, NOT_CONNECTED)
                raise self._explained(error) from None
        reader.require_whole()

    async def fetch(
        self,
        method: str,
        path: str,
        body: Sequence[bytes] = (),
        headers: Mapping[str, str] = {},
        query: Mapping[str, str] = {},
    ) -> bytes:
        """Return the whole body of the response."""
        return await self._whole(method, self.url_of(path).update_query(query), list(body), headers, redirects=0)

    async def download(self, where: str | URL) -> bytes:
        """A file may be kept on another host. That is sent none of our headers, since they hold the key."""
        url = where if isinstance(where, URL) else self.url_of(where)
        if self.is_own(url):  # The base URL may hold the key.
            url = url.with_user(self.base.user).with_password(self.base.password).update_query(self.base.query)
        return await self._whole("GET", url, [], {"accept": "application/binary"}, MOST_REDIRECTS)

    async def _whole(self, method: str, url: URL, body: list[bytes], more: Mapping[str, str], redirects: int) -> bytes:
        login = await self._login(url, body, is_probe=False) if self.is_own(url) else {}
        try:
            async with await self._open(url, body, {**more, **login}, method) as response:
                if 200 <= response.status < 300:
                    return await response.read()
                if not (redirects and response.status < 400 and (location := response.headers.get("location"))):
                    raise await _failure_of(response, [])
        except (aiohttp.ClientError, OSError) as error:
            raise self._explained(error) from None
        with reading_reply():
            url = url.join(URL(location, encoded=True))
        return await self._whole(method, url, body, more, redirects - 1)

    def _explained(self, error: Exception) -> ProviderError:
        """The cause is left out, because aiohttp's errors can hold the request's headers."""
        if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
            reason = getattr(error, "certificate_error", None) or getattr(error, "os_error", error)
            return ProviderError(f"TLS with {self.address} failed: {reason}")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            reason = f"the proxy did not connect to {self.address}: {error.status} {error.message}"
            if error.status == 407:
                return ProviderError(reason, status=407)
            return ProviderError(reason, kind="transient" if error.status >= 500 else "final")
        if isinstance(error, NOT_CONNECTED):
            through = " through the proxy" if self.proxy else ""
            return ProviderError(f"cannot reach {self.address}{through}", kind="unreachable")
        silent = isinstance(error, TimeoutError)
        what = f"was silent for {self._timeout.sock_read:g} s" if silent else "dropped the connection"
        return ProviderError(f"{self.address} {what}", kind="transient")


async def _in_turn(pieces: list[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece


async def _failure_of(response: aiohttp.ClientResponse, copy: list[bytes]) -> ProviderError:
    data = b""
    # If the body cannot be read, the status alone describes the failure.
    with contextlib.suppress(aiohttp.ClientError, OSError):
        while len(data) < LONGEST_ERROR and (chunk := await response.content.readany()):
            data += chunk
    copy.append(data)
    text = data.decode(errors="replace").strip() or response.reason or ""
    try:
        return failure(json.loads(text), response.status, response.headers)
    except (ValueError, RecursionError):
        return failure(text, response.status, response.headers)


async def _read(
    response: aiohttp.ClientResponse, reader: Reader, parser_for: ParserFor, copy: list[bytes] | None
) -> None:
    # Whatever follows the last event is no part of the reply.
    parser = parser_for(lambda value: None if reader.finished else reader.feed(value))
    try:
        while not reader.finished:
            chunk = await response.content.readany()
            if copy is not None:
                copy.append(chunk)
            with reading_reply():
                if not chunk:
                    parser.close()
                    return
                parser.feed(chunk)
    except ProviderError:
        if not reader.finished:
            raise
    if not response.content.at_eof():
        # Read to the end of the response, since only then can the connection be reused.
        async with asyncio.timeout(0.2):
            await response.content.readany()
