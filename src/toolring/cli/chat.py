"""`toolring chat`."""

import re
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

import click

from ..agent import Agent
from ..entries import TurnLimits
from ..entries.open_step import open_step
from ..errors import ConfigError, ToolringError
from ..messages import Prompt
from ..session import Session
from . import INTERRUPTED, epilogs, keyboard
from .cost import show_bill
from .filters import label_option
from .inputs import piped_lines
from .questions import Questions, describe
from .run import STOPPED_EARLY
from .sessions import report_redo, report_undo
from .settings import agent_for, agent_options, given_limits, limits_for, remember, settle, turn_options, without_limits
from .terminal import say, show
from .toolkit import listed, tools_for
from .tools import show_tools
from .turn import take_turn

HELP = {
    "/undo": "take back the last turn, files and conversation together",
    "/redo": "take back the last /undo",
    "/wipe": "clear the conversation and the virtual files; /undo brings them back",
    "/continue": "go on with a turn that stopped early",
    "/answer": "with ID TEXT, give a waiting call its result and go on; alone, list those calls",
    "/tools": "list the tools",
    "/cost": "show what this session has cost, and why",
    "/help": "show this",
    "/exit": "leave, as does Ctrl-D. Ctrl-C stops the turn and keeps the chat",
}
COMMAND = re.compile(r"/[^/\s]*(\s|$)")  # A first word with a second slash in it is a path.
ESCAPE = "To begin a prompt with a slash, type two."


@click.command(epilog=epilogs.CHAT)
@agent_options
@turn_options
@label_option("Label the session.")
def chat(session_id: str | None, labels: dict[str, str], store: str, yes: bool, by: str | None, **flags: Any) -> None:
    """Talk with the agent, turn after turn.

    It takes /undo, /redo, /wipe, /continue, /answer, /tools, /cost, /help and /exit.
    """
    session = Session.open(store, session_id, labels=labels)
    settings = settle(flags, session.remembered)
    tools = tools_for(settings, store)
    agent, questions = agent_for(without_limits(settings), tools), Questions(session, yes, by)
    say(f"session {session.id}; /help lists the commands", "dim")
    if open_step(session.live_entries):
        say("The last turn stopped early. /continue goes on with it.", "yellow")
    status = 0
    typed_ahead = deque[str]()  # Commands that were typed during a turn.
    for line in _lines(session, typed_ahead):
        command = line.lower() if COMMAND.match(line) else None
        try:
            if command in ("/exit", "/quit"):
                break
            if command and command.split()[0] == "/answer" and command != "/answer":
                _answer(session, line)
                command = "/continue"
            if command in (None, "/continue"):
                remember(session, settings)
                prompt = None if command else _unescaped(line)
                session.refresh()
                limits = limits_for(settings, given_limits(flags), session if command else None)
                status = _turn(agent, limits, session, prompt, questions, typed_ahead)
            else:
                _obey(command, session, tools)
        except ToolringError as error:
            say(f"error: {error}", "red")
            status = 1
        except KeyboardInterrupt:
            say("\nStopped: it was interrupted. /continue goes on.", "yellow")
            status = INTERRUPTED
    if status and not sys.stdin.isatty():  # A person has seen how the last turn ended; a script has not.
        sys.exit(status)


def _unescaped(line: str) -> str:
    return line[1:] if line.startswith("//") else line


def _answer(session: Session, line: str) -> None:
    if len(words := line.split(maxsplit=2)) < 3:
        raise ConfigError("Write /answer ID TEXT. /answer alone lists the calls that wait for a result.")
    session.answer(words[1], words[2])


def _turn(
    agent: Agent, limits: TurnLimits, session: Session, prompt: str | None, questions: Questions, commands: deque[str]
) -> int:
    def hear(line: str) -> None:
        if COMMAND.match(line):
            commands.append(line)
            return
        try:
            session.send(_unescaped(line))
        except ToolringError as error:
            say(f"error: that line was not sent: {error}", "red")

    while True:
        with keyboard.listening(hear):
            outcome = take_turn(agent, limits, session, prompt, questions)
        if outcome.stop == "waiting":
            say(f"Stopped: {outcome.reason} /answer ID TEXT gives it, and a prompt goes on without it.", "yellow")
        elif outcome.stop != "done":
            say(f"Stopped: {outcome.reason} /continue goes on.", "yellow")
        say(outcome.summary, "dim")
        if outcome.stop != "done":
            return STOPPED_EARLY
        if not session.unread():
            return 0
        prompt = None  # Text came during the last reply, and has no answer yet.


def _obey(command: str, session: Session, tools: list[Any]) -> None:
    match command:
        case "/undo":
            report_undo(session.undo())
        case "/redo":
            report_redo(session.redo())
        case "/wipe":
            session.wipe()
            show("Wiped. /undo brings it back.")
        case "/answer":
            session.refresh()
            for call in (deferred := [call for call in session.pending if call.kind == "result"]):
                describe(call)
            if not deferred:
                say("No call waits for a result.")
        case "/tools":
            show_tools(listed(tools))
        case "/cost":
            show_bill(session.bill())
        case "/help":
            for name, meaning in HELP.items():
                show(f"{name:<10} {meaning}")
            show(f"A line that you enter during a turn steers it. {ESCAPE}")
        case _:
            name = command.split()[0]
            if name in HELP:
                raise ConfigError(f"{name} takes nothing after it. {ESCAPE}")
            raise ConfigError(f"There is no command {name}. There are {', '.join(HELP)}. {ESCAPE}")


def _lines(session: Session, typed_ahead: deque[str]) -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from piped_lines()
        return
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import InMemoryHistory

    # The history comes from the store, so that deleting a session leaves no copy of its prompts.
    others = Session.find(session.store, limit=200)
    earlier = [one.title for one in reversed(others) if one.title and one.id != session.id]
    own = [entry.text for entry in session.entries if isinstance(entry, Prompt)]
    editor = PromptSession[str](
        history=InMemoryHistory([*earlier, *own]),
        completer=WordCompleter(list(HELP), sentence=True),
        complete_while_typing=False,
    )
    while True:
        try:
            line = typed_ahead.popleft() if typed_ahead else editor.prompt("> ").strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if line:
            yield line
