"""`toolring web`."""

import functools
import os
import shlex
import sys
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import click

from .._util.loops import wait_for
from ..agent import Agent
from ..errors import ConfigError
from ..mcp.client import noting_failures
from ..messages import Price
from ..providers.local.provider import DEFAULT_MODEL
from ..session import Session
from ..stores import open_store
from ..web.base import Base
from ..web.harness import Harness
from ..web.logs import Logs
from ..web.server import listen
from .provider_settings import values_of
from .settings import Settings, agent_for, agent_options, given_limits, limits_for, remember, settle
from .situation import has_worked_in_folder
from .terminal import say, stdout_kept_clear
from .toolkit import listed, require_known, switched_off, tools_for


@click.command()
@agent_options
@click.option("--session", "session_id", metavar="ID", help="Open this session first.")
@click.option(
    "--logs",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False),
    help="Show the logs of other programs in this folder and what they cost, read only, in place of the store.",
)
@click.option("-y", "--yes", is_flag=True, help="Approve every call that asks.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0, the default, is any free one.")
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
def web(
    session_id: str | None, store: str, logs: str | None, yes: bool, port: int, no_open: bool, **flags: Any
) -> None:
    """Watch the loop in a browser. The first line of output is the page's address."""
    with os.fdopen(os.dup(1), "w") as output, stdout_kept_clear():
        if logs:
            harness = harness_for_logs(logs, Price(*flags["price"]) if flags["price"] else None, session_id)
        else:
            harness = harness_for(flags, store, session_id, yes)
            harness.base(Session.open(store, session_id))  # So that a mistake in the flags shows here, not on the page.
        wait_for(listen(harness, port, not no_open, lambda url: print(url, file=output, flush=True)))


def harness_for_logs(folder: str, price: Price | None = None, first: str | None = None) -> Harness:
    """Nothing runs on this page, so its agent has no tools, and its model is never loaded."""
    if sys.stderr.isatty():
        say(f"Reading the logs in {folder}…", "dim")
    base = Base(Agent(DEFAULT_MODEL))
    return Harness(lambda session: base, Logs(folder, price), first)


def _folder_of(session: Session, for_new_sessions: str | None) -> str | None:
    """One page shows many sessions, and --dir must not move the work that they have begun to another place."""
    folder: str | None = session.remembered.get("folder", None if session.files else for_new_sessions)
    if folder and not Path(folder).is_dir():
        raise ConfigError(
            f"This session's folder, {folder}, is gone. Bring it back, or go on in another with "
            f"toolring chat --session {shlex.quote(session.id)} --dir FOLDER."
        )
    return folder


def harness_for(flags: dict[str, Any], store: str, first: str | None = None, yes: bool = False) -> Harness:
    """A page on which each session has the agent that it remembers, changed by the flags other than --dir."""

    @functools.cache
    def base_for(settings: Settings, web_asks: bool) -> Base:
        # Every tool is on the page, and those that the flags leave out begin switched off.
        with noting_failures() as failures:  # A server that wants a login gets a button on the page.
            tools = tools_for(replace(settings, web=True, without=()), store, web_asks)
            everything = listed(tools)
        if not any(failure.can_log_in for failure in failures):  # Otherwise some names are not known yet.
            require_known(settings.without, everything)
        values = {name: value for name, value in values_of(settings.provider_settings).items() if name != "api_key"}
        return Base(agent_for(settings, tools), switched_off(settings, everything), settings.folder, yes, values)

    def base(session: Session) -> Base:
        settings = replace(settle(flags, session.remembered, quiet=True), folder=_folder_of(session, flags["folder"]))

        def keep(model: str | None, price: Price | None) -> None:
            other = replace(settings, model=model or "", base_url=None, price=None, provider_settings=())
            kept = other if model else settings
            remember(session, replace(kept, price=astuple(price)) if price else kept)

        limits = functools.partial(limits_for, settings, given_limits(flags))
        return replace(base_for(settings, has_worked_in_folder(session)), remember=keep, limits_for=limits)

    return Harness(base, open_store(store), first)
