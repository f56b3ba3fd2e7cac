"""Another program, whose requests are recorded for a page as `toolring watch` records them."""

import json
import time
from contextlib import contextmanager

from web_driver import listening

from toolring._util.home import default_store
from toolring.cli.watch import record
from toolring.journal.stores import open_store
from toolring.watch.capture import Body, Capture
from toolring.watch.recorder import Recorder
from toolring.web.base import Base
from toolring.web.harness import Harness

KEY = "sk-live-0123456789abcdef"
MODEL = "claude-opus-5"


class Program:
    def __init__(self, harness):
        self.harness, self._recorder = harness, Recorder(harness.store)

    def post(self, request, response, status=200):
        capture = Capture("POST", "api.anthropic.com", "/v1/messages", (KEY,), Body(), Body(), status, True)
        capture.request.add(json.dumps(request).encode())
        capture.response.add(json.dumps(response).encode())
        capture.at = time.time()
        record(self._recorder, self.harness.exchanges.passed, capture)

    def converse(self, prompt, steps=3, tokens=10_000, models=(MODEL,)):
        """It has a clock in its system prompt and no cache marks, and ends with its last call still running."""
        messages = [{"role": "user", "content": prompt}]
        for step in range(steps):
            call = {"type": "tool_use", "id": f"toolu_{time.time_ns()}", "name": "search_logs", "input": {}}
            usage = {"input_tokens": tokens + 1000 * step, "output_tokens": 0}
            request = {"model": models[step % len(models)], "system": f"It is 09:4{step}. {KEY}", "messages": messages}
            self.post(request, {"type": "message", "content": [call], "stop_reason": "tool_use", "usage": usage})
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": "a line " * 500}
            messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


@contextmanager
def watching(agent):
    """The page of `toolring watch` on the default store, and the program. `agent` is the page's own."""
    harness = Harness(lambda session: Base(agent), open_store(default_store()))
    harness.watching_since = time.time()
    with listening(harness) as site:
        yield site, Program(harness)


def write_log(path, prompt, tokens, model=MODEL, day="2026-03-01"):
    """In Claude Code's form: a prompt, a call and an answer, at `tokens` of input a request."""
    call = {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "app.py"}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "print(1)\n" * 100}
    lines = []
    for at, content in enumerate([prompt, [call], [result], [{"type": "text", "text": "It prints."}]]):
        message = {"role": "assistant" if at % 2 else "user", "content": content}
        if at % 2:
            message |= {"id": f"{prompt}{at}", "model": model, "usage": {"input_tokens": tokens, "output_tokens": 0}}
        links = {"uuid": f"{prompt}{at}", "parentUuid": f"{prompt}{at - 1}" if at else None, "sessionId": prompt}
        lines.append({"type": message["role"], "message": message, "timestamp": f"{day}T12:00:0{at}Z", **links})
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
