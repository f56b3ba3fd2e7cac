"""Where the page cuts a session to fork it. Each position is one in `session.entries`, which has undone turns too."""

from ..entries import Accepted, Entry, StepClosed, Wiped
from ..errors import ConfigError
from ..messages import Prompt, Reply
from ..session import Session


def last_prompt(session: Session) -> tuple[int, Prompt]:
    """The latest prompt that was not wiped, after its position."""
    latest = next((entry for entry in reversed(session.live_entries) if isinstance(entry, Prompt | Wiped)), None)
    if not isinstance(latest, Prompt):
        raise ConfigError("There is no prompt to run again.")
    return _position(session, latest), latest


def end_of_step(session: Session, step: int) -> int:
    """The position after the reply that is the live entry `step`, and after its calls' results or its acceptance."""
    live = session.live_entries
    reply = live[step] if 0 <= step < len(live) else None
    if not isinstance(reply, Reply):
        raise ConfigError("There is no such step.")
    last: Entry | None = reply
    if step + 1 < len(live) and isinstance(live[step + 1], Accepted):
        last = live[step + 1]
    elif reply.calls:
        last = next((entry for entry in live[step:] if isinstance(entry, StepClosed)), None)
    return len(session.entries) if last is None else _position(session, last) + 1


def _position(session: Session, wanted: Entry) -> int:
    return next(at for at, entry in enumerate(session.entries) if entry is wanted)  # Others may be equal to it.
