"""Read one reply of Anthropic's Messages API."""

from dataclasses import replace
from typing import Any

from ..._util import jsontext
from ..._util.jsontext import Json, clean
from ...events import Emit
from ...messages import Call, Finish, Reply, Text, Thinking, Usage
from ...messages.sizes import text_size
from ..calls import CallReader, wire_id, wire_name
from ..failures import Discarded, failure
from ..miss_reasons import miss_reason_in
from ..openai_chat.usage import cost_in
from ..reader import Parts, refused, usage_of
from ..replies import TextReader, estimated_size
from ..request import Request
from ..terms import terms_in, with_uses
from .iterations import iterations_in

FINISHES: dict[str | None, Finish] = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "server_timeout"), "cut_off"),
    **dict.fromkeys(("pause_turn", "compaction"), "paused"),
    "refusal": "refused",
}
DISCARDED = "schema_enforcement_failed"
# This maps each kind of delta to the field of the content block that it extends.
DELTA_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def without_open_server_calls(blocks: list[Json]) -> list[Json]:
    """Drop the calls to server-side tools that have no result, because the API rejects them."""
    answered = {str(block.get("tool_use_id")) for block in blocks}
    return [b for b in blocks if not str(b["type"]).endswith("_tool_use") or str(b.get("id")) in answered]


def call_fields(call: Call) -> Json:
    return {"id": wire_id(call.id), "name": wire_name(call.name), "input": call.arguments}


def _counts(usage: Json) -> dict[str, int]:
    return {k: v for k, v in (usage | (usage.get("cache_creation") or {})).items() if type(v) is int}


def _input_tokens(counts: dict[str, int]) -> int:
    return sum(counts.get(name, 0) for name in INPUT_COUNTS)


