"""The share of a request that another program's file does not hold, such as its system prompt and its tools."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..entries import Setup

# Four bytes a token is an estimate, and code or numbers may take half as many. Beyond that, something else was sent.
MOST_TOKENS_PER_ESTIMATE = 2


@dataclass(frozen=True, slots=True)
class PartialSetup(Setup):
    """Begins the entries of a file that may not hold all that was sent. It is only billed, and never stored."""

    folder: str = ""  # The program's working directory, within which a result is named by its relative path.


def unlogged_start(tokens: int, expected: int, measured_before: int | None) -> int:
    """The tokens before the first message of a request, whose messages are expected to have `expected`."""
    still_fits = measured_before is not None and measured_before < tokens
    return max(tokens - expected, (measured_before or 0) if still_fits else 0)


def unlogged_growth(growth: int, pieces: Sequence[tuple[int, int | None]]) -> int:
    """The part of a request's growth that its new pieces cannot explain. Each is a size and a reply's output count."""
    return max(growth - sum(written or size * MOST_TOKENS_PER_ESTIMATE for size, written in pieces), 0)
