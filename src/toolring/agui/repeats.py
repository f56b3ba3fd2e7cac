"""Tells a request that was delivered before from a new one, and finds the run that it started."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from .._util.claims import when_free
from ..entries import (
    ApprovalAsked,
    CallStarted,
    ChildEntry,
    Entry,
    Failed,
    LateResult,
    Stopped,
    Undone,
    Wiped,
    unwrapped,
)
from ..entries.stored_form import is_stored_form
from ..errors import ConfigError, SessionBusy
from ..messages import Prompt, Reply, ToolResult
from ..run_arguments import prompt_of
from ..session import Session
from .client_tools import stored_results
from .endings import OUTCOMES, ending_of
from .history import message_id, open_calls
from .interrupts import answered_at
from .prompts import Asked
from .request import RunInput

PATIENCE_SECONDS = 5  # How long a request waits for another one to start its run.
RIVAL_SECONDS = 1  # How long a request that holds the session may take to show that it is the same as this one.

# After an answer, each of these shows that a run has taken it up.
TakenUp = CallStarted | ToolResult | LateResult | ApprovalAsked | ChildEntry | Stopped | Failed


@contextlib.asynccontextmanager
async def one_at_a_time(session: Session) -> AsyncIterator[None]:
    """For requests that write before they run, in any process. The next finds this one stored, and its run begun."""
    name = f"{session.id}\nresume"  # No session has this name, since an id is printable.
    async with contextlib.AsyncExitStack() as held:
        try:
            await when_free(
                lambda: held.enter_async_context(session.store.claim(name)), patience=PATIENCE_SECONDS, pause=0.02
            )
        except SessionBusy:
            raise SessionBusy(f"Another request is answering session {session.id}.") from None
        yield


async def delivered_at(request: RunInput, asked: Asked | None, session: Session) -> int | None:
    """The position of the last entry that this request stored before. None: it has something new to ask."""
    positions, answers = [], stored_results(request, session)
    if asked:
        if (at := asked.stored_at(session)) is None:
            return None
        stored = session.entries[at]
        if not (isinstance(stored, Prompt) and is_stored_form(stored, prompt_of(asked.parts))):
            raise ConfigError(f"The id {asked.id!r:.100} is that of another message. Give each message its own.")
        if asked.replaces is not None:  # Its answers were to calls that it took back.
            return at
        positions.append(at)
    if request.resume:
        if (at := answered_at(session, request.resume)) is None:
            return None
        answers.append(at)
    # An answer may be stored with no run yet: staff gave it, or the process died.
    if answers and not (
        await session.arefresh() or any(isinstance(e, TakenUp) for e in session.entries[max(answers) :])
    ):
        return None
    return max(positions + answers, default=None)


async def delivered_meanwhile(request: RunInput, asked: Asked | None, session: Session) -> int | None:
    """Whoever took the session first may be another delivery of this request, which has yet to store it."""
    deadline = time.monotonic() + RIVAL_SECONDS
    while time.monotonic() < deadline:
        await session.arefresh()
        if (earlier := await delivered_at(request, asked, session)) is not None:
            return earlier
        # A message that came with answers is stored only once their calls have ended.
        is_answered = request.resume and answered_at(session, request.resume) is not None
        if is_answered and open_calls(session) and await session.arefresh():
            deadline = time.monotonic() + RIVAL_SECONDS
        await asyncio.sleep(0.05)
    return None


async def asks_to_go_on(request: RunInput, session: Session, start: int) -> bool:
    """Whether a request whose answers were stored at `start` was written after their run had failed.

    The protocol's client sends its answers again until a run succeeds. It then holds a message from that run, unless
    the run left none, as when its first call was refused for a login.
    """
    held = {message.id for message in request.messages}
    if any(message_id(position) in held for position in range(start + 1, len(session.entries))):
        return True
    is_running = await session.arefresh()
    return not is_running and ending_of(session) not in OUTCOMES and not any(map(_is_message, session.entries[start:]))


def _is_message(entry: Entry) -> bool:
    return isinstance(unwrapped(entry), Prompt | Reply | ToolResult)


def end_of_run(session: Session, start: int) -> int | None:
    """The position after the run that was going on at `start`. None: nothing shows that it is over.

    A run that failed and left no message counts as one with the next, which the same request may have started.
    """
    has_message = _is_message(session.entries[start])
    for position, entry in enumerate(session.entries[start + 1 :], start + 1):
        has_message = has_message or _is_message(entry)
        if isinstance(entry, Stopped) or (isinstance(entry, Failed) and has_message):
            return position + 1
        if isinstance(entry, Prompt | Undone | Wiped):  # Its process died.
            return position
    return None
