"""Tables of figures for a terminal."""

from collections.abc import Sequence

from .._util.jsontext import shorten
from ..billing.bill import Cause, money
from .terminal import show

MOST_ROWS = 10
MOST_CAUSES = 5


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


def show_causes(causes: list[Cause], whole: float | None, every_row: bool) -> None:
    shown = causes if every_row else causes[:MOST_CAUSES]
    if shown:
        show("\nCauses, the dearest first (estimated)", "bold")
    for cause in shown:
        is_in_tokens = cause.tokens and not cause.known_dollars
        amount = f"{cause.tokens:,} tokens" if is_in_tokens else money(cause.dollars, cause.known_dollars)
        share = f"{cause.known_dollars / whole:.0%}" if whole else ""
        show(f"{amount:>9} {share:>4}  {cause.what.removesuffix(',')}. {cause.cure}")
    if len(shown) < len(causes):
        show(f"… and {len(causes) - len(shown):,} more; --all shows each.", "dim")
