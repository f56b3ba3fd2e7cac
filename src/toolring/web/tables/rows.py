"""Which old row became which new one. Rows that are not paired show as removed and added, which is always true."""

import itertools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from ...toolbox.files.matching import changed_blocks
from .pairs import Pairs, Unsure
from .reading import Row, Table, is_word

DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}")
# The search for edited rows may look at this many cells, and this many more for each cell of the tables.
BASE_EFFORT, EFFORT_PER_CELL = 500_000, 5
UNCLEAR = "it is unclear which row became which"


class _Match(NamedTuple):
    equal_cells: int
    was: int
    now: int
    is_enough: bool  # If not, it only casts doubt on another match of either row.


def pair_rows(old_table: Table, new_table: Table, columns: Pairs) -> Pairs:
    """Rows are compared in the columns that both versions have: first equal rows, and then edited ones."""
    if not columns:
        raise Unsure("the two versions have no column in common")
    sources = sorted(columns)
    old = [tuple(row[at] for at in sources) for row in old_table.rows]
    new = [tuple(row[columns[at]] for at in sources) for row in new_table.rows]
    blocks = changed_blocks(list(map(repr, old)), list(map(repr, new)))
    spans = [(range(one.old_start, one.old_end), range(one.new_start, one.new_end)) for one in blocks]
    removed, added = {at for span, _ in spans for at in span}, {at for _, span in spans for at in span}
    unchanged = (at for at in range(len(old)) if at not in removed), (at for at in range(len(new)) if at not in added)
    pairs = dict(zip(*unchanged, strict=True))

    def take(found: Pairs) -> None:
        pairs.update(found)
        removed.difference_update(found)
        added.difference_update(found.values())

    take(_moved(old, new, sorted(removed), sorted(added)))
    for before, after in spans:
        take(_in_place(old, new, [at for at in before if at in removed], [at for at in after if at in added]))
    if removed and added:
        take(_best(_Search(old, new).matches(sorted(removed), sorted(added))))
    return pairs


def _moved(old: list[Row], new: list[Row], removed: list[int], added: list[int]) -> Pairs:
    places: defaultdict[Row, deque[int]] = defaultdict(deque)
    for now in added:
        places[new[now]].append(now)
    return {was: places[old[was]].popleft() for was in removed if places.get(old[was])}


def _in_place(old: list[Row], new: list[Row], removed: list[int], added: list[int]) -> Pairs:
    """A run of rows in which only one column changed keeps its order, even if its rows are alike."""
    if len(removed) != len(added):
        return {}
    pairs = dict(zip(removed, added, strict=True))
    edited = {at for was, now in pairs.items() for at, cell in enumerate(old[was]) if cell != new[now][at]}
    if len(edited) != 1 or any(sum(map(bool, old[was])) < 3 for was in removed):
        return {}
    # A name that stands in another row now may have taken the rest of its row along.
    (column,) = edited
    names = Counter(old[was][column] for was in removed)
    return {} if any(names[cell := new[now][column]] == 1 and is_word(cell) for now in added) else pairs


def _best(matches: Iterator[_Match]) -> Pairs:
    """Take the closest matches first. A row with two that are equally close leaves the pairing unsure."""
    pairs: Pairs = {}
    taken: set[int] = set()
    for _, level in itertools.groupby(sorted(matches, reverse=True), key=lambda match: match.equal_cells):
        free = [match for match in level if match.was not in pairs and match.now not in taken]
        sources, targets = Counter(match.was for match in free), Counter(match.now for match in free)
        for match in free:
            is_alone = sources[match.was] == targets[match.now] == 1
            if match.is_enough and not is_alone:
                raise Unsure(UNCLEAR)
            if match.is_enough:
                pairs[match.was] = match.now
                taken.add(match.now)
    return pairs


class _Search:
    """Finds the new rows that an old one may have been edited into, without comparing all with all."""

    def __init__(self, old: list[Row], new: list[Row]) -> None:
        self._old, self._new = old, new
        self._effort = BASE_EFFORT + EFFORT_PER_CELL * len(old[0]) * (len(old) + len(new))
        self._counts: dict[tuple[int, ...], list[Counter[Row]]] = {}
        first_columns = ([row[0] for row in rows if row[0]] for rows in (old, new))
        self._has_key = all(len(set(cells)) == len(cells) for cells in first_columns)

    def matches(self, removed: list[int], added: list[int]) -> Iterator[_Match]:
        holders: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        for now in added:
            for cell in enumerate(self._new[now]):
                holders[cell].append(now)
        for was in removed:
            lists = sorted((holders.get(cell, []) for cell in enumerate(self._old[was]) if cell[1]), key=len)
            # A row that shares most of this one's cells has one of the rarer half. A key is held by one row.
            rare = (found for rank, found in enumerate(lists) if 2 * rank < len(lists) or len(found) == 1)
            for now in set().union(*rare):
                if match := self._match(was, now):
                    yield match

    def _match(self, was: int, now: int) -> _Match | None:
        first, second = self._old[was], self._new[now]
        self._spend(len(first))
        equal = tuple(at for at, cell in enumerate(first) if cell and cell == second[at])
        differing = sum(map(str.__ne__, first, second))
        if differing == 1 < len(equal):
            return _Match(len(equal), was, now, True)
        # A day is a key only by chance, unless half of its row agrees.
        is_keyed = self._has_key and equal[0] == 0 and (len(equal) >= differing or not DATE.match(first[0]))
        is_enough = is_keyed or len(equal) > differing
        if (is_enough or any(is_word(first[at]) for at in equal)) and self._identifies(first, equal):
            return _Match(len(equal), was, now, is_enough)
        return None

    def _identifies(self, row: Row, columns: tuple[int, ...]) -> bool:
        """Whether no other row has these cells. That two rows share a currency and a status says nothing."""
        return any(self._is_unique(row, (at,)) for at in columns) or self._is_unique(row, columns)

    def _is_unique(self, row: Row, columns: tuple[int, ...]) -> bool:
        if columns not in self._counts:
            self._spend(len(columns) * (len(self._old) + len(self._new)))
            sides = self._old, self._new
            self._counts[columns] = [Counter(tuple(one[at] for at in columns) for one in rows) for rows in sides]
        return all(counts[tuple(row[at] for at in columns)] == 1 for counts in self._counts[columns])

    def _spend(self, cells: int) -> None:
        self._effort -= cells
        if self._effort < 0:
            raise Unsure(UNCLEAR)
