"""The routes for what the page chooses for every session: the model, keys, limits and tools."""

import functools
import os
import re
from dataclasses import asdict

import pydantic
from aiohttp import web

from .._util.jsontext import shorten
from .._util.keys import KEY_VARIABLES
from ..entries import DEFAULT_MAX_STEPS
from ..errors import ConfigError
from ..messages import Price
from ..providers.hosts import HOSTS
from ..providers.local.provider import DEFAULT_MODEL
from ..providers.transport.addresses import shown_url
from ..session import Session
from . import toolsets
from .base import Base
from .model_choice import custom_address
from .routing import HARNESS, SESSION, base_of, body_of, watched_of

# A comma is a decimal sign, except where it may separate thousands, as in 1,000.
DOLLARS = re.compile(r"\d+\.?|\d*\.\d+|0?,\d+|\d+,\d{1,2}", re.ASCII)
STEPS = re.compile(r"0*[1-9]\d{0,8}", re.ASCII)

routes = web.RouteTableDef()


def _dollars(given: object, what: str, example: float) -> float | None:
    """Read an amount as it was typed. None: the field is empty."""
    if not (typed := "" if given is None else str(given).strip()):
        return None
    if len(typed) > 30 or not DOLLARS.fullmatch(amount := typed.removeprefix("$")):
        raise ConfigError(f"{what} must be an amount of dollars, such as {example}, not {shorten(typed, 40)!r}.")
    return float(amount.replace(",", "."))


class Rates(pydantic.BaseModel):
    input: str = ""
    output: str = ""
    cache_read: str = ""
    cache_write: str = ""

    def as_price(self) -> Price | None:
        rates = [_dollars(typed, f"The {name.replace('_', ' ')} price", 2.5) for name, typed in self]
        if all(rate is None for rate in rates):
            return None
        if rates[0] is None or rates[1] is None:
            raise ConfigError("A price needs both the input and the output.")
        return Price(rates[0], rates[1], *rates[2:])


class Model(pydantic.BaseModel):
    model: str
    base_url: str = ""
    key: str | None = None
    price: Rates = Rates()


class KeyPlace(pydantic.BaseModel):
    provider: str
    base_url: str = ""


class Limits(pydantic.BaseModel):
    """A limit that is left out does not change."""

    max_steps: int = 1
    max_cost: float | None = None

    @pydantic.field_validator("max_steps", mode="plain")
    @classmethod
    def read_steps(cls, given: object) -> int:
        if not STEPS.fullmatch(typed := shorten(str(given).strip(), 40)):
            raise ConfigError(f"Max steps must be a whole number from 1 to 999999999, not {typed!r}.")
        return int(typed)

    @pydantic.field_validator("max_cost", mode="plain")
    @classmethod
    def read_budget(cls, given: object) -> float | None:
        return _dollars(given, "The budget", 0.05)


class ToolChoice(pydantic.BaseModel):
    name: str
    on: bool | None = None
    description: str | None = None  # Left out: no change. None: its own again.


async def _launched(request: web.Request) -> Base:
    return await base_of(request, Session())


@routes.put("/api/model")
async def choose_model(request: web.Request) -> web.Response:
    chosen = await body_of(request, Model)
    price = chosen.price.as_price()
    request.app[HARNESS].model.choose(chosen.model, chosen.base_url, chosen.key, price, await _launched(request))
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
            "keyless_fallbacks": harness.model.left_out(base),
            "prices": {name: asdict(price) for name, price in harness.model.prices_for(base.agent).items()},
            "embedded": DEFAULT_MODEL,
            "hosts": {
                name: {"url": host.url, "model": host.usual_model, "variable": host.key_variable}
                for name, host in HOSTS.items()
            },
            "pasted_keys": [(wire, shown_url(url)) for wire, url in harness.model.keys],
            "environment_keys": [name for name in KEY_VARIABLES if os.environ.get(name)],
            "is_ready": harness.is_ready(base),
            "loading": harness.model.loading,
            "watching_since": harness.watching_since,
            "max_steps": chosen.arguments["max_steps"] or DEFAULT_MAX_STEPS,
            "max_cost": chosen.arguments["max_cost"],
            "folder": base.folder or next((tool["folder"] for tool in tools["tools"] if tool["folder"]), None),
            **tools,
        }
    )
