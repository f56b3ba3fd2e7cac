"""Read one reply of Gemini's Interactions API."""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from typing import Any

from ..._util.jsontext import Json, clean
from ...events import Emit
from ...messages import Call, Finish, Reply, Text, Thinking, Usage
from ..calls import CallReader, wire_id, wire_name
from ..failures import failure
from ..openai_chat.usage import cost_in
from ..reader import Parts, usage_of
from ..replies import TextReader
from ..request import Request
from ..terms import terms_in, with_uses

CUT_OFF = ("incomplete", "budget_exceeded", "requires_continuation")


def call_step(call: Call) -> Json:
    return {"type": "function_call", "id": wire_id(call.id), "name": wire_name(call.name), "arguments": call.arguments}


def _joined(pieces: list[Json]) -> list[Json]:
    """Join text that was streamed in pieces into one part, as an unstreamed response would have it."""
    content: list[Json] = []
    for is_text, run in groupby(pieces, lambda piece: piece["type"] == "text" and len(piece) == 2):
        if not is_text:
            content += run
        elif text := "".join(piece["text"] for piece in run):
            content.append({"type": "text", "text": clean(text)})
    return content


class InteractionReader(TextReader):
    """Reads all the responses of one reply, which is more than one when a long reply is continued."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.token: str | None = None  # If the reply is unfinished, the next request continues it with this token.
        self._status: str | None = None
        self._steps: list[Json] = []
        self._first_input = 0  # This is the conversation's size, without continuations and the server's own tools.
        self._costs: list[float | None] = []
        # Unfinished steps are kept by the stream's index, which restarts in each response.
        self._open: dict[int, Json] = {}

    def feed(self, event: Any) -> None:
        if isinstance(event, list) or (isinstance(event, dict) and event.get("error")):
            raise failure(event)
        match event:
            case {"event_type": "step.start"}:
                self._start(event["index"], event["step"])
            case {"event_type": "step.delta"}:
                self._extend(self._open[event["index"]], event["delta"])
            case {"event_type": "interaction.completed"}:
                self._end(event["interaction"])
            # The server ignored `stream` and sent the whole reply at once.
            case {"status": _} if "event_type" not in event:
                self._end(event)

    def _start(self, index: int, step: Json) -> None:
        self._open[index] = step
        if step["type"] != "user_input":  # An unstreamed response may begin by repeating our input.
            self.has_output = True
            self._steps.append(step)
            for field, kind in ("content", "text"), ("summary", "thinking"):
                self.show(kind, _text(step, field))

    def _extend(self, step: Json, delta: Json) -> None:
        match delta["type"]:
            case "text" | "image" | "audio" | "video" | "document":
                step.setdefault("content", []).append(delta)
                self.show("text", delta.get("text"))
            case "thought_summary" if content := delta.get("content"):
                step.setdefault("summary", []).append(content)
                self.show("thinking", content.get("text"))
            case "thought_signature":
                step.setdefault("signed", []).append(delta.get("signature") or "")
            case "arguments_delta":
                step.setdefault("pieces", []).append(delta.get("arguments") or "")
            case kind if kind == step["type"]:  # This belongs to a tool that the server runs itself.
                step |= delta

    def _end(self, interaction: Json) -> None:
        if not self._open:
            for index, step in enumerate(interaction.get("steps") or []):
                self._start(index, step)
        self._open = {}
        self._status, token = interaction.get("status"), interaction.get("continuation_token")
        self.token = clean(token) if token and self._status == "requires_continuation" else None
        usage = interaction.get("usage") or {}
        prompt, tool_use, output, thought, cached = (
            int(usage.get(f"total_{kind}_tokens") or 0) for kind in ("input", "tool_use", "output", "thought", "cached")
        )
        # What the server's own tools gave the model is counted beside the input, and billed as input.
        if more := usage_of(prompt + tool_use, output + thought, cached):
            self.usage = (self.usage or Usage()) + more
            self._first_input = self._first_input or int(usage.get("initial_input_tokens") or prompt)
        earlier, self.terms = Counter(dict(self.terms.tool_uses)), replace(self.terms, tool_uses=())
        self.terms = terms_in(interaction, usage, known=self.terms)
        self.terms = with_uses(self.terms, earlier + Counter(dict(self.terms.tool_uses)))  # Of all the responses.
        self._costs.append(cost_in(usage))
        self.cost = None if None in self._costs else sum(filter(None, self._costs))
        if self._status in ("failed", "cancelled"):
            raise failure(interaction.get("errors") or "the model failed in the middle of its reply")
        self.finished = True

    def has_uncounted_output(self) -> bool:
        """A continuation broke off, so the usage is only that of the responses before it."""
        return bool(self.usage and self._open)

    def reply(self, request: Request) -> Reply:
        calls = CallReader(request)
        parts: Parts = []
        steps: list[Json] = []
        answered = {step.get("call_id") for step in self._steps if step["type"] == "function_result"}
        for step in self._steps:
            streamed = "".join(step.pop("pieces", ()))
            if "signed" in step:
                step["signature"] = (step.get("signature") or "") + "".join(step.pop("signed"))
            if step["type"] == "model_output":
                step["content"] = _joined(step.get("content") or [])
                parts.append(Text(_text(step, "content")))
                if all(part["type"] == "text" and not part["text"].strip() for part in step["content"]):
                    continue
            elif step["type"] == "thought":
                step |= {"summary": _joined(step["summary"])} if step.get("summary") else {}
                parts.append(Thinking(_text(step, "summary")))
                if not step.get("signature"):
                    continue
            elif step["type"] == "function_call" and step.get("id") not in answered:
                parts.append(call := calls.read(step.get("id"), step.get("name"), streamed or step.get("arguments")))
                step |= call_step(call)
            elif streamed:
                step["arguments"] = calls.read(None, None, streamed).arguments
            steps.append(step)
        native = {"steps": steps if any(step["type"] != "thought" for step in steps) else []}
        finish: Finish = "cut_off" if self._status in CUT_OFF else "complete"
        size = self._first_input if self.usage and 0 < self._first_input < self.usage.input_tokens else None
        return Reply(self.separated(parts), finish, self.usage, native=native, cost=self.cost, context_tokens=size)


def _text(step: Json, field: str) -> str:
    return clean("".join(part.get("text") or "" for part in step.get(field) or []))
