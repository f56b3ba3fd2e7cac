"""What a run reports as it goes.

`Agent.stream` yields the passing events below, every journal entry as it is written, and last
the `Result`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from .entries import ApprovalAsked, CallDeferred, CallStarted, Entry, LateResult
from .messages import Note, Prompt, Reply, ToolResult

__all__ = [
    "ApprovalAsked",
    "CallDeferred",
    "CallStarted",
    "Event",
    "LateResult",
    "Note",
    "Progress",
    "Prompt",
    "Reply",
    "Retrying",
    "StepStarted",
    "TextDelta",
    "ThinkingDelta",
    "ToolResult",
]


@dataclass(frozen=True, slots=True)
class StepStarted:
    """A request is about to be sent. Steps count from 1 in each turn."""

    step: int


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class ThinkingDelta:
    thinking: str


@dataclass(frozen=True, slots=True)
class Retrying:
    """The deltas of this step so far are void: the request will be sent again, or they turned out to be reasoning."""

    reason: str
    seconds: float
    model: str | None = None  # The next one of a list, if the run falls back to it.

    @property
    def message(self) -> str:
        """The reason and what follows from it, for a person to read."""
        then = f"Falling back to {self.model}" if self.model else f"Trying again in {self.seconds:.0f} s"
        return f"{self.reason}. {then}."


@dataclass(frozen=True, slots=True)
class Progress:
    """News from a running tool or, with no `call_id`, from a local model that loads or reads its prompt."""

    message: str
    done: float | None = None
    total: float | None = None
    call_id: str | None = None
    seconds_left: float | None = None  # An estimate.
    note: str | None = None  # What the user should know of this work. It is to be shown whole, and once.


Event = StepStarted | TextDelta | ThinkingDelta | Retrying | Progress | Entry
Emit = Callable[[Event], None]  # Safe to call from any thread.
