"""`max_cost`: stop before the request that would probably pass it."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ConfigError
from ..journal.conversation import Conversation
from ..messages import Price, Reply, Usage
from ..messages.sizes import message_size
from .prices import HOW_TO_GIVE, Charge, dollars, listed_price, price_of

CACHE_SECONDS = 300
FIRST_REPLY_TOKENS = 200


def require_price(model: str, given: Price | None, tokens: int = 0) -> Price:
    if price := given or listed_price(model, tokens, time.time()):
        return price
    raise ConfigError(f"max_cost cannot be kept, because the price of {model} is unknown. {HOW_TO_GIVE}")


class Budget:
    """One run's. A child agent's budget also draws on its parent's."""

    def __init__(self, most: float | None, parent: "Budget | None" = None) -> None:
        self._most = math.inf if most is None else most
        self._above: list[Budget] = [parent, *parent._above] if parent else []
        self._spent = 0.0
        self._next = 0.0  # What the coming request will probably cost.
        self._outputs: deque[int] = deque(maxlen=3)
        self.bounded: bool = most is not None or bool(parent and parent.bounded)

    def add(self, charge: Charge, prompt_tokens: int) -> None:
        """Count a request. One with no usage counts as its estimate, so that it is never taken as free."""
        if not self.bounded:
            return
        output = message_size(charge) if isinstance(charge, Reply) else FIRST_REPLY_TOKENS
        usage = charge.usage or Usage(prompt_tokens, output)
        if isinstance(charge, Reply):
            self._outputs.append(usage.output_tokens)
        if price := price_of(charge):
            self._spent += dollars(usage, price)

    def allows(self, amount: float) -> bool:
        return all(budget._spent + amount <= budget._most for budget in (self, *self._above))

    def allows_request(self, model: str, given: Price | None, tokens: int, cached: int = 0) -> bool:
        if not self.bounded:
            return True
        output = sum(self._outputs) // len(self._outputs) if self._outputs else FIRST_REPLY_TOKENS
        self._next = dollars(Usage(tokens, output, cached, tokens - cached), require_price(model, given, tokens))
        return self.allows(self._next)

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """Until its reply comes, a child's request counts as its estimate, since its siblings run at once."""
        amount = self._next
        for budget in self._above:
            budget._spent += amount
        try:
            yield
        finally:
            for budget in self._above:
                budget._spent -= amount


def expected_hit(conversation: Conversation, model: str) -> int:
    """How much of the next prompt the provider probably still has."""
    last = conversation.measured_by
    if not (last and last.usage and last.model == model and time.time() - last.at < CACHE_SECONDS):
        return 0
    return last.usage.input_tokens if last.usage.cache_read_tokens or last.usage.cache_write_tokens else 0
