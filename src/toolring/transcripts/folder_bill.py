"""What a folder of logs has cost: in all, by session, and by day, model or tool."""

import heapq
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from ..billing.bill import Cause, RequestCost, ResultCost, ToolCost, by_cure, by_tool, known_sum
from ..billing.ledger import bill_of
from ..entries import SUPPLIED, Charge, Entry
from ..errors import ConfigError
from ..messages import Price, Reply, Usage
from ..pricing.prices import total
from .folder import Folder

MOST_RESULTS = 100
GROUPINGS = ("day", "model", "tool", "session")


@dataclass(frozen=True)
class SessionCost:
    """A session's figures include those of its sub-agents."""

    id: str
    file: str
    title: str
    requests: int
    usage: Usage
    total: float | None
    known_total: float
    agents: list["SessionCost"]


@dataclass(frozen=True)
class Group:
    key: str
    dollars: float | None
    requests: int  # For a tool, its results.
    known_dollars: float
    usage: Usage


@dataclass(frozen=True)
class FolderBill:
    """Each list has the most expensive first."""

    total: float | None
    known_total: float
    usage: Usage
    sessions: list[SessionCost]
    tools: list[ToolCost]
    results: list[ResultCost]  # The most expensive of all the sessions.
    groups: list[Group]
    unpriced: list[str]  # The models whose price is unknown.
    is_estimate: bool
    left_out: list[str]
    causes: list[Cause]


def bill_of_folder(
    path: str | os.PathLike[str],
    price: Price | None = None,
    *,
    by: str | None = None,
    since: date | None = None,
    before: date | None = None,
) -> FolderBill:
    """`price` is for the requests whose price is unknown. Days are local."""
    if by not in (None, *GROUPINGS):
        raise ConfigError(f"Logs have no labels, and are grouped by day, model, tool or session, not by {by!r:.80}.")
    folder, days = Folder(path), (since or date.min, before or date.max)
    sessions: list[SessionCost] = []
    requests: list[RequestCost] = []
    results: list[ResultCost] = []
    tools: list[ToolCost] = []
    causes: list[Cause] = []
    left_out, is_estimate = [], False
    for session in folder.sessions():
        bill = bill_of(list(_within(session.entries, *days)), price)
        if (since or before) and not bill.requests:
            continue
        agents = [
            _session_cost(one.id, one.file, one.title, bill_of(list(_within(one.charges, *days)), price).requests)
            for one in session.agents
        ]
        sessions.append(_session_cost(session.id, session.file, session.title, bill.requests, agents))
        requests += bill.requests
        causes += bill.causes
        tools = by_tool([*tools, *bill.tools])
        results = heapq.nlargest(MOST_RESULTS, [*results, *bill.results], lambda r: (r.known_dollars, r.billed_tokens))
        left_out += session.left_out
        is_estimate |= session.is_estimate
    folder.require_logs()
    whole = _group("", requests)
    return FolderBill(
        None if folder.unread else whole.dollars,
        whole.known_dollars,
        whole.usage,
        _dearest_first(sessions),
        tools,
        results,
        sorted(_groups(by, requests, sessions, tools), key=lambda one: (-one.known_dollars, -one.usage.input_tokens)),
        sorted({one.model for one in requests if one.usage and one.dollars is None and not one.known_dollars}),
        is_estimate,
        [*folder.left_out, *left_out],
        by_cure(causes),
    )


def _within(entries: Sequence[Entry], since: date, before: date) -> Iterator[Entry]:
    """A reply from another day is not charged, but later requests still carry it."""
    for entry in entries:
        if not isinstance(entry, Charge) or since <= date.fromtimestamp(entry.at) < before:
            yield entry
        elif isinstance(entry, Reply):
            yield replace(entry, source=SUPPLIED)


def _group(key: str, requests: Sequence[RequestCost]) -> Group:
    usage = sum((one.usage for one in requests if one.usage), Usage())
    known = known_sum(one.known_dollars for one in requests)
    return Group(key, total([one.dollars for one in requests]), len(requests), known, usage)


def _session_cost(
    id: str, file: str, title: str, requests: Sequence[RequestCost], agents: Sequence[SessionCost] = ()
) -> SessionCost:
    sums = _group(id, requests)
    working = _dearest_first([agent for agent in agents if agent.requests])
    return SessionCost(id, file, title, sums.requests, sums.usage, sums.dollars, sums.known_dollars, working)


def _dearest_first(sessions: list[SessionCost]) -> list[SessionCost]:
    return sorted(sessions, key=lambda one: (-one.known_total, -one.usage.input_tokens))


def _groups(
    by: str | None, requests: list[RequestCost], sessions: list[SessionCost], tools: list[ToolCost]
) -> list[Group]:
    if by == "session":
        return [Group(one.id, one.total, one.requests, one.known_total, one.usage) for one in sessions]
    if by == "tool":
        return [Group(one.tool, one.dollars, one.results, one.known_dollars, Usage(one.billed_tokens)) for one in tools]
    return request_groups(by, requests) if by else []


def request_groups(by: str, requests: Sequence[RequestCost]) -> list[Group]:
    """By "model", or by "day"."""
    groups = defaultdict(list)
    for request in requests:
        groups[request.model if by == "model" else date.fromtimestamp(request.at).isoformat()].append(request)
    return [_group(key, own) for key, own in groups.items()]
