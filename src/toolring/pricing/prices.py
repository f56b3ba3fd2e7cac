"""What a request costs. Every bill, budget and trace gets that from `quote`."""

from dataclasses import astuple, replace
from typing import NamedTuple

from ..entries import Charge, Spent
from ..messages import Price, Terms, Usage
from .price_list import BATCH_SHARE, listed_fee, listed_price, scaled

LONG_WRITE = 2  # Writing to a cache that lasts an hour or more costs this many times the input price.
USUAL_SHAPE = Price(1, 4, cache_read=0.1)  # How the rates of an unlisted model probably relate.
HOW_TO_GIVE = "Give one in dollars a million tokens: price=Price(input=2, output=10), or --price 2,10."


class Quote(NamedTuple):
    """What is known of one request's cost."""

    usage: Usage | None  # Without what other models did, which is among the fees.
    price: Price | None  # Of its tokens.
    price_is_exact: bool = True  # False: it is a lower bound.
    fees: float = 0  # The known dollars for the provider's own tools, and for other models' work.
    fees_are_exact: bool = True

    @property
    def for_tokens(self) -> float | None:
        """A free model costs nothing even if its usage is unknown."""
        if self.price is None or not self.price_is_exact:
            return None
        if self.usage is None:
            return None if self.price.input or self.price.output else 0.0
        return dollars(self.usage, self.price)

    @property
    def dollars(self) -> float | None:
        """None: some part is unknown."""
        tokens = self.for_tokens
        return tokens + self.fees if tokens is not None and self.fees_are_exact else None

    @property
    def at_least(self) -> float:
        return (dollars(self.usage, self.price) if self.usage and self.price else 0) + self.fees


def quote(charge: Charge, fallback: Price | None = None) -> Quote:
    """By the user's own price, or else the cost that the host reported, or else the list, or else `fallback`."""
    own, *others = _by_model(charge)
    quoted = _as_counted(own, fallback)
    for other in (_as_counted(other, fallback) for other in others):
        is_exact = quoted.fees_are_exact and other.dollars is not None
        quoted = quoted._replace(fees=quoted.fees + other.at_least, fees_are_exact=is_exact)
    # With no bound on the tokens there is none on the dollars, unless the model is free.
    is_open = isinstance(charge, Spent) and charge.is_partial and quoted.at_least > 0
    return quoted._replace(price_is_exact=False) if is_open else quoted


def _by_model(charge: Charge) -> list[Charge]:
    """The share of the model that answered, and then those of others. A user's price is for the one asked."""
    terms, usage = charge.terms, charge.usage
    if not (usage and (terms.served_by or terms.other_models)) or charge.cost is not None:
        return [charge]
    prefix, _, asked = charge.model.partition(":")

    def share(model: str, usage: Usage, terms: Terms) -> Charge:
        price = charge.price if model == asked else None
        return replace(charge, model=f"{prefix}:{model}", usage=usage, price=price, terms=terms)

    # A batch and a region hold for the whole request. A faster tier is asked of one model.
    shared = Terms("batch" if terms.tier == "batch" else "", terms.region)
    for _, part in terms.other_models:
        usage = Usage(*(max(whole - some, 0) for whole, some in zip(astuple(usage), astuple(part), strict=True)))
    others = (share(model, part, shared) for model, part in terms.other_models)
    return [share(terms.served_by or asked, usage, terms), *others]


def _as_counted(charge: Charge, fallback: Price | None) -> Quote:
    usage, terms = charge.usage, charge.terms
    if charge.price:
        return _at_own_price(charge, charge.price)
    if terms.tier == "priority" and terms.is_assumed:  # A busy host serves such a request as standard, and bills that.
        listed = listed_price(charge.model, _size(charge), charge.at, charge.source, replace(terms, tier=""))
        listed = listed and listed._replace(is_exact=False)
    else:
        listed = listed_price(charge.model, _size(charge), charge.at, charge.source, terms)
    if charge.cost is not None and usage:
        # The list price still says how the cost is shared between input, cache and output.
        shape = listed.price if listed and dollars(usage, listed.price) else USUAL_SHAPE
        return Quote(usage, scaled(shape, charge.cost / (dollars(usage, shape) or 1)))
    if listed:
        # Sources differ on OpenAI's 12-hour write, which costs 2 or 2.5 times the input price.
        is_disputed = usage and usage.long_cache_write_tokens and "gpt-" in charge.model
        return Quote(usage, listed.price, listed.is_exact and not is_disputed, *_fees(charge))
    return _at_own_price(charge, fallback) if fallback else Quote(usage, None, False, *_fees(charge))


def _size(charge: Charge) -> int:
    return charge.usage.input_tokens if charge.usage else 0


def _at_own_price(charge: Charge, price: Price) -> Quote:
    """The user gives a price for the model as it is set up, so only a batch, which is no setting, changes it."""
    if not (price.input or price.output):
        return Quote(charge.usage, price)
    return Quote(charge.usage, scaled(price, BATCH_SHARE if charge.terms.tier == "batch" else 1), True, *_fees(charge))


def _fees(charge: Charge) -> tuple[float, bool]:
    fees = [(listed_fee(charge.model, tool, charge.at, charge.source), uses) for tool, uses in charge.terms.tool_uses]
    return sum((fee or 0) * uses for fee, uses in fees), all(fee is not None for fee, _ in fees)


def cost_of(charge: Charge) -> float | None:
    return quote(charge).dollars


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


def total(amounts: "list[float | None]") -> float | None:
    """A sum that is unknown if any part is."""
    return None if None in amounts else round(sum(filter(None, amounts), 0.0), 12)
