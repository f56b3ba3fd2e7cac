"""List prices, from genai-prices. They go by the model's name, by who serves it, and by the request's terms.

Azure's replies do not show a deployment's type, so a regional one needs the user's own price.
"""

import re
from contextlib import suppress
from dataclasses import astuple
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..messages import STANDARD, Price, Terms

# The prices and context windows of current models that genai-prices lacks. Its entry is used once it has one.
# The cache-read prices are from resellers' listings.
UNLISTED = {
    "claude-opus-5-6": (Price(4, 20, cache_read=0.2, cache_write=5), 1_000_000),
    "claude-sonnet-5-6": (Price(2, 10, cache_read=0.1, cache_write=2.5), 1_000_000),
}
UNLISTED_FEES = {"web_search": 0.01}  # Dollars for one use of Anthropic's own tools, on any of its models.
# genai-prices lacks Sonnet 4's premium for prompts over 200,000 tokens. Its successor has the same rates, with it.
PRICED_AS = {"claude-sonnet-4-0": "anthropic:claude-sonnet-4-5"}
BATCH_SHARE = 0.5  # Anthropic, OpenAI and Google all halve each rate in a batch.
REGIONAL_PREMIUM = 1.1  # For Claude from 4.5 on, at Anthropic and in the clouds alike.
# These tiers never cost less than the standard one, which is therefore a lower bound where they are not listed.
FASTER_TIERS = ("priority", "fast", "ultrafast")
FEE_NAMES = {"web_search": "web_searches_kcount", "file_search": "storage_searches_kcount"}

# Our names for hosts, and those that genai-prices has for them.
HOSTS = {
    **{name: name for name in ("openrouter", "groq", "deepseek", "mistral", "together", "azure")},
    **{"xai": "x-ai", "bedrock": "aws", "vertex": "google"},
}
RESELLERS = ("openrouter", "azure", "aws", "google")  # For a model that they do not list, its maker's price applies.
REGIONAL_HOST = re.compile(r"@([\w-]+-aiplatform\.googleapis|aiplatform\.\w+\.rep\.googleapis|\w+\.api\.openai)\.com")
OLDER_CLAUDE = re.compile(r"claude-(3|(opus|sonnet)-4(-[01]\b|[-@]2025|$))")  # These cost the same in every region.


class Listed(NamedTuple):
    price: Price
    is_exact: bool  # False: the request's terms may add a premium that is not listed.


def listed_window(model: str) -> int | None:
    window: int | None = info.context_window if (info := _entry(model)) else _unlisted(model)[1]
    return window


def listed_price(model: str, input_tokens: int, at: float, source: str = "", terms: Terms = STANDARD) -> Listed | None:
    """The price of tokens, which may also depend on the prompt's size and on the time."""
    info = _entry(model, source)
    if info and info.id in PRICED_AS:
        info = _entry(PRICED_AS[info.id])
    price = _price_in_tier(info, model, input_tokens, at, terms.tier)
    is_exact = price is not None
    if price is None and terms.tier in FASTER_TIERS:
        price = _price_in_tier(info, model, input_tokens, at, "")
    if price is None:
        return None
    premium = _regional_premium(info, model, source, terms.region)
    return Listed(scaled(price, premium or 1), is_exact and premium is not None)


def listed_fee(model: str, tool: str, at: float, source: str = "") -> float | None:
    """Dollars for one use of one of the provider's own tools. None: it is not listed."""
    if (info := _entry(model, source)) is None:
        return UNLISTED_FEES.get(tool) if _unlisted(model)[0] else None
    fee = getattr(info.get_prices(datetime.fromtimestamp(at, UTC)), FEE_NAMES[tool]) if tool in FEE_NAMES else None
    return None if fee is None else float(fee) / 1000


def scaled(price: Price, factor: float) -> Price:
    if factor == 1:
        return price
    input, output, *cached = (None if rate is None else rate * factor for rate in astuple(price))
    return Price(input or 0, output or 0, *cached)


def _price_in_tier(info: Any, model: str, input_tokens: int, at: float, tier: str) -> Price | None:
    if info is None:
        price, share = _unlisted(model)[0], {"": 1, "batch": BATCH_SHARE}.get(tier)
        return scaled(price, share) if price and share else None
    when = datetime.fromtimestamp(at, UTC)
    # For a tier that it does not list, genai-prices would give the standard price without a word.
    offered = [one.when for one in info.price_variants or () if not one.constraint or one.constraint.active(when)]
    contexts = [{key: tier} for key in ("service_tier", "speed", "processing")]
    if tier == "flex" and info.id.startswith(("gpt-", "gemini-")):  # Their makers sell flex at the rates of a batch.
        contexts.append({"processing": "batch"})
    context = next((one for one in contexts if one in offered), None)
    if tier and not context:
        return None
    prices = info.get_prices(when, context)

    def rate(name: str) -> float | None:
        found = getattr(prices, f"{name}_mtok")
        if hasattr(found, "tiers"):
            found = next((step.price for step in reversed(found.tiers) if input_tokens > step.start), found.base)
        return None if found is None else float(found)

    fresh, output = rate("input"), rate("output")
    return None if fresh is None or output is None else Price(fresh, output, rate("cache_read"), rate("cache_write"))


def _regional_premium(info: Any, model: str, source: str, region: str) -> float | None:
    """The factor for a request that was kept in one region. None: there may be one, which is not known."""
    if model.startswith("bedrock:"):  # The model's name says the region, and a listed name has its premium already.
        is_regional = "claude-" in model and "global." not in model and not (info and "anthropic." in info.id)
    else:
        is_regional = bool(region or REGIONAL_HOST.search(source))
    if not is_regional or OLDER_CLAUDE.search(model):
        return 1
    is_known = region in ("", "us") or model.startswith("vertex:")
    return REGIONAL_PREMIUM if is_known and "claude-" in model else None


@lru_cache(1024)
def _entry(model: str, source: str = "") -> Any:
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
