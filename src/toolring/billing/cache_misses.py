"""Why a request missed the prompt cache, and what that cost.

The provider's counts say whether it missed. If it also says why, that is the cause. Otherwise the cause is inferred
from what the journal shows to have changed since the request before.
"""

import itertools
import re
from dataclasses import replace

from .._util.jsontext import shorten
from ..entries import Cleared, Compacted, Cut, Entry, Forked, Redone, RequestSeen, Setup, Undone, Wiped
from ..entries.changes import shared_ends
from ..messages import Call, Price, Prompt, Reply, Usage
from ..messages.sizes import message_size, text_size
from ..pricing.prices import bands
from ..wires.cache_life import cache_life
from .bill import CacheMiss
from .unlogged import PartialSetup

SMALLEST_CACHED = 512  # Tokens. No provider caches a shorter prompt.
USUAL_MINIMUM = 1024  # Most models cache a prompt of this size, so a user would expect it.
SURELY_CACHED = 4096  # Every provider that has a cache takes a prompt of this size.
SLACK = 256  # Tokens. Some providers cache whole blocks only.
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
# The causes that the providers' own reasons stand for. Each other reason names a setting, or the model.
REPORTED = {
    "tools_changed": "tools",
    "system_changed": "system",
    **dict.fromkeys(("messages_changed", "input_changed", "context_compacted"), "messages"),
}
CURES = {
    "tools": "Send the same tools, in the same order, with every request.",
    "system": "Keep the system prompt the same, and put what changes into the latest message.",
    "messages": "Only add to the history. If it must be cut, cut seldom and deeply.",
    "settings": "Keep the model and its settings the same within a conversation.",
    "no_marks": "Put a cache_control mark at the end of each request.",
    "lookback": "Put another cache_control mark where the request before ended.",
    "too_short": "None is needed: the cache begins to work once the prompt is longer.",
    "expired": "Ask for a longer cache lifetime, or pause for less time.",
    "retry": "Wait longer before sending a request again.",
    "unknown": "`toolring watch` shows what changes between requests.",
    "provider": "If the provider takes a cache key, such as prompt_cache_key, send one.",
}


