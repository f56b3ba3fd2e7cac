"""`toolring chat`."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import click

from .._util.loops import wait_for
from ..agent import Agent
from ..errors import ToolringError
from ..messages import Prompt
from ..session import Session, journal_of
from . import INTERRUPTED
from .approvals import Approvals
from .cost import show_bill
from .inputs import piped_lines
from .run import STOPPED_EARLY
from .sessions import report_undo
from .settings import agent_for, agent_options, remember, remembered, settle
from .terminal import say, show
from .toolkit import listed, tools_for
from .tools import show_tools
from .turn import STOPS, summary, take_turn

HELP = {
    "/undo": "take back the last turn, files and conversation together",
    "/wipe": "clear the conversation and the virtual files; /undo brings them back",
    "/continue": "go on with a turn that stopped early",
    "/tools": "list the tools",
    "/cost": "show what this session has cost, and why",
    "/help": "show this",
    "/exit": "leave, as does Ctrl-D. Ctrl-C stops the turn and keeps the chat",
}


@click.command()
@agent_options
@click.option("--session", "session_id", metavar="ID", help="Create or go on with this session.")
@click.option("-y", "--yes", is_flag=True, help="Approve every call that asks.")
def chat(session_id: str | None, store: str, yes: bool, **flags: Any) -> None:
    """Talk with the agent, turn after turn."""
    session = Session.open(store, session_id)
    settings = settle(flags, remembered(session))
    tools = tools_for(settings, store)
    agent, approvals = agent_for(settings, tools), Approvals(yes)
    say(f"session {session.id}; /help lists the commands", "dim")
    if journal_of(session).conversation.open:
        say("The last turn stopped early. /continue goes on with it.", "yellow")
    status = 0
    for line in _lines(session):
        command = line.lower() if re.fullmatch(r"/\w+", line) else None
        try:
            if command in ("/exit", "/quit"):
                break
            if command in (None, "/continue"):
                remember(session, settings)
                status = _turn(agent, session, None if command else line, approvals)
            else:
                _obey(command, session, tools)
        except ToolringError as error:
            say(f"error: {error}", "red")
            status = 1
        except KeyboardInterrupt:
            say(f"\nStopped: {STOPS['cancelled']}. /continue goes on.", "yellow")
            status = INTERRUPTED
    if status and not sys.stdin.isatty():  # A person has seen how the last turn ended; a script has not.
        sys.exit(status)


def _turn(agent: Agent, session: Session, prompt: str | None, approvals: Approvals) -> int:
    result = take_turn(agent, session, prompt, approvals)
    if result.stop != "done":
        say(f"Stopped: {STOPS[result.stop]}. /continue goes on.", "yellow")
    say(summary(result), "dim")
    return 0 if result.stop == "done" else STOPPED_EARLY


def _obey(command: str, session: Session, tools: list[Any]) -> None:
    match command:
        case "/undo":
            report_undo(session.undo())
        case "/wipe":
            session.wipe()
            show("Wiped. /undo brings it back.")
        case "/tools":
            show_tools(listed(tools))
        case "/cost":
            show_bill(session.bill())
        case "/help":
            for name, meaning in HELP.items():
                show(f"{name:<10} {meaning}")
        case _:
            say(f"There is no command {command}. There are {', '.join(HELP)}.", "red")


def _lines(session: Session) -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from piped_lines()
        return
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import InMemoryHistory

    # The history comes from the store, so that deleting a session leaves no copy of its prompts.
    others = wait_for(journal_of(session).store.sessions())[:200]
    earlier = [one.title for one in reversed(others) if one.title and one.id != session.id]
    own = [entry.text for entry in journal_of(session).entries if isinstance(entry, Prompt)]
    editor = PromptSession[str](
        history=InMemoryHistory([*earlier, *own]),
        completer=WordCompleter(list(HELP), sentence=True),
        complete_while_typing=False,
    )
    while True:
        try:
            line = editor.prompt("> ").strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if line:
            yield line
