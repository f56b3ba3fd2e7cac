"""The flags that make an agent, what a session remembers of them, and the agent that they make."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import click

from .._util.home import default_store
from .._util.jsontext import Json
from .._util.keys import KEY_VARIABLES, mask_own_keys
from ..agent import Agent
from ..entries import TurnLimits
from ..messages import Price, Prompt
from ..providers.hosts import HOSTS
from ..providers.transport.addresses import bare_url, keys_in, require_whole
from ..session import Session
from .provider_settings import holds_secret, latest_of, set_option, values_of
from .situation import situation_hook
from .terminal import say

F = TypeVar("F", bound=Callable[..., Any])

MAY_HOLD_SECRET = re.compile(
    r"://[^/\s]*@|://\S*\?|://\S*/[\w=-]{24}|(key|token|secret|password|authorization)[=:]|bearer\s"
    r"|\s--?[\w-]*(key|token|secret|password)\s",
    re.IGNORECASE,
)
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True)
MODEL_FOR_KEY = {
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-6",
    "ANTHROPIC_AUTH_TOKEN": "anthropic:claude-sonnet-5-6",
    "OPENAI_API_KEY": "openai:gpt-6.2-sol",
    "GOOGLE_API_KEY": "gemini:gemini-4-hydrogen",
    "GEMINI_API_KEY": "gemini:gemini-4-hydrogen",
    **{host.key_variable: f"{name}:{host.usual_model}" for name, host in HOSTS.items()},
}


@dataclass(frozen=True)
class Settings:
    model: str = ""  # With its fallbacks, after commas.
    base_url: str | None = None
    system: str | None = None
    folder: str | None = None
    tools: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()
    web: bool = False
    without: tuple[str, ...] = ()
    max_steps: int | None = 40
    max_cost: float | None = None
    price: tuple[float, ...] | None = None
    provider_settings: tuple[str, ...] = ()  # Each is KEY=VALUE, as given to --set.


def rates_in(given: str) -> tuple[float, ...]:
    try:
        Price(*(rates := tuple(float(rate.strip(" $")) for rate in given.split(","))))
        return rates
    except (TypeError, ValueError):
        raise click.BadParameter("write input,output[,cache read,cache write], such as 2,10 or 2,10,0.1,2.5") from None


def _rates(ctx: click.Context, option: click.Parameter, given: str | None) -> tuple[float, ...] | None:
    return rates_in(given) if given else None


price_option = click.option(
    "--price", metavar="IN,OUT", callback=_rates, help="Dollars a million tokens; cache read and write may follow."
)
store_option = click.option(
    "--store", metavar="PATH_OR_URL", default=default_store, help="Where sessions are kept. [TOOLRING_HOME/sessions.db]"
)
json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    is_eager=True,  # Noted first, so that a mistake in another flag is printed as JSON too.
    callback=lambda ctx, option, given: ctx.meta.setdefault("json", given),
    help="Print one JSON value.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    return lambda command: functools.reduce(lambda done, option: option(done), reversed(options), command)


tool_options = together(
    click.option("--dir", "folder", type=FOLDER, help="Work in this real folder, not on virtual files."),
    click.option("--tools", type=FILE, multiple=True, help="Add the tools of this Python file."),
    click.option(
        "--mcp",
        metavar="X",
        multiple=True,
        callback=lambda ctx, option, given: tuple(str(Path(x).resolve()) if is_file(x) else x for x in given),
        help="Add the tools of an mcpServers file, a command or a URL.",
    ),
    click.option("--web/--no-web", default=None, help="Turn the three network tools on."),
    click.option("--without", metavar="NAME", multiple=True, help="Turn a tool off."),
)
agent_options = together(
    click.option(
        "-m",
        "--model",
        metavar="PROVIDER:NAME",
        multiple=True,
        callback=lambda ctx, option, given: ",".join(given) or None,
        help="Such as anthropic:claude-sonnet-5-6. Give more to fall back on.",
    ),
    click.option("--base-url", metavar="URL", help="The model's server."),
    set_option,
    click.option("--system", metavar="TEXT", help="A system prompt."),
    tool_options,
    click.option("--max-steps", type=click.IntRange(1), metavar="N", help="The most requests in a turn. [40]"),
    click.option("--max-cost", type=click.FloatRange(0), metavar="DOLLARS", help="The most to spend on a turn."),
    price_option,
    store_option,
)

turn_options = together(
    click.option("--session", "session_id", metavar="ID", help="Create or go on with this session."),
    click.option("--tool-choice", metavar="CHOICE", help="Force or forbid a call: required, a tool's name, or none."),
    click.option("-y", "--yes", is_flag=True, help="Approve every call that asks."),
    click.option("--by", metavar="NAME", help="Who is recorded as deciding on calls."),
)
queue_options = together(
    click.option("--queue", metavar="NAME", default="toolring", help="The workers' queue in Temporal. [toolring]"),
    click.option("--namespace", metavar="NAME", help="Temporal's namespace. [default]"),
)


def read_env_file() -> None:
    """Take provider keys, and nothing else: a base URL in a stranger's folder could send a key to them."""
    if not (path := Path(".env")).is_file():
        return
    import dotenv

    try:
        values = dotenv.dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not saved as UTF-8"
        say(f"warning: .env was not read: {reason}.", "yellow")
        return
    for name, value in values.items():
        if name.upper() in KEY_VARIABLES and value and "\0" not in value and not os.environ.get(name.upper()):
            os.environ[name.upper()] = value


