"""Our messages and tools in the form that Chat Completions takes."""

import json
from typing import assert_never

from ..._util import jsontext
from ..._util.jsontext import Json
from ...messages import Call, Message, Note, Part, Prompt, Reply, Results, Text, ToolResult, ToolSpec
from ..base import wire_id, wire_name

LONGEST_ID = 40


def function_form(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def result_text(result: ToolResult) -> str:
    """Return a result's text, with an error marked in words because this wire has no error flag."""
    text = result.text or "(an image, which follows)"
    return f"Error: {text}" if result.is_error else text


def system_forms(system: str | None) -> list[Json]:
    return [{"role": "system", "content": system}] if system else []


def message_forms(message: Message, source: str | None = None) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [_user_form(message.parts)]
        case Reply():
            return _reply_forms(message, source)
        case Results():
            forms: list[Json] = []
            pictures: list[Part] = []
            for result in message.results:
                call_id = _chat_id(result.call_id)
                forms.append({"role": "tool", "tool_call_id": call_id, "content": result_text(result)})
                if result.images:
                    pictures += [Text(f"From the result of {call_id}:"), *result.images]
            # A tool message holds only text, so the images follow in a user message.
            return [*forms, _user_form(tuple(pictures))] if pictures else forms
    assert_never(message)


def _chat_id(call_id: str) -> str:
    # This wire accepts any character in an id, and some models need ids such as functions.add:0 back unchanged.
    return call_id if len(call_id) <= LONGEST_ID else wire_id(call_id, LONGEST_ID)


def _user_form(parts: tuple[Part, ...]) -> Json:
    if len(parts) == 1 and isinstance(parts[0], Text):
        return {"role": "user", "content": parts[0].text}
    content = [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "image_url", "image_url": {"url": f"data:{part.media_type};base64,{part.base64}"}}
        for part in parts
    ]
    return {"role": "user", "content": content}


def _reply_forms(reply: Reply, source: str | None) -> list[Json]:
    if reply.native and reply.source == source:
        form = reply.native
        if reply.before_cut:
            form = {key: value for key, value in form.items() if not key.startswith("reasoning")}
            if "reasoning_content" in reply.native:
                form["reasoning_content"] = ""  # A server that sends this field requires it back, even if it is empty.
    else:
        form = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            form["tool_calls"] = [call_form(call) for call in reply.calls]
    return [form] if form["content"] or "tool_calls" in form else []


def call_form(call: Call, received: Json | None = None) -> Json:
    """Return a call in the form in which it is sent back, keeping what was received wherever that is valid."""
    received = received or {}
    arguments = received.get("function", {}).get("arguments")
    if not _spells(arguments, call.arguments):
        arguments = jsontext.dumps(call.arguments)
    function = received.get("function", {}) | {"name": wire_name(call.name), "arguments": arguments}
    return received | {"id": _chat_id(call.id), "type": "function", "function": function}


def _spells(text: object, arguments: Json) -> bool:
    try:
        return isinstance(text, str) and json.loads(text) == arguments
    except (ValueError, RecursionError):
        return False
