"""The routes for what the page chooses for every session: the model, keys, limits and tools."""

import functools
import os
import re
from typing import Annotated

import pydantic
from aiohttp import web

from .._util.keys import KEY_VARIABLES
from ..entries import DEFAULT_MAX_STEPS
from ..errors import ConfigError
from ..providers.base import Provider
from ..providers.hosts import HOSTS
from ..providers.local.provider import DEFAULT_MODEL
from ..providers.transport.addresses import shown_url
from ..session import Session
from . import toolsets
from .model_choice import custom_address
from .routing import HARNESS, SESSION, base_of, body_of, watched_of

# A comma is a decimal sign, except where it may separate thousands, as in 1,000.
DOLLARS = re.compile(r"\d+\.?|\d*\.\d+|0?,\d+|\d+,\d{1,2}", re.ASCII)


routes = web.RouteTableDef()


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


class ToolChoice(pydantic.BaseModel):
    name: str
    on: bool | None = None
    description: str | None = None  # Left out: no change. None: its own again.


async def _launched(request: web.Request) -> Provider:
    return (await base_of(request, Session())).agent.models[0]


@routes.put("/api/model")
async def choose_model(request: web.Request) -> web.Response:
    chosen = await body_of(request, Model)
    request.app[HARNESS].model.choose(chosen.model, chosen.base_url, chosen.key, await _launched(request))
    return web.json_response(None)


@routes.delete("/api/key")
async def forget_key(request: web.Request) -> web.Response:
    place = await body_of(request, KeyPlace)
    request.app[HARNESS].model.forget_key(place.provider, place.base_url, await _launched(request))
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


@routes.get(SESSION + "/agent")
async def agent(request: web.Request) -> web.Response:
    harness, watched = request.app[HARNESS], await watched_of(request)
    base = await base_of(request, watched.session)
    chosen = harness.agent(base)
    address = harness.model.base_url if harness.model.provider else custom_address(chosen.models[0])
    tools = await toolsets.listing(
        base.agent, watched.session, functools.partial(harness.is_on, base), harness.descriptions
    )
    return web.json_response(
        {
            "model": chosen.model,
            "base_url": shown_url(address),
            "embedded": DEFAULT_MODEL,
            "hosts": {
                name: {"url": host.url, "model": host.usual_model, "variable": host.key_variable}
                for name, host in HOSTS.items()
            },
            "pasted_keys": [(wire, shown_url(url)) for wire, url in harness.model.keys],
            "environment_keys": [name for name in KEY_VARIABLES if os.environ.get(name)],
            "loading": harness.model.loading,
            "watching_since": harness.watching_since,
            "max_steps": chosen.arguments["max_steps"] or DEFAULT_MAX_STEPS,
            "max_cost": chosen.arguments["max_cost"],
            "folder": base.folder,
            **tools,
        }
    )