def settle(flags: Json, earlier: Json, quiet: bool = False) -> Settings:
    """What the flags say, over what the session remembers, over the defaults."""
    read_env_file()
    given = {name: value for name, value in flags.items() if value is not None and value != ()}
    if given.get("model", earlier.get("model")) != earlier.get("model"):
        # They belong to the other model, whose server must not be sent this one's key.
        earlier = earlier | {"base_url": None, "price": None, "provider_settings": ()}
    if "provider_settings" in given:
        given["provider_settings"] = latest_of([*earlier.get("provider_settings", ()), *given["provider_settings"]])
    merged: Json = {
        name: tuple(value) if isinstance(value, list) else value for name, value in (earlier | given).items()
    }
    settings = Settings(**{field.name: merged[field.name] for field in fields(Settings) if field.name in merged})
    if settings.base_url and not quiet:  # The page opens all the same, since the address can be entered there.
        require_whole(settings.base_url, "Give --base-url again.")
    if "model" not in given:
        model, why = (settings.model, "as before in this session") if settings.model else _default_model()
        if not quiet:
            say(f"model: {model} ({why})", "dim")
        settings = replace(settings, model=model)
    return settings


def _default_model() -> tuple[str, str]:
    if model := os.environ.get("TOOLRING_MODEL"):
        return model, "from TOOLRING_MODEL"
    for variable, model in MODEL_FOR_KEY.items():
        if os.environ.get(variable):
            return model, f"because {variable} is set"
    from ..providers.local.provider import DEFAULT_MODEL

    return f"local:{DEFAULT_MODEL.removeprefix('local:')}", "no key is set; choose another with -m"


def remember(session: Session, settings: Settings) -> None:
    if settings.base_url:
        settings = replace(settings, base_url=bare_url(settings.base_url))
    if settings.system:
        settings = replace(settings, system=mask_own_keys(settings.system))
    safe = tuple(one for one in settings.mcp if is_file(one) or not _may_hold_secret(one))
    if safe != settings.mcp:
        say("An --mcp value may hold a secret, so the session will not remember it.", "dim")
        settings = replace(settings, mcp=safe)
    if secret := [name for name, value in values_of(settings.provider_settings).items() if holds_secret(value, name)]:
        say(f"--set {', '.join(secret)} may hold a secret, so the session will not remember it.", "dim")
        public = tuple(pair for pair in settings.provider_settings if pair.partition("=")[0] not in secret)
        settings = replace(settings, provider_settings=public)
    session.remember(asdict(settings))


def _may_hold_secret(server: str) -> bool:
    return bool(MAY_HOLD_SECRET.search(server)) or any(keys_in(word) for word in server.split() if "://" in word)


def agent_for(settings: Settings, tools: list[Any]) -> Agent:
    return Agent(
        settings.model.split(","),
        tools=tools,
        system=settings.system,
        max_steps=settings.max_steps,
        max_cost=settings.max_cost,
        price=Price(*settings.price) if settings.price else None,
        base_url=settings.base_url,
        before_request=situation_hook(settings.folder),
        **values_of(settings.provider_settings),
    )


def given_limits(flags: Json) -> TurnLimits:
    """Those of this very command. Unlike remembered ones, they replace the limits of a turn that has begun."""
    return TurnLimits(flags["max_steps"], flags["max_cost"], flags.get("tool_choice"))


def without_limits(settings: Settings) -> Settings:
    """An agent's own limits would cap every turn, so the commands give theirs with each run."""
    return replace(settings, max_steps=None, max_cost=None)


def limits_for(settings: Settings, given: TurnLimits, going_on_with: Session | None) -> TurnLimits:
    """What the flags say, over what the turn was begun with, over the settings."""
    entries = reversed(going_on_with.live_entries) if going_on_with else ()
    latest = next((entry for entry in entries if isinstance(entry, TurnLimits | Prompt)), None)
    had = latest if isinstance(latest, TurnLimits) else TurnLimits()
    costs = (given.max_cost, had.max_cost, settings.max_cost)
    max_cost = next((most for most in costs if most is not None), None)
    return replace(given, max_steps=given.max_steps or had.max_steps or settings.max_steps, max_cost=max_cost)


def is_file(mcp: str) -> bool:
    return os.path.isfile(mcp)  # noqa: PTH113  (Path.is_file raises for a command that is too long for a name.)
