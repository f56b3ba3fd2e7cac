"""Read a server's tools and results one by one. The SDK would refuse a whole answer for one odd item."""

import base64
import json
import re
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import jsonschema

from .._util.jsontext import Json, shorten
from ..messages import Attachment, Image
from ..messages.documents import HEADER_BYTES, Document, is_pdf
from ..schema.standard import standard
from ..schema.walk import rewrite


@dataclass
class Exchange:
    """What one task's requests brought, beyond what the SDK hands back."""

    status: int = 0
    parts: list[str | Attachment] = field(default_factory=list)
    tools: dict[str, Json] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


current_exchange: ContextVar[Exchange] = ContextVar("exchange")


async def read_leniently(message: Any, call_next: Any) -> Json:
    """Take the tools or the content out of an answer, before the SDK checks it."""
    result: Json = await call_next(message)
    exchange = current_exchange.get()
    if message.method == "tools/call" and result.get("resultType") != "input_required":
        exchange.parts = _parts_in(result)
        return result | {"content": [], "structuredContent": None, "isError": bool(result.get("isError"))}
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        kept = []
        for listed in result["tools"]:
            try:
                kept.append(definition := _definition_of(listed))
                exchange.tools.setdefault(definition["name"], definition)
            except ValueError as error:
                exchange.problems.append(str(error))
        return result | {"tools": kept}
    return result


def _definition_of(listed: Any) -> Json:
    """What we use of a listed tool. Raises ValueError if it cannot be offered."""
    if not (isinstance(listed, dict) and isinstance(name := listed.get("name"), str) and name.strip()):
        raise ValueError("a tool with no name is left out")
    schema = rewrite(standard(name, listed.get("inputSchema") or {}), _without_foreign_pattern)
    try:
        kind: Any = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind.check_schema(schema, format_checker=None)
    except (jsonschema.SchemaError, TypeError, AttributeError) as error:
        reason = shorten(getattr(error, "message", "its $schema is not text"), 200)
        raise ValueError(f"{name} cannot be a tool: its schema is not valid ({reason})") from None
    given = listed["annotations"] if isinstance(listed.get("annotations"), dict) else {}
    hints = {hint: given.get(hint) is True for hint in ("readOnlyHint", "idempotentHint")}
    description = str(listed.get("description") or listed.get("title") or "")
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


def _without_foreign_pattern(part: Json) -> Json:
    """A pattern that only JavaScript reads, such as \\p{L}, is left to the server to check."""
    try:
        re.compile(part.get("pattern", ""))
    except (re.error, TypeError, OverflowError):
        del part["pattern"]
    return part


def _parts_in(result: Json) -> list[str | Attachment]:
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    parts = [_part(block) for block in blocks]
    data = result.get("structuredContent")
    if data is not None and not _repeats(data, blocks, [part for part in parts if isinstance(part, str) and part]):
        parts.append(json.dumps(data, ensure_ascii=False))
    return parts


def _repeats(data: Any, blocks: list[Any], texts: list[str]) -> bool:
    """Whether a result's content already holds all of its structured `data`."""
    values = [_json_in(text) for text in texts]
    shown = [*texts, *values, *([texts, values, blocks] if blocks else [])]
    # Structured content must be an object, so the SDKs wrap other values. They show a list as one block an item.
    is_wrapper = isinstance(data, dict) and list(data) in (["result"], ["content"])
    forms = [data, *data.values()] if is_wrapper else [data]
    # The values are compared as JSON, because in Python True equals 1.
    return any(form == one and _canonical(form) == _canonical(one) for form in forms for one in shown)


def _json_in(text: str) -> Any:
    """The JSON value that a text is, or else the object that starts at its first brace, or else the text."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    return text


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _part(block: Any) -> str | Attachment:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return f"[Resource {resource.get('uri', '')}]\n{text}"
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            return _binary(f"Resource {resource.get('uri', '')}", data, resource.get("mimeType"))
        case {"type": "image" | "audio" as kind, "data": str(data)}:
            return _binary(kind.capitalize(), data, block.get("mimeType"))
        case {"type": "resource_link", "uri": uri}:
            about = ", ".join(str(block[key]) for key in ("name", "mimeType", "description") if block.get(key))
            return f"[Link to {uri}: {about}]"
    return json.dumps(block, ensure_ascii=False)


def _binary(what: str, encoded: str, label: object) -> str | Attachment:
    try:
        data = base64.b64decode(encoded.rpartition(",")[2] + "==")  # Some send a data: URL.
    except ValueError:
        return f"[{what}: its data is damaged.]"
    if (image := Image(data)).media_type:  # The type is read from the bytes, since the label may be wrong.
        return image
    if is_pdf(data[:HEADER_BYTES]):
        return Document(data)
    if re.match(r"text/|.*(json|xml)$", str(label)):
        return f"[{what}, {label}]\n{data.decode(errors='replace')}"
    return f"[{what}: {len(data):,} bytes of {label or 'binary data'}, which cannot be shown.]"
