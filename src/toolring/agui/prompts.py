"""The prompt that a request brings: a new one, or one in place of an earlier one, for an edit or to regenerate."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from .._util.jsontext import fingerprint
from ..entries import ByHand, CallStarted, Steered, Undone, unwrapped
from ..errors import ConfigError, SessionBusy
from ..messages import Attachment, Prompt, Text
from ..run_arguments import prompt_of
from ..session import Session
from ..tools.tool import Tool
from .history import ATTACHMENT, NEXT_PROMPT, current_entries, position_of, shown_text
from .request import Message, RunInput, content_of

MOST_TURNS_BACK = 200  # Each undo reads the whole conversation again.


@dataclass(frozen=True)
class Asked:
    parts: list[str | Attachment]
    id: str  # The same for each delivery of the request.
    replaces: int | None = None  # The position of the prompt that is taken back, with all that came after it.
    is_unchanged: bool = False

    def __post_init__(self) -> None:
        prompt_of(self.parts, self.id)  # An empty prompt or a broken image is refused before anything is stored.

    def stored_at(self, session: Session) -> int | None:
        """The position of its prompt, even if that turn was undone."""
        return next((at for at, e in enumerate(session.entries) if isinstance(e, Prompt) and e.id == self.id), None)


def asked_in(request: RunInput, session: Session) -> Asked | None:
    """None: the request only answers, or asks to go on."""
    if not request.messages or (last := request.messages[-1]).role != "user":
        return None
    if (position := position_of(last.id)) is None or position >= len(session.entries):
        return Asked(content_of(last), last.id, _dropped_prompt(request, session))
    entry = session.entries[position]
    if isinstance(entry, Steered) and last.content == shown_text(entry.prompt):
        return None
    if not isinstance(entry, Prompt):
        raise ConfigError("Only a message that began a turn can be edited.")
    id = f"{last.id}-again-{fingerprint(last.content)[:16]}"
    if last.content != shown_text(entry):
        return Asked(_edited(entry, last), id, position)
    if any(answer.status == "resolved" for answer in request.resume or ()):
        return None
    return Asked([part.text if isinstance(part, Text) else part for part in entry.parts], id, position, True)


def _dropped_prompt(request: RunInput, session: Session) -> int | None:
    """Some clients edit by cutting their history short, and adding a message with a new id.

    A page that is out of date also lacks the latest turns, but none of its messages names one that it lacks.
    """
    held = (one for one in reversed(request.messages) if one.role == "user" and position_of(one.id) is not None)
    metadata = next((message.metadata for message in held), None)
    position = position_of(metadata.get(NEXT_PROMPT)) if isinstance(metadata, dict) else None
    return position if position is not None and is_current(session, position) else None


def _edited(prompt: Prompt, message: Message) -> list[str | Attachment]:
    """A client has only a word for each attachment. Those whose line it has left are kept."""
    if not isinstance(message.content, str):
        return content_of(message)
    attachments = [part for part in prompt.parts if not isinstance(part, Text)]
    parts: list[str | Attachment] = []
    for line in message.content.split("\n"):
        if line == ATTACHMENT and attachments:
            parts.append(attachments.pop(0))
        elif parts and isinstance(parts[-1], str):
            parts[-1] += f"\n{line}"
        else:
            parts.append(line)
    return parts


def is_current(session: Session, position: int) -> bool:
    return any(at == position and isinstance(entry, Prompt) for at, entry in current_entries(session))


def before_taking_back(session: Session, position: int) -> Session:
    """The session while the prompt at `position` was still in it. Raises ConfigError if it has gone on without that.

    A process can die after it has undone some turns and before it has stored their new prompt. The request comes again.
    """
    if is_current(session, position):
        return session
    end = len(session.entries)
    while end and isinstance(session.entries[end - 1], Undone):
        end -= 1
    then = session.as_of(end)
    earlier, kept = ([at for at, _ in current_entries(one) if at < position] for one in (then, session))
    if not (is_current(then, position) and earlier == kept):
        raise ConfigError("That message is no longer in the conversation. Load the conversation again.")
    return then


def effects_since(session: Session, position: int, own_tools: Iterable[Tool]) -> list[str]:
    """What has happened from a position on that could happen twice, or would be lost, if its turns were run again.

    Any call that started counts, unless undo takes it back, or its tool is idempotent and neither writes nor asks.
    A child agent's tools are not known here, so its calls count.
    """
    harmless = {tool.name for tool in own_tools if tool.idempotent and not (tool.writes or tool.approval)}
    effects: dict[str, None] = {}
    for entry in (entry for at, entry in current_entries(session) if at >= position):
        if isinstance(entry, ByHand):
            effects["a change to files"] = None
        elif isinstance(started := unwrapped(entry), CallStarted) and not started.undoable:
            is_harmless = started is entry and started.call.name in harmless
            effects |= {} if is_harmless else {started.call.name: None}
    return list(effects)


@contextlib.asynccontextmanager
async def taken_back(session: Session, position: int | None) -> AsyncIterator[None]:
    """Undo the turns from a position on. They come back if the block fails to start the run that replaces them."""
    known, count = len(session.entries), 0
    later = [] if position is None else [entry for at, entry in current_entries(session) if at >= position]
    if sum(isinstance(entry, Prompt) for entry in later) > MOST_TURNS_BACK:
        raise ConfigError(f"Only the latest {MOST_TURNS_BACK} messages can be edited or regenerated.")
    try:
        while position is not None and is_current(session, position):
            await session.aundo()
            count += 1
            if not all(isinstance(entry, Undone) for entry in session.entries[known:]):
                raise SessionBusy(f"Session {session.id} has changed since the request came.")
        yield
    except Exception:
        for _ in range(count):
            await session.aredo()
        raise
