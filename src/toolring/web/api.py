"""The routes for a session as a whole: its news, its history, its bill and its exports."""

from dataclasses import asdict

import pydantic
from aiohttp import web

from .._util.threads import in_thread
from ..errors import ConfigError
from ..messages import Reply, Text
from . import experiments, forks, view
from .exchanges import is_foreign, shown
from .logs import Logs
from .read_only import why_read_only
from .routing import HARNESS, SESSION, agent_of, base_of, body_of, idle, once, start, watched_of
from .steering_replay import Replay, steering_in
from .watched import Watched

routes = web.RouteTableDef()


class Seen(pydantic.BaseModel):
    revision: int | None = None  # That of the session which the page showed when the action was chosen.


class Fork(pydantic.BaseModel):
    step: int | None = None  # The index of the last reply to keep.
    again: bool = False  # Leave out the last turn, and run its prompt again.


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ConfigError("A position is a whole number.")
    return int(text)


async def _unchanged(request: web.Request) -> Watched:
    seen, watched = await body_of(request, Seen), await idle(request)
    watched.require_unchanged(seen.revision)
    return watched


@routes.get("/api/sessions")
async def list_sessions(request: web.Request) -> web.Response:
    harness = request.app[HARNESS]
    found = await harness.store.sessions()
    return web.json_response([asdict(one) | {"running": harness.is_running(one.id)} for one in found])


@routes.post("/api/sessions")
async def new_session(request: web.Request) -> web.Response:
    return web.json_response({"id": (await request.app[HARNESS].watch(None)).session.id})


@routes.get(SESSION)
async def news(request: web.Request) -> web.Response:
    """The items from `after` on. Given the `version` that the page has, it first waits for a newer one."""
    watched, query = await watched_of(request), request.query
    if "version" in query:
        await watched.wait(query["version"])
    found = watched.news(_number(query.get("after", "0")), query.get("undone"))
    harness, session = request.app[HARNESS], watched.session
    if read_only := why_read_only(harness, watched):
        found |= {"can_go_on": False, "can_redo": False, "elsewhere": False}  # The other writer is the proxy.
    file = harness.store.file_of(session.id) if isinstance(harness.store, Logs) else None
    return web.json_response(found | {"settings": harness.settings_version, "read_only": read_only, "file": file})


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
    """A prompt that runs again gets the files that were uploaded since, and its steering text at the same steps.

    A fork shares a real folder with its parent, so the model's changes to it in that turn are taken back first.
    """
    harness, wanted, watched = request.app[HARNESS], await body_of(request, Fork), await watched_of(request)
    parent, prompt, kept = watched.session, None, {}
    end = len(parent.entries)
    if wanted.again:
        end, prompt = forks.last_prompt(parent)
        await harness.require_ready(await base_of(request, parent))  # Before any file changes.
        with watched.writing():
            kept = await parent.arewind_folder()
    elif wanted.step is not None:
        end = forks.end_of_step(parent, wanted.step)
    branch = await parent.afork(at=end)
    await branch.aremember(parent.remembered)  # The latest settings, and not those of that moment.
    notes: list[str] = []
    if prompt:
        before, turn = forks.split_at(parent, prompt)
        notes = await forks.carry_files_over(before, turn, branch)
        parts = [part.text if isinstance(part, Text) else part for part in prompt.parts]
        again = await harness.watch(branch.id)
        again.replay = Replay(again.session, steering_in(turn))
        await start(request, again, parts)
    return web.json_response({"id": branch.id, "kept": kept, "notes": notes})


@routes.delete(SESSION)
async def delete(request: web.Request) -> web.Response:
    with (watched := await _unchanged(request)).writing() as session:
        await session.adelete()
    request.app[HARNESS].forget(watched)
    return web.json_response(None)


@routes.get(SESSION + "/bill")
async def bill(request: web.Request) -> web.Response:
    session = (await watched_of(request)).session
    return web.json_response(await in_thread(lambda: asdict(request.app[HARNESS].costs.bill(session))))


@routes.get(SESSION + "/export")
async def export(request: web.Request) -> web.Response:
    exported = (await watched_of(request)).session.export(request.query.get("format", "markdown"))
    return web.Response(text=exported) if isinstance(exported, str) else web.json_response(exported)


@routes.get(SESSION + "/items/{index}")
async def item(request: web.Request) -> web.Response:
    harness, watched, index = request.app[HARNESS], await watched_of(request), _number(request.match_info["index"])
    live = watched.session.live_entries
    if index >= len(live):
        raise web.HTTPNotFound
    if isinstance(reply := live[index], Reply):
        if harness.mode == "logs" or is_foreign(reply, live[:index]):
            return web.json_response(await in_thread(lambda: harness.exchanges.as_passed(reply, harness.secrets)))
        provider = (await agent_of(request, watched.session)).models[0]
        return web.json_response(await harness.exchanges.describe(reply, live[:index], provider, harness.secrets))
    return web.json_response(view.detail(live, index))


@routes.get(SESSION + "/failure")
async def failure(request: web.Request) -> web.Response:
    watched = await watched_of(request)
    return web.json_response({"exchanges": shown(watched.failed, request.app[HARNESS].secrets)})


@routes.get(SESSION + "/misspelt")
async def misspelt(request: web.Request) -> web.Response:
    return web.json_response(experiments.misspell_an_id((await watched_of(request)).session))
