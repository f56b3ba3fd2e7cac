"""Logging in to an MCP server from the page. The page opens the address in a tab, and then waits for the end."""

import asyncio
from typing import Any

import pydantic
from aiohttp import web

from .._util.threads import in_thread
from ..errors import ConfigError
from ..mcp.client import noting_failures
from .routing import HARNESS, SESSION, body_of

UNDER_WAY = web.AppKey("logins", dict[str, asyncio.Task[None]])  # The latest of each server, by its name.

routes = web.RouteTableDef()


class Login(pydantic.BaseModel):
    server: str


@routes.post(SESSION + "/login")
async def begin(request: web.Request) -> web.Response:
    harness, name = request.app[HARNESS], (await body_of(request, Login)).server
    session = (await harness.watch(request.match_info["id"])).session
    base = await in_thread(lambda: harness.base(session))
    with noting_failures() as failures:
        await base.agent.alist_tools(session=session)
    server = next((one.server for one in failures if one.can_log_in and one.server.name == name), None)
    if server is None:  # As when the user has logged in from a terminal meanwhile.
        return web.json_response({"address": None})
    loop = asyncio.get_running_loop()
    address: asyncio.Future[str] = loop.create_future()
    if earlier := request.app[UNDER_WAY].get(name):  # Its tab may have been closed, and it may hold the port.
        earlier.cancel()
    login = asyncio.create_task(server.alogin(lambda url: loop.call_soon_threadsafe(address.set_result, url)))

    def tell_every_tab(ended: asyncio.Task[None]) -> None:
        if not (ended.cancelled() or ended.exception()):
            harness.note_login()

    login.add_done_callback(tell_every_tab)
    request.app[UNDER_WAY][name] = login
    either: list[asyncio.Future[Any]] = [address, login]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not address.done():
        await _ended(login)
    return web.json_response({"address": address.result() if address.done() else None})


@routes.post("/api/login-end")
async def end(request: web.Request) -> web.Response:
    if (login := request.app[UNDER_WAY].get((await body_of(request, Login)).server)) is None:
        raise ConfigError("No login to that server has begun.")
    return web.json_response({"done": await _ended(login)})


async def _ended(login: asyncio.Task[None]) -> bool:
    """False: a later login took its place. Raises LoginRequired if it failed."""
    await asyncio.wait([login])
    if not login.cancelled():
        login.result()
    return not login.cancelled()
