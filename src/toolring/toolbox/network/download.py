"""GET requests with a limit on size. The caller limits their time."""

import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from yarl import URL

from ..._util.jsontext import Json, shorten
from ..._util.keys import mask
from ...errors import ToolError
from ...providers.transport.http import proxy_for, system_roots
from .guard import Guard

MOST_BYTES = 5_000_000  # After decompression.
MOST_REDIRECTS = 5


@asynccontextmanager
async def _get(url: URL, guard: Guard | None = None, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
    refused = []

    def guarded_socket(target: Any) -> socket.socket:
        """Check the address that is really connected to, so that DNS cannot answer otherwise after the check."""
        family, kind, protocol, _, (address, *_) = target
        if guard and not guard.allows_address(address):
            refused.append(address)
            raise PermissionError
        return socket.socket(family, kind, protocol)

    tls = system_roots() if url.scheme == "https" else True
    connector = aiohttp.TCPConnector(socket_factory=guarded_socket, ssl=tls)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers={"user-agent": "toolring"}) as client,
            client.get(url, allow_redirects=False, **options) as response,
        ):
            yield response
    except (aiohttp.ClientError, OSError, ValueError) as error:  # Their text can hold a key or a password.
        if refused and isinstance(error, aiohttp.ClientConnectorError):
            reason = "is a private, loopback or link-local address, and is refused. Only public sites can be read"
        elif isinstance(error, aiohttp.ClientSSLError):
            reason = "has no valid certificate, or does not speak TLS"
        else:
            reason = "cannot be reached, or sent a broken reply"
        raise ToolError(f"{url.raw_host} {reason}.") from None


async def _body(response: aiohttp.ClientResponse) -> bytes:
    """Read the body, up to one byte over the limit. aiohttp decompresses only as much as is read."""
    data = bytearray()
    while len(data) <= MOST_BYTES and (chunk := await response.content.read(1 << 16)):
        data += chunk
    return bytes(data[: MOST_BYTES + 1])


async def ask_service(name: str, address: str, query: Json, headers: dict[str, str] | None = None) -> Any:
    """Get JSON from a service that the user configured. No redirect is followed, since it could leak a key."""
    url, headers = URL(address).update_query(query), headers or {}
    async with _get(url, headers={"accept": "application/json", **headers}, proxy=proxy_for(url)) as response:
        text = mask((await _body(response)).decode(errors="replace"), headers.values())
    if response.status == 200:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        raise ToolError(f"{name} did not answer with JSON of at most {MOST_BYTES:,} bytes.")
    advice = " Try again later." if response.status == 429 or response.status >= 500 else ""
    if name == "SearXNG" and response.status == 403:
        text = "Its settings.yml must list json under search.formats."
    raise ToolError(f"{name} answered {response.status}.{advice} {shorten(text, 300)}".strip())


async def download(spelling: str, guard: Guard) -> tuple[aiohttp.ClientResponse, bytes]:
    """Fetch a URL that a model asked for. No proxy is used, since it would hide the address from the guard."""
    url, target = URL(), spelling.strip() if "://" in spelling else f"https://{spelling.strip()}"
    for _ in range(MOST_REDIRECTS + 1):
        try:
            url = url.join(URL(target))
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.raw_host or url.user or url.password:
            raise ToolError(f"{shorten(target, 200)!r} will not do. Give an http or https URL with no password in it.")
        if not guard.allows_url(url):
            only = f" Only these are: {shorten(', '.join(guard.allowed), 300)}." * bool(guard.allowed)
            raise ToolError(f"The domain {url.raw_host} is not allowed.{only}")
        async with _get(url, guard) as response:
            if response.status in (301, 302, 303, 307, 308) and (target := response.headers.get("location", "")):
                continue
            if response.status >= 300:
                raise ToolError(
                    f"{shorten(str(url), 200)} answered {response.status} {shorten(response.reason or '', 80)}."
                )
            return response, await _body(response)
    raise ToolError(f"The page redirects more than {MOST_REDIRECTS} times.")
