"""JSON and text as every provider and store accepts them."""

import hashlib
import json
import math
from typing import Any

Json = dict[str, Any]

MAX_DEPTH = 64  # How deeply arguments and schemas may nest.

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
_SORTED = json.JSONEncoder(sort_keys=True)


def clean(text: str) -> str:
    """Join split surrogate pairs and replace lone ones, which are not valid in UTF-8."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def dumps(value: object) -> str:
    return clean(_ENCODER.encode(value))


def encode(value: object) -> bytes:
    return dumps(value).encode()


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def loads(text: str) -> Any:
    """Parse JSON that a model wrote. Raw line breaks in strings pass; NaN and 1e999 do not."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def depth(value: object) -> int:
    levels, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        levels += 1
        level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
    return levels


def fingerprint(value: object) -> str:
    """A short digest that ignores the order of keys."""
    return hashlib.blake2b(_SORTED.encode(value).encode(), digest_size=12).hexdigest()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: str, most: int) -> str:
    """One line of at most `most` characters."""
    line = " ".join(text[: most * 8].split())
    return line if len(line) <= most else line[: most - 1] + "…"


def time_left(seconds: float) -> str:
    """An estimate, rounded so that it does not flicker."""
    return f"{max(round(seconds / 5), 1) * 5} s left" if seconds < 90 else f"{round(seconds / 60)} min left"
