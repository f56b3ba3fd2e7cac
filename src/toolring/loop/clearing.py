"""Clear old results once resending them has cost as much as clearing them would.

Each request pays again for every old result that it carries. Clearing ends that cost, but it changes the prompt, so
the cache must be written again. Nobody knows how long a conversation will go on. Waiting until the cost of resending
equals the price of clearing is the classic answer to that, and is best when results come at a steady rate.

All amounts here are in units of one token at the input price.
"""

import time
from collections import deque
from dataclasses import dataclass

from .._util.threads import in_pool
from ..billing.price_list import listed_price
from ..entries import Cleared
from ..journal.conversation import Conversation
from ..messages import RESULT_READER, Reply, Results, ToolResult
from ..messages.sizes import parts_size
from ..tools.toolset import Toolset
from ..transcripts.previews import stub_for
from .run import Run

# A cut also loses the model's earlier thinking, so one that frees less than this is never made.
LEAST_TOKENS, LEAST_SHARE = 4000, 0.2
STUB_TOKENS = 45  # About the size of any stub. Most results are never cleared, so theirs is not made to measure it.
LEAST_GAIN = 50  # Tokens. A result that is not so much longer than its stub stays.
LOOK_UP_PRICE_FROM = 40_000  # Tokens. Below this the usual rates do, since the price list is slow to load.
READING_BACK = 500  # What a call of read_result costs beyond resending the conversation: its output and its result.


@dataclass(frozen=True)
class Rates:
    resend: float  # For a token that the provider has seen before.
    rewrite: float  # For a token that it must take in afresh.


USUAL = Rates(0.1, 1.25)
NO_CACHE = Rates(1, 1)
# A local model pays in time. It keeps what it has read, and a longer context slows it only a little.
LOCAL = Rates(0.01, 1)


class OldResults:
    """The results that may be cleared, and what they have cost since. It follows the conversation until a cut."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.tokens = 0  # What clearing them would free.
        self.resent = 0  # The same, summed over the requests that have carried them.
        self._recent: deque[ToolResult] = deque()
        self._seen = 0  # Messages.

    def catch_up(self, conversation: Conversation, tools: Toolset, keep: int) -> None:
        for message in conversation.messages[self._seen :]:
            if isinstance(message, Reply):
                self.resent += self.tokens
            elif isinstance(message, Results):
                self._recent += message.results
                while len(self._recent) > max(keep, len(message.results)):  # The latest are still unread.
                    self._consider(self._recent.popleft(), conversation, tools)
        self._seen = len(conversation.messages)

    def _consider(self, result: ToolResult, conversation: Conversation, tools: Toolset) -> None:
        tool = tools.get(result.name)
        must_stay = tool is not None and (tool.writes or tool.approval or not tool.clearing)
        is_unsettled = result.unknown or result.under_way
        if must_stay or is_unsettled or result.is_error or result.call_id in conversation.cleared.ids:
            return
        if (gain := parts_size(result.parts) - STUB_TOKENS) >= LEAST_GAIN:
            self.ids.append(result.call_id)
            self.tokens += gain


async def clear_if_worthwhile(run: Run) -> None:
    conversation = run.conversation
    if not run.config.clearing or isinstance(conversation.messages[-1], Reply):
        return
    if not run.executor.tools.get(RESULT_READER):  # Nothing could be opened again.
        return
    old: OldResults = conversation.memo.get(OldResults) or conversation.memo.setdefault(OldResults, OldResults())
    old.catch_up(conversation, run.executor.tools, run.config.keep_results)
    if old.tokens < max(LEAST_TOKENS, conversation.tokens.size * LEAST_SHARE):
        return
    rates, left = await _rates(run), conversation.tokens.size - old.tokens
    # The tools, the system prompt and what the last clearing settled come first, so they stay in the cache.
    cached = conversation.cleared.settled[1] if conversation.cleared.settled else conversation.tokens.setup_size
    rewriting = (left - cached) * (rates.rewrite - rates.resend)
    if _cache_is_cold(run):  # All is taken in afresh anyway, so clearing saves at once.
        rewriting = -old.tokens * rates.rewrite
    # This model has gone back to so many of the results that were cleared before.
    chance = conversation.cleared.read_back / (len(conversation.cleared.ids) or 1)
    reading_back = chance * len(old.ids) * (left * rates.resend + READING_BACK)
    if old.resent * rates.resend >= rewriting + reading_back:
        await run.journal.append(Cleared({id: stub_for(conversation.calls.results[id]) for id in old.ids}))


def _cache_is_cold(run: Run) -> bool:
    last = run.conversation.last_reply
    if last is None or last.model not in ("", run.provider.name):
        return True
    return time.time() - last.at > run.provider.cache_seconds


async def _rates(run: Run) -> Rates:
    conversation, provider = run.conversation, run.provider
    if provider.free and provider.name not in run.config.prices:
        return LOCAL
    usage = conversation.last_reply and conversation.last_reply.usage
    if usage and not conversation.tokens.has_used_cache:
        return NO_CACHE
    price, tokens = run.price, conversation.tokens.next_request
    if price is None and tokens > LOOK_UP_PRICE_FROM:
        listed = await in_pool(lambda: listed_price(provider.name, tokens, time.time(), provider.source))
        price = listed.price if listed else None
    if not (price and price.input):
        return USUAL
    read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    return Rates(read / price.input, max(write, read) / price.input)
