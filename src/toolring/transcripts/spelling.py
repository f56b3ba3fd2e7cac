"""Whether a call id is a misspelling of another. In doubt it is not, since a wrong match gives a wrong result."""

import re
from functools import lru_cache
from itertools import count, pairwise
from typing import NamedTuple

LONGEST_ID = 200
LOOKALIKES = str.maketrans("oil", "011")
NUMBER = re.compile(r"(?<![a-z0-9])\d{1,6}(?![a-z0-9])|(?<=[a-z]{4})\d{1,2}$")
LETTER = re.compile(r"(?<=[_:.-])\d{0,2}[a-z]\d{0,2}$")


class Spelling(NamedTuple):
    letters: str  # The id without case, punctuation or look-alike characters.
    series: str  # What numbered ids such as call_1 and call_2 have in common.
    tail: str  # What follows the last separator.
    pairs: frozenset[tuple[str, str]]


def is_misspelling(written: str, meant: str) -> bool:
    if len(written) > LONGEST_ID or len(meant) > LONGEST_ID:
        return False
    one, other = _spelling(written), _spelling(meant)
    if one.letters == other.letters or (one.tail == other.tail and len(one.tail) >= 12):
        return True
    # A typo changes at most three pairs of adjacent characters, which rules out most ids quickly.
    if len(one.pairs - other.pairs) > 6 and len(other.pairs - one.pairs) > 6:
        return False
    short, long = sorted((one.letters, other.letters), key=len)
    if one.series == other.series or len(short) < 4:
        return False
    tail = min(len(one.tail), len(other.tail))
    return (tail >= 8 and long.startswith(short)) or _within(2 if tail >= 12 else 1, short, long)


@lru_cache(maxsize=256)
def _spelling(call_id: str) -> Spelling:
    lower = call_id.lower().strip()
    words = re.findall(r"[^\W_]+", lower) or [""]
    letters = "".join(words).translate(LOOKALIKES)
    return Spelling(letters, LETTER.sub("@", NUMBER.sub("#", lower)), words[-1], frozenset(pairwise(letters)))


def _within(typos: int, one: str, other: str) -> bool:
    """A typo is a character changed, added or lost, or two that swapped places."""
    if one == other or not typos or abs(len(one) - len(other)) > typos:
        return one == other
    start = next(at for at in count() if one[at : at + 1] != other[at : at + 1])
    one, other = one[start:], other[start:]
    rests = [(one[1:], other[1:]), (one[1:], other), (one, other[1:]), (one[1::-1] + one[2:], other)]
    return any(_within(typos - 1, *rest) for rest in rests)
