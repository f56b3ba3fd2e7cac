"""What a session has spent, and how its tools have fared, added up as its entries are appended.

The sums are kept for each quarter of an hour, so that they make up whole days in any time zone.
"""

import json
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._util.jsontext import clean
from ...entries import (
    SUPPLIED,
    ApprovalAsked,
    CallRevised,
    CallStarted,
    Charge,
    Decided,
    Entry,
    Forked,
    Labelled,
    LateResult,
    Redone,
    Remembered,
    Spent,
    StepClosed,
    Stopped,
    TurnLimits,
    Undone,
    unwrapped,
)
from ...messages import Price, Reply, ToolResult, Usage
from ...pricing.prices import Quote, bands, quote
from .carried import Carried, Piece

QUARTER = 900  # Seconds.
LONGEST_NAME = 200  # A model can make up a tool's name of any length.
# A host may report any count and a loaded entry any time, but the sums must fit in a database's integers.
MOST_TOKENS = 10**12
LATEST_TIME = 10**11
NEVER_SUMMED = CallStarted | Stopped | TurnLimits | Remembered | Labelled
OUT_OF_DATE = ""  # Stored in place of a tally that has to be made again from the journal.


class Account(NamedTuple):
    kind: str  # "model" or "tool". The models' sums make the total, and the tools' are shares of it.
    name: str
    quarter: int


class Sums(NamedTuple):
    requests: int = 0
    unknown: int = 0  # How many of the amounts that went into `dollars` were not known in whole.
    dollars: float = 0.0
    calls: int = 0
    failures: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(operator.add, self, other))


@dataclass(slots=True)
class Tally:
    """All that must be known of a journal to add up its next entries. Its size does not grow with the journal."""

    carried: Carried = field(default_factory=Carried)
    unapproved: list[str] = field(default_factory=list)  # The ids of the calls that were asked about, with no yes.
    at: float = 0  # The time of the latest entry that has one. A result has none.

    @classmethod
    def before(cls, entries: Sequence[Entry], stored: str | None) -> "Tally | None":
        """The stored tally, to add these entries to. None: it has to be made from the journal, with `of`."""
        if any(isinstance(entry, Undone | Redone) for entry in entries):
            return None
        try:
            pieces, model, unapproved, at = json.loads(stored or OUT_OF_DATE)
            return cls(Carried([Piece(*piece) for piece in pieces], model), unapproved, at)
        except (ValueError, TypeError):
            return None

    @classmethod
    def of(cls, journal: Iterable[Entry]) -> "Tally":
        (tally := cls()).add(journal)
        return tally

    def as_text(self) -> str:
        return json.dumps((self.carried.rows, self.carried.model, self.unapproved, self.at), separators=(",", ":"))

    def add(self, entries: Iterable[Entry], price: Price | None = None) -> dict[Account, Sums]:
        """What these entries add to the sums. `price` is for the requests whose price is unknown."""
        added: dict[Account, Sums] = {}
        for entry in entries:
            if isinstance(entry, Forked):  # It is always appended together with the copy that it ends.
                added.clear()
            elif not isinstance(entry, NEVER_SUMMED):
                at = getattr(unwrapped(entry), "at", None)
                self.at = at if at and 0 < at < LATEST_TIME else self.at
                for kind, name, sums in [*self._spent(entry, price), *self._called(entry)]:
                    account = Account(kind, stored_name(name), int(self.at // QUARTER))
                    added[account] = added[account].plus(sums) if account in added else sums
                self.carried.apply(entry)
        return added

    def _spent(self, entry: Entry, price: Price | None) -> Iterable[tuple[str, str, Sums]]:
        # A child agent's request is followed by a `Spent`, so its `ChildEntry` is not counted.
        if not isinstance(entry, Charge) or entry.source == SUPPLIED:
            return
        quoted = quote(entry, price)
        whole = _request(entry.usage, quoted.at_least, quoted.dollars is None)
        yield "model", entry.model, whole
        if not isinstance(entry, Spent):
            yield from (("tool", tool, sums) for tool, sums in self._shares(entry, quoted).items())
        elif entry.call_id:
            yield "tool", entry.purpose, whole

    def _shares(self, reply: Reply, quoted: Quote) -> dict[str, Sums]:
        """Each tool's share of a request. A result's place gives its price, because a cache holds a prefix."""
        usage = quoted.usage
        if usage and reply.context_tokens:  # The rest of the count is for the provider's own tools.
            usage = replace(usage, input_tokens=min(usage.input_tokens, reply.context_tokens))
        rates = bands(usage, quoted.price) if usage and quoted.price else []
        shares: dict[str, tuple[int, float]] = {}
        for tool, start, end in self.carried.results_in(reply.model, usage.input_tokens if usage else None):
            tokens, dollars = shares.get(tool, (0, 0.0))
            shares[tool] = tokens + end - start, dollars + _cost_of_first(end, rates) - _cost_of_first(start, rates)
        unknown = quoted.for_tokens is None
        return {tool: _request(Usage(tokens), dollars, unknown) for tool, (tokens, dollars) in shares.items()}

    def _called(self, entry: Entry) -> Iterable[tuple[str, str, Sums]]:
        """A call counts once it has its result. One that was not approved is no failure of its tool."""
        match unwrapped(entry):
            case ApprovalAsked(call=call):
                self.unapproved.append(call.id)
            case Decided() as decision:
                self.unapproved = [id for id in self.unapproved if id != decision.call_id]
                self.unapproved += [] if decision.approved else [decision.call_id]
            case StepClosed() if isinstance(entry, StepClosed):
                self.unapproved = []
            case (ToolResult(under_way=False) as result) | LateResult(result=result) | CallRevised(result=result):
                failed = result.is_error and result.call_id not in self.unapproved
                yield "tool", result.name, Sums(calls=1, failures=int(failed))


def changes_tally(entries: Sequence[Entry]) -> bool:
    return not all(isinstance(entry, NEVER_SUMMED) for entry in entries)


def only_outdates_tally(entries: Sequence[Entry]) -> bool:
    """An undo costs nothing, so the journal is read for the next entry only, however many undos come in a row."""
    return all(isinstance(entry, Undone | Redone) for entry in entries)


def sums_of_stored(entries: Sequence[Entry], length: int) -> tuple[Tally, dict[Account, Sums]]:
    """For a migration. If some of the `length` entries could not be read, the session's cost is unknown."""
    added = (tally := Tally()).add(entries)
    if len(entries) != length:
        account = Account("model", "", int(tally.at // QUARTER))
        added[account] = added.get(account, Sums()).plus(Sums(unknown=1))
    return tally, added


def stored_name(name: str) -> str:
    """PostgreSQL's text cannot hold a NUL."""
    return clean(name[:LONGEST_NAME]).replace("\0", "\ufffd")


def amounts(known: float, unknown: int) -> tuple[float | None, float]:
    """A listing's `dollars` and `known_dollars`."""
    known = round(known, 12)
    return None if unknown else known, known


def _request(usage: Usage | None, dollars: float, unknown: bool) -> Sums:
    if not math.isfinite(dollars):
        dollars, unknown = 0, True
    counts = (min(getattr(usage, name, 0), MOST_TOKENS) for name in Sums._fields if name.endswith("_tokens"))
    return Sums(1, int(unknown), float(dollars), 0, 0, *counts)


def _cost_of_first(tokens: int, rates: Sequence[tuple[int, float]]) -> float:
    dollars = 0.0
    for length, rate in rates:
        dollars += min(length, tokens) * rate
        tokens -= min(length, tokens)
    return dollars
