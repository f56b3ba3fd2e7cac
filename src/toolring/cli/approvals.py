"""Answer approvals from the flags, or ask in the terminal."""

import asyncio
import contextlib
import re
import sys
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError

from .._util.jsontext import counted
from ..entries.pending import Decision, PendingCall
from ..session import Session
from ..toolbox.files.lookalikes import visible_json
from . import keyboard
from .terminal import say
from .transcript import spelt

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
MOST_LINES, MOST_CHARACTERS = 200, 20_000  # Of a preview, until the user asks for all of it.


class Approvals:
    """The run waits on its own thread, while the question is put on the one that reads its events."""

    def __init__(self, yes: bool) -> None:
        self._yes = yes
        self._always: set[str] = set()
        self._answers: dict[str, Future[Decision | None]] = {}  # By question. Either thread may be first.

    async def wait(self, asked: PendingCall) -> Decision | None:
        return await asyncio.wrap_future(self._answers.setdefault(asked.id, Future()))

    def answer(self, asked: PendingCall) -> None:
        answer = self._answers.setdefault(asked.id, Future())
        # A blanket yes does not cover a call that may already have taken effect, until the user has seen it.
        decision = self._decide(asked, blanket=not asked.repeat, withdrawn=answer.cancelled)
        with contextlib.suppress(InvalidStateError):  # The run was cancelled meanwhile.
            answer.set_result(decision)

    def answer_earlier(self, session: Session, seen: bool = True) -> None:
        """Decide the calls that an earlier run left waiting. `seen`: the user has been shown them."""
        for asked in session.pending:
            if asked.kind != "approval":
                continue
            if (decision := self._decide(asked, seen or not asked.repeat)) is None:
                self._answers[asked.id] = Future()
                self._answers[asked.id].set_result(None)
            elif decision.approved:
                session.approve(asked.id)
            else:
                session.deny(asked.id, decision.reason)

    def _decide(
        self, asked: PendingCall, blanket: bool, withdrawn: Callable[[], bool] = lambda: False
    ) -> Decision | None:
        if blanket and (self._yes or asked.name in self._always):
            return Decision(True)
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            return None
        with keyboard.asking():
            return self._put_question(asked, withdrawn)

    def _put_question(self, asked: PendingCall, withdrawn: Callable[[], bool]) -> Decision | None:
        _drop_typed_ahead()
        view = "" if describe(asked, briefly=True) else " [v]iew all,"
        try:
            while True:
                # A yes is the whole line: "a word first" and "yes but not that file" are none.
                line = _ask(f"Allow it? [y]es, [n]o,{view} [a]lways for {asked.name}: ", withdrawn)
                if line.lower() in ("v", "view", "view all"):
                    describe(asked)
                if line.lower() in ("a", "always"):
                    self._always.add(asked.name)
                if line.lower() in ("y", "yes", "a", "always"):
                    return Decision(True)
                if no := re.fullmatch(r"no?(?:[\s,:.]+(.*))?", line, re.IGNORECASE):
                    return Decision(False, no[1] or _ask("Why not? The model will read it (optional): ", withdrawn))
        except EOFError:
            say()
            return None
        except KeyboardInterrupt:
            say()
            raise


def describe(asked: PendingCall, briefly: bool = False) -> bool:
    """Show what would run, and return whether that was all of it. Only a diff may stand in for long arguments."""
    say(f"? {asked.id}: {visible_json(spelt(asked, 100 if asked.preview else None))}", "bold")
    whole = asked.preview.rstrip("\n")
    shown = "\n".join(whole[:MOST_CHARACTERS].split("\n")[:MOST_LINES]) if briefly else whole
    for line in shown.split("\n") if shown else ():
        say(f"    {line}", DIFF_STYLES.get(line[:1]))
    if rest := whole[len(shown) :]:
        lines = counted(rest.removeprefix("\n").count("\n") + 1, "more line")
        say(f"  Not shown: {lines} ({counted(len(rest), 'character')}). Type v to view all.", "yellow")
    if asked.repeat:
        say("  The same call was made before, and its outcome is unknown. It may take effect twice.", "yellow")
    return not rest


def _drop_typed_ahead() -> None:
    """What was typed before a call is shown is no answer to it."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _ask(question: str, withdrawn: Callable[[], bool]) -> str:
    """Raises EOFError if no answer will come, or none is wanted any more."""
    say(question, "bold", end="")
    while sys.platform != "win32" and not keyboard.has_line(keyboard.POLL_SECONDS):
        if withdrawn():
            raise EOFError
    return keyboard.read_line()
