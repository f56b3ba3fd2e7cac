"""Our messages and tools in the form that Anthropic's Messages API takes."""

import re
from typing import assert_never

from ..._util.jsontext import Json
from ...messages import Document, Message, Note, Part, Prompt, Reply, Results, Text, ToolResult, ToolSpec
from ...schema.portable import with_names
from ..calls import wire_id
from .reply import call_fields

MAX_TOKENS = 16_000

ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")

THINKING = ("thinking", "redacted_thinking")


def tool_form(tool: ToolSpec) -> Json:
    tool = with_names(tool, ARGUMENT_NAME.fullmatch)
    return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}


def message_forms(message: Message, source: str | None = None) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [{"role": "user", "content": [_part_form(part) for part in message.parts]}]
        case Results():
            # An error result may hold only text, so its attachments follow the results.
            attached = [
                _part_form(part) for result in message.results if result.is_error for part in result.attachments
            ]
            return [{"role": "user", "content": [*map(_result_form, message.results), *attached]}]
        case Reply():
            blocks = _reply_blocks(message, source)
            # The API rejects a message with no content.
            return [{"role": "assistant", "content": blocks}] if blocks else []
    assert_never(message)


def _reply_blocks(reply: Reply, source: str | None) -> list[Json]:
    if reply.native and reply.source == source:
        return [b for b in reply.native["content"] if not (reply.before_cut and b["type"] in THINKING)]
    blocks = [{"type": "text", "text": reply.text}] if reply.text.strip() else []
    return blocks + [{"type": "tool_use", **call_fields(call)} for call in reply.calls]


def _part_form(part: Part) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    if isinstance(part, Document):
        return {"type": "document", "source": source, "title": part.name}
    return {"type": "image", "source": source}


def _result_form(result: ToolResult) -> Json:
    content: str | list[Json] = result.text or f"({'a PDF' if result.documents else 'an image'}, which follows)"
    if result.attachments and not result.is_error:
        content = [_part_form(part) for part in result.parts]
    form = {"type": "tool_result", "tool_use_id": wire_id(result.call_id), "content": content}
    return form | {"is_error": True} if result.is_error else form
