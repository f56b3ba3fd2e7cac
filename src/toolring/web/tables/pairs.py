"""What rows and columns have in common: each old one is paired with at most one new one."""

from ...toolbox.files.matching import changed_blocks

Pairs = dict[int, int]  # The new position, by the old.
Pair = tuple[int | None, int | None]  # None: it is not in that version.


class Unsure(Exception):
    """A table could mislead, so only the text diff is shown. The message says why, in words for the page."""


def out_of_order(pairs: Pairs) -> set[int]:
    """The old positions of those that moved. Without them, the rest are in the same order on both sides."""
    before, after = sorted(pairs), sorted(pairs, key=pairs.__getitem__)
    blocks = changed_blocks(list(map(str, before)), list(map(str, after)))
    return {at for block in blocks for at in before[block.old_start : block.old_end]}


def in_order(pairs: Pairs, old_count: int, new_count: int) -> list[Pair]:
    """All of them in their new order. One that was removed follows the one that it followed before."""
    removed_after: dict[int | None, list[Pair]] = {}
    last = None
    for was in range(old_count):
        if was in pairs:
            last = pairs[was]
        else:
            removed_after.setdefault(last, []).append((was, None))
    sources = {now: was for was, now in pairs.items()}
    ordered = removed_after.get(None, [])
    for now in range(new_count):
        ordered += [(sources.get(now), now), *removed_after.get(now, ())]
    return ordered
