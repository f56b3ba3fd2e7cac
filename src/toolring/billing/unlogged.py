"""The share of a request that another program's file does not hold, such as its system prompt and its tools."""

from dataclasses import dataclass

from ..entries import Setup

# Four bytes a token is an estimate, and code or numbers may take half as many. Beyond that, something else was sent.
MOST_TOKENS_PER_ESTIMATE = 2


@dataclass(frozen=True, slots=True)
class PartialSetup(Setup):
    """Begins the entries of a file that may not hold all that was sent. It is only billed, and never stored."""

    folder: str = ""  # The program's working directory, within which a result is named by its relative path.
