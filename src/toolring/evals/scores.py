"""Outcomes, summed up."""

import math
from collections import Counter

from .._util.jsontext import Json
from ..pricing.prices import total
from .running import GRADED, Outcome

Z = 1.959964  # For 95%.


def wilson(passed: int, runs: int) -> tuple[float, float]:
    middle = passed + Z * Z / 2
    half = Z * math.sqrt(passed * (runs - passed) / runs + Z * Z / 4)
    return round(abs(middle - half) / (runs + Z * Z), 4), round((middle + half) / (runs + Z * Z), 4)


def score(outcomes: list[Outcome]) -> Json:
    """Errors and skipped runs count in the cost, and not in the rate."""
    counts = Counter(one.status for one in outcomes)
    graded = [one for one in outcomes if one.status in GRADED]
    mixed = Counter(pair for one in graded for pair in one.mix_ups)
    return {
        "passed": counts["passed"],
        "failed": counts["failed"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
        "rate": counts["passed"] / len(graded) if graded else None,
        "interval": wilson(counts["passed"], len(graded)) if graded else None,
        "steps": sum(one.steps for one in graded) / len(graded) if graded else None,
        "cost": total([one.cost for one in outcomes]),
        "mix_ups": [{"expected": pair[0], "taken": pair[1], "times": times} for pair, times in mixed.most_common()],
    }


def rate_text(scored: Json) -> str:
    if scored["rate"] is None:
        return "none graded"
    low, high = scored["interval"]
    return f"{scored['passed']}/{scored['passed'] + scored['failed']}, {scored['rate']:.0%} ({low:.0%} to {high:.0%})"
