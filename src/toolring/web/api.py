"""The routes under /api/. Each parses, calls the harness or the library, and answers in JSON."""

import asyncio
import functools
import os
import re
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

import pydantic
from aiohttp import web

from .._util.keys import KEY_VARIABLES
from .._util.threads import in_thread
from ..agent import Agent
from ..entries import DEFAULT_MAX_STEPS
from ..errors import ConfigError
from ..messages import Document, Reply, Text, ToolResult
from ..providers.base import Provider
from ..providers.hosts import HOSTS
from ..providers.local.provider import DEFAULT_MODEL
from ..providers.transport.addresses import shown_url
from ..run_arguments import Asked
from ..session import Session
from ..toolbox import aupload
from . import experiments, forks, toolsets, view
from .exchanges import shown
from .harness import Base, Harness, custom_address
from .repeats import Route
from .standing import Standing
from .watched import Watched

HARNESS = web.AppKey("harness", Harness)
SESSION = "/api/sessions/{id}"
# A comma is a decimal sign, except where it may separate thousands, as in 1,000.
DOLLARS = re.compile(r"\d+\.?|\d*\.\d+|0?,\d+|\d+,\d{1,2}", re.ASCII)

routes = web.RouteTableDef()
Body = TypeVar("Body", bound=pydantic.BaseModel)


class Model(pydantic.BaseModel):
    model: str
    base_url: str = ""
    key: str | None = None


class KeyPlace(pydantic.BaseModel):
    provider: str
    base_url: str = ""


