"""The routes that look into a session's past: changes to files, two runs of a prompt, and documents."""

from aiohttp import web

from .._util.threads import in_thread
from ..entries import Entry, unwrapped
from ..messages import Document, Prompt, ToolResult
from . import changes, comparison
from .routing import HARNESS, SESSION

POSITION = "[0-9]{1,15}"

routes = web.RouteTableDef()


async def _live(request: web.Request, id: str | None = None) -> list[Entry]:
    """A copy, which a thread can read while a turn goes on."""
    watched = await request.app[HARNESS].watch(id or request.match_info["id"])
    return watched.session.live_entries


@routes.get(f"{SESSION}/changes/{{first:{POSITION}}}/{{last:{POSITION}}}")
async def change(request: web.Request) -> web.Response:
    live, first, last = await _live(request), int(request.match_info["first"]), int(request.match_info["last"])
    return web.json_response(await in_thread(lambda: changes.describe(live, first, last)))


@routes.get(f"{SESSION}/comparison")
async def two_runs(request: web.Request) -> web.Response:
    fork = await _live(request)
    if not (id := comparison.parent_of(fork)):
        return web.json_response(None)
    parent = await _live(request, id)
    compared = await in_thread(lambda: comparison.compare(parent, fork))
    return web.json_response(compared and compared | {"parent": id})


@routes.get(f"{SESSION}/items/{{index:{POSITION}}}/documents/{{number:{POSITION}}}")
async def document(request: web.Request) -> web.Response:
    live, index, number = await _live(request), int(request.match_info["index"]), int(request.match_info["number"])
    entry = unwrapped(live[index]) if index < len(live) else None
    parts = entry.parts if isinstance(entry, Prompt | ToolResult) else ()
    documents = [part for part in parts if isinstance(part, Document)]
    if number >= len(documents):
        raise web.HTTPNotFound
    return web.Response(body=documents[number].data, content_type="application/octet-stream")
