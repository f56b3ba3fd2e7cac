"""What the routes under /api/ share: reading a request, and finding its session and its agent."""

import functools
from typing import Any, TypeVar

import pydantic
from aiohttp import web

from .._util.threads import in_thread
from ..agent import Agent
from ..errors import ConfigError
from ..run_arguments import Asked
from ..session import Session
from .base import Base
from .harness import Harness
from .repeats import Route
from .watched import Watched

HARNESS = web.AppKey("harness", Harness)
SESSION = "/api/sessions/{id}"

Body = TypeVar("Body", bound=pydantic.BaseModel)


async def body_of(request: web.Request, form: type[Body]) -> Body:
    try:
        return form.model_validate_json(await request.read() or "{}")
    except pydantic.ValidationError as error:  # Without its own text, which would repeat a key.
        first = error.errors()[0]
        if isinstance(own := first.get("ctx", {}).get("error"), ConfigError):
            raise own from None
        raise ConfigError(f"{'.'.join(map(str, first['loc'])) or 'The request'}: {first['msg']}.") from None


async def watched_of(request: web.Request) -> Watched:
    return await request.app[HARNESS].watch(request.match_info["id"])


async def idle(request: web.Request) -> Watched:
    watched = await watched_of(request)
    watched.require_idle()
    watched.live.error = None
    return watched


def once(route: Route) -> Route:
    """Mark a route as an action, which a repeated request must not carry out again."""

    @functools.wraps(route)
    async def guarded(request: web.Request) -> web.Response:
        return await request.app[HARNESS].repeats.answer(request, route)

    return guarded


async def base_of(request: web.Request, session: Session) -> Base:
    return await in_thread(lambda: request.app[HARNESS].base(session))


async def agent_of(request: web.Request, session: Session) -> Agent:
    return request.app[HARNESS].agent(await base_of(request, session))


async def start(request: web.Request, watched: Watched, prompt: Asked) -> None:
    await request.app[HARNESS].start(watched, await base_of(request, watched.session), prompt)


def done(watched: Watched, value: Any = None) -> web.Response:
    watched.notify()
    return web.json_response(value)
