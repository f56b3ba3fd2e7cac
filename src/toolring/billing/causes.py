"""Split a bill into its causes, rank them by dollars, and say what cures each.

No dollar is counted twice. What a cache miss added to a message's cost belongs to the miss, since shortening the
message would be the wrong cure.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._util.jsontext import counted
from ..pricing.prices import total
from .attribution import Account
from .bill import CacheMiss, Cause, RequestCost, known_sum, money

RUNS_A_DAY = 1000
# For each part of a bill but the results: what to call it, and its cure.
PARTS = {
    "tools": ("The tool list", "Offer fewer tools, or shorten their descriptions."),
    "system": ("The system prompt", "Shorten it, or let a tool give the parts that are seldom needed."),
    "prompts": ("The prompts", "Put less in them, or let a tool give the parts that are seldom needed."),
    "replies": ("The model's replies", "Ask for shorter answers or less thinking, or use a cheaper model."),
    "summaries": ("The summaries", "Keep results short, so that the window fills less often."),
    "agents": ("The child agents", "Give them narrower tasks, or a cheaper model."),
    "unlogged": (
        "What the file does not hold, such as the system prompt and the tools,",
        "`toolring watch` shows what is in it.",
    ),
    "advisor": ("The advisor's requests", "Let the model ask it less often."),
    "upkeep": ("The requests that the program made for itself", "See the program's settings."),
    "server_tools": ("The provider's own tools", "Limit how often they may run."),
    "cancelled": ("The cancelled requests", "If a timeout ended them, raise it."),
    "failed": ("The failed requests", "If a timeout ended them, raise it. Otherwise try another model or host."),
    "unrecorded": ("The requests that could not be recorded", "The terminal of `toolring watch` said why."),
    "abandoned": ("The batched requests that were not used", "Call the map again before you run or undo its jobs."),
}


def causes_of(requests: Sequence[RequestCost], accounts: Sequence[Account]) -> list[Cause]:
    """The dearest first. Where no price is known, that is the one with the most tokens."""
    groups: defaultdict[tuple[str, str], list[Account]] = defaultdict(list)
    for account in accounts:
        groups[account.part, account.tool if account.part == "results" else ""].append(account)
    causes = list(_misses([request.cache_miss for request in requests if request.cache_miss]))
    for (part, tool), own in groups.items():
        causes += _results(tool, own) if part == "results" else [_part(part, own)]
    causes = [cause for cause in causes if cause.tokens or cause.dollars != 0]
    return sorted(causes, key=lambda cause: (-cause.known_dollars, -cause.tokens))


def advice_on(causes: Sequence[Cause]) -> str | None:
    """One line on the dearest cause."""
    if not causes or not ((worst := causes[0]).known_dollars or worst.tokens):
        return None
    if worst.known_dollars:
        each, daily = money(worst.known_dollars), money(worst.known_dollars * RUNS_A_DAY)
    else:
        each, daily = f"{worst.tokens:,} tokens", f"{worst.tokens * RUNS_A_DAY:,} tokens"
    about = "at least" if worst.known_dollars and worst.dollars is None else "about"
    where = f" Where: {worst.place.removesuffix('.')}." if worst.kind == "cache_miss" else ""
    return f"{worst.what} cost {about} {each}: {daily} a day at {RUNS_A_DAY:,} runs.{where} {worst.cure}"


def _misses(misses: Sequence[CacheMiss]) -> Iterator[Cause]:
    groups: defaultdict[tuple[str, str], list[CacheMiss]] = defaultdict(list)
    for miss in misses:
        groups[miss.cause, miss.cure].append(miss)
    for (cause, cure), own in groups.items():
        what = f"{len(own):,} cache {'miss' if len(own) == 1 else 'misses'} ({cause})"
        place = max(own, key=lambda miss: (miss.dollars or 0, miss.tokens)).place
        amounts = [miss.dollars for miss in own]
        yield Cause("cache_miss", what, place, cure, sum(m.tokens for m in own), total(amounts), known_sum(amounts))


def _results(tool: str, accounts: Sequence[Account]) -> Iterator[Cause]:
    """A result that is most of its tool's is a cause of its own."""
    cure = f"Make {tool} return only what is needed."
    rest = sorted((account for account in accounts if account.is_sent_result), key=lambda account: account.tokens)
    has_largest = bool(rest) and rest[-1].tokens > sum(account.tokens for account in rest) / 2
    if has_largest:
        largest = rest.pop()
        place = largest.label or f"{tool} ({largest.call_id})"
        sent = "once" if largest.times_sent == 1 else f"{largest.times_sent} times"
        sent += " and then cleared" if largest.cleared else ""
        what = f"The result of {place}, {largest.first_tokens or 0:,} tokens sent {sent},"
        yield _cause("results", what, place, cure, [largest])
    results, tokens = counted(len(rest), "other result" if has_largest else "result"), sum(one.tokens for one in rest)
    yield _cause("results", f"The {results} of {tool}, billed as {tokens:,} tokens,", tool, cure, rest)


def _part(part: str, accounts: Sequence[Account]) -> Cause:
    what, cure = PARTS[part]
    return _cause(part, what, part, cure, accounts)


def _cause(kind: str, what: str, place: str, cure: str, accounts: Sequence[Account]) -> Cause:
    tokens = sum(account.tokens - account.missed_tokens for account in accounts)
    known = max(known_sum(account.dollars - account.missed_dollars for account in accounts), 0.0)
    return Cause(kind, what, place, cure, tokens, None if any(one.unknown for one in accounts) else known, known)
