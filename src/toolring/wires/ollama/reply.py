"""Read one reply of Ollama's own chat API."""

import itertools
from typing import Any

from ..failures import failure
from ..openai_chat.reply import ChatReader


class OllamaReader(ChatReader):
    """Translates each line of Ollama's stream into the equivalent Chat Completions chunk."""

    _numbers = itertools.count()  # Ollama sends each call in one piece, so each gets a new index.

    def feed(self, line: Any) -> None:
        if line.get("error"):
            raise failure(line)
        message = line.get("message") or {}
        calls = [call | {"index": next(self._numbers)} for call in message.get("tool_calls") or []]
        delta = {"reasoning": message.get("thinking"), "content": message.get("content"), "tool_calls": calls}
        usage = {"prompt_tokens": line.get("prompt_eval_count"), "completion_tokens": line.get("eval_count")}
        self.finished = bool(line.get("done"))
        reason = self.finished and (line.get("done_reason") or "stop")
        super().feed({"choices": [{"delta": delta, "finish_reason": reason}], "usage": usage})
