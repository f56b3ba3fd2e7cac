"""Sizes in tokens, estimated at four bytes each, for what no provider has counted yet."""

from collections.abc import Iterable

from .._util import jsontext
from . import Call, Document, Message, Part, Reply, Results, Text, Thinking, ToolSpec

IMAGE_TOKENS = 1200
PAGE_TOKENS = 2000  # Providers read a PDF's page both as text and as a picture.
FRAMING_TOKENS = 8  # Roles, ids and tags around a message, a call or a result.


def text_size(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 4 + 1


def parts_size(parts: Iterable[Part | Thinking | Call]) -> int:
    size = FRAMING_TOKENS
    for part in parts:
        if isinstance(part, Text):
            size += text_size(part.text)
        elif isinstance(part, Call):
            size += FRAMING_TOKENS + text_size(part.name + jsontext.dumps(part.arguments))
        elif isinstance(part, Document):
            size += PAGE_TOKENS * part.pages
        else:
            size += text_size(part.thinking) if isinstance(part, Thinking) else IMAGE_TOKENS
    return size


def message_size(message: Message) -> int:
    if isinstance(message, Results):
        return sum(parts_size(result.parts) for result in message.results)
    if isinstance(message, Reply) and message.before_cut:
        return parts_size(part for part in message.parts if not isinstance(part, Thinking))
    return parts_size(message.parts)


def tool_size(tool: ToolSpec) -> int:
    return text_size(jsontext.dumps({"name": tool.name, "description": tool.description, "input_schema": tool.schema}))
