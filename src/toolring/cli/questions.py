"""Decide on the calls that wait, from the flags or by asking in the terminal."""

import json
import re
import sys
from collections.abc import Callable

from .._util import jsontext
from .._util.jsontext import Json, counted
from ..entries.pending import Decision, PendingCall
from ..errors import ConfigError
from ..schema.edits import fitted
from ..session import Session
from ..toolbox.files.lookalikes import visible_json
from . import keyboard
from .open_calls import questions_to_user, schema_for
from .terminal import say
from .transcript import spelt

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
MOST_LINES, MOST_CHARACTERS = 200, 20_000  # Of a preview, until the user asks for all of it.


class Questions:
    """One command's answers for a session. Its methods belong on the main thread, which gets Ctrl-C."""

    def __init__(self, session: Session, yes: bool, by: str | None) -> None:
        self._session, self._yes, self._by = session, yes, by
        self._always: set[str] = set()
        self._seen: set[str] = set()

    def begin_turn(self) -> None:
        """The calls that wait now were shown to the user when an earlier run stopped."""
        self._seen = {call.id for call in self._session.pending}

    def turn_to(self, session: Session) -> None:
        """Go on with another job of a map. What the user has allowed always stays allowed."""
        self._session = session
        if keyboard.is_there() and not self._yes:
            say(f"In {session.id}:", "dim")

    def decide(self, call: PendingCall, withdrawn: Callable[[], bool] = lambda: False) -> Decision | None:
        """None leaves the call waiting. `withdrawn` says that no answer is wanted any more."""
        # A call that may already have taken effect is approved unasked only once the user has seen it.
        if (self._yes or call.name in self._always) and (call.id in self._seen or not call.repeat):
            return Decision(True, by=self._by)
        if withdrawn() or not keyboard.is_there():
            return None
        with keyboard.asking():
            return self._ask_approval(call, withdrawn)
        return None

    def settle_approvals(self) -> bool:
        """Decide on the calls at which a run has stopped, and return whether any was decided."""
        is_decided = False
        for call in self._session.pending:
            if call.kind == "approval" and (decision := self.decide(call)):
                is_decided = True
                if decision.approved:
                    self._session.approve(call.id, arguments=decision.arguments, by=decision.by)
                else:
                    self._session.deny(call.id, decision.reason, by=decision.by)
        return is_decided

    def ask_for_results(self) -> bool:
        """Ask for the results of tools that have no function, and return whether any was given."""
        is_answered = False
        for call in questions_to_user(self._session) if keyboard.is_there() else ():
            with keyboard.asking():
                describe(call)
                while not (text := keyboard.ask("Your answer (Ctrl-D leaves it waiting): ")):
                    pass
                self._session.answer(call.id, text)
                is_answered = True
        return is_answered

    def _ask_approval(self, call: PendingCall, withdrawn: Callable[[], bool]) -> Decision:
        view = "" if describe(call, briefly=True) else " [v]iew all,"
        question = f"Allow it? [y]es, [n]o, [e]dit,{view} [a]lways for {call.name}: "
        while True:
            # A yes is the whole line: "a word first" and "yes but not that file" are none.
            line = keyboard.ask(question, withdrawn)
            if line.lower() in ("v", "view", "view all"):
                describe(call)
            if line.lower() in ("e", "edit") and (arguments := self._edited(call)) is not None:
                return Decision(True, arguments=arguments, by=self._by)
            if line.lower() in ("a", "always"):
                self._always.add(call.name)
            if line.lower() in ("y", "yes", "a", "always"):
                return Decision(True, by=self._by)
            if no := re.fullmatch(r"no?(?:[\s,:.]+(.*))?", line, re.IGNORECASE):
                reason = no[1] or keyboard.ask("Why not? The model will read it (optional): ", withdrawn)
                return Decision(False, reason, by=self._by)

    def _edited(self, call: PendingCall) -> Json | None:
        """Arguments that fit the tool. None: the user went back to the question."""
        from prompt_toolkit import PromptSession
        from prompt_toolkit.output import create_output

        say("Enter runs it with these arguments. Ctrl-C goes back.", "dim")
        editor = PromptSession[str]("Arguments: ", output=create_output(sys.stderr))
        text = visible_json(json.dumps(call.arguments, ensure_ascii=False))
        while True:
            try:
                text = editor.prompt(default=text)
                arguments, schema = arguments_from(text), schema_for(self._session, call)
                return arguments if schema is None else fitted(call.name, arguments, schema)
            except ConfigError as error:
                say(str(error), "red")
            except (KeyboardInterrupt, EOFError):
                return None


def arguments_from(text: str) -> Json:
    try:
        arguments = jsontext.loads(text)
    except ValueError as error:
        raise ConfigError(f"The arguments are not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise ConfigError('The arguments must be a JSON object, such as {"dollars": 40}.')
    return arguments


def describe(call: PendingCall, briefly: bool = False) -> bool:
    """Show what would run, and return whether that was all of it. Only a diff may stand in for long arguments."""
    say(f"? {call.id}: {visible_json(spelt(call, 100 if call.preview else None))}", "bold")
    whole = call.preview.rstrip("\n")
    shown = "\n".join(whole[:MOST_CHARACTERS].split("\n")[:MOST_LINES]) if briefly else whole
    for line in shown.split("\n") if shown else ():
        say(f"    {line}", DIFF_STYLES.get(line[:1]))
    if rest := whole[len(shown) :]:
        lines = counted(rest.removeprefix("\n").count("\n") + 1, "more line")
        say(f"  Not shown: {lines} ({counted(len(rest), 'character')}). Type v to view all.", "yellow")
    if call.note:
        say(f"  {' '.join(call.note.split())}", "yellow")
    elif call.repeat:  # A question that was stored before format 3 has no note.
        say("  The same call was made before, and its outcome is unknown. It may take effect twice.", "yellow")
    return not rest
