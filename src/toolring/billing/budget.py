"""`max_cost`: stop before the request that would probably pass it.

That request is estimated from its input at the expected cache rates and from the latest replies, in the tier that it
asks for or a dearer one that served the last. A request with no usage counts as its estimate.
"""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from ..entries import Charge, Spent
from ..errors import ConfigError
from ..journal.conversation import Conversation
from ..messages import STANDARD, Price, Reply, Terms, Usage
from ..messages.sizes import message_size
from ..pricing.price_list import FASTER_TIERS, listed_price
from ..pricing.prices import HOW_TO_GIVE, quote

LONG_CACHE_SECONDS = 3600  # Writing to a cache that lasts so long costs more.
FIRST_REPLY_TOKENS = 200
LONGEST_REPLY_TOKENS = 16_000  # For a model whose cap is not known.


def require_price(model: str, given: Price | None, source: str = "", terms: Terms = STANDARD) -> None:
    """Raise ConfigError if a request could cost more than the list says, by an unknown factor."""
    if given:
        return
    standard, in_tier = (listed_price(model, 0, time.time(), source, Terms(tier)) for tier in ("", terms.tier))
    if not standard or (in_tier and not in_tier.is_exact and terms.tier and in_tier.price == standard.price):
        what = f"{model} in the {terms.tier} tier" if standard else model
        raise ConfigError(f"max_cost cannot be kept, because the price of {what} is unknown. {HOW_TO_GIVE}")


def counted(charge: Charge) -> float:
    """What a budget takes a request to cost. A tier that was asked for counts as served."""
    quoted = quote(replace(charge, terms=replace(charge.terms, is_assumed=False)))
    if quoted.price is None:  # The tier is not listed, and is none of the dearer ones.
        quoted = quote(replace(charge, terms=replace(charge.terms, tier="")))
    return quoted.at_least


@dataclass(frozen=True)
class Estimate:
    """What is known of a request before it is sent."""

    model: str
    price: Price | None  # None: the list price.
    tokens: int
    cached: int = 0
    longest_reply: int | None = None
    source: str = ""
    terms: Terms = STANDARD
    writes_long: bool = False  # What it writes to the cache lasts an hour or more, and so costs more.
    shortest_reply: int = 0

    def for_retry(self, failed: Usage | None) -> "Estimate":
        """The provider's count for an attempt that failed is better than ours, and what it cached is there now."""
        if failed is None:
            return self
        cached = min(failed.cache_read_tokens + failed.cache_write_tokens, failed.input_tokens)
        return replace(self, tokens=failed.input_tokens, cached=cached, shortest_reply=failed.output_tokens)

    def dollars(self, output_tokens: int) -> float:
        written = self.tokens - self.cached
        usage = Usage(self.tokens, output_tokens, self.cached, written, written if self.writes_long else 0)
        return counted(Spent("estimate", self.model, usage, self.price, source=self.source, terms=self.terms))

    def most_dollars(self) -> float:
        return self.dollars(self.longest_reply or LONGEST_REPLY_TOKENS)


