"""The routes for a session's virtual files."""

from aiohttp import web

from ..toolbox import aupload
from .routing import SESSION, idle, watched_of

routes = web.RouteTableDef()


@routes.get(SESSION + "/files")
async def list_files(request: web.Request) -> web.Response:
    files = (await watched_of(request)).session.files
    return web.json_response([{"path": path, "bytes": len(files[path])} for path in sorted(files)])


@routes.get(SESSION + "/file")
async def download(request: web.Request) -> web.Response:
    content = (await watched_of(request)).session.files.get(request.query.get("path", ""))
    if content is None:
        raise web.HTTPNotFound
    return web.Response(body=content, content_type="application/octet-stream")


@routes.put(SESSION + "/file")
async def upload(request: web.Request) -> web.Response:
    """A file with other content is replaced only with `replace` in the query. Otherwise `stored` is false."""
    content, watched, path = await request.read(), await idle(request), request.query.get("path", "")
    if "replace" not in request.query and watched.session.files.get(path, content) != content:
        return web.json_response({"stored": False})
    with watched.writing() as session:
        await aupload(session, path, content)
    return web.json_response({"stored": True})