class CacheWatcher:
    def __init__(self) -> None:
        self._previous: Reply | None = None
        self._setup = Setup()
        self._edit = ""
        self._new_tokens = 0  # Of the prompts and the summary since the request before.
        self._seen: RequestSeen | None = None
        self._had_no_marks = False  # Of the request before.
        self._has_cached = False  # Some request has read from a cache or written to one.
        self._wrote_long = False
        self.marks_premium = 0.0  # What writing to the cache would have added to the requests that had no marks.

    def note(self, entry: Entry) -> None:
        if isinstance(entry, Prompt):  # Another program sends its summary as a prompt.
            self._new_tokens += message_size(entry)
        elif isinstance(entry, Compacted) and not isinstance(self._setup, PartialSetup):  # A log's is what was kept.
            self._new_tokens += text_size(entry.summary or "")
        if isinstance(entry, RequestSeen):
            self._seen = entry
        elif isinstance(entry, Wiped):
            self._previous = None  # Nothing of the old conversation was meant to be reused.
        elif isinstance(entry, Forked):
            self.marks_premium = 0.0  # A fork owes nothing for its past, though it may reuse that past's cache.
        elif edit := EDITS.get(type(entry)):
            self._edit = self._edit or edit

    def miss_of(self, reply: Reply, price: Price | None, setup: Setup) -> CacheMiss | None:
        """`setup` is as the request had it."""
        previous, usage, miss = self._previous, reply.usage, None
        self._has_cached |= bool(usage and (usage.cache_read_tokens or usage.cache_write_tokens))
        if usage and previous and previous.usage and not reply.interrupted:
            before, now = previous.context_tokens or previous.usage.input_tokens, _own_usage(reply).input_tokens
            # What is left after a deep cut includes its summary, which no cache could have had.
            reusable = now - self._new_tokens if now < before / 2 else min(before, now)
            missed = reusable - usage.cache_read_tokens
            can_cache = reusable >= SMALLEST_CACHED and not (price and price.cache_read is None)
            if can_cache and missed > SLACK and (why := self._why(previous, reply, reusable, setup)):
                extra = round(sum(n * rate for n, rate in extra_rates(reply, missed, price)), 12) if price else None
                miss = CacheMiss(*why, extra, self._cure(*why), missed, reply.miss_reason or None)
                if miss.cause == "no_marks" and price and price.cache_write:
                    self.marks_premium += (usage.input_tokens - reusable) * (price.cache_write - price.input) / 1e6
        elif reply.miss_reason:  # The request before is not known, so neither is what a hit would have saved.
            why = _as_reported(reply.miss_reason, None)
            miss = CacheMiss(*why, None, self._cure(*why), 0, reply.miss_reason)
        if usage and usage.long_cache_write_tokens:
            self._wrote_long = True
        self._had_no_marks = bool(self._seen and self._seen.has_marks is False)
        self._previous, self._setup, self._edit, self._seen, self._new_tokens = reply, setup, "", None, 0
        return miss

    def _why(self, previous: Reply, reply: Reply, reusable: int, setup: Setup) -> tuple[str, str] | None:
        change, seen = self._change(previous, reply, setup), self._seen
        if reply.miss_reason:
            return _as_reported(reply.miss_reason, change)
        usage, has_cached = reply.usage or Usage(), self._has_cached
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
        if (pause := reply.at - previous.at) > cache_life(reply.model, self._wrote_long):
            return "expired", f"{pause / 60:.0f} minutes passed since the last reply."
        if seen and previous.usage and previous.usage.input_tokens == usage.input_tokens:
            return "retry", "The same request was sent again, perhaps before the first had reached the cache."
        if needs_marks and _blocks_in_step(previous) > LOOK_BACK:
            return "lookback", f"The last step added over {LOOK_BACK} blocks, which is as far back as a mark looks."
        if needs_marks and usage.cache_read_tokens and not usage.cache_write_tokens:
            return "no_marks", f"No mark follows the first {usage.cache_read_tokens:,} tokens."
        if isinstance(setup, PartialSetup):
            return "unknown", "The file shows no change, but it may not hold all that was sent."
        return "provider", "Nothing had changed. The provider may have dropped the entry, or used another machine."

    def _cure(self, cause: str, place: str) -> str:
        if cause == "no_marks" and self._seen and self._seen.cause:  # Marks alone would only add the cost of writing.
            return f"{self._cure(self._seen.cause, place)} {CURES[cause]}"
        if cause == "system" and (volatile := _volatile(place)):
            return f"Move the {volatile} out of the system prompt, into the latest message."
        if cause == "messages" and not self._seen and self._edit in (EDITS[Cleared], EDITS[Compacted]):
            return "Keep results short, so that the history needs to be cut less often."  # The cut itself was meant.
        return CURES.get(cause, "")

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


def _as_reported(reason: str, change: tuple[str, str] | None) -> tuple[str, str]:
    """The provider names no spot, so ours is added where we saw a change of the same kind."""
    cause, said = REPORTED.get(reason, "settings"), f"The provider says {reason}"
    if change and change[0] == "system" and reason == "input_changed":  # For OpenAI, the system prompt is input too.
        cause = "system"
    return cause, f"{said}: {change[1]}" if change and change[0] == cause else f"{said}."


def _blocks_in_step(reply: Reply) -> int:
    """A reply's blocks and its results. A run of calls, or of results, counts as one block, except on Bedrock."""
    if "bedrock" in reply.source:
        return len(reply.parts) + max(len(reply.calls), 1)
    runs = itertools.groupby(reply.parts, lambda part: isinstance(part, Call))
    return 1 + sum(1 if are_calls else len(list(parts)) for are_calls, parts in runs)


def _volatile(place: str) -> str | None:
    return "clock" if CLOCK.search(place) else "random id" if RANDOM_ID.search(place) else None


def _with_hint(place: str) -> str:
    return f"{place}. That looks like a {volatile}." if (volatile := _volatile(place)) else place


def _own_usage(reply: Reply) -> Usage:
    """Without the rounds that the provider's own tools took."""
    usage = reply.usage or Usage()
    return replace(usage, input_tokens=min(reply.context_tokens or usage.input_tokens, usage.input_tokens))


def extra_rates(reply: Reply, missed: int, price: Price | None) -> list[tuple[int, float]]:
    """The `missed` tokens after those that were read, as runs, with what each token cost beyond a read."""
    if price is None:
        return [(missed, 0.0)]
    usage, runs = _own_usage(reply), []
    for tokens, rate in bands(usage, price)[bool(usage.cache_read_tokens) :]:
        runs.append((min(tokens, missed), rate - (price.cache_read or 0) / 1e6))
        missed -= min(tokens, missed)
    return runs
