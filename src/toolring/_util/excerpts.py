"""Where to cut a text, so that no number or value is left reading as another."""

import re

# The places between two characters at which a cut may fall, the best first.
_BREAKS = [
    re.compile(place)
    for place in (
        r"(?<=\n)",  # Between lines.
        r'(?<=,)(?= ?["{\[])',  # Between the members of JSON.
        r"(?<=[\s,;|])(?:(?<!\d.)|(?!\d))",  # Between words, but not within 1,234 or 1 234.
        r"(?<=[\s,;|])",  # Between the items of a list of numbers.
        r"(?<![\d.+-])(?<!\d,)",  # Outside any number, in a text that has no spaces.
    )
]


def end_within(text: str, start: int, most: int) -> int:
    """Where an excerpt from `start` ends: at the best break that keeps at least half of `most` characters."""
    limit = start + most
    return len(text) if limit >= len(text) else max(_best_breaks(text, limit - most // 2, limit), default=limit)


def start_within(text: str, end: int, most: int) -> int:
    """Where an excerpt up to `end` starts, by the same rule."""
    limit = end - most
    return 0 if limit <= 0 else min(_best_breaks(text, limit, limit + most // 2), default=limit)


def _best_breaks(text: str, low: int, high: int) -> list[int]:
    for pattern in _BREAKS:
        # A pattern looks up to two characters ahead.
        if places := [found.start() for found in pattern.finditer(text, low, high + 2) if found.start() <= high]:
            return places
    return []


def opening(text: str, most: int) -> str:
    """The start of a text on one line of at most `most` characters, with an ellipsis if more follows."""
    words = text.split(maxsplit=most)
    line = " ".join(word[: most + 2] for word in words[:most])
    return line if len(line) <= most else f"{line[: end_within(line, 0, most - 1)].rstrip()}…"
