"""The routes that run something in a session, or steer or stop it: a turn, or a call by hand."""

import asyncio

import pydantic
from aiohttp import web

from .._util.threads import in_thread
from ..errors import ConfigError
from ..messages import Document, Text, ToolResult
from . import steering, view
from .routing import HARNESS, SESSION, base_of, body_of, done, idle, once, start, watched_of
from .standing import Standing

routes = web.RouteTableDef()


class Attached(pydantic.BaseModel):
    name: str
    data: pydantic.Base64Bytes


class Turn(pydantic.BaseModel):
    prompt: str | None = None
    documents: list[Attached] = []


class Unread(pydantic.BaseModel):
    id: str


class HandCall(pydantic.BaseModel):
    name: str
    arguments: str


@routes.post(SESSION + "/turn")
@once
async def take_turn(request: web.Request) -> web.Response:
    turn, watched = await body_of(request, Turn), await idle(request)
    if turn.prompt is not None and not turn.prompt.strip():
        raise ConfigError("The prompt is empty.")
    documents = [Document(one.data, name=one.name) for one in turn.documents]
    if unfit := next((one for one in documents if one.problem), None):
        raise ConfigError(f"{unfit.name} {unfit.problem}.")
    await start(request, watched, [*documents, turn.prompt or ""] if documents else turn.prompt)
    return done(watched)


@routes.post(SESSION + "/steer")
@once
async def steer(request: web.Request) -> web.Response:
    turn, watched = await body_of(request, Turn), await watched_of(request)
    is_read = await watched.session.asend(turn.prompt or "")
    # The turn may have ended while the text was on its way.
    if not (is_read or Standing(watched.session).waits_for) and await watched.session.aunread():
        base = await base_of(request, watched.session)
        if not watched.busy:
            await request.app[HARNESS].start(watched, base, None)
    return done(watched)


@routes.post(SESSION + "/unsend")
@once
async def unsend(request: web.Request) -> web.Response:
    wanted, watched = await body_of(request, Unread), await watched_of(request)
    text = next((text for text in await watched.session.aunread() if steering.id_of(text) == wanted.id), None)
    if text is None or not await watched.session.aunsend(text):
        raise ConfigError("That text no longer waits. If it is in the conversation, the model has it.")
    return done(watched, {"text": text})


@routes.post(SESSION + "/stop")
async def stop(request: web.Request) -> web.Response:
    await (watched := await watched_of(request)).stop()
    return done(watched)


@routes.post(SESSION + "/retry")
@once
async def retry(request: web.Request) -> web.Response:
    """Give up on the request that the model has not answered, and send it again."""
    watched = await watched_of(request)
    if not (watched.awaits_model and (turn := watched.task)):
        raise ConfigError("No request is waiting for the model.")
    await watched.stop()
    await asyncio.wait([turn])
    await start(request, watched, None)
    return done(watched)


@routes.post(SESSION + "/call")
@once
async def call_tool(request: web.Request) -> web.Response:
    call, watched = await body_of(request, HandCall), await idle(request)
    harness, base = request.app[HARNESS], await base_of(request, watched.session)
    chosen = harness.agent(base)
    if base.folder:  # The call may be the session's first work in it.
        with watched.writing():
            await in_thread(lambda: harness.model.remember(base))
    watched.require_idle()
    result = await watched.by_hand(chosen.acall(call.name, call.arguments, session=watched.session))
    if result is None:
        told = Text("The call was stopped. It may have taken effect, and a tool that blocks may still be running.")
        result = ToolResult("", call.name, (told,), is_error=True)
    return done(watched, view.result(result, view.LONG_TEXT))
