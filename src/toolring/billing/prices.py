"""What a token costs. A price goes by the model's name, never by its address."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from ..entries import Charge
from ..messages import Price, Usage

# The prices and context windows of current models that genai-prices lacks. Its entry is used once it has one.
UNLISTED = {
    "claude-opus-5-6": (Price(4, 20, cache_read=0.2, cache_write=5), 1_000_000),
    "claude-sonnet-5-6": (Price(2, 10, cache_read=0.1, cache_write=2.5), 1_000_000),
}
LONG_WRITE = 2  # Writing to a cache that lasts an hour or more costs this many times the input price.
HOW_TO_GIVE = "Give one in dollars a million tokens: price=Price(input=2, output=10), or --price 2,10."


@cache
def _listed(model: str) -> Any:
    name = model.partition(":")[2]
    if model.startswith(("local:", "ollama:")) or ":" in name:  # A name with a tag is a self-hosted model.
        return None
    from genai_prices.data_snapshot import get_snapshot

    vendor, _, bare = name.rpartition("/")
    try:
        return get_snapshot().find_provider_model(bare, None, None if vendor == "models" else vendor or None, None)[1]
    except LookupError:
        return None


@cache
def _unlisted(model: str) -> tuple[Price, int] | tuple[None, None]:
    name = re.sub(r"-\d{8}$", "", re.split("[:/]", model)[-1].lower()).replace(".", "-")
    return UNLISTED.get(name, (None, None))


def listed_window(model: str) -> int | None:
    window: int | None = info.context_window if (info := _listed(model)) else _unlisted(model)[1]
    return window


def listed_price(model: str, input_tokens: int, at: float) -> Price | None:
    """The list price, which may depend on the prompt's size and on the time."""
    if (info := _listed(model)) is None:
        return _unlisted(model)[0]
    prices = info.get_prices(datetime.fromtimestamp(at, UTC))

    def rate(name: str) -> float | None:
        found = getattr(prices, f"{name}_mtok")
        if hasattr(found, "tiers"):
            found = next((tier.price for tier in reversed(found.tiers) if input_tokens > tier.start), found.base)
        return None if found is None else float(found)

    fresh, output = rate("input"), rate("output")
    return None if fresh is None or output is None else Price(fresh, output, rate("cache_read"), rate("cache_write"))


def price_of(charge: Charge) -> Price | None:
    return charge.price or listed_price(charge.model, charge.usage.input_tokens if charge.usage else 0, charge.at)


def bands(usage: Usage, price: Price) -> list[tuple[int, float]]:
    """The prompt from its start, as runs of tokens with the dollars that each token costs."""
    read = min(usage.cache_read_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - read)
    long = min(usage.long_cache_write_tokens, written)
    per_million = (
        (read, price.input if price.cache_read is None else price.cache_read),
        (long, price.input * LONG_WRITE),
        (written - long, price.input if price.cache_write is None else price.cache_write),
        (usage.input_tokens - read - written, price.input),
    )
    return [(tokens, rate / 1e6) for tokens, rate in per_million if tokens]


def dollars(usage: Usage, price: Price) -> float:
    return sum(tokens * rate for tokens, rate in bands(usage, price)) + usage.output_tokens * price.output / 1e6


def cost_of(charge: Charge) -> float | None:
    return cost_at(charge.usage, price_of(charge))


def cost_at(usage: Usage | None, price: Price | None) -> float | None:
    """The cost of a request, or None if it is unknown. A free model costs nothing even if its usage is unknown."""
    if price is None:
        return None
    if usage is None:
        return None if price.input or price.output else 0.0
    return dollars(usage, price)


def total(amounts: "list[float | None]") -> float | None:
    """A sum that is unknown if any part is."""
    return None if None in amounts else round(sum(filter(None, amounts), 0.0), 12)
