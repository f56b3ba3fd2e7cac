"""What people are shown of a journal. It differs from what the model is sent in two ways.

The words of an agent with `check_output` are left out until an `Accepted` entry gives them, and a call is shown as it
ran. Every stream and transcript reads its entries through this module.
"""

from dataclasses import replace

from .._util.jsontext import fingerprint
from ..messages import Call, Reply, Text
from . import Accepted, ChildEntry, Compacted, Entry, unwrapped


def is_held(entry: Entry) -> bool:
    return isinstance(inner := unwrapped(entry), Reply | Compacted) and inner.held


def shown(entry: Entry) -> Entry:
    """A held reply keeps only its calls. Its thinking goes too, since that may hold a draft of the answer."""
    match entry:
        case Reply(held=True):
            return replace(entry, parts=tuple(entry.calls), native=None)
        case Compacted(held=True):
            return replace(entry, summary=entry.summary and "(held back)")
        case ChildEntry() if is_held(entry):
            return replace(entry, entry=shown(entry.entry))
    return entry


def released(reply: Reply, accepted: Accepted) -> Reply:
    return replace(reply, parts=(Text(accepted.text),), native=None)


class ShownInOrder:
    """A run's entries for its stream. A held answer waits for the next entry, and has its text if that accepts it."""

    def __init__(self) -> None:
        self._answer: Reply | None = None

    def after(self, entry: Entry) -> list[Entry]:
        answer, self._answer = self._answer, None
        if answer and isinstance(entry, Accepted):
            return [released(answer, entry), entry]
        ready = [shown(answer)] if answer else []
        if isinstance(entry, Reply) and entry.held and not entry.calls:
            self._answer = entry
            return ready
        return [*ready, shown(entry)]


def was_changed(asked: Call, ran: Call) -> bool:
    """Whether a call ran otherwise than the model wrote it. A null for an argument that is left out is no change."""
    given = {name: value for name, value in asked.arguments.items() if value is not None or name in ran.arguments}
    return fingerprint([asked.name, given]) != fingerprint([ran.name, ran.arguments])
