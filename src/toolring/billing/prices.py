"""What a token costs. A price goes by the model's name and by who serves it."""

import re
from contextlib import suppress
from dataclasses import astuple
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

from ..entries import Charge
from ..messages import Price, Usage

# The prices and context windows of current models that genai-prices lacks. Its entry is used once it has one.
UNLISTED = {
    "claude-opus-5-6": (Price(4, 20, cache_read=0.2, cache_write=5), 1_000_000),
    "claude-sonnet-5-6": (Price(2, 10, cache_read=0.1, cache_write=2.5), 1_000_000),
}
LONG_WRITE = 2  # Writing to a cache that lasts an hour or more costs this many times the input price.
USUAL_SHAPE = Price(1, 4, cache_read=0.1)  # How the rates of an unlisted model probably relate.
HOW_TO_GIVE = "Give one in dollars a million tokens: price=Price(input=2, output=10), or --price 2,10."


# Our names for hosts, and those that genai-prices has for them.
HOSTS = {
    **{name: name for name in ("openrouter", "groq", "deepseek", "mistral", "together", "azure")},
    **{"xai": "x-ai", "bedrock": "aws", "vertex": "google"},
}
RESELLERS = ("openrouter", "azure", "aws", "google")  # For a model that they do not list, its maker's price applies.


@lru_cache(1024)
def _listed(model: str, source: str = "") -> Any:
    """`source` is WIRE@HOSTNAME, and tells the host of a model that was named by its wire."""
    prefix, _, name = model.partition(":")
    if prefix in ("local", "ollama"):
        return None
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    if host := HOSTS.get(prefix) or _host_at(source.partition("@")[2]):
        with suppress(LookupError):
            return prices.find_provider_model(name, None, host, None)[1]
        if host not in RESELLERS:
            return None
    if ":" in name:  # A name with a tag is a self-hosted model, or a variant with a price of its own.
        return None
    vendor, _, bare = name.rpartition("/")
    with suppress(LookupError):
        return prices.find_provider_model(bare, None, None if vendor == "models" else vendor or None, None)[1]
    return None


def _host_at(hostname: str) -> str | None:
    """None for an address that is not listed, such as a company's gateway."""
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        return get_snapshot().find_provider(None, None, f"https://{hostname}/").id if hostname else None
    return None


@cache
def _unlisted(model: str) -> tuple[Price, int] | tuple[None, None]:
    # The clouds add a region before the name, and a date or a version after it.
    found = re.search(r"(?:^|[:/.])(claude-[a-z]+-\d[-.]\d)(?:[-@]\d{8})?(?:-v\d(?::\d)?)?$", model.lower())
    name = found[1].replace(".", "-") if found else ""
    return UNLISTED.get(name, (None, None))


def listed_window(model: str) -> int | None:
    window: int | None = info.context_window if (info := _listed(model)) else _unlisted(model)[1]
    return window


def listed_price(model: str, input_tokens: int, at: float, source: str = "") -> Price | None:
    """The list price, which may depend on the prompt's size and on the time."""
    if (info := _listed(model, source)) is None:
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
    """The user's own price, or else one that gives the cost that the host reported, or else the list price."""
    if charge.price:
        return charge.price
    listed = listed_price(charge.model, charge.usage.input_tokens if charge.usage else 0, charge.at, charge.source)
    if charge.cost is None or charge.usage is None:
        return listed
    # The list price still says how the cost is shared between input, cache and output.
    shape = listed if listed and dollars(charge.usage, listed) else USUAL_SHAPE
    scale = charge.cost / (dollars(charge.usage, shape) or 1)
    input, output, *cached = (None if rate is None else rate * scale for rate in astuple(shape))
    return Price(input or 0, output or 0, *cached)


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
