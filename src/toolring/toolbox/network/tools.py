"""The tools that use the network."""

import asyncio
import html
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, Literal

from ..._util import threads
from ..._util.jsontext import Json, shorten
from ...errors import ConfigError, ToolError
from ...tools.context import Context
from ...tools.tool import Tool
from ..common import built_in, room

SAFE_SEARCH = ("off", "moderate", "strict")
MOST_RESULTS, LONGEST_PAGE = 5, 8_000
LONGEST_WAIT = 10.0  # The most seconds that a search waits for the rate limiter.


def network_tools(
    *,
    allowed_domains: Iterable[str] = (),
    blocked_domains: Iterable[str] = (),
    allowed_addresses: Iterable[str] = (),
    safe_search: Literal["off", "moderate", "strict"] = "moderate",
    searches_per_minute: float = 50,
    timeout: float = 20,
    brave_api_key: str | None = None,
    searxng_url: str | None = None,
    brave_url: str = "https://api.search.brave.com/res/v1/web/search",
    geocoding_url: str = "https://geocoding-api.open-meteo.com/v1/search",
    forecast_url: str = "https://api.open-meteo.com/v1/forecast",
) -> list[Tool]:
    """`get_weather`, `web_search` and `fetch_url`.

    The domain lists filter what the search service returns, so a short allowed list may leave few results. The
    services' own addresses are yours to set: they are not checked, and are reached through the system's proxy.

    Args:
        allowed_domains: If there are any, only these are found and fetched, with their subdomains.
        blocked_domains: These are never found or fetched.
        allowed_addresses: Private addresses or networks, such as "10.1.0.0/16", that may be fetched.
        safe_search: "off", "moderate" or "strict".
        searches_per_minute: Searches are spaced evenly. One that would wait over 10 seconds is refused.
        timeout: Seconds for one call.
        brave_api_key: With neither this nor `searxng_url`, BRAVE_API_KEY is used, or else SEARXNG_URL.
    """
    from .guard import Guard

    if safe_search not in SAFE_SEARCH:
        raise ConfigError(f"safe_search must be one of {', '.join(SAFE_SEARCH)}, not {safe_search!r}.")
    if not (searches_per_minute > 0 and timeout > 0):
        raise ConfigError("searches_per_minute and timeout must be above 0.")
    if not (brave_api_key or searxng_url):
        brave_api_key, searxng_url = os.environ.get("BRAVE_API_KEY"), os.environ.get("SEARXNG_URL")
    key, searxng = (brave_api_key or "").strip(), (searxng_url or "").strip().rstrip("/").removesuffix("/search")
    if searxng and not re.match(r"https?://[^/]", searxng):
        raise ConfigError("The SearXNG URL must look like https://HOST or http://HOST:PORT.")
    guard, pace = Guard(allowed_domains, blocked_domains, allowed_addresses), _Pace(searches_per_minute)

    async def get_weather(city: str) -> Json:
        """Get the weather in a city, now and for three days.

        Args:
            city: Its name, such as Paris, or Paris, Texas.

        Help:
            From Open-Meteo, in °C, km/h and mm. The result names the place that was taken, and others like it.
            Example: {"city": "Lyon, France"}
        """
        from .weather import weather

        async with _asking("Open-Meteo", timeout):
            return await weather(city, geocoding_url, forecast_url)

    async def search(query: str) -> Any:
        from .download import ask_service

        if key:
            asked = {"q": query, "count": 20, "safesearch": safe_search, "text_decorations": "false"}
            reply = await ask_service("Brave Search", brave_url, asked, {"x-subscription-token": key})
            return (reply.get("web") or {}).get("results") or []
        asked = {"q": query, "format": "json", "safesearch": SAFE_SEARCH.index(safe_search)}
        reply = await ask_service("SearXNG", f"{searxng}/search", asked)
        if not reply["results"] and (failed := reply.get("unresponsive_engines")):
            raise ToolError(f"Nothing was found, but some of SearXNG's engines failed: {shorten(str(failed), 200)}")
        return reply["results"]

    async def web_search(query: str) -> list[Json] | str:
        """Search the web for pages, and get their titles, URLs and excerpts.

        Args:
            query: Words to search for.

        Help:
            Up to 5 results; fetch_url reads one. A query may have 400 characters and 50 words. Searches are
            rate-limited, and the user may have limited the domains. Example: {"query": "python 3.13 release date"}
        """
        if not (key or searxng):
            raise ToolError("No search service is set up. Ask the user to set BRAVE_API_KEY or SEARXNG_URL.")
        if not (0 < len(query.split()) <= 50 and len(query) <= 400):
            raise ToolError("The query must have 1 to 50 words, and at most 400 characters.")
        await pace.wait()
        async with _asking("The search service", timeout):
            found = await search(f"{query} site:{guard.allowed[0]}" if len(guard.allowed) == 1 else query)
            kept = [_result(one) for one in found if guard.allows_url(one.get("url") or "")]
        return kept[:MOST_RESULTS] or f"Nothing was found{' in the allowed domains' * bool(found)}. Try other words."

    async def fetch_url(ctx: Context, url: str, start: int = 0) -> str:
        """Read the web page at a URL, as text.

        Args:
            url: The whole http or https address.
            start: Characters to skip, to go on in a long page.

        Help:
            HTML, JSON and other text from public addresses, 8,000 characters at a time, of the first 5 MB.
            It runs no scripts, and reads no PDFs. Example: {"url": "https://example.com/news", "start": 8000}
        """
        from .download import MOST_BYTES, download
        from .pages import readable

        async with _asking("The site", timeout):
            page, data = await download(url, guard)
            text = await threads.call(readable, data[:MOST_BYTES], page.content_type, page.charset, str(page.url))
        if (start := max(start, 0)) and start >= len(text):
            raise ToolError(f"start is past the end: the page has {len(text):,} characters.")
        end = start + min(room(ctx) - 200, LONGEST_PAGE)
        notes = [f"[Of {len(text):,} characters. Go on with start={end}.]"] * (end < len(text))
        notes += [f"[Only the first {MOST_BYTES:,} bytes were fetched.]"] * (len(data) > MOST_BYTES)
        return "\n".join(
            [f"[From {shorten(str(page.url), 200)}]", text[start:end] or "(The page has no text.)", *notes]
        )

    return [built_in(function, timeout=None) for function in (get_weather, web_search, fetch_url)]


@asynccontextmanager
async def _asking(who: str, seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ToolError(f"{who} did not finish its answer in {seconds:g} seconds.") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise ToolError(f"{who} sent a reply of an unexpected form.") from error


def _result(found: Json) -> Json:
    title, excerpt = (
        shorten(html.unescape(re.sub(r"</?(strong|b)>", "", text or "")), 300)
        for text in (found.get("title"), found.get("description") or found.get("content"))
    )
    return {"title": title, "url": found["url"], "excerpt": excerpt}


class _Pace:
    """A rate limiter that spaces calls evenly, across threads and event loops."""

    def __init__(self, per_minute: float) -> None:
        self._gap, self._next, self._lock = 60 / per_minute, 0.0, threading.Lock()

    async def wait(self) -> None:
        with self._lock:
            now = time.monotonic()
            if (delay := max(self._next - now, 0)) > LONGEST_WAIT:
                raise ToolError(f"Too many searches. Use the results that you have, or try in {delay:.0f} seconds.")
            self._next = now + delay + self._gap
        await asyncio.sleep(delay)
