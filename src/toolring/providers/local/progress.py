"""How far the model has read its prompt, and how long that or a download has still to go."""

import collections
import time
from typing import Any

from ...events import Emit, Progress
from ...wires.openai_chat.encode import ChatCodec
from ...wires.openai_chat.reply import ChatReader
from ...wires.text_calls import HeldText
from ..openai.chat import OpenAIChat

RECENT_SECONDS = 30  # Only the recent pace counts, since a model reads more slowly as its prompt grows.
WORTH_A_BAR = 2  # A prompt that takes fewer seconds than this is read in silence.
LONG_PROMPT = 1000  # With this many tokens to read, the bar does not wait for a pace.
WAITING = Progress("Waiting for the model")  # It takes the place of the bar.


class Countdown:
    """Estimates the time left from the pace so far."""

    def __init__(self) -> None:
        self._marks: collections.deque[tuple[float, float]] = collections.deque()

    def seconds_left(self, done: float, total: float) -> float | None:
        """None until there is a pace. What was done before the first call, as by an earlier process, sets none."""
        now = time.monotonic()
        self._marks.append((now, done))
        while len(self._marks) > 2 and now - self._marks[1][0] > RECENT_SECONDS:
            self._marks.popleft()
        began, first = self._marks[0]
        return (total - done) * (now - began) / (done - first) if total > done > first else None


class _ProgressCodec(ChatCodec):
    def reader(self, emit: Emit, text: HeldText | None = None) -> ChatReader:
        return _ProgressReader(emit, text or HeldText(emit))


class EmbeddedChat(OpenAIChat):
    """Passes on the reports that llama.cpp sends after each batch of a prompt, when asked with `return_progress`."""

    codec_class = _ProgressCodec


class _ProgressReader(ChatReader):
    def __init__(self, emit: Emit, text: HeldText) -> None:
        super().__init__(emit, text)
        self._countdown = Countdown()
        self._is_shown = False

    def feed(self, chunk: Any) -> None:
        if isinstance(chunk, dict) and (report := chunk.get("prompt_progress")):
            self._report(report["processed"], report["total"])
        else:
            super().feed(chunk)

    def _report(self, done: int, total: int) -> None:
        left = self._countdown.seconds_left(done, total)
        self._is_shown |= total - done >= LONG_PROMPT or (left or 0) >= WORTH_A_BAR
        if self._is_shown and done < total:
            self.emit(Progress("Reading the prompt", done, total, seconds_left=left))
        elif self._is_shown:
            self.emit(WAITING)
