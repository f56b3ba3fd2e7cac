"""The content of another program's messages, from any wire's blocks to our parts."""

import base64
from dataclasses import replace
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json, clean
from ..messages import Attachment, Call, Document, Image, Part, Text
from ..providers.base import Request
from ..wires.calls import CallReader

CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


def blocks_of(content: Any) -> list[Json]:
    """Content as a list of blocks, whether it was given as a string, as one block or as many."""
    listed = content if isinstance(content, list) else [] if content is None else [content]
    return [block if isinstance(block, dict) else {"type": "text", "text": as_text(block)} for block in listed]


def as_text(value: Any) -> str:
    return clean(value) if isinstance(value, str) else jsontext.dumps(value)


def unmarked(block: Json) -> Json:
    """A block without its cache marks, which move from one request to the next and are no part of the prompt."""
    bare = {key: value for key, value in block.items() if key not in CACHE_MARKS and value is not None}
    if block.get("type") == "tool_result":
        bare["content"] = [unmarked(inner) for inner in blocks_of(block.get("content"))]
    return bare


def is_marked(block: Json) -> bool:
    inner = blocks_of(block.get("content")) if block.get("type") == "tool_result" else []
    return any(one.get(mark) for one in (block, *inner) for mark in CACHE_MARKS)


def parts_of(content: Any) -> tuple[Part, ...]:
    return tuple(map(part_of, blocks_of(content)))


def part_of(block: Json) -> Part:
    """A block that is neither text, a picture nor a PDF is kept as its JSON, so that it is seen and counted."""
    if isinstance(text := block.get("text"), str):
        return Text(clean(text))
    return _attachment(block) or Text(jsontext.dumps(unmarked(block)))


def _attachment(block: Json) -> Attachment | None:
    match block:
        case (
            {"source": {"type": "base64", "data": str(encoded)}}
            | {"image_url": {"url": str(encoded)} | str(encoded)}
            | {"file": {"file_data": str(encoded)}}
            | {"file_data": str(encoded)}
            | {"type": "image" | "document", "data": str(encoded)}
            | {"inlineData": {"data": str(encoded)}}
            | {"inline_data": {"data": str(encoded)}}
        ):
            try:
                data = base64.b64decode(encoded.rpartition(",")[2], altchars=b"-_")
            except ValueError:
                return None
            return next((one for one in (Image(data), Document(data)) if one.media_type), None)
    return None


def call_of(given_id: Any, name: Any, arguments: Any) -> Call:
    """A call under the id that the program knows it by, even if that repeats. Without an id, its name serves."""
    call = CallReader(Request(None, (), ())).read("given", name, arguments)
    return replace(call, id=id_of(given_id, name))


def id_of(given_id: Any, name: Any = None) -> str:
    return as_text(given_id or name or "").strip()
