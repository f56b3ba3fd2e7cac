"""`toolring run`."""

import shlex
import sys
from dataclasses import asdict
from functools import partial
from typing import Any

import click

from .._util.home import default_store
from .._util.jsontext import Json
from ..agent import Agent
from ..entries import TurnLimits
from ..errors import ConfigError, SessionBusy
from ..messages import Attachment, Document, Image
from ..run_arguments import Asked
from ..session import Session
from ..stores import shown_store
from . import epilogs, leave_interrupted
from .answer_flags import Answers, answer_options
from .filters import label_option
from .inputs import piped_text
from .outcome import Outcome
from .questions import Questions, describe
from .settings import (
    agent_for,
    agent_options,
    given_limits,
    json_option,
    limits_for,
    queue_options,
    read_env_file,
    remember,
    settle,
    turn_options,
    without_limits,
)
from .terminal import say, show_json, stdout_kept_clear
from .toolkit import tools_for
from .turn import hand_over, take_turn

PENDING_KEYS = ("id", "name", "arguments", "kind", "preview", "note")
STOPPED_EARLY = 3


@click.command(epilog=epilogs.RUN)
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@agent_options
@turn_options
@label_option("Label the session.")
@click.option(
    "--image", "images", type=click.Path(exists=True, dir_okay=False), multiple=True, help="Attach a picture."
)
@click.option(
    "--document", "documents", type=click.Path(exists=True, dir_okay=False), multiple=True, help="Attach a PDF."
)
@answer_options
@click.option("--temporal", metavar="HOST:PORT", help="Hand the run to workers, and follow it.")
@queue_options
@click.option("--run-id", metavar="ID", help="With --temporal: a run with this id happens only once.")
@json_option
def run(
    words: tuple[str, ...],
    session_id: str | None,
    labels: dict[str, str],
    images: tuple[str, ...],
    documents: tuple[str, ...],
    store: str,
    yes: bool,
    by: str | None,
    approve: tuple[str, ...],
    edit: tuple[str, ...],
    deny: tuple[str, ...],
    reason: str,
    answer: tuple[str, ...],
    temporal: str | None,
    queue: str,
    namespace: str | None,
    run_id: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Do one task. Piped input joins the prompt. With no prompt, go on with --session.

    --json gives text, stop, steps, usage, cost, session and pending.
    """
    text = "\n\n".join(part for part in (" ".join(words), piped_text()) if part.strip())
    attachments: list[Attachment] = [*map(Image.open, images), *map(Document.open, documents)]
    prompt: Asked = [*attachments, text] if text or attachments else None
    if temporal is None and (run_id is not None or namespace or queue != "toolring"):
        raise click.UsageError("--run-id, --queue and --namespace need --temporal.")
    session_id = run_id if session_id is None else session_id
    answers = Answers(approve, edit, deny, answer, reason, by)
    if not session_id and (prompt is None or answers):
        need = (
            "--approve, --edit, --deny and --answer need --session." if answers else "Give a prompt, or --session ID."
        )
        raise click.UsageError(need)
    session = Session.open(store, session_id, labels=labels)
    if temporal is None:
        turn = partial(take_turn, *_agent_and_limits(session, prompt, store, flags))
    else:
        from ..workers.client import Workers

        read_env_file()  # So that a key in the prompt is masked before it is stored.
        _say_unused(flags | {"max_steps": None, "max_cost": None, "tool_choice": None})
        workers = Workers(temporal, store, queue=queue, namespace=namespace)
        turn = partial(hand_over, workers, run_id, given_limits(flags))
    answers.give_to(session)
    begun, interrupted = len(session.entries), False
    try:
        outcome = turn(session, prompt, Questions(session, yes, by), quiet=as_json)
    except KeyboardInterrupt:
        outcome, interrupted = Outcome.interrupted(session.entries[begun:]), True
    except SessionBusy as error:
        if not answer:
            raise
        raise SessionBusy(f"{error} The answer is kept, and the run that is going on takes it.") from None
    _report(outcome, session, as_json)
    if interrupted:
        leave_interrupted()
    sys.exit(0 if outcome.stop == "done" else STOPPED_EARLY)


def _agent_and_limits(session: Session, prompt: Asked, store: str, flags: Json) -> tuple[Agent, TurnLimits]:
    if prompt is None and not session.messages:
        raise ConfigError(f"Session {session.id} has nothing to go on with. Give a prompt.")
    settings = settle(flags, session.remembered)
    with stdout_kept_clear():
        agent = agent_for(without_limits(settings), tools_for(settings, store))
    remember(session, settings)
    return agent, limits_for(settings, given_limits(flags), session if prompt is None else None)


def _say_unused(flags: Json) -> None:
    options = click.get_current_context().command.params
    if unused := [option.opts[-1] for option in options if flags.get(option.name or "") not in (None, ())]:
        say(f"warning: not used, since workers go by their own flags: {', '.join(unused)}.", "yellow")


def flags_that_lead_back() -> list[str]:
    given = click.get_current_context().params
    usual = {"store": default_store(), "temporal": None, "queue": "toolring", "namespace": None}
    changed = {name: given[name] for name in usual if given.get(name, usual[name]) != usual[name]}
    return [word for name, value in changed.items() for word in (f"--{name}", shown_store(value))]


def _report(outcome: Outcome, session: Session, as_json: bool) -> None:
    command = shlex.join(["toolring", "run", "--session", session.id, *flags_that_lead_back()])
    pending = session.pending
    for call in pending if outcome.stop in ("approval", "waiting", "done") else ():
        describe(call)
    deferred = [call.id for call in pending if call.kind == "result"]
    answer = f" --answer {shlex.quote(deferred[0]) if len(deferred) == 1 else 'ID'}=TEXT" if deferred else ""
    if outcome.stop != "done":
        how = {"approval": " --approve ID (or --deny ID, or --yes)", "waiting": answer}.get(outcome.stop, "")
        say(f"Stopped: {outcome.reason} Go on with: {command}{how}", "yellow")
    elif deferred:
        say(f"Still under way. Give a result with: {command}{answer}", "yellow")
    if outcome.stop == "done" and outcome.reason:  # A call's outcome is unknown.
        say(outcome.reason, "yellow")
    say(f"{outcome.summary}; session {session.id}", "dim")
    if as_json:
        show_json(
            {
                "text": outcome.text,
                "stop": outcome.stop,
                "steps": outcome.steps,
                "usage": asdict(outcome.usage),
                "cost": outcome.cost,
                "session": session.id,
                **({"failed_servers": outcome.failed_servers} if outcome.failed_servers else {}),
                "pending": [{key: getattr(call, key) for key in PENDING_KEYS} for call in pending],
            }
        )
