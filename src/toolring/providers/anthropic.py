"""Anthropic's Messages API."""

import os
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any, assert_never

from .._util import jsontext
from .._util.jsontext import Json, clean
from ..errors import ConfigError
from ..events import Emit
from ..messages import (
    Call,
    Finish,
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
)
from ..schema.portable import with_names
from .base import CallReader, Request, wire_id, wire_name
from .transport.bodies import body, encoded_once, members, with_tool_changes
from .transport.failures import failure
from .transport.reader import Parts, Reader, refused, usage_of
from .transport.remote import Remote

VERSION = "2026-10-21"
MAX_TOKENS = 16_000
CACHE_MARK = {"type": "ephemeral"}
TOOL_BETAS = "mid-conversation-tool-changes-2026-07-01,inline-tools-2026-09-15"
ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
THINKING = ("thinking", "redacted_thinking")
FINISHES: dict[str | None, Finish] = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "server_timeout"), "cut_off"),
    **dict.fromkeys(("pause_turn", "compaction"), "paused"),
    "refusal": "refused",
}
# This maps each kind of delta to the field of the content block that it extends.
DELTA_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


class Anthropic(Remote):
    wire = "anthropic"
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables: tuple[str, ...] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    appending_models = r"claude-(opus-(4-8|5)|fable-|mythos-5|(sonnet|haiku)-5-[5-9]\b)"
    in_path: tuple[str, ...] = ()  # A cloud takes these members from the request's path, and refuses them in the body.

    def __init__(self, model: str, base_url: str | None, api_key: str | None, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        mark = self.settings.pop("cache_control", True)
        if not isinstance(mark, bool | dict | None):
            raise ConfigError('cache_control must be False, or like {"type": "ephemeral", "ttl": "1h"}.')
        self._mark = mark and CACHE_MARK | (mark if isinstance(mark, dict) else {})
        self.settings = {key: value for key, value in self.settings.items() if value is not None}

    def headers(self, key: str) -> dict[str, str]:
        if key and key != os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip():
            return {"anthropic-version": VERSION, "x-api-key": key}
        return {"anthropic-version": VERSION, **super().headers(key)}

    @property
    def max_output_tokens(self) -> int:
        return super().max_output_tokens or MAX_TOKENS

    def tool_form(self, tool: ToolSpec) -> Json:
        return tool_form(tool)

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        betas = ",".join(filter(None, (self.endpoint.headers.get("anthropic-beta"), TOOL_BETAS)))
        headers = {"anthropic-beta": betas} if request.tool_changes else {}
        await self.stream(request, "v1/messages", self._body(request), reader := _Reader(emit), headers)
        return self.reply_of(reader, request)

    def _body(self, request: Request) -> list[bytes]:
        head = {"model": self.model, "max_tokens": MAX_TOKENS, **self.settings, "stream": True}
        tools = self.encoded_tools(request)
        messages = self._messages(request)
        if request.system:
            head["system"] = [{"type": "text", "text": request.system}]
        if mark := self._mark:
            member = b',"cache_control":' + jsontext.encode(mark)
            # One cache breakpoint goes after the tools and system prompt, which all of an agent's conversations share.
            if request.system:
                head["system"][0]["cache_control"] = mark
            elif tools:
                tools = tools[:-2] + member + b"}]"
            messages = messages.copy()
            for index in _mark_places(request):
                # This splices the cache breakpoint into the message's last block.
                messages[index] = messages[index][:-3] + member + b"}]}"
        head |= dict.fromkeys(self.in_path)
        return body(request, head, tools, "messages", with_tool_changes(request, messages, self._change_forms))

    def _change_forms(self, change: ToolsChanged, declared: Container[str]) -> list[Json]:
        blocks = [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": n}} for n in change.removed]
        for tool in change.added:
            form: Json = {"type": "tool_reference", "name": tool.name}
            if tool.name not in declared:
                form = {"type": "tool_definition", "definition": self.declaration(tool)}
            blocks.append({"type": "tool_addition", "tool": form})
        return [{"role": "system", "content": blocks}]

    def _messages(self, request: Request) -> list[bytes]:
        known = len(request.memo.get(self, ()))
        encoded = encoded_once(request, self, lambda message: message_forms(message, self.source))
        for index in range(max(known, 1), len(encoded)):
            reply = request.messages[index - 1]
            if not (isinstance(reply, Reply) and reply.finish == "paused" and reply.source == self.source):
                continue
            if reply.native and isinstance(request.messages[index], Prompt | Note):
                # The paused reply was not resumed, so the server-side calls that it began will never get results.
                native = {"content": _without_open_server_calls(reply.native["content"])}
                encoded[index - 1] = members(message_forms(replace(reply, native=native), self.source))
        return encoded


def _mark_places(request: Request) -> list[int]:
    """Choose the messages that get a cache breakpoint: the last of this request and the last of the one before.

    Both are needed because the API looks back only 20 blocks from a breakpoint for a cache hit.
    """
    places: list[int] = []
    ends_request = True
    for index in reversed(range(len(request.messages))):
        is_reply = isinstance(request.messages[index], Reply)
        if ends_request and not is_reply:
            places.append(index)
            if len(places) == 2:
                break
        ends_request = is_reply
    return places


def tool_form(tool: ToolSpec) -> Json:
    tool = with_names(tool, ARGUMENT_NAME.fullmatch)
    return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}


def message_forms(message: Message, source: str | None = None) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [{"role": "user", "content": [_part_form(part) for part in message.parts]}]
        case Results():
            # An error result may hold only text, so its pictures follow the results.
            pictures = [_part_form(i) for result in message.results if result.is_error for i in result.images]
            return [{"role": "user", "content": [*map(_result_form, message.results), *pictures]}]
        case Reply():
            blocks = _reply_blocks(message, source)
            # The API rejects a message with no content.
            return [{"role": "assistant", "content": blocks}] if blocks else []
    assert_never(message)


def _reply_blocks(reply: Reply, source: str | None) -> list[Json]:
    if reply.native and reply.source == source:
        return [b for b in reply.native["content"] if not (reply.before_cut and b["type"] in THINKING)]
    blocks = [{"type": "text", "text": reply.text}] if reply.text.strip() else []
    return blocks + [{"type": "tool_use", **_call_fields(call)} for call in reply.calls]


def _without_open_server_calls(blocks: list[Json]) -> list[Json]:
    """Drop the calls to server-side tools that have no result, because the API rejects them."""
    answered = {str(block.get("tool_use_id")) for block in blocks}
    return [b for b in blocks if not str(b["type"]).endswith("_tool_use") or str(b.get("id")) in answered]


def _call_fields(call: Call) -> Json:
    return {"id": wire_id(call.id), "name": wire_name(call.name), "input": call.arguments}


def _part_form(part: Part) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.base64}}


