"""What toolring's own databases can answer without reading a journal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from .base import MOST_ROWS, Listing

# A key, and then the fields of `Sums`. The key is a name, an id, a label's value or None, or for "day" a quarter's
# number. It is a database's row as it comes, since there may be one for each session.
Group = tuple[Any, ...]


@dataclass(frozen=True)
class Wanted:
    """A page of sessions. `Session.find` describes the fields."""

    prefix: str = ""
    words: Sequence[str] = ()
    limit: int = MOST_ROWS
    offset: int = 0
    ids: Sequence[str] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    before: float | None = None
    after: float | None = None
    failed: str | None = None
    order: Literal["updated", "cost"] = "updated"


@dataclass(frozen=True)
class Grouping:
    by: str  # "day", "model", "tool", "session" or "label".
    label_key: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    quarters: tuple[int, int] | None = None  # The first that counts, and the first that no longer does.
    prefix: str = ""  # Of the sessions' ids.

    @property
    def kind(self) -> str:
        return "tool" if self.by == "tool" else "model"


@runtime_checkable
class Summing(Protocol):
    """Each method returns None while the store is in an older format, which keeps neither labels nor sums."""

    async def select(self, wanted: Wanted) -> list[Listing] | None: ...

    async def sums(self, grouping: Grouping) -> list[Group] | None:
        """By session and with no `quarters`, sessions that have spent nothing are there too."""
