"""What a file holds beyond one list of messages: the turns that were taken back, compactions, and other requests."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from .._util.jsontext import Json, clean
from ..wires.forms import Form, Item, Receipt, Record

LATEST_TIME = 2**33  # The year 2242. Python cannot show a much later one.
ADDED_CONTEXT = ("<", "# AGENTS.md", "Caveat: ")  # How the messages begin that a program writes in the user's name.


@dataclass
class Log:
    items: list[Item] = field(default_factory=list)  # In the order in which they were sent.
    # An item after a rewind, and the index of the one that it follows. That is -1 if it starts afresh.
    rewinds: dict[Item, int] = field(default_factory=dict)
    # An item that replaces all before it, and the items that were kept after it. None: what was kept is encrypted.
    compactions: dict[Item, list[Item] | None] = field(default_factory=dict)
    side_requests: list[Receipt] = field(default_factory=list)  # Those of sub-agents, advisors and summaries.
    session: str = ""  # The id by which other logs name this one.
    parent: str = ""  # For a sub-agent's log, the session that it worked for.
    forked_from: str = ""
    folder: str = ""  # The program's working directory.
    mentioned: set[str] = field(default_factory=set)  # The sub-agents that it names, which have logs of their own.
    agent: str = ""  # The name by which its parent mentions it.

    @property
    def receipts(self) -> list[Receipt]:
        steps = dict.fromkeys(item.receipt for item in self.items if item.receipt)
        return [one for one in (*steps, *self.side_requests) if one.is_billed]

    @property
    def standing(self) -> list[Item]:
        """The items that no rewind has taken back."""
        items, at = [], len(self.items) - 1
        while at >= 0:
            items.append(item := self.items[at])
            at = self.rewinds.get(item, at - 1)
        return items[::-1]

    @property
    def current(self) -> list[Item]:
        """The history that the program would send next. A summary that cannot be read replaces nothing."""
        items: list[Item] = []
        for item in self.standing:
            if (kept := self.compactions.get(item)) is None:
                items.append(item)
            else:
                items = [item, *kept]
        return items


class SavedForm(Form):
    """A form that no API takes. One record that shows it settles the form of the whole file."""

    is_log = False  # A program appends to it as it runs, so it has records that are no messages, and may be cut off.

    @abstractmethod
    def read(self, records: Sequence[Record]) -> Log:
        """Raises ConfigError if a record is not of this form. A log passes over what it does not know."""

    def decode(self, record: Record) -> Item:
        raise NotImplementedError("A record of a saved form has its meaning only among the others.")


def object_in(holder: object, *keys: str) -> Json:
    """The object at this path, or an empty one."""
    for key in keys:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def string_in(holder: Json, *keys: str) -> str:
    """The first of these fields that holds some text."""
    return clean(next((value for key in keys if isinstance(value := holder.get(key), str) and value), ""))


def time_in(holder: Json) -> float | None:
    try:
        at = datetime.fromisoformat(string_in(holder, "timestamp", "createdAt")).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
    return at if 0 <= at < LATEST_TIME else None