class Limits(pydantic.BaseModel):
    """A limit that is left out does not change."""

    max_steps: Annotated[int, pydantic.Field(ge=1)] = 1
    max_cost: Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)] | None = None

    @pydantic.field_validator("max_cost", mode="before")
    @classmethod
    def read_as_typed(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        if not given.strip():
            return None
        if not DOLLARS.fullmatch(amount := given.strip().removeprefix("$")):
            raise ConfigError(f"The budget must be an amount of dollars, such as 0.05, not {given[:40]!r}.")
        return float(amount.replace(",", "."))


class Seen(pydantic.BaseModel):
    revision: int | None = None  # That of the session which the page showed when the action was chosen.


class ToolChoice(pydantic.BaseModel):
    name: str
    on: bool | None = None
    description: str | None = None  # Left out: no change. None: its own again.


class Attached(pydantic.BaseModel):
    name: str
    data: pydantic.Base64Bytes


class Turn(pydantic.BaseModel):
    prompt: str | None = None
    documents: list[Attached] = []


class Fork(pydantic.BaseModel):
    step: int | None = None  # The index of the last reply to keep.
    again: bool = False  # Leave out the last turn, and run its prompt again.


class HandCall(pydantic.BaseModel):
    name: str
    arguments: str


async def body_of(request: web.Request, form: type[Body]) -> Body:
    try:
        return form.model_validate_json(await request.read() or "{}")
    except pydantic.ValidationError as error:  # Without its own text, which would repeat a key.
        first = error.errors()[0]
        raise ConfigError(f"{'.'.join(map(str, first['loc'])) or 'The request'}: {first['msg']}.") from None


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ConfigError("A position is a whole number.")
    return int(text)


async def _watched(request: web.Request) -> Watched:
    return await request.app[HARNESS].watch(request.match_info["id"])


async def _idle(request: web.Request) -> Watched:
    watched = await _watched(request)
    watched.require_idle()
    watched.live.error = None
    return watched


async def _unchanged(request: web.Request) -> Watched:
    seen, watched = await body_of(request, Seen), await _idle(request)
    watched.require_unchanged(seen.revision)
    return watched


def once(route: Route) -> Route:
    """Mark a route as an action, which a repeated request must not carry out again."""

    @functools.wraps(route)
    async def guarded(request: web.Request) -> web.Response:
        return await request.app[HARNESS].repeats.answer(request, route)

    return guarded


async def _base(request: web.Request, session: Session) -> Base:
    return await in_thread(lambda: request.app[HARNESS].base(session))


async def _agent(request: web.Request, session: Session) -> Agent:
    return request.app[HARNESS].agent(await _base(request, session))


async def _launched(request: web.Request) -> Provider:
    return (await _base(request, Session())).agent.models[0]


async def _start(request: web.Request, watched: Watched, prompt: Asked) -> None:
    await request.app[HARNESS].start(watched, await _base(request, watched.session), prompt)


def _done(watched: Watched, value: Any = None) -> web.Response:
    watched.notify()
    return web.json_response(value)


@routes.get("/api/sessions")
async def list_sessions(request: web.Request) -> web.Response:
    harness = request.app[HARNESS]
    found = await harness.store.sessions()
    return web.json_response([asdict(one) | {"running": harness.is_running(one.id)} for one in found])


@routes.post("/api/sessions")
async def new_session(request: web.Request) -> web.Response:
    return web.json_response({"id": (await request.app[HARNESS].watch(None)).session.id})


@routes.put("/api/model")
async def choose_model(request: web.Request) -> web.Response:
    chosen = await body_of(request, Model)
    request.app[HARNESS].choose_model(chosen.model, chosen.base_url, chosen.key, await _launched(request))
    return web.json_response(None)


@routes.delete("/api/key")
async def forget_key(request: web.Request) -> web.Response:
    place = await body_of(request, KeyPlace)
    request.app[HARNESS].forget_key(place.provider, place.base_url, await _launched(request))
    return web.json_response(None)


@routes.put("/api/limits")
async def set_limits(request: web.Request) -> web.Response:
    request.app[HARNESS].change_limits((await body_of(request, Limits)).model_dump(exclude_unset=True))
    return web.json_response(None)


@routes.put("/api/tool")
async def change_tool(request: web.Request) -> web.Response:
    harness, choice = request.app[HARNESS], await body_of(request, ToolChoice)
    if choice.on is not None:
        harness.switch_tool(choice.name, choice.on)
    if "description" in choice.model_fields_set:
        harness.describe_tool(choice.name, choice.description)
    return web.json_response(None)


@routes.get(SESSION)
async def news(request: web.Request) -> web.Response:
    """The items from `after` on. Given the `version` that the page has, it first waits for a newer one."""
    watched, query = await _watched(request), request.query
    if "version" in query:
        await watched.wait(query["version"])
    found = watched.news(_number(query.get("after", "0")), query.get("undone"))
    return web.json_response(found | {"settings": request.app[HARNESS].settings_version})


@routes.get(SESSION + "/agent")
async def agent(request: web.Request) -> web.Response:
    harness, watched = request.app[HARNESS], await _watched(request)
    base = await _base(request, watched.session)
    chosen = harness.agent(base)
    tools = await toolsets.listing(
        base.agent, watched.session, functools.partial(harness.is_on, base), harness.descriptions
    )
    return web.json_response(
        {
            "model": chosen.model,
            "base_url": shown_url(harness.base_url if harness.provider else custom_address(chosen.models[0])),
            "embedded": DEFAULT_MODEL,
            "hosts": {
                name: {"url": host.url, "model": host.usual_model, "variable": host.key_variable}
                for name, host in HOSTS.items()
            },
            "pasted_keys": [(wire, shown_url(url)) for wire, url in harness.keys],
            "environment_keys": [name for name in KEY_VARIABLES if os.environ.get(name)],
            "loading": harness.loading,
            "watching_since": harness.watching_since,
            "max_steps": chosen.arguments["max_steps"] or DEFAULT_MAX_STEPS,
            "max_cost": chosen.arguments["max_cost"],
            "folder": base.folder,
            **tools,
        }
    )


@routes.post(SESSION + "/turn")
@once
async def take_turn(request: web.Request) -> web.Response:
    turn, watched = await body_of(request, Turn), await _idle(request)
    if turn.prompt is not None and not turn.prompt.strip():
        raise ConfigError("The prompt is empty.")
    documents = [Document(one.data, name=one.name) for one in turn.documents]
    if unfit := next((one for one in documents if one.problem), None):
        raise ConfigError(f"{unfit.name} {unfit.problem}.")
    await _start(request, watched, [*documents, turn.prompt or ""] if documents else turn.prompt)
    return _done(watched)


@routes.post(SESSION + "/steer")
@once
async def steer(request: web.Request) -> web.Response:
    turn, watched = await body_of(request, Turn), await _watched(request)
    is_read = await watched.session.asend(turn.prompt or "")
    # The turn may have ended while the text was on its way.
    if not (is_read or Standing(watched.session).waits_for) and await watched.session.aunread():
        base = await _base(request, watched.session)
        if not watched.busy:
            await request.app[HARNESS].start(watched, base, None)
    return _done(watched)


@routes.post(SESSION + "/stop")
async def stop(request: web.Request) -> web.Response:
    await (watched := await _watched(request)).stop()
    return _done(watched)


@routes.post(SESSION + "/retry")
@once
async def retry(request: web.Request) -> web.Response:
    """Give up on the request that the model has not answered, and send it again."""
    watched = await _watched(request)
    if not (watched.awaits_model and (turn := watched.task)):
        raise ConfigError("No request is waiting for the model.")
    await watched.stop()
    await asyncio.wait([turn])
    await _start(request, watched, None)
    return _done(watched)


@routes.post(SESSION + "/undo")
@once
async def undo(request: web.Request) -> web.Response:
    with (await _unchanged(request)).writing() as session:
        undone = await session.aundo()
    return web.json_response(undone and asdict(undone))


@routes.post(SESSION + "/redo")
@once
async def redo(request: web.Request) -> web.Response:
    with (await _unchanged(request)).writing() as session:
        redone = await session.aredo()
    return web.json_response(redone and asdict(redone))


@routes.post(SESSION + "/wipe")
@once
async def wipe(request: web.Request) -> web.Response:
    with (await _unchanged(request)).writing() as session:
        await session.awipe()
    return web.json_response(None)


@routes.post(SESSION + "/fork")
@once
async def fork(request: web.Request) -> web.Response:
    harness, wanted, watched = request.app[HARNESS], await body_of(request, Fork), await _watched(request)
    parent, prompt, kept = watched.session, None, {}
    end = len(parent.entries)
    if wanted.again:
        end, prompt = forks.last_prompt(parent)
        await harness.require_ready(await _base(request, parent))  # Before any file changes.
        with watched.writing():
            kept = await parent.arewind_folder()
    elif wanted.step is not None:
        end = forks.end_of_step(parent, wanted.step)
    branch = await parent.afork(at=end)
    await branch.aremember(parent.remembered)  # The latest settings, and not those of that moment.
    if prompt:
        parts = [part.text if isinstance(part, Text) else part for part in prompt.parts]
        await _start(request, await harness.watch(branch.id), parts)
    return web.json_response({"id": branch.id, "kept": kept})


@routes.delete(SESSION)
async def delete(request: web.Request) -> web.Response:
    with (watched := await _unchanged(request)).writing() as session:
        await session.adelete()
    request.app[HARNESS].forget(watched)
    return web.json_response(None)


@routes.get(SESSION + "/bill")
async def bill(request: web.Request) -> web.Response:
    session = (await _watched(request)).session
    return web.json_response(await in_thread(lambda: asdict(session.bill())))


@routes.get(SESSION + "/export")
async def export(request: web.Request) -> web.Response:
    exported = (await _watched(request)).session.export(request.query.get("format", "markdown"))
    return web.Response(text=exported) if isinstance(exported, str) else web.json_response(exported)


@routes.get(SESSION + "/items/{index}")
async def item(request: web.Request) -> web.Response:
    harness, watched, index = request.app[HARNESS], await _watched(request), _number(request.match_info["index"])
    live = watched.session.live_entries
    if index >= len(live):
        raise web.HTTPNotFound
    if isinstance(reply := live[index], Reply):
        provider = (await _agent(request, watched.session)).models[0]
        return web.json_response(await harness.exchanges.describe(reply, live[:index], provider, harness.secrets))
    return web.json_response(view.detail(live, index))


@routes.get(SESSION + "/failure")
async def failure(request: web.Request) -> web.Response:
    watched = await _watched(request)
    return web.json_response({"exchanges": shown(watched.failed, request.app[HARNESS].secrets)})


@routes.get(SESSION + "/files")
async def list_files(request: web.Request) -> web.Response:
    files = (await _watched(request)).session.files
    return web.json_response([{"path": path, "bytes": len(files[path])} for path in sorted(files)])


@routes.get(SESSION + "/file")
async def download(request: web.Request) -> web.Response:
    content = (await _watched(request)).session.files.get(request.query.get("path", ""))
    if content is None:
        raise web.HTTPNotFound
    return web.Response(body=content, content_type="application/octet-stream")


@routes.put(SESSION + "/file")
async def upload(request: web.Request) -> web.Response:
    content, watched = await request.read(), await _idle(request)
    with watched.writing() as session:
        await aupload(session, request.query.get("path", ""), content)
    return web.json_response(None)


@routes.post(SESSION + "/call")
@once
async def call_tool(request: web.Request) -> web.Response:
    call, watched = await body_of(request, HandCall), await _idle(request)
    chosen = await _agent(request, watched.session)
    watched.require_idle()
    result = await watched.by_hand(chosen.acall(call.name, call.arguments, session=watched.session))
    if result is None:
        told = Text("The call was stopped. It may have taken effect, and a tool that blocks may still be running.")
        result = ToolResult("", call.name, (told,), is_error=True)
    return _done(watched, view.result(result, view.LONG_TEXT))


@routes.get(SESSION + "/misspelt")
async def misspelt(request: web.Request) -> web.Response:
    return web.json_response(experiments.misspell_an_id((await _watched(request)).session))
