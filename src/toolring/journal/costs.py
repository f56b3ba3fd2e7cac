"""What all the sessions of a store have cost."""

from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from operator import attrgetter

from ..entries import labels_in
from ..errors import ConfigError
from ..messages import Price, Usage
from .labels import checked, checked_key
from .search import journals
from .stores.base import Store
from .stores.queries import Group, Grouping, Summing
from .stores.sums import LATEST_TIME, QUARTER, Account, Sums, Tally


@dataclass(slots=True)
class CostGroup:
    """What one day, model, tool, session or value of a label has cost.

    A tool's dollars are an estimate: its results' share of the requests that carried them, and its own requests if it
    is an agent.
    """

    key: str | None  # A day is YYYY-MM-DD. None: the sessions that lack the label.
    dollars: float | None  # None: some part is unknown.
    requests: int
    known_dollars: float  # The part of `dollars` that is known, even if the whole is not.
    usage: Usage
    calls: int | None = None  # Only a tool has these two.
    failures: int | None = None


async def costs(
    store: Store,
    by: str,
    since: date | None,
    before: date | None,
    labels: Mapping[str, str] | None,
    price: Price | None,
    prefix: str = "",
) -> list[CostGroup]:
    if not (isinstance(prefix, str) and prefix.isprintable()):
        raise ConfigError(f"prefix is the start of a session's id, not {prefix!r:.80}.")
    grouping = replace(_grouping(by, since, before, labels), prefix=prefix)
    if not isinstance(price, Price | None):
        raise ConfigError(f"price is a Price, such as Price(input=2, output=10), not {price!r:.80}.")
    groups = await store.sums(grouping) if isinstance(store, Summing) else None
    if groups is None or (price and any(Sums(*sums).unknown for _, *sums in groups)):
        groups = _merged([group async for group in _by_reading(store, grouping, price)])
    if by == "day":
        groups = _merged((date.fromtimestamp(quarter * QUARTER).isoformat(), *sums) for quarter, *sums in groups)
    found = [_cost_group(group, by == "tool") for group in groups]
    found.sort(key=lambda group: group.key or "")
    found.sort(key=attrgetter("usage.input_tokens"), reverse=True)
    return sorted(found, key=attrgetter("known_dollars"), reverse=True)


def _merged(groups: Iterable[Group]) -> list[Group]:
    merged: dict[object, Sums] = {}
    for key, *sums in groups:
        merged[key] = merged.get(key, Sums()).plus(Sums(*sums))
    return [(key, *sums) for key, sums in merged.items()]


def _grouping(by: str, since: date | None, before: date | None, labels: Mapping[str, str] | None) -> Grouping:
    if isinstance(by, str) and by.startswith("label:"):
        by, key = "label", checked_key(by.removeprefix("label:"))
    elif by in ("day", "model", "tool", "session"):
        key = ""
    else:
        raise ConfigError(f"Costs are grouped by day, model, tool, session or label:KEY, not by {by!r:.80}.")
    quarters = _quarter("since", since or date.min), _quarter("before", before or date.max)
    return Grouping(by, key, checked(labels), quarters if since or before else None)


def _quarter(name: str, day: date) -> int:
    """The one with which a local day begins."""
    if not isinstance(day, date) or isinstance(day, datetime):
        raise ConfigError(f"Costs are kept by the day, so {name} is a date such as date(2026, 12, 1), not {day!r:.80}.")
    if not 1970 < day.year < 3000:  # Some systems have no local time outside these years.
        return 0 if day.year <= 1970 else LATEST_TIME // QUARTER
    return int(datetime.combine(day, time()).timestamp() // QUARTER)


async def _by_reading(store: Store, grouping: Grouping, price: Price | None) -> AsyncIterator[Group]:
    listings = [listing for listing in await store.sessions() if listing.id.startswith(grouping.prefix)]
    async for listing, entries in journals(store, listings):
        labels = labels_in(entries or ())
        if not grouping.labels.items() <= labels.items():
            continue
        if entries is None:
            added = {Account("model", "", int(listing.updated // QUARTER)): Sums(unknown=1)}
        else:
            added = Tally().add(entries, price)
        if grouping.by == "session" and not grouping.quarters:
            yield listing.id, *Sums()
        for (kind, name, quarter), sums in added.items():
            if kind == grouping.kind and (not grouping.quarters or quarter in range(*grouping.quarters)):
                keys = {"day": quarter, "session": listing.id, "label": labels.get(grouping.label_key)}
                yield keys.get(grouping.by, name), *sums


def _cost_group(group: Group, is_tool: bool) -> CostGroup:
    key, requests, unknown, dollars, calls, failures, *tokens = group
    known = round(dollars, 12)
    if not is_tool:
        calls = failures = None
    return CostGroup(key, None if unknown else known, requests, known, Usage(*tokens), calls, failures)
