"""Which lines of two texts correspond, in about linear time. difflib takes quadratic time, or worse."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Block(NamedTuple):
    """One change: the old lines from `old_start` up to `old_end` are replaced by the new. Either may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def changed_blocks(old: Sequence[str], new: Sequence[str]) -> list[Block]:
    """Return the blocks that differ, in order. The diff is always correct, though not always the shortest."""
    # Two methods are tried. A direct walk is misled by common lines, and anchoring by a line that moved far.
    direct = list(_walk(old, new, Block(0, len(old), 0, len(new))))
    if _size(direct) <= 2:
        return direct
    anchors = [(-1, -1), *_anchors(old, new), (len(old), len(new))]
    gaps = (Block(a + 1, b, c + 1, d) for (a, c), (b, d) in itertools.pairwise(anchors) if b > a + 1 or d > c + 1)
    return min([block for gap in gaps for block in _walk(old, new, gap)], direct, key=_size)


def _size(blocks: list[Block]) -> int:
    return sum(block.old_end - block.old_start + block.new_end - block.new_start for block in blocks)


def _walk(old: Sequence[str], new: Sequence[str], within: Block) -> Iterator[Block]:
    """Go down both sides in step. Where they differ, skip to the nearest lines that are equal again."""
    old_at, old_end, new_at, new_end = within
    while old_at < old_end and new_at < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    while old_at < old_end or new_at < new_end:
        if old_at < old_end and new_at < new_end and old[old_at] == new[new_at]:
            old_at, new_at = old_at + 1, new_at + 1
        else:
            old_next, new_next = _nearest_equal(old, new, Block(old_at, old_end, new_at, new_end))
            yield Block(old_at, old_next, new_at, new_next)
            old_at, new_at = old_next, new_next


def _nearest_equal(old: Sequence[str], new: Sequence[str], within: Block) -> tuple[int, int]:
    """Find where the two sides next agree. It looks no further ahead than it skips, so the whole walk is linear."""
    old_seen: dict[str, int] = {}
    new_seen: dict[str, int] = {}
    sides = range(within.old_start, within.old_end), range(within.new_start, within.new_end)
    for old_at, new_at in itertools.zip_longest(*sides):
        if old_at is not None and new_at is not None and old[old_at] == new[new_at]:
            return old_at, new_at
        if old_at is not None:
            if old[old_at] in new_seen:
                return old_at, new_seen[old[old_at]]
            old_seen.setdefault(old[old_at], old_at)
        if new_at is not None:
            if new[new_at] in old_seen:
                return old_seen[new[new_at]], new_at
            new_seen.setdefault(new[new_at], new_at)
    return within.old_end, within.new_end


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Find the longest series of lines that occur once on each side and keep their order, as patience diff does."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if new_counts[line] == 1 == old_counts.get(line)}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    ends: list[int] = []  # For each length, the lowest place in `new` at which a rising run of that length ends.
    lengths = []
    for _, place in pairs:
        lengths.append(length := bisect.bisect(ends, place))
        ends[length : length + 1] = [place]
    longest: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(longest) - 1:
            longest.append(pair)
    return longest[::-1]
