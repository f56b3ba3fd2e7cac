"""What the decoders share: text, attachments, tool definitions and usage, which hosts take in each other's shapes."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json, clean
from ..messages import Call, Document, Image, Text, ToolSpec, Usage
from .calls import CallReader
from .forms import SPEAKERS, Content, Opaque, Speaker
from .reader import usage_of
from .request import Request

PICTURES = ("image", "image_url", "input_image")
THINKING = ("thinking", "redacted_thinking")
SCHEMA_KEYS = ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema")


def as_text(value: Any) -> str:
    return clean(value) if isinstance(value, str) else jsontext.dumps(value)


def id_in(node: Json, key: str) -> str:
    return "" if node.get(key) is None else as_text(node[key])


def call_as_given(given_id: Any, name: Any, arguments: Any) -> Call:
    """A call under the id that the program knows it by, even if that repeats. Without an id, its name serves."""
    call = CallReader(Request(None, (), ())).read("given", name, arguments)
    return replace(call, id=as_text(given_id or call.name).strip())


def speaker_of(role: object) -> Speaker:
    return SPEAKERS.get(str(role), "user")


def blocks_of(content: Any) -> list[Json]:
    """Content as a list of blocks, whether it was given as a string, as one block or as many."""
    listed = content if isinstance(content, list) else [] if content is None else [content]
    return [block if isinstance(block, dict) else {"type": "text", "text": as_text(block)} for block in listed]


def types_in(messages: Iterable[Json]) -> set[str]:
    """The types of these messages' blocks."""
    lists = (content for message in messages if isinstance(content := message.get("content"), list))
    return {str(block.get("type")) for content in lists for block in blocks_of(content)}


def contents_of(content: Any) -> list[Content]:
    return [content_of(block) for block in blocks_of(content) if not is_thinking(block)]


def is_thinking(block: Json) -> bool:
    return block.get("type") in THINKING or block.get("thought") is True


def content_of(block: Json) -> Content:
    match block:
        case {"text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return Text(clean(text))
        case (
            {"source": {"type": "base64", "data": str(encoded)}}
            | {"type": "image", "source": {"data": str(encoded)}}
            | {"image_url": {"url": str(encoded)} | str(encoded)}
            | {"file": {"file_data": str(encoded)}}
            | {"file_data": str(encoded)}
            | {"type": "image" | "document", "data": str(encoded)}
            | {"inlineData": {"data": str(encoded)}}
            | {"inline_data": {"data": str(encoded)}}
        ):
            if attachment := _attachment(block, encoded):
                return attachment
    return Opaque(block, block.get("type") in PICTURES)


def _attachment(block: Json, encoded: str) -> Image | Document | None:
    try:
        data = base64.b64decode(encoded.rpartition(",")[2].replace("-", "+").replace("_", "/"))  # Either alphabet.
    except ValueError:
        return None
    file = block["file"] if isinstance(block.get("file"), dict) else block
    name = as_text(file.get("title") or file.get("filename") or "")
    return next((one for one in (Image(data), Document(data, name=name)) if one.media_type), None)


def tools_in(body: Json) -> list[Json]:
    """Each tool's definition. One entry holds several in Gemini's generateContent, and in a namespace of OpenAI's."""
    tools: list[Json] = []
    for tool in blocks_of(body.get("tools") or body.get("functions")):
        declared = tool.get("functionDeclarations") or tool.get("function_declarations")
        tools += blocks_of(tool.get("tools") if tool.get("type") == "namespace" else declared) or [tool]
    return tools


def spec_of(tool: Json) -> ToolSpec:
    inner = next((tool[key] for key in ("function", "custom") if isinstance(tool.get(key), dict)), tool)
    schema = next((inner[key] for key in SCHEMA_KEYS if isinstance(inner.get(key), dict)), {"type": "object"})
    name = inner.get("name") or inner.get("server_label") or inner.get("type") or next(iter(inner), "")
    return ToolSpec(as_text(name), as_text(inner.get("description") or ""), schema)


def count_in(holder: object, *names: str) -> int:
    found = (holder.get(name) for name in names) if isinstance(holder, dict) else ()
    return next((value for value in found if type(value) is int and value > 0), 0)


def usage_in(message: Json) -> Usage | None:
    """The usage that a program saved with a reply. Its names tell whose it is, since a plain text has no form."""
    if not isinstance(usage := message.get("usage"), dict):
        return None
    # Anthropic counts cached tokens beside the input, and OpenAI within it.
    read, written = count_in(usage, "cache_read_input_tokens"), count_in(usage, "cache_creation_input_tokens")
    sent = count_in(usage, "input_tokens", "prompt_tokens") + read + written
    details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details")
    read = read or count_in(details, "cached_tokens") or count_in(usage, "prompt_cache_hit_tokens")
    written = written or count_in(details, "cache_write_tokens")
    by_life = details.get("cache_write_tokens_details") if isinstance(details, dict) else None
    long = count_in(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or count_in(by_life, "ttl_12h_tokens")
    return usage_of(sent, count_in(usage, "output_tokens", "completion_tokens"), read, written, long)
