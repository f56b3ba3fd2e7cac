"""Read another program's request, on any hosted wire, into messages that belong to no provider."""

import re
from dataclasses import dataclass, field
from typing import Any

from .._util.jsontext import Json
from ..entries import Setup
from ..messages import Call, Note, Prompt, Text, ToolResult, ToolSpec, text_of
from ..wires.reasoning import split_thinking
from .content import as_text, blocks_of, call_of, id_of, is_marked, part_of, parts_of, unmarked

GENERATE = "gemini-generate"
PATHS = {
    "anthropic": re.compile(r"/v1/messages/?$"),
    "openai": re.compile(r"/responses/?$"),
    "openai-chat": re.compile(r"/chat/completions/?$"),
    "gemini": re.compile(r"/interactions/?$"),
    GENERATE: re.compile(r"/models/(?P<model>[^/:]+):(?:streamG|g)enerateContent$"),
}
# The settings that are rendered into the prompt or that choose the cache, so that a change to one loses it.
CACHED_SETTINGS = (
    *("tool_choice", "parallel_tool_calls", "thinking", "reasoning", "reasoning_effort", "speed", "output_config"),
    *("output_format", "response_format", "text", "prompt_cache_key", "toolConfig", "cachedContent"),
    *("chat_template_kwargs", "documents", "mm_processor_kwargs", "lora", "lora_path", "cache_salt"),  # Self-hosted.
)
SYSTEM_ROLES = ("system", "developer")


@dataclass
class Said:
    """A reply as the program sends it back. Its thinking is left out, since many programs drop that."""

    parts: list[Text | Call] = field(default_factory=list)
    references: list[str] = field(default_factory=list)  # The ids of items that the provider keeps.


Item = Prompt | Note | Said | ToolResult


@dataclass
class Asked:
    """One request."""

    wire: str
    model: str
    body: Json
    system: list[str] = field(default_factory=list)
    tools: list[Json] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    # Each block of the history as it was sent, for comparing requests: where it stands, and its digest.
    blocks: list[tuple[str, int]] = field(default_factory=list)
    is_marked: bool = False
    follows: str | None = None  # The id under which the provider keeps the history, if the request does not hold it.

    @property
    def setup(self) -> Setup:
        return Setup("\n".join(self.system) or None, tuple(map(_spec, self.tools)))

    @property
    def settings(self) -> Json:
        return {name: self.body[name] for name in CACHED_SETTINGS if self.body.get(name) is not None}

    @property
    def has_marks(self) -> bool | None:
        """None for a model that caches without being asked to."""
        needs_marks = self.wire == "anthropic" or self.model.startswith("anthropic/")
        return self.is_marked if needs_marks else None


def wire_at(path: str) -> tuple[str, str] | None:
    """The wire of a path, and the model if the path names it. None: it asks no model for a reply."""
    for wire, pattern in PATHS.items():
        if found := pattern.search(path):
            return wire, found.groupdict().get("model", "")
    return None


def read_request(wire: str, model: str, body: Any) -> Asked | None:
    """None: the body holds no conversation."""
    key = {"openai": "input", "gemini": "input", GENERATE: "contents"}.get(wire, "messages")
    if not isinstance(body, dict):
        return None
    asked = Asked(wire, as_text(body.get("model") or body.get("agent") or model), body, is_marked=is_marked(body))
    kept = body.get("previous_response_id") or body.get("previous_interaction_id") or conversation_id(body)
    asked.follows = as_text(kept) if kept else None
    if not (asked.follows or isinstance(body.get(key), list | str | dict)):
        return None
    _read_setup(asked)
    for index, message in enumerate(_messages(wire, body.get(key))):
        _read_message(asked, f"{key}[{index}]", message)
    return asked


def conversation_id(body: Json) -> Any:
    """The Responses API's own conversation, which is given as an id or as an object."""
    conversation = body.get("conversation")
    return conversation.get("id") if isinstance(conversation, dict) else conversation


def _messages(wire: str, given: Any) -> list[Json]:
    messages = blocks_of(given)
    is_bare_content = all(one.get("type") in ("text", "image", "document", "audio", "video") for one in messages)
    if messages and is_bare_content and wire in ("openai", "gemini"):
        return [{"role": "user", "content": messages}]
    return messages


def _read_setup(asked: Asked) -> None:
    names = ("system", "instructions", "system_instruction", "systemInstruction")
    system = next(filter(None, map(asked.body.get, names)), None)
    blocks = blocks_of(system.get("parts", system) if isinstance(system, dict) else system)
    asked.system += [text_of(parts_of(blocks))] if blocks else []
    tools = blocks_of(asked.body.get("tools") or asked.body.get("functions"))
    for tool in tools:
        declared = tool.get("functionDeclarations") or tool.get("function_declarations")
        asked.tools += blocks_of(declared) or [unmarked(tool)]
    asked.is_marked |= any(map(is_marked, (*blocks, *tools)))


