"""The page's HTTP server: it checks each request's host and token, and serves the static files and the API.

The token is all that stands between a local process or another site and the user's tools, so every route under /api/
needs it. A foreign Host or Origin is refused even with it.
"""

import asyncio
import hmac
import re
import secrets
import webbrowser
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from .._util.keys import mask
from .._util.threads import in_thread
from ..errors import ConfigError, SessionError, ToolringError
from . import api, files, inspection, logins, overview, read_only, reading, settings, turns, waiting
from .harness import Harness
from .routing import HARNESS

STATIC = Path(__file__).with_name("static")
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
MOST_BYTES = 10 * 2**20
# Checking Host stops DNS rebinding, where another site's name points here. Any port passes, as it may be forwarded.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
        "frame-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def _without_keys(response: web.StreamResponse, keys: Sequence[str]) -> web.StreamResponse:
    """Mask API keys in any route's JSON or text, since a reply or a result may hold one. Downloads are unchanged."""
    if isinstance(response, web.Response) and response.content_type in ("application/json", "text/plain"):
        response.text = mask(response.text or "", keys)
    return response


def make_app(harness: Harness, token: str) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not OWN_HOST.fullmatch(host) or origin not in (None, f"http://{host}"):
            return _refusal(403, "This server answers only its own page.")
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path.startswith("/api/") and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            return _refusal(401, "Open the address that toolring printed: it holds the token.")
        try:
            if (request.content_length or 0) > MOST_BYTES:
                raise web.HTTPRequestEntityTooLarge(MOST_BYTES, request.content_length or 0)
            await read_only.require_allowed(harness, request)
            return _without_keys(await handler(request), harness.secrets)
        except web.HTTPRequestEntityTooLarge:
            return _refusal(413, f"That is larger than the limit of {MOST_BYTES >> 20} MiB.")
        except web.HTTPException as error:
            return _refusal(error.status, error.reason)
        except ToolringError as error:
            # The request is wrong, or the session or its files forbid it, or a model or a tool's server failed.
            status = 400 if isinstance(error, ConfigError) else 409 if isinstance(error, SessionError) else 502
            return _refusal(status, mask(str(error), harness.secrets))

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    static = {path.name: path for path in STATIC.iterdir() if path.suffix in TYPES}

    async def page(request: web.Request) -> web.Response:
        if (path := static.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=TYPES[path.suffix], charset="utf-8")

    app = web.Application(middlewares=[guard], client_max_size=MOST_BYTES)
    app[HARNESS] = harness
    app.on_response_prepare.append(add_headers)
    app[logins.UNDER_WAY] = {}
    for part in (api, files, inspection, logins, overview, reading, settings, turns, waiting):
        app.add_routes(part.routes)
    app.router.add_get("/{name:[^/]*}", page)
    return app


async def listen(harness: Harness, port: int, open: bool, announce: Callable[[str], object] | None = None) -> None:
    """Serve until cancelled."""
    token = secrets.token_urlsafe(24)
    runner = web.AppRunner(make_app(harness, token), access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise ConfigError(f"Cannot listen on port {port}: it is taken or not allowed. Try another.") from error
        first = f"session={quote(harness.first, safe='')}&" if harness.first else ""
        url = f"http://127.0.0.1:{runner.addresses[0][1]}/?{first}token={token}"
        if announce:
            announce(url)
        else:
            print(url, flush=True)
        if open:
            await in_thread(lambda: webbrowser.open(url))
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
