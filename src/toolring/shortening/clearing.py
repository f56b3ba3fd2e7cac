"""Clear old results once resending them has cost as much as clearing them would.

Each request pays again for every old result that it carries. Clearing ends that cost, but the cache must be written
again, and the model may have to read some results back. Nobody knows how long a conversation will go on. Waiting until
the cost of resending equals that price is the classic answer, and leaves short conversations alone.

Only results are cleared. A model that sees its old calls with shortened arguments copies the mark into real files.

All amounts here are in units of one token at the input price.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ..journal.conversation import Conversation
from ..messages import Price, Reply, Results, ToolResult
from ..messages.sizes import parts_size, text_size
from .names import names_in, text_of
from .previews import NAMES_SHARE, stub_for

KEEP_RESULTS = 5  # So many of the latest stay, unless the agent says otherwise.
# A cut also loses the model's earlier thinking, so one that frees less than this is never made.
LEAST_TOKENS, LEAST_SHARE = 4000, 0.1
STUB_TOKENS = 45  # About the size of a stub without its names. Most results are never cleared, so none is made for it.
LEAST_GAIN = 50  # Tokens. A result that is not so much longer than its stub stays.
READ_BACK_ONE_IN = 10  # What is expected of a model, until it has shown how often it goes back to a cleared result.
READING_BACK = 500  # What the model's call for a cleared result costs to write, with its framing.


@dataclass(frozen=True)
class Rates:
    resend: float  # For a token that the provider has seen before.
    rewrite: float  # For a token that it must take in afresh.


USUAL = Rates(0.1, 1.25)
NO_CACHE = Rates(1, 1)
# A local model pays in time. It keeps what it has read, and a longer context slows it only a little.
LOCAL = Rates(0.01, 1)


def rates_for(price: Price | None, conversation: Conversation) -> Rates:
    if conversation.last_reply and conversation.last_reply.usage and not conversation.tokens.has_used_cache:
        return NO_CACHE
    if not (price and price.input):
        return USUAL
    read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    return Rates(read / price.input, max(write, read) / price.input)


class OldResults:
    """The results that may be cleared, and what they have cost since. It follows the conversation until a cut."""

    def __init__(self) -> None:
        self._results: list[ToolResult] = []  # As they are sent.
        self._tokens = 0  # What clearing them would free, at the least.
        self._resent = 0  # The same, summed over the requests that have carried them.
        self._recent: deque[ToolResult] = deque()
        self._seen = 0  # Messages.

    def catch_up(self, conversation: Conversation, keep: int, must_stay: Callable[[str], bool]) -> None:
        """`must_stay` is given the name of a result's tool."""
        for message in conversation.messages[self._seen :]:
            if isinstance(message, Reply):
                self._resent += self._tokens
            elif isinstance(message, Results):
                self._recent += message.results
                while len(self._recent) > max(keep, len(message.results)):  # The latest are still unread.
                    result = self._recent.popleft()
                    if not (must_stay(result.name) or result.call_id in conversation.cleared.ids):
                        self._consider(result)
        self._seen = len(conversation.messages)

    def _consider(self, result: ToolResult) -> None:
        if result.unknown or result.under_way or result.is_error:
            return
        gain = parts_size(result.parts) - STUB_TOKENS - int(text_size(result.text) * NAMES_SHARE)
        if gain >= LEAST_GAIN:
            self._results.append(result)
            self._tokens += gain

    def are_enough(self, conversation: Conversation) -> bool:
        return self._tokens >= max(LEAST_TOKENS, conversation.tokens.size * LEAST_SHARE)

    def are_due(self, conversation: Conversation, rates: Rates, cache_is_cold: bool) -> bool:
        left, cleared = conversation.tokens.size - self._tokens, conversation.cleared
        rewriting = (left - conversation.settled_size) * (rates.rewrite - rates.resend)
        if cache_is_cold:  # All is taken in afresh anyway, so clearing saves at once.
            rewriting = -self._tokens * rates.rewrite
        chance = (cleared.read_back + 1) / (len(cleared.ids) + READ_BACK_ONE_IN)
        # At worst, each result that is read back takes a step of its own, and comes back whole.
        reading_all_back = len(self._results) * (left * rates.resend + READING_BACK) + self._tokens * rates.rewrite
        return self._resent * rates.resend >= rewriting + chance * reading_all_back

    def stubs(self, conversation: Conversation) -> dict[str, str]:
        """By call id. Each keeps the names that the model would otherwise no longer see anywhere."""
        shown = {name for text in _lasting_texts(conversation) for name in names_in(text)}
        stubs = {}
        for sent in self._results:
            lost = [name for name in names_in(sent.text) if name not in shown]
            stubs[sent.call_id] = stub_for(conversation.calls.results[sent.call_id], lost, len(sent.text))
            shown.update(names_in(stubs[sent.call_id]))
        return stubs


def _lasting_texts(conversation: Conversation) -> list[str]:
    """What no later clearing will take away: the prompts, the replies and the stubs."""
    texts = []
    for message in conversation.messages:
        if isinstance(message, Results):
            texts += [result.text for result in message.results if result.call_id in conversation.cleared.ids]
        else:
            texts.append(text_of(message))
    return texts


def old_results(conversation: Conversation, keep: int, must_stay: Callable[[str], bool]) -> OldResults:
    old: OldResults = conversation.memo.get(OldResults) or conversation.memo.setdefault(OldResults, OldResults())
    old.catch_up(conversation, keep, must_stay)
    return old
