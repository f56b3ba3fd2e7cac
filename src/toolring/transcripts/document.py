"""A working copy of a saved conversation, which a repair edits and which then takes its original shape again."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._util.jsontext import Json
from ..errors import ConfigError
from ..wires.forms import Record
from .log import Log, SavedForm
from .transcript import Transcript

MAX_NESTING = 200


def require(holds: object, place: str, complaint: str) -> None:
    if not holds:
        raise ConfigError(f"{place}: {complaint}.")


def are_blocks(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(b, dict) and isinstance(b.get("type"), str) for b in value)


@dataclass
class Document(Transcript):
    key: str | None  # Where the body has the list. None: there is no body, or it has bare text in place of a list.
    records: list[Record]  # The messages, and a log's other records.
    broken: list[Record]  # Those that held half of a surrogate pair, which the copy has lost.
    log: Log  # `items` are those of its items that no rewind has taken back.
    dropped: set[Record] = field(default_factory=set)
    followers: dict[Record, list[Record]] = field(default_factory=lambda: defaultdict(list))  # Put after each.

    @cached_property
    def messages(self) -> list[Record]:
        return [item.record for item in self.items]

    @property
    def is_log(self) -> bool:
        return isinstance(self.form, SavedForm) and self.form.is_log

    def require_messages(self) -> None:
        """Only an API that can keep the history takes a request with none."""
        require(self.items or self.form.types or self.is_log, "the conversation", "it holds no message")

    def add_after(self, place: Record, like: Record, message: Json) -> None:
        """Add a new message, wrapped as `like` is."""
        value = message
        if like.wrapper:
            kind = message.get("role") if like.value.get("type") == like.role else like.value.get("type")
            value = {**({"type": kind} if kind else {}), like.wrapper: message}
        self.followers[place].append(Record(like.index, like.place, value, like.wrapper))

    def move_after(self, place: Record, record: Record) -> None:
        self.dropped.add(record)
        self.followers[place].append(record)

    def rebuilt(self) -> Any:
        values = [
            one.value
            for record in self.records
            for one in [record] * (record not in self.dropped) + self.followers.get(record, [])
        ]
        return {**self.body, self.key: values} if self.key else self.body or values