def _result_form(result: ToolResult) -> Json:
    content: str | list[Json] = result.text or "(an image, which follows)"
    if result.images and not result.is_error:
        content = [_part_form(part) for part in result.parts]
    form = {"type": "tool_result", "tool_use_id": wire_id(result.call_id), "content": content}
    return form | {"is_error": True} if result.is_error else form


class _Reader(Reader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._blocks: list[Json] = []
        # The streamed pieces are kept by the block's position and the field's name.
        self._pieces: dict[tuple[int, str], list[str]] = {}
        # This maps a stream's index to a block's position, because a server may reuse an index.
        self._places: dict[int, int] = {}
        self._dropped: set[int] = set()
        self._ending: Json = {}
        self._counts: dict[str, int] = {}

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
        # The counts are running totals. Some gateways fill in zero for those that they do not repeat.
        usage = event.get("usage") or {}
        self._counts |= {k: v for k, v in (usage | (usage.get("cache_creation") or {})).items() if type(v) is int and v}
        count = self._counts.get
        read, written = count("cache_read_input_tokens", 0), count("cache_creation_input_tokens", 0)
        total = count("input_tokens", 0) + read + written
        self.usage = usage_of(total, count("output_tokens"), read, written, count("ephemeral_1h_input_tokens"))

    def is_whole(self) -> bool:
        return self.finished and self._ending.get("stop_reason") != "schema_enforcement_failed"

    def reply(self, request: Request) -> Reply:
        for (place, name), pieces in self._pieces.items():
            block = self._blocks[place]
            block[name] = clean((block.get(name) or "") + "".join(pieces))
        finish = FINISHES.get(self._ending.get("stop_reason"), "complete")
        parts, blocks = self._repaired(CallReader(request), finish)
        reply = Reply(tuple(parts), finish, self.usage, native={"content": blocks})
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
                block |= _call_fields(call)
            elif streamed:  # This belongs to a tool that the server runs itself.
                block["input"] = calls.read(None, None, streamed).arguments
            blocks.append(block)
        return parts, _without_open_server_calls(blocks) if finish in ("cut_off", "refused") else blocks
