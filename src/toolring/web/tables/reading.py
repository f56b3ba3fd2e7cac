"""From the text of a CSV or TSV file to its rows and its heading."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .pairs import Unsure

SEPARATORS = ",;\t|"
SAMPLE_ROWS = 200  # These decide the separator and the place of the heading.
MOST_CELLS, MOST_COLUMNS = 2_000_000, 1000
NUMBER_OR_DATE = re.compile(r"[-+(]?[$€£]?\d[\d.,:/\sTZ+-]*[%)$€£]?")

Row = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    rows: list[Row]  # All are as wide as the widest. The heading is not among them, but a title above it is.
    width: int
    heading: Row | None = None
    heading_at: int = 0

    def number_of(self, at: int) -> int:
        """The number that a spreadsheet gives this row."""
        return at + 1 + (self.heading is not None and at >= self.heading_at)


def is_word(cell: str) -> bool:
    return bool(cell.strip()) and not NUMBER_OR_DATE.fullmatch(cell.strip())


def read_tables(before: str, after: str, is_tsv: bool) -> tuple[Table, Table]:
    """Read both versions, since it takes both to tell whether the first row is a heading."""
    (old, old_at), (new, new_at) = _read(before, is_tsv), _read(after, is_tsv)
    first, second = old[old_at], new[new_at]
    # A heading is mostly words. A first row that turns up further down in the other version is data.
    is_data = first != second and (first in new or second in old)
    if is_data or not (_may_be_heading(first) and _may_be_heading(second)):
        return Table(old, len(first)), Table(new, len(second))
    del old[old_at], new[new_at]
    return Table(old, len(first), first, old_at), Table(new, len(second), second, new_at)


def _may_be_heading(row: Row) -> bool:
    return any(row) and all(is_word(cell) for cell in row if cell.strip())


def _read(text: str, is_tsv: bool) -> tuple[list[Row], int]:
    """Return the rows, and the position of the first that is neither a title nor blank."""
    text = text.removeprefix("\ufeff")
    rows: list[list[str]] = []
    width = 1
    try:
        for row in _records(text, "\t" if is_tsv else _separator(text)):
            rows.append(row)
            width = max(width, len(row))
            if width > MOST_COLUMNS or width * len(rows) > MOST_CELLS:
                raise Unsure(f"it has more than {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells")
    except csv.Error as error:
        raise Unsure(f"row {len(rows) + 1} cannot be read ({error})") from None
    if not rows:
        raise Unsure("it has no rows")
    # A title fills one cell, though a spreadsheet pads it to the table's width.
    top = next((at for at, row in enumerate(rows[:SAMPLE_ROWS]) if any(row[1:])), 0)
    return [(*row, *[""] * (width - len(row))) for row in rows], top


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)


def _separator(text: str) -> str:
    """The one that splits the most rows into the same number of cells, and then the one that gives the most cells."""
    fits = {separator: _fit(text, separator) for separator in SEPARATORS}
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if fits[best] == fits[second] != (0, 0):
        raise Unsure(f"its cells may be separated by {best!r} or by {second!r}")
    return best


def _fit(text: str, separator: str) -> tuple[int, int]:
    try:
        widths = Counter(len(row) for row in itertools.islice(_records(text, separator), SAMPLE_ROWS) if row)
    except csv.Error:
        return 0, 0
    # A sign that only a few rows hold is a part of their text.
    return max(((rows, width) for width, rows in widths.items() if width > 1 and rows >= widths[1]), default=(0, 0))
