"""A bill: what was spent, and on what."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..messages import Usage
from ..pricing.prices import total

SMALLEST_SHOWN = 0.00005  # Less would be rounded to $0.0000.


@dataclass(frozen=True)
class CacheMiss:
    """Why a request did not get from the cache what the one before it had sent.

    `cause` is one of:
    - "tools", "system", "messages" or "settings": that part of the request changed. The model is a setting.
    - "no_marks": Claude was not asked to cache. "lookback": a step added more blocks than it searches behind a mark.
    - "too_short": the prompt is below the model's minimum. "expired": the pause was longer than the cache lives.
    - "retry": a watched program sent the same request again.
    - "provider": nothing changed, so the entry was evicted or the request went to another machine.
    - "unknown": a log shows no change, but does not hold all that was sent.

    Unless the provider says so, a conversation's first request is no miss. A fork's is compared with its parent's last.
    """

    cause: str
    place: str  # In words.
    dollars: float | None  # Beyond what a hit would have cost.
    cure: str = ""
    tokens: int = 0  # Those that the request before had sent, and that were not read from the cache.
    provider_reason: str | None = None  # The provider's own word, such as "tools_changed". None: we inferred the cause.


@dataclass(frozen=True)
class Cause:
    """One thing that the money went on.

    What cache misses added to its cost is theirs, and is not in its own.
    """

    kind: str  # "cache_miss", or the name of a part of the bill, such as "results" or "tools".
    what: str  # In words, such as "The tool list".
    place: str  # Where to look: the spot that changed, a tool and its call, or the part.
    cure: str
    tokens: int
    dollars: float | None
    known_dollars: float = 0.0


@dataclass(frozen=True)
class RequestCost:
    """One request's cost, from the provider's own counts.

    None means unknown.
    """

    model: str
    purpose: str  # "step", "summary", "cancelled", "failed", "abandoned", or the name of a tool that is an agent.
    usage: Usage | None
    new_tokens: int | None
    resent_tokens: int | None
    dollars: float | None
    at: float  # When the reply came, as Unix time.
    cache_miss: CacheMiss | None = None
    known_dollars: float = 0.0  # The part of `dollars` that is known, even if the whole is not.
    tier: str = ""  # Such as "batch", "flex", "priority" or "fast". The standard tier is empty.


@dataclass(frozen=True)
class ResultCost:
    """One result's estimated share of the requests that carried it."""

    call_id: str
    tool: str
    tokens: int  # Its size when it was first sent.
    resends: int  # The requests that carried it after the first. Those that had only its stub do not count.
    billed_tokens: int  # Summed over all the requests that carried it or its stub.
    dollars: float | None
    trimmed: bool
    carried_by: list[tuple[int, int]]  # Runs of requests, as first and last index.
    cleared: bool = False
    known_dollars: float = 0.0  # The part of `dollars` that is known, even if the whole is not.
    label: str = ""  # In another program's file, where an id says nothing: the call, such as "Read src/app.py".


@dataclass(frozen=True)
class ToolCost:
    tool: str
    results: int
    billed_tokens: int
    dollars: float | None
    known_dollars: float = 0.0


@dataclass(frozen=True)
class Share:
    tokens: int
    dollars: float | None
    known_dollars: float = 0.0


@dataclass(frozen=True)
class Bill:
    """What `Session.bill` returns, in dollars. Totals are the provider's, shares are estimates, and None is unknown."""

    total: float | None
    usage: Usage
    requests: list[RequestCost]
    results: list[ResultCost]  # The most expensive first.
    tools: list[ToolCost]  # The most expensive first.
    parts: dict[str, Share]  # "results", and those of `PARTS` in causes.py. They add up to the total.
    saved_by_caching: float | None  # Against the input price. It is negative until the writes have been read.
    saved_by_trimming: float | None  # Against sending each result whole. Reading back is not taken off.
    advice: str | None  # The dearest cause and its cure.
    saved_by_clearing: float | None = 0.0  # Net of the cache that it lost, and of reading back.
    known_total: float = 0.0  # The sum of the requests whose cost is known.
    could_save: dict[str, float | None] = field(default_factory=dict)  # By "caching", "trimming" and "clearing".
    is_estimate: bool = False  # It was made from a file that has no usage, so even its total is our estimate.
    causes: list[Cause] = field(default_factory=list)  # The most expensive first. They add up to the total.
    left_out: list[str] = field(default_factory=list)  # What the record lacks or may lack, and so `total` too.

    def __str__(self) -> str:
        tokens = f"{self.usage.input_tokens:,} tokens in, {self.usage.output_tokens:,} out"
        lines = [f"Total: {money(total_to_show(self.total, self.left_out), self.known_total)}; {tokens}"]
        tools = {one.tool: Share(one.billed_tokens, one.dollars, one.known_dollars) for one in self.tools}
        width = max(map(len, [*self.parts, *tools]))
        for title, shares in (("By part:", self.parts), ("By tool:", tools)):
            rows = [
                f"  {name:<{width}} {s.tokens:>11,} tokens {money(s.dollars, s.known_dollars):>9}"
                for name, s in shares.items()
            ]
            lines += [title, *rows] if rows else []
        return "\n".join(filter(None, [*lines, *self.left_out, self.advice]))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For a notebook, where the fields of every request would fill the screen."""
        printer.text(str(self))


def total_to_show(recorded: float | None, left_out: list[str]) -> float | None:
    """None if the record has a gap, so that a reader sees "at least". A script gets the number and `left_out`."""
    return None if left_out else recorded


def known_sum(amounts: Iterable[float | None]) -> float:
    return round(sum(filter(None, amounts), 0.0), 12)


def money(dollars: float | None, known: float = 0) -> str:
    """`known` is the part that can be shown of an amount that is unknown."""
    if dollars is None:
        return f"at least {money(known)}" if known >= SMALLEST_SHOWN else "unknown"
    if 0 < abs(dollars) < SMALLEST_SHOWN:
        return "<$0.0001"
    return f"{'-' * (dollars < 0)}${abs(dollars):,.{2 if abs(dollars) >= 1 or not dollars else 4}f}"


def by_cure(causes: Iterable[Cause]) -> list[Cause]:
    """The causes of several bills, added up where one cure serves them. Each has the place of its dearest."""
    groups: defaultdict[tuple[str, str], list[Cause]] = defaultdict(list)
    for cause in sorted(causes, key=lambda cause: (-cause.known_dollars, -cause.tokens)):
        groups[cause.kind, cause.cure].append(cause)
    summed = []
    for (kind, cure), own in groups.items():
        what = own[0].what
        if len(own) > 1 and kind in ("cache_miss", "results"):  # Their words describe one session.
            what = f"{what.removesuffix(',')}, and more of the kind"
        amounts = total([one.dollars for one in own]), known_sum(one.known_dollars for one in own)
        summed.append(Cause(kind, what, own[0].place, cure, sum(one.tokens for one in own), *amounts))
    return sorted(summed, key=lambda cause: (-cause.known_dollars, -cause.tokens))


def by_tool(costs: Iterable[ToolCost]) -> list[ToolCost]:
    groups: defaultdict[str, list[ToolCost]] = defaultdict(list)
    for cost in costs:
        groups[cost.tool].append(cost)
    summed = [
        ToolCost(
            name,
            sum(c.results for c in own),
            sum(c.billed_tokens for c in own),
            total([c.dollars for c in own]),
            known_sum(c.known_dollars for c in own),
        )
        for name, own in groups.items()
    ]
    return sorted(summed, key=lambda cost: (-cost.known_dollars, -cost.billed_tokens))
