"""Which rows and cells differ between two versions of a CSV or TSV file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator

from .._util.jsontext import Json
from ..toolbox.files.lookalikes import visible
from ..toolbox.files.matching import changed_blocks

MOST_ROWS = 500  # Sent to the page. All are counted.

Rows = list[list[str]]
Pair = tuple[int | None, int | None]  # A row's position before and after. None: it is not in that version.


def changed_rows(path: str, before: str, after: str) -> Json | None:
    """None for a file that is not a table. Rows are numbered as in a spreadsheet, where the heading is row 1."""
    if not path.lower().endswith((".csv", ".tsv")):
        return None
    try:
        old, new = _parsed(before), _parsed(after)
    except csv.Error:
        return None
    pairs = [(was, now) for was, now in _pairs(old, new) if was is None or now is None or old[was] != new[now]]
    kinds = ["added" if was is None else "removed" if now is None else "changed" for was, now in pairs]

    def side(rows: Rows, at: int | None) -> Json | None:
        return None if at is None else {"number": at + 1, "cells": list(map(visible, rows[at]))}

    return {
        "heading": list(map(visible, new[0])) if new else [],
        "counts": Counter(kinds),
        "rows": [{"before": side(old, was), "after": side(new, now)} for was, now in pairs[:MOST_ROWS]],
        "left_out": len(pairs[MOST_ROWS:]),
    }


def _parsed(text: str) -> Rows:
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=delimiter))


def _pairs(old: Rows, new: Rows) -> Iterator[Pair]:
    """Within each run of rows that differ, a row is taken for the one that has the same first cell."""
    for block in changed_blocks(list(map(repr, old)), list(map(repr, new))):
        removed, added = range(block.old_start, block.old_end), range(block.new_start, block.new_end)
        keys = [repr(old[at][:1]) for at in removed], [repr(new[at][:1]) for at in added]
        was = now = 0
        for gap in changed_blocks(*keys):
            yield from zip(removed[was : gap.old_start], added[now : gap.new_start], strict=True)
            yield from ((at, None) for at in removed[gap.old_start : gap.old_end])
            yield from ((None, at) for at in added[gap.new_start : gap.new_end])
            was, now = gap.old_end, gap.new_end
        yield from zip(removed[was:], added[now:], strict=True)
