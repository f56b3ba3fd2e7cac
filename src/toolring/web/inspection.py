"""The routes that look into a session's past: changes to files, two runs of a prompt, and documents."""

from aiohttp import web

from .._util.threads import in_thread
from ..entries import Entry, unwrapped
from ..messages import Document, Prompt, ToolResult
from . import changes, comparison, experiments
from .routing import HARNESS, SESSION, watched_of

POSITION = "[0-9]{1,15}"

routes = web.RouteTableDef()


async def _live(request: web.Request) -> list[Entry]:
    """A copy, which a thread can read while a turn goes on."""
    return (await watched_of(request)).session.live_entries


@routes.get(f"{SESSION}/changes/{{first:{POSITION}}}/{{last:{POSITION}}}")
async def change(request: web.Request) -> web.Response:
    live, first, last = await _live(request), int(request.match_info["first"]), int(request.match_info["last"])
    return web.json_response(await in_thread(lambda: changes.describe(live, first, last)))


@routes.get(f"{SESSION}/comparison")
async def two_runs(request: web.Request) -> web.Response:
    fork = (await watched_of(request)).session
    if not (id := comparison.parent_of(fork.live_entries)):
        return web.json_response(None)
    parent = (await request.app[HARNESS].watch(id)).session
    compared = await in_thread(lambda: comparison.compare(parent, fork))
    return web.json_response(compared and compared | {"parent": id})


@routes.get(f"{SESSION}/had-tool")
async def had_tool(request: web.Request) -> web.Response:
    session = (await watched_of(request)).session
    return web.json_response(experiments.had_tool(session, request.query.get("name", "")))


@routes.get(f"{SESSION}/items/{{index:{POSITION}}}/documents/{{number:{POSITION}}}")
async def document(request: web.Request) -> web.Response:
    live, index, number = await _live(request), int(request.match_info["index"]), int(request.match_info["number"])
    entry = unwrapped(live[index]) if index < len(live) else None
    parts = entry.parts if isinstance(entry, Prompt | ToolResult) else ()
    documents = [part for part in parts if isinstance(part, Document)]
    if number >= len(documents):
        raise web.HTTPNotFound
    return web.Response(body=documents[number].data, content_type="application/octet-stream")
