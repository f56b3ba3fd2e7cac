"""Apply the rule in shortening/clearing.py to a run, with its tools, its price and the age of its cache."""

import time

from .._util.threads import in_pool
from ..entries import Cleared
from ..messages import RESULT_READER, Reply
from ..pricing.price_list import listed_price
from ..shortening.clearing import LOCAL, Rates, old_results, rates_for
from .run import Run

LOOK_UP_PRICE_FROM = 40_000  # Tokens. Below this the usual rates do, since the price list is slow to load.


async def clear_if_worthwhile(run: Run) -> None:
    conversation, tools = run.conversation, run.executor.tools
    if not run.config.clearing or isinstance(conversation.messages[-1], Reply):
        return
    if not tools.get(RESULT_READER):  # Nothing could be opened again.
        return

    def must_stay(name: str) -> bool:
        tool = tools.get(name)
        return tool is not None and bool(tool.writes or tool.approval or not tool.clearing)

    old = old_results(conversation, run.config.keep_results, must_stay)
    if old.are_enough(conversation) and old.are_due(conversation, await _rates(run), _cache_is_cold(run)):
        await run.journal.append(Cleared(old.stubs(conversation)))


def _cache_is_cold(run: Run) -> bool:
    last = run.conversation.last_reply
    if last is None or last.model not in ("", run.provider.name):
        return True
    return time.time() - last.at > run.provider.cache_seconds


async def _rates(run: Run) -> Rates:
    provider = run.provider
    if provider.free and provider.name not in run.config.prices:
        return LOCAL
    price, tokens = run.price, run.conversation.tokens.next_request
    if price is None and tokens > LOOK_UP_PRICE_FROM:
        listed = await in_pool(lambda: listed_price(provider.name, tokens, time.time(), provider.source))
        price = listed.price if listed else None
    return rates_for(price, run.conversation)