class _Limit:
    """An amount of dollars, on which several runs may draw at once."""

    def __init__(self, most: float) -> None:
        self.left = most
        self.under_way, self.reserved = 0, 0.0  # How many requests, and the dollars that are held for them.
        self.waiting: list[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = []  # For one of those to end.
        self.catch_up: Callable[[], Awaitable[None]] | None = None  # Takes off what other processes have spent.

    def must_wait(self, amount: float) -> bool:
        return bool(self.under_way) and self.reserved + amount > self.left

    def release(self, amount: float) -> None:
        self.under_way -= 1
        self.reserved = self.reserved - amount if self.under_way else 0.0  # So that rounding errors do not add up.
        waiting, self.waiting = self.waiting, []
        for loop, released in waiting:
            with contextlib.suppress(RuntimeError):  # That run was cancelled, and its loop has closed.
                loop.call_soon_threadsafe(released.set)


class Budget:
    """One run's. A child agent's also draws on its parent's, as a run does on a `SharedBudget`."""

    def __init__(self, most: float | None, parent: "Budget | None" = None) -> None:
        self._inherited: list[_Limit] = parent.limits if parent else []
        self.limits: list[_Limit] = self._inherited if most is None else [_Limit(most), *self._inherited]
        # The lengths of the latest replies. Runs with one parent do similar work, so they learn from each other.
        self._outputs: deque[int] = parent.outputs_below if parent else deque(maxlen=3)
        self.outputs_below: deque[int] = deque(maxlen=3)
        self._lock: threading.RLock = parent._lock if parent else threading.RLock()  # noqa: SLF001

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

    def take_off(self, dollars: float) -> None:
        """Count a request whose cost this run will never learn."""
        with self._lock:
            for limit in self.limits:
                limit.left -= dollars

    def _draw(self, limits: list[_Limit], charge: Charge, prompt_tokens: int) -> None:
        if not limits:
            return
        output = message_size(charge) if isinstance(charge, Reply) else FIRST_REPLY_TOKENS
        usage = charge.usage or Usage(prompt_tokens, output)
        cost = counted(replace(charge, usage=usage))
        with self._lock:
            if isinstance(charge, Reply):
                self._outputs.append(usage.output_tokens)
            for limit in limits:
                limit.left -= cost

    def allows(self, request: Estimate) -> bool:
        if not self.limits:
            return True
        with self._lock:
            output = sum(self._outputs) // len(self._outputs) if self._outputs else FIRST_REPLY_TOKENS
        amount = request.dollars(max(min(output, request.longest_reply or output), request.shortest_reply))
        return all(amount <= limit.left + 1e-12 for limit in self.limits)  # Sums of floats are not exact.

    def release(self, amount: float) -> None:
        with self._lock:
            for limit in self.limits:
                limit.release(amount)

    def reserve(self, amount: float) -> asyncio.Event | None:
        """Hold the amount in every limit, or in none and return the event after which to try again."""
        with self._lock:
            if full := next((limit for limit in self.limits if limit.must_wait(amount)), None):
                full.waiting.append((asyncio.get_running_loop(), released := asyncio.Event()))
                return released
            for limit in self.limits:
                limit.under_way += 1
                limit.reserved += amount
            return None


class Reservation:
    """Money that is held for a request. Count its charges before closing this.

    Requests overlap only while each limit covers what `to_hold` asks for all of them. Where that is the price of the
    longest reply, only one can overshoot.
    """

    def __init__(
        self,
        budget: Budget,
        to_hold: Callable[[Estimate], float],
        waiting: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        self._budget, self._to_hold, self._waiting = budget, to_hold, waiting
        self._held: float | None = None

    async def take(self, request: Estimate) -> bool:
        """Whether the request may be sent. After an attempt that was billed, take it anew for the next."""
        self.close()
        if self._budget.bounded:
            while released := self._budget.reserve(amount := self._to_hold(request)):
                with self._waiting():
                    await released.wait()
            self._held = amount
            for limit in self._budget.limits:
                if limit.catch_up:
                    await limit.catch_up()
        return self._budget.allows(request)

    def close(self) -> None:
        if self._held is not None:
            self._budget.release(self._held)
        self._held = None


class SharedBudget:
    """Dollars for all the runs that are given it as `budget=`, in any thread of this process. It is not stored."""

    def __init__(self, max_cost: float) -> None:
        if not (isinstance(max_cost, int | float) and max_cost >= 0):
            raise ConfigError(f"max_cost must be a number of dollars from 0 up, not {max_cost!r}.")
        self._whole = Budget(max_cost)

    @property
    def left(self) -> float:
        """The dollars left. A long last reply can take it below 0."""
        return self._whole.limits[0].left

    def __repr__(self) -> str:
        return f"<SharedBudget: ${self.left:.4f} left>"


def drawing_on(shared: object) -> Budget | None:
    """The parent of the budget of a run that was given `budget=shared`."""
    if not isinstance(shared, SharedBudget | None):
        raise ConfigError(f"budget must be a SharedBudget, not {shared!r:.80}. For one turn, give max_cost.")
    return shared._whole if shared else None  # noqa: SLF001


def expected_hit(conversation: Conversation, model: str, cache_seconds: float) -> int:
    """How much of the next prompt the provider probably still has."""
    last = conversation.tokens.measured_by
    if not (last and last.usage and last.model == model and time.time() - last.at < cache_seconds):
        return 0
    return last.usage.input_tokens if last.usage.cache_read_tokens or last.usage.cache_write_tokens else 0


def expected_terms(conversation: Conversation, model: str, asked: Terms) -> Terms:
    """An account's own settings can choose a dearer tier or a region, which only its replies show."""
    last = conversation.last_reply
    served = last.terms if last and last.model == model else STANDARD
    tier = asked.tier or (served.tier if served.tier in FASTER_TIERS else "")
    return Terms(tier, asked.region or served.region, is_assumed=bool(tier))
