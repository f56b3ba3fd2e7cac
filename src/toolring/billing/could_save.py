"""Rough estimates of what caching, trimming and clearing would have saved a session that did without them."""

from collections.abc import Sequence

from .bill import RequestCost, ResultCost, known_sum

TRIMMED_OVER, PREVIEW = 4000, 550  # In tokens: the default limits of trimming.
RESENDS_BEFORE_CLEARING = 15  # About how often a result is resent until that has cost as much as a clearing.
WRITE_TO_READ = 12.5  # A token's first, cached, sending costs as much as so many later ones.


def could_save(
    requests: Sequence[RequestCost], results: Sequence[ResultCost], marks_premium: float
) -> dict[str, float | None]:
    """Each figure is for that means alone, so they do not add up. Clearing is reckoned after trimming."""
    if any(request.dollars is None for request in requests):
        return dict.fromkeys(("caching", "trimming", "clearing"))
    missed = known_sum(request.cache_miss.dollars for request in requests if request.cache_miss)
    step = known_sum(request.dollars for request in requests) / (len(requests) or 1)
    first_sending = WRITE_TO_READ if any(one.usage and one.usage.cache_read_tokens for one in requests) else 1
    trimming = clearing = 0.0
    for result in results:
        dollars = result.dollars or 0
        if not result.trimmed and result.tokens > TRIMMED_OVER:
            # The model is taken to spend one step on finding what it needs in the rest.
            trimming += max(dollars * (1 - PREVIEW / result.tokens) - step, 0)
            dollars *= PREVIEW / result.tokens
        if not result.cleared:
            clearing += dollars * max(result.resends - RESENDS_BEFORE_CLEARING, 0) / (result.resends + first_sending)
    savings = {"caching": max(missed - marks_premium, 0), "trimming": trimming, "clearing": clearing}
    return {name: round(dollars, 12) for name, dollars in savings.items()}
