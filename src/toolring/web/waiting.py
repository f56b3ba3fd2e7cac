"""The routes for a call that waits: a decision on it, or its result. The turn then goes on, if it can.

It goes on as soon as no call needs approval, so an approved call does not wait for a deferred one.
"""

import contextlib

import pydantic
from aiohttp import web

from .._util import jsontext
from .._util.jsontext import Json
from .._util.threads import in_thread
from ..errors import ConfigError, SessionBusy, ToolringError
from .harness import Harness
from .routing import HARNESS, SESSION, body_of, once
from .standing import Standing
from .watched import Watched

PAGE_USER = "the page's user"  # The page has no login, so this is all that `decisions` can say of who it was.

routes = web.RouteTableDef()


class Decision(pydantic.BaseModel):
    call_id: str
    approve: pydantic.StrictBool
    reason: str = ""
    arguments: str | None = None  # JSON text, since JavaScript would round large numbers.
    always: pydantic.StrictBool = False


class Answer(pydantic.BaseModel):
    call_id: str
    text: str
    is_error: pydantic.StrictBool = False


@routes.post(SESSION + "/decide")
@once
async def decide(request: web.Request) -> web.Response:
    harness, decision = request.app[HARNESS], await body_of(request, Decision)
    watched = await harness.watch(request.match_info["id"])
    watched.require_idle()
    with watched.writing() as session:
        if decision.approve:
            edit = None if decision.arguments is None else _arguments_in(decision.arguments)
            await session.aapprove(decision.call_id, arguments=edit, always=decision.always, by=PAGE_USER)
        else:
            await session.adeny(decision.call_id, decision.reason, by=PAGE_USER)
        await _go_on(harness, watched)
    return web.json_response(None)


@routes.post(SESSION + "/answer")
@once
async def answer(request: web.Request) -> web.Response:
    """`queued` is true if a run holds the session, and takes the answer at its next step."""
    harness, given = request.app[HARNESS], await body_of(request, Answer)
    watched = await harness.watch(request.match_info["id"])
    if not given.text.strip():
        raise ConfigError("The answer is empty.")
    queued = watched.busy or watched.elsewhere
    with watched.writing() as session:
        await session.aanswer(given.call_id, given.text, is_error=given.is_error)
        await _go_on(harness, watched)
    return web.json_response({"queued": queued})


def _arguments_in(text: str) -> Json:
    try:
        arguments = jsontext.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise ConfigError('The arguments must be one JSON object, such as {"name": "value"}.')
    return arguments


async def _go_on(harness: Harness, watched: Watched) -> None:
    """The decision or the answer is stored by now, so a failure here is the turn's, and is shown as one."""
    watched.live.error = None
    if watched.busy or not Standing(watched.session).can_go_on:
        return
    try:
        with contextlib.suppress(SessionBusy):  # Another run has taken the turn up.
            await harness.start(watched, await in_thread(lambda: harness.base(watched.session)), None)
    except ToolringError as error:
        watched.live.error = str(error)
