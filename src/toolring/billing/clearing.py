"""Estimate what clearing old results has saved, against the same session with none cleared."""

from collections.abc import Mapping

from ..journal.conversation import Conversation
from ..messages import Price, Reply
from ..pricing.prices import bands, dollars
from ..wires.cache_life import cache_life
from .attribution import Account


class ClearingSaving:
    def __init__(self) -> None:
        self._dollars = 0.0
        self._unknown = False
        self._wrote_long = False
        self._previous: Reply | None = None
        self._cleared_size = 0  # At the previous request.
        self._read_back: list[str] = []  # The ids of the calls that went back to a cleared result.

    def add_request(self, reply: Reply, price: Price | None, conversation: Conversation) -> None:
        """`conversation` is as the request had it."""
        previous, newly_cleared = self._previous, conversation.cleared.size - self._cleared_size
        self._previous, self._cleared_size = reply, conversation.cleared.size
        self._wrote_long |= bool(reply.usage and reply.usage.long_cache_write_tokens)
        if not conversation.cleared.size:
            return
        if not (price and (usage := reply.usage) and usage.input_tokens):
            self._unknown |= not price or bool(price.input)
            return
        rates = [rate for _, rate in bands(usage, price)]
        # A cache that was used at all was alive, and would have held the cleared results too.
        resend, fresh = rates[0] if usage.cache_read_tokens else rates[-1], rates[-1]
        # From our estimates to the provider's count. Where that is higher, it is mostly the messages' framing.
        scale = min(usage.input_tokens / max(conversation.tokens.size, 1), 1)
        if newly_cleared > 0 and previous and previous.usage and conversation.tokens.has_used_cache:
            if reply.at - previous.at < cache_life(reply.model, self._wrote_long) and price.cache_read is not None:
                resend = price.cache_read / 1e6
            kept = min(previous.usage.input_tokens - newly_cleared * scale, usage.input_tokens)
            self._dollars -= max(kept - usage.cache_read_tokens, 0) * (fresh - resend)
        self._dollars += conversation.cleared.size * scale * resend
        opened = [call.id for call in reply.calls if conversation.reads_back(call)]
        self._read_back += opened
        if opened and len(opened) == len(reply.calls):  # Otherwise the step would have been taken anyway.
            # What was new to the cache would have been written by the next request, which now only reads it.
            paid_anyway = (usage.input_tokens - usage.cache_read_tokens) * (fresh - resend)
            self._dollars -= dollars(usage, price) - paid_anyway + conversation.cleared.size * scale * resend

    def net(self, accounts: Mapping[object, Account]) -> float | None:
        resent = sum(accounts[call_id].dollars for call_id in self._read_back if call_id in accounts)
        return None if self._unknown else round(self._dollars - resent, 12)
