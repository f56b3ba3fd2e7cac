"""What caching, trimming and clearing would have saved a session that did without them.

For trimming and clearing, the session is played again under the loop's own rules. Where a reply quotes something that
those rules would have hidden, the model is first charged a step in which it reads that result back whole.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..entries import Cleared, Compacted, Entry, Steered, StepClosed, Wiped
from ..journal.conversation import Conversation
from ..messages import Note, Price, Prompt, Reply, ToolResult, Usage
from ..messages.sizes import text_size
from ..pricing.prices import bands
from ..shortening.clearing import KEEP_RESULTS, READING_BACK, old_results, rates_for
from ..shortening.names import names_in, text_of
from ..shortening.trimming import Limits, trim
from .bill import RequestCost, known_sum

QUOTED_LINE = 30  # Characters. A line is known by so many at its end, since a tool may put a number before it.


class Paid(NamedTuple):
    """A request as it was really made."""

    usage: Usage
    price: Price
    size: int  # Our estimate of its tokens.


def could_save(
    requests: Sequence[RequestCost], marks_premium: float, entries: Sequence[Entry], paid: Mapping[int, Paid]
) -> dict[str, float | None]:
    """`entries` are those that no undo took back, and `paid` has each billed reply among them by its `id`.

    Clearing is reckoned after trimming, so those two add up. Both are at the cache rates that the session got.
    """
    if any(request.dollars is None for request in requests):
        return dict.fromkeys(("caching", "trimming", "clearing"))
    missed = known_sum(request.cache_miss.dollars for request in requests if request.cache_miss)
    quotes = _Quotes(entries)
    trimming = _Play(paid, quotes, clears=False).saving(entries)
    has_cleared = any(isinstance(entry, Cleared) for entry in entries)
    clearing = 0 if has_cleared else _Play(paid, quotes, clears=True).saving(entries) - trimming
    savings = {"caching": missed - marks_premium, "trimming": trimming, "clearing": clearing}
    return {name: round(max(dollars, 0.0), 12) for name, dollars in savings.items()}


def _quotable(text: str) -> set[str]:
    lines = (line.strip() for line in text.splitlines())
    return {*names_in(text), *(line[-QUOTED_LINE:] for line in lines if len(line) >= QUOTED_LINE)}


class _Quotes:
    """The names and lines that the model can only have taken from a result. Most bills never need them."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries

    @cached_property
    def by_reply(self) -> dict[int, dict[str, str]]:
        """For each reply's `id`: what it is the first to quote, and the call id of the latest result that holds it."""
        said: set[str] = set()
        holders: dict[str, str] = {}
        quotes = {}
        for entry in self._entries:
            message = entry.prompt if isinstance(entry, Steered) else entry
            if isinstance(message, ToolResult):
                holders |= dict.fromkeys(_quotable(message.text), message.call_id)
            elif isinstance(message, Prompt | Note | Reply):
                new = _quotable(text_of(message)) - said
                quotes[id(message)] = {piece: holders[piece] for piece in new if piece in holders}
                said |= new
        return quotes


class _Play:
    """The session as it would have been sent with trimming, and perhaps with clearing."""

    def __init__(self, paid: Mapping[int, Paid], quotes: _Quotes, clears: bool) -> None:
        self._paid, self._quotes, self._clears = paid, quotes, clears
        self._conversation = Conversation()
        self._hidden: set[str] = set()  # The call ids of the results that a preview or a stub stands in for.
        self._shown: set[str] = set()  # What can be quoted from those previews and stubs.
        self._read_back: dict[str, int] = {}  # The tokens of each result that came back, until the next clearing.
        self._previous_tokens = self._previous_spared = 0

    def saving(self, entries: Sequence[Entry]) -> float:
        dollars = 0.0
        for entry in entries:
            if paid := self._paid.get(id(entry)):
                dollars += self._saving_on(id(entry), paid)
            elif isinstance(entry, StepClosed):
                calls = self._conversation.calls
                previews = trim([calls.results[call_id] for call_id in calls.open], Limits())
                self._hide({call_id: text for call_id, text in previews.items() if call_id not in entry.trimmed})
                entry = StepClosed(previews | dict(entry.trimmed))
            elif isinstance(entry, Wiped) or (isinstance(entry, Compacted) and entry.dropped):
                self._hidden, self._shown, self._read_back, self._previous_spared = set(), set(), {}, 0
            if isinstance(entry, Wiped):
                self._conversation = Conversation()
            else:
                self._conversation.apply(entry)
        return dollars

    def _saving_on(self, reply: int, paid: Paid) -> float:
        usage, price = paid.usage, paid.price
        rates = [rate for _, rate in bands(usage, price)]
        has_missed = usage.cache_read_tokens <= self._previous_tokens / 2
        fresh = max(rates)
        resend = fresh if has_missed else rates[0]
        # Results that were trimmed since the request before would have been new to the cache.
        saved = max(self._spared(paid) - self._previous_spared, 0) * (fresh - resend)
        if self._clears:
            saved -= self._clear(price, has_missed and self._conversation.tokens.has_used_cache) * (fresh - resend)
        saved += self._spared(paid) * resend
        # From our estimates to the provider's count. Where that is higher, it is mostly what a log does not hold.
        scale = min(usage.input_tokens / max(paid.size, 1), 1)
        if needed := self._needed_by(reply):
            extra_request = usage.input_tokens / scale - self._spared(paid)
            saved -= extra_request * rates_for(price, self._conversation).resend * price.input / 1e6
            saved -= self._bring_back(needed) * fresh + len(needed) * READING_BACK * price.input / 1e6
        self._previous_tokens, self._previous_spared = usage.input_tokens, self._spared(paid)
        return saved * scale

    def _bring_back(self, call_ids: set[str]) -> int:
        """Returns the tokens that this adds to the prompt."""
        conversation, page = self._conversation, Limits().page
        sizes = {call_id: text_size(conversation.calls.results[call_id].text[:page]) for call_id in call_ids}
        self._read_back |= sizes
        conversation.cleared.read_back += len(call_ids & conversation.cleared.ids)
        return sum(sizes.values())

    def _spared(self, paid: Paid) -> int:
        return paid.size - self._conversation.tokens.size - sum(self._read_back.values())

    def _clear(self, price: Price, is_cold: bool) -> int:
        """Clear if the loop would. Returns the tokens that were in the cache, and must be written to it again."""
        conversation = self._conversation
        old = old_results(conversation, KEEP_RESULTS, must_stay=lambda tool: False)
        if not (old.are_enough(conversation) and old.are_due(conversation, rates_for(price, conversation), is_cold)):
            return 0
        settled, stubs = conversation.settled_size, old.stubs(conversation)
        conversation.apply(Cleared(stubs))
        self._hide(stubs)
        self._read_back = {}
        return max(conversation.tokens.size - settled - sum(conversation.tokens.by_message[-2:]), 0)

    def _hide(self, stand_ins: Mapping[str, str]) -> None:
        self._hidden.update(stand_ins)
        self._shown.update(*map(_quotable, stand_ins.values()))

    def _needed_by(self, reply: int) -> set[str]:
        quoted = self._quotes.by_reply[reply] if self._hidden else {}
        holders = {call_id for piece, call_id in quoted.items() if piece not in self._shown}
        return holders.intersection(self._hidden).difference(self._read_back)
