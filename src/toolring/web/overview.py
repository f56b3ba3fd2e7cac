"""The routes for all sessions together: where the page begins, and what they have cost."""

from dataclasses import asdict

from aiohttp import web

from .routing import HARNESS

MOST_DEAREST = 5

routes = web.RouteTableDef()


@routes.get("/api/start")
async def start(request: web.Request) -> web.Response:
    harness = request.app[HARNESS]
    return web.json_response({"mode": harness.mode, "running": harness.first_running()})


@routes.get("/api/total")
async def total(request: web.Request) -> web.Response:
    return web.json_response(await request.app[HARNESS].costs.total())


@routes.get("/api/overview")
async def overview(request: web.Request) -> web.Response:
    costs = request.app[HARNESS].costs
    groups = {by: list(map(asdict, await costs.groups(by))) for by in ("day", "model", "tool")}
    dearest = list(map(asdict, await costs.find("", "cost", MOST_DEAREST, 0)))
    return web.json_response({"total": await costs.total(), "notes": costs.notes, "dearest": dearest, **groups})


@routes.get("/api/causes")
async def causes(request: web.Request) -> web.Response:
    return web.json_response(await request.app[HARNESS].costs.causes())
