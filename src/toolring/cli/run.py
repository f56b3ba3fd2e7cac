"""`toolring run`."""

import shlex
import sys
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import click

from .._util.home import default_store
from .._util.jsontext import Json
from ..agent import Agent
from ..errors import ConfigError
from ..messages import Attachment, Document, Image
from ..result import Result, result_of
from ..run_arguments import Asked
from ..session import Session, journal_of
from ..stores import shown_store
from . import leave_interrupted
from .approvals import Approvals, describe
from .inputs import piped_text
from .settings import (
    agent_for,
    agent_options,
    given_limits,
    json_option,
    queue_options,
    read_env_file,
    remember,
    remembered,
    settle,
)
from .terminal import say, show_json, stdout_kept_clear
from .toolkit import tools_for
from .turn import hand_over, summary, take_turn

STOPPED_EARLY = 3


@click.command()
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@agent_options
@click.option("--session", "session_id", metavar="ID", help="Create or go on with this session.")
@click.option("--image", "images", type=click.Path(exists=True, dir_okay=False), multiple=True, help="Show it this.")
@click.option("--document", "documents", type=click.Path(exists=True, dir_okay=False), multiple=True, help="A PDF.")
@click.option("-y", "--yes", is_flag=True, help="Approve every call that asks.")
@click.option("--approve", metavar="ID", multiple=True, help="Approve this waiting call.")
@click.option("--deny", metavar="ID", multiple=True, help="Refuse this waiting call.")
@click.option("--reason", metavar="TEXT", default="", help="What the model is told with --deny.")
@click.option("--temporal", metavar="HOST:PORT", help="Hand the run to workers, and follow it.")
@queue_options
@click.option("--run-id", metavar="ID", help="With --temporal: a run with this id happens only once.")
@json_option
def run(
    words: tuple[str, ...],
    session_id: str | None,
    images: tuple[str, ...],
    documents: tuple[str, ...],
    store: str,
    yes: bool,
    approve: tuple[str, ...],
    deny: tuple[str, ...],
    reason: str,
    temporal: str | None,
    queue: str,
    namespace: str | None,
    run_id: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Do one task. Piped input joins the prompt. With no prompt, go on with --session."""
    text = "\n\n".join(part for part in (" ".join(words), piped_text()) if part.strip())
    attachments: list[Attachment] = [*map(Image.open, images), *map(Document.open, documents)]
    prompt: Asked = [*attachments, text] if text or attachments else None
    if temporal is None and (run_id is not None or namespace or queue != "toolring"):
        raise click.UsageError("--run-id, --queue and --namespace need --temporal.")
    session_id = run_id if session_id is None else session_id
    if not session_id and (prompt is None or approve or deny):
        need = "--approve and --deny need --session." if approve or deny else "Give a prompt, or --session ID."
        raise click.UsageError(need)
    if both := set(approve) & set(deny):
        raise click.UsageError(f"{min(both)} is both approved and denied.")
    session = Session.open(store, session_id)
    if temporal is None:
        turn = partial(take_turn, _agent(session, prompt, store, flags), given_limits(flags))
    else:
        from ..workers.client import Workers

        read_env_file()  # So that a key in the prompt is masked before it is stored.
        _say_unused(flags | {"max_steps": None, "max_cost": None})
        workers = Workers(temporal, store, queue=queue, namespace=namespace)
        turn = partial(hand_over, workers, run_id, given_limits(flags))
    for call_id in deny:
        session.deny(call_id, reason)
    for call_id in approve:
        session.approve(call_id)
    begun, interrupted = len(journal_of(session).entries), False
    try:
        result = turn(session, prompt, Approvals(yes), quiet=as_json)
    except KeyboardInterrupt:
        result, interrupted = result_of(session, "cancelled", journal_of(session).entries[begun:]), True
        result = replace(result, reason="it was interrupted.")
    _report(result, _flags_that_lead_back(), as_json)
    if interrupted:
        leave_interrupted()
    sys.exit(0 if result.stop == "done" else STOPPED_EARLY)


def _agent(session: Session, prompt: Asked, store: str, flags: Json) -> Agent:
    if prompt is None and not session.messages:
        raise ConfigError(f"Session {session.id} has nothing to go on with. Give a prompt.")
    settings = settle(flags, remembered(session))
    with stdout_kept_clear():
        agent = agent_for(settings, tools_for(settings, store))
    remember(session, settings)
    return agent


def _say_unused(flags: Json) -> None:
    options = click.get_current_context().command.params
    if unused := [option.opts[-1] for option in options if flags.get(option.name or "") not in (None, ())]:
        say(f"warning: not used, since workers go by their own flags: {', '.join(unused)}.", "yellow")


def _flags_that_lead_back() -> list[str]:
    given = click.get_current_context().params
    usual = {"store": default_store(), "temporal": None, "queue": "toolring", "namespace": None}
    changed = {name: given[name] for name in usual if given[name] != usual[name]}
    return [word for name, value in changed.items() for word in (f"--{name}", shown_store(value))]


def _report(result: Result, where: list[str], as_json: bool) -> None:
    session = result.session
    if result.stop != "done":
        command = shlex.join(["toolring", "run", "--session", session.id, *where])
        for asked in result.pending if result.stop == "approval" else ():
            describe(asked)
        answers = " --approve ID (or --deny ID, or --yes)" if result.stop == "approval" else ""
        say(f"Stopped: {result.reason} Go on with: {command}{answers}", "yellow")
    say(f"{summary(result)}; session {session.id}", "dim")
    if as_json:
        show_json(
            {
                "text": result.text,
                "stop": result.stop,
                "steps": result.steps,
                "usage": asdict(result.usage),
                "cost": result.cost,
                "session": session.id,
                "pending": [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in result.pending],
            }
        )
