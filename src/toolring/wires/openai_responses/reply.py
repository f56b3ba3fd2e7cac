"""Read one reply of OpenAI's Responses API."""

from dataclasses import replace
from typing import Any

from ..._util.jsontext import Json, clean
from ...events import Emit
from ...messages import Call, Reply, Text, Thinking
from ..calls import CallReader, wire_id
from ..failures import failure
from ..miss_reasons import miss_reason_in
from ..openai_chat.forms import call_form
from ..openai_chat.usage import cost_in
from ..reader import Parts, refused, usage_of
from ..replies import TextReader, estimated_size
from ..request import Request
from ..terms import paid_calls, terms_in, with_uses

REASONING_PARTS = ("reasoning_text", "summary_text")
# The calls that the program runs. A tool search says in `execution` who runs it, and a shell call in `environment`.
CLIENT_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "apply_patch_call", "computer_call")


def call_item(call: Call, received: Json) -> Json:
    item: Json = call_form(call, {"function": received})["function"]
    return item | {"type": "function_call", "call_id": wire_id(call.id)}


def _texts(item: Json, field: str = "content") -> list[str]:
    return [_text(part) for part in item.get(field) or []]


def _text(part: Json) -> str:
    return clean(part.get("text") or part.get("refusal") or "")


def _kind_of_commentary_before(item: Json) -> str | None:
    """Tell what the commentary before this item is, or None if a later item decides.

    Before a call it is a remark, which other wires send as text too. Otherwise it is no part of the answer.
    """
    if item["type"] in CLIENT_CALLS:
        return "text"
    return "thinking" if item["type"] == "message" and item.get("phase") != "commentary" else None


def _ran_on_server(item: Json) -> bool:
    if item["type"] == "shell_call":
        return bool((item.get("environment") or {}).get("type", "local") != "local")
    is_clients = item["type"] in CLIENT_CALLS or item.get("execution") == "client"
    return not is_clients and str(item["type"]).endswith("_call")


def _can_go_back(item: Json) -> bool:
    """Tell whether an item can be sent back. The server stores nothing, so reasoning that is only an id cannot."""
    return item["type"] != "reasoning" or bool(item.get("encrypted_content") or item.get("content"))


def _says_nothing(item: Json) -> bool:
    return item["type"] == "reasoning" or (item["type"] == "message" and not "".join(_texts(item)).strip())


class ResponseReader(TextReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._done: list[Json] = []
        self._response: Json = {}
        self._shown: set[str] = set()
        self._in_commentary = False
        self._commentary: list[str] = []  # These pieces are held back until a later item shows what they are.

    def feed(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        match event.get("type"):
            case "response.output_item.added":
                self.has_output = True
                self._in_commentary = event["item"].get("phase") == "commentary"
                if kind := _kind_of_commentary_before(event["item"]):
                    self._release(kind)
            case "response.output_text.delta" if self._in_commentary:
                self._commentary.append(event["delta"])
            case "response.output_text.delta" | "response.refusal.delta":
                self._show("text", event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" | "response.reasoning.delta":
                self._show("thinking", event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self._show("thinking", "\n\n")
            case "response.output_item.done":
                self._done.append(event)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(event["response"])
            case None if "output" in event:  # The server ignored `stream` and sent the whole reply at once.
                self._end(event)
            case kind if kind == "error" or event.get("error"):
                raise failure(event)

    def _show(self, kind: str, piece: str) -> None:
        self._shown.add(kind)
        self.show(kind, piece)

    def _release(self, kind: str) -> None:
        for piece in self._commentary:
            self._show(kind, piece)
        self._commentary = []

    def _end(self, response: Json) -> None:
        self._response, usage = response, response.get("usage") or {}
        items = max([event["item"] for event in self._done], list(response.get("output") or []), key=len)
        self.terms = with_uses(terms_in(response, known=self.terms), paid_calls(items))
        cache = usage.get("input_tokens_details") or {}
        long = (cache.get("cache_write_tokens_details") or {}).get("ttl_12h_tokens")
        cached = cache.get("cached_tokens"), cache.get("cache_write_tokens"), long
        self.usage = usage_of(usage.get("input_tokens"), usage.get("output_tokens"), *cached)
        self.cost = cost_in(usage)
        if response.get("error") or response.get("status") in ("failed", "cancelled"):
            raise failure({"error": response.get("error") or "the model failed in the middle of its reply"})
        self.finished = True

    def reply(self, request: Request) -> Reply:
        # Some servers leave the items out of the last event, while an item that was cut off may appear only there.
        done = [event["item"] for event in sorted(self._done, key=lambda event: event.get("output_index") or 0)]
        items = max(done, list(self._response.get("output") or []), key=len)
        content = [part for item in items if item["type"] == "message" for part in item.get("content") or []]
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        self._release("text" if any(item["type"] == "function_call" for item in items) else "thinking")
        parts = self.separated(self._parts(items, CallReader(request)))
        size = None
        if self.usage and any(map(_ran_on_server, items)):
            size = min(estimated_size(request), self.usage.input_tokens)
        while items and _says_nothing(items[-1]):  # The API rejects reasoning that nothing follows.
            items.pop()
        native = {"output": items} if all(map(_can_go_back, items)) else None
        reply = Reply(parts, usage=self.usage, native=native, cost=self.cost, context_tokens=size)
        reply = replace(reply, miss_reason=miss_reason_in(self._response))
        if reason == "content_filter" or any(part.get("type") == "refusal" for part in content):
            return refused(reply, None)
        return replace(reply, finish="cut_off") if self._response.get("status") == "incomplete" else reply

    def _parts(self, items: list[Json], calls: CallReader) -> Parts:
        parts: Parts = []
        for at, item in enumerate(items):
            if item["type"] == "function_call":
                parts.append(call := calls.read(item.get("call_id"), item.get("name"), item.get("arguments")))
                item |= call_item(call, item)
            elif item["type"] == "reasoning":
                parts.append(self._part("thinking", "\n\n".join(_texts(item, "summary")) or "".join(_texts(item))))
            elif item["type"] == "message":
                kind = "text"
                if item.get("phase") == "commentary":
                    kind = next(filter(None, map(_kind_of_commentary_before, items[at:])), "thinking")
                content = item.get("content") or []
                parts += [self._part("thinking", _text(p)) for p in content if p.get("type") in REASONING_PARTS]
                parts.append(
                    self._part(kind, "".join(_text(p) for p in content if p.get("type") not in REASONING_PARTS))
                )
        return parts

    def _part(self, kind: str, text: str) -> Text | Thinking:
        """Make a part, and show it if its kind was not streamed."""
        if kind not in self._shown:
            self.show(kind, text)
        return Text(text) if kind == "text" else Thinking(text)