class MessageReader(TextReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._blocks: list[Json] = []
        # The streamed pieces are kept by the block's position and the field's name.
        self._pieces: dict[tuple[int, str], list[str]] = {}
        # This maps a stream's index to a block's position, because a server may reuse an index.
        self._places: dict[int, int] = {}
        self._dropped: set[int] = set()
        self._ending: Json = {}
        self._has_thought = False
        self._counts: dict[str, int] = {}
        self._iterations = iterations_in({})
        self._first_input = 0  # A stream's first count comes before the server has run any tool of its own.
        self._container: str | None = None
        self._miss_reason = ""

    def feed(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        match event.get("type"):
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_stop" if event.get("incomplete"):
                self._dropped.add(self._places[event["index"]])
            case "message_start":
                self._open(event["message"])
                self._first_input = _input_tokens(self._counts)
            case "message_delta":
                self._update(event["delta"], event)
            case "message_stop":
                self.finished = True
            case "message":  # The server ignored `stream` and sent the whole reply at once.
                self._open(event)
                self.finished = True
            case kind if kind == "error" or event.get("error"):
                raise failure(event)

    def _open(self, message: Json) -> None:
        for index, block in enumerate(message.get("content") or []):
            self._start(index, block)
        self._update(message, message)

    def _start(self, index: int, block: Json) -> None:
        self._places[index] = len(self._blocks)
        self._blocks.append(block)
        self._has_thought |= block["type"] in ("thinking", "redacted_thinking")
        if str(block["type"]).endswith("code_execution_tool_result"):  # It is billed by the hour, which no reply says.
            self.terms = with_uses(self.terms, {"code_execution": dict(self.terms.tool_uses).get("code_execution", 1)})
        if block["type"] in ("text", "thinking"):
            self.show(block["type"], block.get(block["type"]))

    def _extend(self, index: int, delta: Json) -> None:
        if (name := DELTA_FIELDS.get(delta["type"])) and (piece := delta.get(name)):
            self._pieces.setdefault((self._places[index], name), []).append(piece)
            self.show(name, piece)
        elif delta["type"] == "citations_delta":
            block = self._blocks[self._places[index]]
            block["citations"] = block.get("citations") or []
            block["citations"].append(delta["citation"])
        elif delta["type"] in ("signature_delta", "compaction_delta"):
            self._blocks[self._places[index]] |= {k: v for k, v in delta.items() if k != "type"}

    def _update(self, ending: Json, event: Json) -> None:
        if ending.get("stop_reason"):
            self._ending = ending
        if isinstance(container := ending.get("container"), dict) and container.get("id"):
            self._container = clean(container["id"])
        self._miss_reason = miss_reason_in(ending) or self._miss_reason
        usage = event.get("usage") or {}
        self.terms = terms_in(usage, known=self.terms)
        if usage.get("iterations"):
            self._iterations = iterations_in(usage)
            self.terms = self._iterations.with_models(self.terms)
        if (cost := cost_in(usage)) is not None:
            self.cost = cost
        if any(step.get("type") in ("compaction", "fallback_message") for step in usage.get("iterations") or ()):
            self._counts = {}  # The earlier counts were those of the compaction, or of the model that declined.
        # The counts are running totals. Some gateways fill in zero for those that they do not repeat.
        self._counts |= {name: count for name, count in _counts(usage).items() if count}
        names = "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "ephemeral_1h_input_tokens"
        own = usage_of(_input_tokens(self._counts), *map(self._counts.get, names))
        extras = [extra.usage for extra in self._iterations.extras]
        self.usage = sum(extras, own or Usage()) if extras else own

    def _context_tokens(self, request: Request) -> int | None:
        """The size of the conversation, if the input tokens are a sum over several rounds on the server."""
        if not self.usage:
            return None
        if rounds := self._iterations.rounds:
            size = rounds[-1].input_tokens
        elif results := [block for block in self._blocks if str(block["type"]).endswith("_tool_result")]:
            is_counted = 0 < self._first_input < self.usage.input_tokens
            # The results of the server's tools stay in the conversation.
            size = (self._first_input if is_counted else estimated_size(request)) + text_size(jsontext.dumps(results))
        else:
            size = _input_tokens(self._counts)
        return size if 0 < size < self.usage.input_tokens else None

    def usage_so_far(self) -> Usage | None:
        if self._ending or not self.usage:
            return self.usage
        # The output is counted only at the end of the stream.
        written = text_size("".join(piece for pieces in self._pieces.values() for piece in pieces))
        return replace(self.usage, output_tokens=max(self.usage.output_tokens, written))

    def has_uncounted_output(self) -> bool:
        """Thinking is billed in full, but is streamed only as a summary, or not at all."""
        return not self._ending and self._has_thought

    def is_whole(self) -> bool:
        return self.finished and self._ending.get("stop_reason") != DISCARDED

    def require_whole(self) -> None:
        if self._ending.get("stop_reason") == DISCARDED:
            raise Discarded(f"the reply did not fit its schema, and was discarded ({DISCARDED})", kind="transient")
        super().require_whole()

    def reply(self, request: Request) -> Reply:
        for (place, name), pieces in self._pieces.items():
            block = self._blocks[place]
            block[name] = clean((block.get(name) or "") + "".join(pieces))
        finish = FINISHES.get(self._ending.get("stop_reason"), "complete")
        parts, blocks = self._repaired(CallReader(request), finish)
        native = {"content": blocks, **({"container": self._container} if self._container else {})}
        size = self._context_tokens(request)
        reply = Reply(self.separated(parts), finish, self.usage, native=native, cost=self.cost, context_tokens=size)
        reply = replace(reply, miss_reason=self._miss_reason)
        details = self._ending.get("stop_details") or {}
        return refused(reply, details.get("explanation")) if finish == "refused" else reply

    def _repaired(self, calls: CallReader, finish: Finish) -> tuple[Parts, list[Json]]:
        parts: Parts = []
        blocks: list[Json] = []
        for place, block in enumerate(self._blocks):
            if place in self._dropped:
                continue
            streamed = block.pop("partial_json", None)
            if block["type"] == "text":
                parts.append(Text(clean(block.get("text") or "")))
                if not (block.get("text") or "").strip():
                    continue  # The API sends blank text blocks, but rejects them when they are sent back.
            elif block["type"] == "thinking":
                parts.append(Thinking(clean(block.get("thinking") or "")))
                if finish != "complete" and not block.get("signature"):
                    continue  # The reply ended before this thinking block was signed, so it cannot be sent back.
            elif block["type"] == "tool_use":
                parts.append(call := calls.read(block.get("id"), block.get("name"), streamed or block.get("input")))
                block |= call_fields(call)
            elif streamed:  # This belongs to a tool that the server runs itself.
                block["input"] = calls.read(None, None, streamed).arguments
            blocks.append(block)
        return parts, without_open_server_calls(blocks) if finish in ("cut_off", "refused") else blocks
