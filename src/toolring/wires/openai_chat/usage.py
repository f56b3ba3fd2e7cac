"""Read the tokens and the cost of a chat reply, under each of the names that hosts give them."""

import math
from typing import Any

from ..._util.jsontext import Json
from ...messages import Usage
from ..reader import usage_of

DETAILS = ("prompt_tokens_details", "prompt_token_details", "input_tokens_details")
CACHE_READS = ("cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens", "cache_read_input_tokens")
CACHE_WRITES = ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")
TICKS_IN_A_DOLLAR = 10**10  # xAI counts in ticks.


def tokens_in(usage: Json) -> Usage | None:
    places = [*(usage[name] for name in DETAILS if usage.get(name)), usage]

    def count(*names: str) -> int:
        return int(next((place[name] for place in places for name in names if place.get(name)), 0))

    prompt, output = count("prompt_tokens", "input_tokens"), count("completion_tokens", "output_tokens")
    # Some servers count reasoning in the total only, and bill it as output.
    output = max(output, count("total_tokens") - prompt)
    long = (places[0].get("cache_write_tokens_details") or {}).get("ttl_12h_tokens")
    return usage_of(prompt, output, count(*CACHE_READS), count(*CACHE_WRITES), long)


def cost_in(usage: Json) -> float | None:
    """Return the dollars that the host says the reply cost, or None if it does not say."""
    if (ticks := _amount(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / TICKS_IN_A_DOLLAR
    given = usage.get("cost", usage.get("estimated_cost"))
    cost = _amount(given.get("total_cost") if isinstance(given, dict) else given)
    if cost is None or not usage.get("is_byok"):
        return cost
    # With the user's own key, OpenRouter's cost is only its fee. The provider behind it bills the rest.
    details = usage.get("cost_details")
    upstream = _amount(details.get("upstream_inference_cost")) if isinstance(details, dict) else None
    return None if upstream is None else cost + upstream


def _amount(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < math.inf else None
