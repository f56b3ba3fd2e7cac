"""Our messages and tools in the form that Chat Completions takes."""

import json
from collections.abc import Callable
from typing import assert_never

from ..._util import jsontext
from ..._util.jsontext import Json
from ...messages import Call, Image, Message, Note, Part, Prompt, Reply, Results, Text, ToolResult, ToolSpec
from ..calls import wire_id, wire_name
from .quirks import DocumentPart

LONGEST_ID = 40


def function_form(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def result_text(result: ToolResult) -> str:
    """Return a result's text, with an error marked in words because this wire has no error flag."""
    text = result.text or f"({'a document' if result.documents else 'an image'}, which follows)"
    return f"Error: {text}" if result.is_error else text


def system_forms(system: str | None) -> list[Json]:
    return [{"role": "system", "content": system}] if system else []


def short_id(call_id: str) -> str:
    # This wire accepts any character in an id, and some models need ids such as functions.add:0 back unchanged.
    return call_id if len(call_id) <= LONGEST_ID else wire_id(call_id, LONGEST_ID)


def message_forms(
    message: Message,
    source: str | None = None,
    sent_id: Callable[[str], str] = short_id,
    documents: DocumentPart | None = "file",
) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [_user_form(message.parts, documents)]
        case Reply():
            form = _reply_form(message, source)
            if "tool_calls" in form:
                return [form | {"tool_calls": [call | {"id": sent_id(call["id"])} for call in form["tool_calls"]]}]
            return [form] if form["content"] else []
        case Results():
            forms: list[Json] = []
            attached: list[Part] = []
            for result in message.results:
                call_id = sent_id(result.call_id)
                forms.append({"role": "tool", "tool_call_id": call_id, "content": result_text(result)})
                if result.attachments:
                    attached += [Text(f"From the result of {call_id}:"), *result.attachments]
            # A tool message holds only text, so images and documents follow in a user message.
            return [*forms, _user_form(tuple(attached), documents)] if attached else forms
    assert_never(message)


def _user_form(parts: tuple[Part, ...], documents: DocumentPart | None) -> Json:
    if len(parts) == 1 and isinstance(parts[0], Text):
        return {"role": "user", "content": parts[0].text}
    return {"role": "user", "content": [_part_form(part, documents) for part in parts]}


def _part_form(part: Part, documents: DocumentPart | None) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    url = f"data:{part.media_type};base64,{part.base64}"
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": url}}
    if documents == "document_url":
        return {"type": "document_url", "document_url": url, "document_name": part.name}
    return {"type": "file", "file": {"filename": part.name, "file_data": url}}


def _reply_form(reply: Reply, source: str | None) -> Json:
    if not reply.native or reply.source != source:
        calls = {"tool_calls": [call_form(call) for call in reply.calls]} if reply.calls else {}
        return {"role": "assistant", "content": reply.text or None, **calls}
    if not reply.before_cut:
        return reply.native
    form = {key: value for key, value in reply.native.items() if not key.startswith(("reasoning", "thinking"))}
    if "reasoning_content" in reply.native:
        form["reasoning_content"] = ""  # A server that sends this field requires it back, even if it is empty.
    return form | {"content": reply.text or None}


def call_form(call: Call, received: Json | None = None) -> Json:
    """Return a call in the form in which it is sent back, keeping what was received wherever that is valid."""
    received = received or {}
    arguments = received.get("function", {}).get("arguments")
    if not _spells(arguments, call.arguments):
        arguments = jsontext.dumps(call.arguments)
    function = received.get("function", {}) | {"name": wire_name(call.name), "arguments": arguments}
    return received | {"id": call.id, "type": "function", "function": function}


def _spells(text: object, arguments: Json) -> bool:
    try:
        return isinstance(text, str) and json.loads(text) == arguments
    except (ValueError, RecursionError):
        return False
