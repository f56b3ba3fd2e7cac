"""Tells a request that was delivered before from a new one, and finds the run that it started."""

from ..entries import ApprovalAsked, CallStarted, ChildEntry, Failed, Stopped, Undone, Wiped
from ..entries.stored_form import is_stored_form
from ..errors import ConfigError
from ..messages import Prompt, ToolResult
from ..run_arguments import prompt_of
from ..session import Session
from .approvals import answered_at
from .history import message_id
from .request import Message, RunInput, prompt_parts

# After an answer, each of these shows that a run has taken it up.
TakenUp = CallStarted | ToolResult | ApprovalAsked | ChildEntry | Stopped | Failed


def clients_message(request: RunInput, session: Session) -> Message | None:
    """The last message, if the user wrote it. A client that tries again ends its history with a prompt from us."""
    if not request.messages or (last := request.messages[-1]).role != "user":
        return None
    return last if all(last.id != message_id(position) for position in range(len(session.entries))) else None


def stored_at(message: Message, session: Session) -> int | None:
    """The position of the message's prompt, even if its turn was undone."""
    return next((at for at, e in enumerate(session.entries) if isinstance(e, Prompt) and e.id == message.id), None)


async def delivered_at(request: RunInput, session: Session) -> int | None:
    """The position of the last entry that this request stored before. None: it has something new to ask."""
    positions = []
    if message := clients_message(request, session):
        if (at := stored_at(message, session)) is None:
            return None
        stored = session.entries[at]
        if not (isinstance(stored, Prompt) and is_stored_form(stored, prompt_of(prompt_parts(message)))):
            raise ConfigError(f"The id {message.id!r:.100} is that of another message. Give each message its own.")
        positions.append(at)
    if request.resume:
        if (at := answered_at(session, request.resume)) is None:
            return None
        # An answer may be stored with no run yet: staff gave it, or the process died.
        if not (await session.arefresh() or any(isinstance(entry, TakenUp) for entry in session.entries[at:])):
            return None
        positions.append(at)
    return max(positions, default=None)


def has_seen_run(request: RunInput, session: Session, start: int) -> bool:
    """Whether the request holds a message from after `start`, and so was written after the one that was stored there.

    The protocol's client sends its answers again until a run succeeds, so this is how it asks to go on after an error.
    """
    held = {message.id for message in request.messages}
    return any(message_id(position) in held for position in range(start + 1, len(session.entries)))


def end_of_run(session: Session, start: int) -> int | None:
    """The position after the run that was going on at `start`. None: nothing shows that it is over."""
    for position, entry in enumerate(session.entries[start + 1 :], start + 1):
        if isinstance(entry, Stopped | Failed):
            return position + 1
        if isinstance(entry, Prompt | Undone | Wiped):  # Its process died.
            return position
    return None
