"""OpenAI's Responses API, with the history kept on our side."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, assert_never

from ..._util import jsontext
from ..._util.jsontext import Json, clean
from ...errors import ProviderError
from ...events import Emit
from ...messages import (
    Call,
    Message,
    Note,
    Part,
    Prompt,
    Reply,
    Results,
    Text,
    Thinking,
    ToolResult,
    ToolsChanged,
    ToolSpec,
    Usage,
)
from ..base import CallReader, Request, wire_id
from ..transport.bodies import body, encoded_once, members, with_tool_changes
from ..transport.failures import Refusal, failure
from ..transport.reader import Parts, Reader, refused, usage_of
from .chat_forms import call_form
from .server import OpenAIServer


class Responses(OpenAIServer):
    wire = "openai"
    appending_models = ""

    def __init__(self, model: str, base_url: str | None, api_key: str | None, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.settings.setdefault("max_output_tokens", self._number("max_tokens", int, 1))

    def tool_form(self, tool: ToolSpec) -> Json:
        # `strict` must be sent as false, or the model fills in every optional argument.
        form = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        return {"type": "function", **form, "strict": False}

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        if request.tools and self.served and not self.served.takes_tools:
            raise ProviderError(f"this server's template has no tools. Use openai-chat:{self.model}, which adds them")
        reader = _Reader(emit)
        try:
            await self.stream(request, "responses", self._body(request), reader)
        except Refusal as refusal:
            return refused(Reply((), "refused", reader.usage, self.name, self.source), self.describe(refusal))
        reply = self.reply_of(reader, request)
        is_cut = reply.finish == "complete" and reply.usage and self._is_at_limit(reply.usage)
        return replace(reply, finish="cut_off") if is_cut else reply

    def _is_at_limit(self, usage: Usage) -> bool:
        """Tell whether the reply hit a token limit. llama.cpp and Ollama report such a reply as completed."""
        room = self.window and self.window - usage.input_tokens - 1
        limits = filter(None, (self.settings["max_output_tokens"], room))
        return not self.at_home and any(usage.output_tokens >= limit for limit in limits)

    def _body(self, request: Request) -> list[bytes]:
        # Conversations with the same system prompt and tools share a cache key, in any process.
        key = jsontext.fingerprint([request.system, [tool.name for tool in request.tools]])
        head = {"model": self.model, "store": False, "prompt_cache_key": key, **self.settings, "stream": True}
        items = encoded_once(request, self, lambda message: _items(message, self.source))
        # The system prompt is sent as a message, since the newest models put `instructions` last, out of the cache.
        system = members([_message("system", request.system)] if request.system else [])
        items = [system, *with_tool_changes(request, items, self._change_items)]
        return body(request, head, self.encoded_tools(request), "input", items)

    def _change_items(self, change: ToolsChanged, declared: Container[str]) -> list[Json]:
        """Convert a tool change to items.

        The API cannot withdraw a tool, so the model is told and the loop refuses it.
        """
        new = [self.declaration(tool) for tool in change.added if tool.name not in declared]
        back = [tool.name for tool in change.added if tool.name in declared]
        news = {"No longer available": change.removed, "Available again": back}
        notes = [_message("developer", f"{what}: {', '.join(names)}.") for what, names in news.items() if names]
        return [{"type": "additional_tools", "role": "developer", "tools": new}, *notes] if new else notes


def _items(message: Message, source: str) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [_message("user", _content(message.parts))]
        case Results():
            return [_result_item(result) for result in message.results]
        case Reply():
            own: list[Json] = message.native["output"] if message.native and message.source == source else []
            if own and not message.before_cut:
                return own
            # The items are rebuilt without their ids, because an id ties an item to the reasoning before it.
            phase = next(({"phase": item["phase"]} for item in reversed(own) if item.get("phase")), {})
            said = [_message("assistant", message.text) | phase] if message.text.strip() else []
            return said + [_call_item(call, {}) for call in message.calls]
    assert_never(message)


def _message(role: str, content: str | list[Json]) -> Json:
    return {"type": "message", "role": role, "content": content}


def _content(parts: Sequence[Part]) -> list[Json]:
    return [
        {"type": "input_text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": f"data:{part.media_type};base64,{part.base64}", "detail": "auto"}
        for part in parts
    ]


def _result_item(result: ToolResult) -> Json:
    text = f"Error: {result.text}" if result.is_error else result.text
    output = _content([Text(text), *result.images] if text else result.images) if result.images else text
    return {"type": "function_call_output", "call_id": wire_id(result.call_id), "output": output}


def _call_item(call: Call, received: Json) -> Json:
    item: Json = call_form(call, {"function": received})["function"]
    return item | {"type": "function_call", "call_id": wire_id(call.id)}


def _texts(item: Json, field: str = "content") -> list[str]:
    return [clean(part.get("text") or part.get("refusal") or "") for part in item.get(field) or []]


def _can_go_back(item: Json) -> bool:
    """Tell whether an item can be sent back. The server stores nothing, so reasoning that is only an id cannot."""
    return item["type"] != "reasoning" or bool(item.get("encrypted_content") or item.get("content"))


def _says_nothing(item: Json) -> bool:
    return item["type"] == "reasoning" or (item["type"] == "message" and not "".join(_texts(item)).strip())


class _Reader(Reader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._done: list[Json] = []
        self._response: Json = {}
        self._shown: set[str] = set()

    def feed(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._show("text", event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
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

    def _end(self, response: Json) -> None:
        self._response, usage = response, response.get("usage") or {}
        cache = usage.get("input_tokens_details") or {}
        long = (cache.get("cache_write_tokens_details") or {}).get("ttl_12h_tokens")
        cached = cache.get("cached_tokens"), cache.get("cache_write_tokens"), long
        self.usage = usage_of(usage.get("input_tokens"), usage.get("output_tokens"), *cached)
        if response.get("error") or response.get("status") in ("failed", "cancelled"):
            raise failure({"error": response.get("error") or "the model failed in the middle of its reply"})
        self.finished = True

    def reply(self, request: Request) -> Reply:
        # Some servers leave the items out of the last event, while an item that was cut off may appear only there.
        done = [event["item"] for event in sorted(self._done, key=lambda event: event.get("output_index") or 0)]
        items = max(done, list(self._response.get("output") or []), key=len)
        content = [part for item in items if item["type"] == "message" for part in item.get("content") or []]
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        parts = self._parts(items, CallReader(request))
        while items and _says_nothing(items[-1]):  # The API rejects reasoning that nothing follows.
            items.pop()
        native = {"output": items} if all(map(_can_go_back, items)) else None
        reply = Reply(tuple(parts), usage=self.usage, native=native)
        if reason == "content_filter" or any(part.get("type") == "refusal" for part in content):
            return refused(reply, None)
        return replace(reply, finish="cut_off") if self._response.get("status") == "incomplete" else reply

    def _parts(self, items: list[Json], calls: CallReader) -> Parts:
        parts: Parts = []
        for item in items:
            if item["type"] == "function_call":
                parts.append(call := calls.read(item.get("call_id"), item.get("name"), item.get("arguments")))
                item |= _call_item(call, item)
            elif item["type"] in ("message", "reasoning"):
                kind = "text" if item["type"] == "message" else "thinking"
                text = "\n\n".join(_texts(item, "summary")) or "".join(_texts(item))
                parts.append(Text(text) if kind == "text" else Thinking(text))
                if kind not in self._shown:
                    self.show(kind, text)
        return parts
