"""Which rows, columns and cells differ between two versions of a CSV or TSV file.

daff is not used for this. It takes rows that share only an amount for one row, and reads the first row of a table
with no heading as the names of its columns.
"""

from collections import Counter

from ..._util.jsontext import Json
from ...toolbox.files.lookalikes import visible
from .columns import confirmed, pair_columns
from .pairs import Pair, Pairs, Unsure, in_order, out_of_order
from .reading import Table, read_tables
from .rows import pair_rows

MOST_ROWS = 500  # Sent to the page. All are counted.


def changed_table(path: str, before: str, after: str) -> Json | None:
    """None for a file that is not a table. If the pairing is unsure, there is only `unsure`, which says why."""
    if not path.lower().endswith((".csv", ".tsv")):
        return None
    try:
        old, new = read_tables(before, after, is_tsv=path.lower().endswith(".tsv"))
        columns = pair_columns(old, new)
        rows = pair_rows(old, new, columns)
        if (kept := confirmed(old, new, columns, rows)) != columns:
            columns, rows = kept, pair_rows(old, new, kept)
    except Unsure as reason:
        return {"unsure": str(reason)}
    return _described(old, new, columns, rows)


def _described(old: Table, new: Table, columns: Pairs, rows: Pairs) -> Json:
    """Rows and columns are numbered from 1, as in a spreadsheet. A row's cells stand in the order of `columns`."""
    shown = in_order(columns, old.width, new.width)
    moved_columns, moved_rows = out_of_order(columns), out_of_order(rows)
    old_places, new_places = [was for was, _ in shown], [now for _, now in shown]

    def kind(was: int | None, now: int | None) -> str | None:
        if was is None or now is None:
            return "added" if was is None else "removed"
        first, second = old.rows[was], new.rows[now]
        if any(second[b] != ("" if a is None else first[a]) for a, b in shown if b is not None):
            return "changed"
        return "moved" if was in moved_rows else None

    def column(pair: Pair) -> Json:
        was, now = pair
        return {"before": _column(old, was), "after": _column(new, now), "is_moved": was in moved_columns}

    every = in_order(rows, len(old.rows), len(new.rows))
    changes = [(was, now, found) for was, now in every if (found := kind(was, now))]
    return {
        "has_heading": new.heading is not None,
        "columns": list(map(column, shown)),
        "counts": Counter(found for _, _, found in changes),
        "rows": [
            {
                "kind": found,
                "is_moved": was in moved_rows,
                "before": _row(old, was, old_places),
                "after": _row(new, now, new_places),
            }
            for was, now, found in changes[:MOST_ROWS]
        ],
        "left_out": len(changes[MOST_ROWS:]),
    }


def _column(table: Table, at: int | None) -> Json | None:
    return None if at is None else {"number": at + 1, "name": visible(table.heading[at]) if table.heading else ""}


def _row(table: Table, at: int | None, places: list[int | None]) -> Json | None:
    if at is None:
        return None
    cells = [None if place is None else visible(table.rows[at][place]) for place in places]
    return {"number": table.number_of(at), "cells": cells}