def _spec(tool: Json) -> ToolSpec:
    inner = next((tool[key] for key in ("function", "custom") if isinstance(tool.get(key), dict)), tool)
    schemas = map(inner.get, ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"))
    schema = next((schema for schema in schemas if isinstance(schema, dict)), {"type": "object"})
    name = inner.get("name") or inner.get("server_label") or inner.get("type") or next(iter(inner), "")
    return ToolSpec(as_text(name), as_text(inner.get("description") or ""), schema)


def _read_message(asked: Asked, place: str, message: Json) -> None:
    role = message.get("role") or {"user_input": "user", "model_output": "model"}.get(str(message.get("type")))
    if "parts" in message:
        role = role or "user"
    blocks = blocks_of(message.get("parts", message.get("content")))
    asked.is_marked |= any(map(is_marked, (message, *blocks)))
    if role in SYSTEM_ROLES and not asked.items:
        asked.system.append(text_of(parts_of(blocks)))
        return
    rest = {key: value for key, value in unmarked(message).items() if key not in ("content", "parts") and value}
    asked.blocks += [(place, hash(repr(sorted(one.items())))) for one in (rest, *map(unmarked, blocks))]
    if role in ("assistant", "model"):
        _read_reply(asked, message, blocks)
    elif role in ("tool", "function") and "parts" not in message:
        asked.items.append(ToolResult(id_of(message.get("tool_call_id"), message.get("name")), "", parts_of(blocks)))
    elif role in SYSTEM_ROLES:
        asked.items.append(Note(text_of(parts_of(blocks))))
    elif role:
        results = list(map(_result, blocks))
        asked.items += filter(None, results)
        if parts := tuple(part_of(block) for block, result in zip(blocks, results, strict=True) if not result):
            asked.items.append(Prompt(parts))
    elif result := _result(message):
        asked.items.append(result)
    elif message.get("type", "item_reference") == "item_reference" and "id" in message:
        _said(asked).references.append(as_text(message["id"]))
    elif call := _call(message):
        _said(asked).parts.append(call)
    elif str(message.get("type")).endswith(("_output", "_response", "compaction")):
        asked.items.append(Note(as_text(message)))
    else:  # Reasoning, or the work of one of the provider's own tools.
        _said(asked)


def _said(asked: Asked) -> Said:
    """The reply that the latest items belong to. Two wires send one reply as several items."""
    if asked.items and isinstance(last := asked.items[-1], Said):
        return last
    asked.items.append(said := Said())
    return said


def _read_reply(asked: Asked, message: Json, blocks: list[Json]) -> None:
    last = asked.items[-1] if asked.items else None
    has_open_calls = isinstance(last, Said) and any(isinstance(part, Call) for part in last.parts)
    if asked.wire in ("anthropic", "openai-chat") and not has_open_calls:
        asked.items.append(Said())
    parts = _said(asked).parts
    for block in blocks:
        if call := _call(block):
            parts.append(call)
        elif isinstance(text := block.get("text") or block.get("refusal"), str) and not block.get("thought"):
            parts.append(Text(split_thinking(as_text(text))[1]))
    older_form = [{"function": message["function_call"]}] if message.get("function_call") else []
    parts += filter(None, map(_call, blocks_of(message.get("tool_calls")) + older_form))


def _call(block: Json) -> Call | None:
    match block:
        case {"type": "tool_use"}:
            return call_of(block.get("id"), block.get("name"), block.get("input"))
        case {"type": "function_call"}:
            return call_of(block.get("call_id") or block.get("id"), block.get("name"), block.get("arguments"))
        case {"function": dict(function)}:
            return call_of(block.get("id"), function.get("name"), function.get("arguments"))
        case {"functionCall": dict(call)} | {"function_call": dict(call)}:
            return call_of(call.get("id"), call.get("name"), call.get("args"))
    return None


def _result(block: Json) -> ToolResult | None:
    is_error = bool(block.get("is_error"))
    match block:
        case {"type": "tool_result"}:
            return ToolResult(id_of(block.get("tool_use_id")), "", parts_of(block.get("content")), is_error)
        case {"type": "function_call_output" | "function_result"}:
            content = block.get("output", block.get("result"))
            return ToolResult(id_of(block.get("call_id")), "", parts_of(content), is_error)
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            return ToolResult(id_of(result.get("id"), result.get("name")), "", (Text(as_text(result.get("response"))),))
    return None
