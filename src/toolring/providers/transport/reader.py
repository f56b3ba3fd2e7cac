"""What the readers of all wires do alike."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from ..._util.jsontext import clean
from ...events import Emit, TextDelta, ThinkingDelta
from ...messages import Call, Reply, Text, Thinking, Usage
from ..base import Request

Parts = list[Text | Thinking | Call]
MOST_TOKENS = 10**12


class Reader(ABC):
    """Builds one reply from the JSON values of a response. For a value of the wrong shape, any error will do."""

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.has_begun = False  # The server has taken the request, so it will be billed.
        self.finished = False  # The stream's last event has come.
        self.usage: Usage | None = None

    @abstractmethod
    def feed(self, event: Any) -> None: ...

    @abstractmethod
    def reply(self, request: Request) -> Reply:
        """With its native form as the API will take it back."""

    def is_whole(self) -> bool:
        return self.finished

    def show(self, kind: str, piece: str | None) -> None:
        if piece and kind in ("text", "thinking"):
            self.emit((TextDelta if kind == "text" else ThinkingDelta)(clean(piece)))


def usage_of(*counts: Any) -> Usage | None:
    """No request is empty, so an input of zero means that the server did not count."""
    numbers = [int(count or 0) for count in counts]
    return Usage(*numbers) if numbers[0] and 0 <= min(numbers) <= max(numbers) < MOST_TOKENS else None


def refused(reply: Reply, explanation: str | None) -> Reply:
    """The provider's explanation stands in for the model's words, if there are none."""
    said = [Text(clean(explanation))] if explanation and not reply.text.strip() else []
    return replace(reply, parts=(*reply.parts, *said), finish="refused")
