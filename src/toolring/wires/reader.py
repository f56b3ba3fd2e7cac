"""The base class and helpers for turning a response's events into a Reply."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from .._util.jsontext import clean
from ..errors import ProviderError
from ..events import Emit, TextDelta, ThinkingDelta
from ..messages import Call, Reply, Text, Thinking, Usage
from .failures import reading_reply
from .request import Request
from .terms import UNSAID

Parts = list[Text | Thinking | Call]
MOST_TOKENS = 10**12


class Reader(ABC):
    """Builds one reply from the JSON values of a response. It may raise any error for a malformed value."""

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.has_begun = False  # The server has taken the request, so it will be billed.
        self.has_content = False  # A part of the reply has come, and may have been shown.
        self.has_output = False  # The model has written something, even if it is only a call or hidden reasoning.
        self.finished = False  # The stream's last event has come.
        self.usage: Usage | None = None
        self.cost: float | None = None  # The dollars that the host itself reported.
        self.terms = UNSAID  # A reader's own reply has these only once they are joined to those that were asked for.

    @abstractmethod
    def feed(self, event: Any) -> None: ...

    @abstractmethod
    def reply(self, request: Request) -> Reply:
        """Return the finished reply, with its native form in the shape that the API accepts back."""

    def read_batched(self, response: Any) -> None:
        """Read one answer of a batch. It has a batch's price, whichever tier it names."""
        self.has_begun = True
        try:
            with reading_reply():
                self.feed(response)
        finally:
            self.terms = replace(self.terms, tier="batch", is_assumed=False)
        self.require_whole()

    def usage_so_far(self) -> Usage | None:
        """What is billed for a reply that did not finish."""
        return self.usage

    def has_uncounted_output(self) -> bool:
        """Whether the model has written more than `usage_so_far` can tell, which is then a lower bound."""
        return False

    def is_whole(self) -> bool:
        return self.finished

    def require_whole(self) -> None:
        if not self.is_whole():
            raise ProviderError("the reply broke off before its end", kind="transient")

    def show(self, kind: str, piece: str | None) -> None:
        if piece and kind in ("text", "thinking"):
            self.has_content = True
            self.emit((TextDelta if kind == "text" else ThinkingDelta)(clean(piece)))


def usage_of(*counts: Any) -> Usage | None:
    """Build a Usage from a server's counts. Zero input tokens means that the server did not count, and gives None."""
    numbers = [int(count or 0) for count in counts]
    return Usage(*numbers) if numbers[0] and 0 <= min(numbers) <= max(numbers) < MOST_TOKENS else None


def refused(reply: Reply, explanation: str | None) -> Reply:
    """Mark a reply as refused. If it has no text, the provider's explanation becomes its text."""
    said = [Text(clean(explanation))] if explanation and not reply.text.strip() else []
    return replace(reply, parts=(*reply.parts, *said), finish="refused")
