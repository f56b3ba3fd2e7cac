"""`max_cost`: stop before the request that would probably pass it."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ..entries import Charge
from ..errors import ConfigError
from ..journal.conversation import Conversation
from ..messages import Price, Reply, Usage
from ..messages.sizes import message_size
from .prices import HOW_TO_GIVE, dollars, listed_price, price_of

CACHE_SECONDS = 300
FIRST_REPLY_TOKENS = 200
LONGEST_REPLY_TOKENS = 16_000  # For a model whose cap is not known.


def require_price(model: str, given: Price | None, tokens: int = 0, source: str = "") -> Price:
    if price := given or listed_price(model, tokens, time.time(), source):
        return price
    raise ConfigError(f"max_cost cannot be kept, because the price of {model} is unknown. {HOW_TO_GIVE}")


@dataclass(frozen=True)
class Estimate:
    """What is known of a request before it is sent."""

    model: str
    price: Price | None  # None: the list price.
    tokens: int
    cached: int = 0
    longest_reply: int | None = None
    source: str = ""

    def dollars(self, output_tokens: int) -> float:
        usage = Usage(self.tokens, output_tokens, self.cached, self.tokens - self.cached)
        return dollars(usage, require_price(self.model, self.price, self.tokens, self.source))


class _Limit:
    """An amount of dollars, on which several runs may draw at once."""

    def __init__(self, most: float) -> None:
        self.left = most
        self.reserved: list[float] = []  # The most that each request under way may cost.
        self.released = asyncio.Event()

    def must_wait(self, amount: float) -> bool:
        return bool(self.reserved) and sum(self.reserved) + amount > self.left


class Budget:
    """One run's. A child agent's also draws on its parent's, as each run of an evaluation does on the whole one's."""

    def __init__(self, most: float | None, parent: "Budget | None" = None) -> None:
        self._inherited: list[_Limit] = parent.limits if parent else []
        self.limits: list[_Limit] = self._inherited if most is None else [_Limit(most), *self._inherited]
        # The lengths of the latest replies. Runs with one parent do similar work, so they learn from each other.
        self._outputs: deque[int] = parent.outputs_below if parent else deque(maxlen=3)
        self.outputs_below: deque[int] = deque(maxlen=3)

    @property
    def bounded(self) -> bool:
        return bool(self.limits)

    def restart(self, most: float | None, spent: Iterable[Charge], prompt_tokens: int) -> None:
        """Set this budget's own limit, of which these requests have used a part. The parent is not charged again."""
        own = [] if most is None else [_Limit(most)]
        self.limits = [*own, *self._inherited]
        for charge in spent:
            self._draw(own, charge, prompt_tokens)

    def add(self, charge: Charge, prompt_tokens: int) -> None:
        """Count a request. One with no usage counts as its estimate, so that it is never taken as free."""
        self._draw(self.limits, charge, prompt_tokens)

    def _draw(self, limits: list[_Limit], charge: Charge, prompt_tokens: int) -> None:
        if not limits:
            return
        output = message_size(charge) if isinstance(charge, Reply) else FIRST_REPLY_TOKENS
        usage = charge.usage or Usage(prompt_tokens, output)
        if isinstance(charge, Reply):
            self._outputs.append(usage.output_tokens)
        if price := price_of(charge):
            for limit in limits:
                limit.left -= dollars(usage, price)

    def allows(self, request: Estimate) -> bool:
        if not self.limits:
            return True
        output = sum(self._outputs) // len(self._outputs) if self._outputs else FIRST_REPLY_TOKENS
        amount = request.dollars(output)
        return all(amount <= limit.left + 1e-12 for limit in self.limits)  # Sums of floats are not exact.

    @asynccontextmanager
    async def reserving(self, request: Estimate) -> AsyncIterator[bool]:
        """Hold money for a request, and yield whether it may be sent. Count its charge before leaving.

        Requests overlap only while each limit covers the longest reply to all of them, so only one can overshoot.
        """
        worst = request.dollars(request.longest_reply or LONGEST_REPLY_TOKENS) if self.limits else 0
        while full := next((limit for limit in self.limits if limit.must_wait(worst)), None):
            full.released.clear()
            await full.released.wait()
        for limit in self.limits:
            limit.reserved.append(worst)
        try:
            yield self.allows(request)
        finally:
            for limit in self.limits:
                limit.reserved.remove(worst)
                limit.released.set()


def expected_hit(conversation: Conversation, model: str) -> int:
    """How much of the next prompt the provider probably still has."""
    last = conversation.tokens.measured_by
    if not (last and last.usage and last.model == model and time.time() - last.at < CACHE_SECONDS):
        return 0
    return last.usage.input_tokens if last.usage.cache_read_tokens or last.usage.cache_write_tokens else 0
