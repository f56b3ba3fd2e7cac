"""Tables of figures for a terminal."""

from collections.abc import Sequence

from .._util.jsontext import shorten
from .terminal import show

MOST_ROWS = 10


def show_table(
    head: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int, every_row: bool, count: int = 0
) -> None:
    """The first columns are text, and the rest are numbers. `count` is given if `rows` are only the first of them."""
    if not rows:
        return
    shown = rows if every_row else rows[:MOST_ROWS]
    cells = [[f"{cell:,}" if isinstance(cell, int) else shorten(str(cell), 48) for cell in row] for row in shown]
    widths = [max(map(len, column)) for column in zip(head, *cells, strict=True)]
    show()
    for row in (head, *cells):
        aligned = (f"{cell:{'<' if at < text_columns else '>'}{widths[at]}}" for at, cell in enumerate(row))
        show("  ".join(aligned), "bold" if row is head else None)
    if more := (count or len(rows)) - len(shown):
        show(f"… and {more:,} more; --all shows each.", "dim")
