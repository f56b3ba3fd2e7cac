"""Why a request missed the prompt cache, and what that cost.

The provider's counts say whether it missed. The journal says what had changed since the request before.
"""

import itertools
import re

from .._util.jsontext import shorten
from ..entries import Cleared, Compacted, Cut, Entry, Redone, RequestSeen, Setup, Undone, Wiped
from ..entries.changes import shared_ends
from ..journal.conversation import Conversation
from ..messages import Call, Price, Reply, Usage
from .bill import CacheMiss
from .prices import bands

SMALLEST_CACHED = 512  # Tokens. No provider caches a shorter prompt.
USUAL_MINIMUM = 1024  # Most models cache a prompt of this size, so a user would expect it.
SURELY_CACHED = 4096  # Every provider that has a cache takes a prompt of this size.
SLACK = 256  # Tokens. Some providers cache whole blocks only.
SHORT_LIFE, LONG_LIFE = 300, 3600  # Seconds.
LOOK_BACK = 20  # The blocks that Anthropic searches before a mark.
CLOCK = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d|\b1\d{9}")
RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}|\b[0-9a-f]{16}")
EDITS = {
    Cleared: "old results were cleared",
    Compacted: "the conversation was compacted",
    Cut: "earlier thinking or images were left out",
    Undone: "a turn was undone",
    Redone: "a turn was redone",
    Wiped: "the conversation was wiped",
}


class CacheWatcher:
    def __init__(self) -> None:
        self._previous: Reply | None = None
        self._setup = Setup()
        self._edit = ""
        self._seen: RequestSeen | None = None
        self._had_no_marks = False  # Of the request before.
        self._life = SHORT_LIFE
        self.marks_premium = 0.0  # What writing to the cache would have added to the requests that had no marks.

    def note(self, entry: Entry) -> None:
        if isinstance(entry, RequestSeen):
            self._seen = entry
        elif isinstance(entry, Wiped):
            self._previous = None  # Nothing of the old conversation was meant to be reused.
        elif edit := EDITS.get(type(entry)):
            self._edit = self._edit or edit

    def miss_of(self, reply: Reply, price: Price | None, conversation: Conversation) -> CacheMiss | None:
        """`conversation` is as the request had it."""
        previous, usage, miss = self._previous, reply.usage, None
        if usage and previous and previous.usage and not reply.interrupted:
            reusable = min(previous.context_tokens or previous.usage.input_tokens, usage.input_tokens)
            missed = reusable - usage.cache_read_tokens
            can_cache = reusable >= SMALLEST_CACHED and not (price and price.cache_read is None)
            if can_cache and missed > SLACK and (why := self._why(previous, reply, reusable, conversation)):
                miss = CacheMiss(why[0], why[1], _extra_dollars(usage, reusable, price) if price else None)
                if miss.cause == "no_marks" and price and price.cache_write:
                    self.marks_premium += (usage.input_tokens - reusable) * (price.cache_write - price.input) / 1e6
        if usage and usage.long_cache_write_tokens:
            self._life = LONG_LIFE
        self._had_no_marks = bool(self._seen and self._seen.has_marks is False)
        self._previous, self._setup, self._edit, self._seen = reply, conversation.setup, "", None
        return miss

    def _why(self, previous: Reply, reply: Reply, reusable: int, conversation: Conversation) -> tuple[str, str] | None:
        change, seen = self._change(previous, reply, conversation.setup), self._seen
        usage = reply.usage or Usage()
        has_cached = conversation.tokens.has_used_cache or usage.cache_read_tokens or usage.cache_write_tokens
        needs_marks = reply.source.startswith("anthropic@")
        if (seen.has_marks is False) if seen else (needs_marks and not has_cached and reusable >= SURELY_CACHED):
            also = f" With them, it would still miss at: {change[1]}" if change else ""
            return "no_marks", f"The request has no cache_control mark.{also}"
        if change:
            return change
        if self._had_no_marks:
            return "no_marks", "The request before had no cache_control mark, so nothing had been cached."
        if not has_cached:
            # Of any other host, we do not know whether it has a cache at all.
            has_high_minimum = bool(seen and seen.has_marks) or reply.source.startswith("gemini")
            if has_high_minimum and USUAL_MINIMUM <= reusable < SURELY_CACHED:
                return "too_short", f"Nothing was cached. Some models need a prompt of {SURELY_CACHED:,} tokens."
            return None
        if (pause := reply.at - previous.at) > self._life:
            return "expired", f"{pause / 60:.0f} minutes passed since the last reply."
        if seen and previous.usage and previous.usage.input_tokens == usage.input_tokens:
            return "retry", "The same request was sent again, perhaps before the first had reached the cache."
        if needs_marks and _blocks_in_step(previous) > LOOK_BACK:
            return "lookback", f"The last step added over {LOOK_BACK} blocks, which is as far back as a mark looks."
        if needs_marks and usage.cache_read_tokens and not usage.cache_write_tokens:
            return "no_marks", f"No mark follows the first {usage.cache_read_tokens:,} tokens."
        return "provider", "Nothing had changed. The provider may have dropped the entry, or used another machine."

    def _change(self, previous: Reply, reply: Reply, setup: Setup) -> tuple[str, str] | None:
        if reply.model != previous.model:
            return "settings", f"The model changed from {previous.model} to {reply.model}."
        if self._seen:
            return (self._seen.cause, _with_hint(self._seen.place)) if self._seen.cause else None
        if setup.tools != self._setup.tools:
            before, after = ({tool.name: tool for tool in one.tools} for one in (self._setup, setup))
            names = sorted(name for name in before | after if before.get(name) != after.get(name))
            return "tools", shorten(f"These changed: {', '.join(names)}." if names else "Their order changed.", 200)
        if (old := self._setup.system or "") != (new := setup.system or ""):
            at = shared_ends(old, new)[0]
            was, now = (text[max(at - 20, 0) : at + 20] for text in (old, new))
            return "system", _with_hint(f"system, character {at}: {was!r} became {now!r}")
        return ("messages", f"{self._edit.capitalize()}.") if self._edit else None


def _blocks_in_step(reply: Reply) -> int:
    """A reply's blocks and its results. A run of calls, or of results, counts as one block, except on Bedrock."""
    if "bedrock" in reply.source:
        return len(reply.parts) + max(len(reply.calls), 1)
    runs = itertools.groupby(reply.parts, lambda part: isinstance(part, Call))
    return 1 + sum(1 if are_calls else len(list(parts)) for are_calls, parts in runs)


def _with_hint(place: str) -> str:
    if CLOCK.search(place):
        return f"{place}. That looks like a clock: move it into the latest message."
    return f"{place}. That looks like a random id." if RANDOM_ID.search(place) else place


def _extra_dollars(usage: Usage, reusable: int, price: Price) -> float:
    """What the first `reusable` tokens cost beyond the price of reading them from the cache."""
    extra = 0.0
    for tokens, rate in bands(usage, price):
        extra += min(tokens, reusable) * (rate - (price.cache_read or 0) / 1e6)
        reusable -= min(tokens, reusable)
    return round(extra, 12)
