"""Which old column became which new one."""

from collections import Counter

from .pairs import Pairs, Unsure
from .reading import Table

MOST_UNNAMED = 60  # Columns that must be told by their values. Each is compared with all the others.
AGREEMENT = 2 / 3  # The share of its cells that a renamed column must keep.
UNCLEAR = "it is unclear which column became which"


def pair_columns(old: Table, new: Table) -> Pairs:
    """By name, and then by the values that they hold."""
    in_place = {at: at for at in range(old.width)}
    if old.heading and new.heading:
        if old.heading == new.heading:
            return in_place
        pairs = _by_name(old.heading, new.heading)
        return pairs | _by_values(old, new, pairs)
    if old.width == new.width and any(any(row) for row in set(old.rows) & set(new.rows)):
        return in_place
    pairs = _by_values(old, new, {})
    if old.width == new.width and all(was == now for was, now in pairs.items()):
        return in_place
    if len(pairs) < min(old.width, new.width):
        raise Unsure(UNCLEAR)
    return pairs


def confirmed(old: Table, new: Table, columns: Pairs, rows: Pairs) -> Pairs:
    """Leave out each renamed column that disagrees row by row. Any two columns of yes and no hold the same values."""

    def holds(was: int, now: int) -> bool:
        if not (old.heading and new.heading) or old.heading[was] == new.heading[now]:
            return True
        return sum(old.rows[a][was] == new.rows[b][now] for a, b in rows.items()) >= AGREEMENT * len(rows)

    return {was: now for was, now in columns.items() if holds(was, now)}


def _by_name(old: tuple[str, ...], new: tuple[str, ...]) -> Pairs:
    old_counts, new_counts = Counter(old), Counter(new)
    return {at: new.index(name) for at, name in enumerate(old) if old_counts[name] == 1 == new_counts[name]}


def _by_values(old: Table, new: Table, known: Pairs) -> Pairs:
    """Pair two columns that share half their values, if each is the other's one best match."""
    sources = [at for at in range(old.width) if at not in known]
    targets = sorted(set(range(new.width)) - set(known.values()))
    if not (sources and targets):
        return {}
    if max(len(sources), len(targets)) > MOST_UNNAMED:
        raise Unsure(UNCLEAR)
    before, after = _values(old, sources), _values(new, targets)
    scores = {}
    for was, first in before.items():
        for now, second in after.items():
            if (shared := len(first & second)) and 2 * shared >= min(len(first), len(second)):
                scores[was, now] = shared / (len(first) + len(second)), was == now

    def is_best(was: int, now: int) -> bool:
        rivals = [(was, other) for other in targets if other != now] + [
            (other, now) for other in sources if other != was
        ]
        return all(scores[rival] < scores[was, now] for rival in rivals if rival in scores)

    return {was: now for was, now in scores if is_best(was, now)}


def _values(table: Table, columns: list[int]) -> dict[int, set[str]]:
    return {at: {row[at] for row in table.rows} - {""} for at in columns}
