"""Read one reply of Gemini's generateContent API, which other programs use and toolring does not."""

from typing import Any

from ..._util.jsontext import Json, clean
from ...events import Emit
from ...messages import Finish, Reply, Text, Thinking
from ..content import call_as_given
from ..failures import failure
from ..reader import Parts, Reader
from ..request import Request
from .decode import generate_usage

FINISHES: dict[str, Finish] = {"STOP": "complete", "MAX_TOKENS": "cut_off"}


class GenerateReader(Reader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._parts: list[Json] = []
        self._reason = ""

    def feed(self, event: Any) -> None:
        for chunk in event if isinstance(event, list) else [event]:  # Without `alt=sse`, a stream is one array.
            if chunk.get("error"):
                raise failure(chunk)
            self.usage = generate_usage(chunk) or self.usage
            candidate = (chunk.get("candidates") or [{}])[0]
            self._parts += (candidate.get("content") or {}).get("parts") or []
            blocked = (chunk.get("promptFeedback") or {}).get("blockReason")
            if reason := candidate.get("finishReason") or blocked:
                self._reason, self.finished = reason, True

    def reply(self, request: Request) -> Reply:
        thinking = clean("".join(part.get("text") or "" for part in self._parts if part.get("thought")))
        text = clean("".join(part.get("text") or "" for part in self._parts if not part.get("thought")))
        asked = [part["functionCall"] for part in self._parts if "functionCall" in part]
        calls = [call_as_given(call.get("id"), call.get("name"), call.get("args")) for call in asked]
        parts: Parts = [*[Thinking(thinking)] * bool(thinking), *[Text(text)] * bool(text), *calls]
        return Reply(tuple(parts), FINISHES.get(self._reason, "refused"), self.usage)
