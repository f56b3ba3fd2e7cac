"""The routes under /api/ that concern no one session: finding sessions, and rendering Markdown."""

from typing import Annotated

import pydantic
from aiohttp import web

from .._util.threads import in_thread
from ..errors import ConfigError
from .markdown import render
from .routing import HARNESS

PAGE = 100
MOST_TEXTS, LONGEST_TEXT = 20, 120_000  # markdown.js keeps within these.
TEXTS = pydantic.TypeAdapter[list[str]](
    Annotated[list[Annotated[str, pydantic.Field(max_length=LONGEST_TEXT)]], pydantic.Field(max_length=MOST_TEXTS)]
)

routes = web.RouteTableDef()


@routes.get("/api/find")
async def find_sessions(request: web.Request) -> web.Response:
    """One page of the sessions whose prompts hold every word of `text`, the latest or the dearest first."""
    harness, text, page = request.app[HARNESS], request.query.get("text", ""), request.query.get("page", "0")
    if not (page.isdecimal() and len(page) < 10):
        raise ConfigError("A page is a whole number.")
    by_cost = request.query.get("order") == "cost"
    found = await harness.costs.find(text, "cost" if by_cost else "updated", PAGE + 1, int(page) * PAGE)
    sessions = [await harness.row(one) for one in found[:PAGE]]
    return web.json_response({"sessions": sessions, "more": len(found) > PAGE})


@routes.post("/api/markdown")
async def render_markdown(request: web.Request) -> web.Response:
    """The page sends text back as it got it, with keys hidden. Markup inside a key could otherwise let it through."""
    try:
        texts = TEXTS.validate_json(await request.read())
    except pydantic.ValidationError:
        raise ConfigError(
            f"Give a list of up to {MOST_TEXTS} texts, each within {LONGEST_TEXT:,} characters."
        ) from None
    return web.json_response(await in_thread(lambda: list(map(render, texts))))
