"""The one reader of a saved conversation: it copies it, refuses what is none, and finds its form."""

import json
from collections.abc import Sequence
from typing import Any

from .._util.jsontext import Json, clean, depth, shorten
from ..errors import ConfigError
from ..wires.forms import Form, Record
from .document import MAX_NESTING, Document, are_blocks, require
from .forms import FORMS, LIST_KEYS, unread_form
from .transcript import short_for

WRAPPERS = ("message", "payload", "item")
BLOCKS = ("tool_use", "tool_result", "text")  # A slip may put these in the list, where they would pass for records.
KNOWN = "toolring reads Anthropic Messages, OpenAI Chat Completions and Responses, and Gemini"


def list_key(body: Json) -> str | None:
    return next((key for key in LIST_KEYS if key in body), None)


def read(conversation: object, lines: list[int] | None = None) -> Document:
    """Read a list of messages, a request body or a log. `lines` gives each element's line number in a file."""
    key, body, given = None, {}, conversation
    if isinstance(conversation, dict) and (key := list_key(conversation)):
        body, given = conversation, conversation[key]
    short = short_for(key, given) if key and isinstance(given, str) else None
    if not isinstance(given := short or given, list):
        keys = ", ".join(LIST_KEYS)
        raise ConfigError(
            f"{key or 'the top level'}: expected a list of messages, or a request body with one in {keys}."
        )
    broken: list[Record] = []
    head = _record(0, "the request body", {**body, key: []} if key and not short else body, broken)
    records = [
        _record(index, f"line {lines[index]}" if lines else f"{key or 'messages'}[{index}]", value, broken)
        for index, value in enumerate(given)
    ]
    for record in records:
        _unwrap(record)
        if name := unread_form(record.message):
            raise ConfigError(f"{record.place}: this is a message of {name}, which cannot be read. {KNOWN}.")
    messages = [record for record in records if _is_message(record.message)]
    form = _form_of(key or "messages", head.value, messages)
    for record in messages:
        _require_message(form, record)
    if not any(record.wrapper for record in records):
        for record in records:
            _require_message_or_item(form, record)
        messages = [one for one in records if form.types or _is_message(one.value)]
    for name in form.system_keys:
        require(isinstance(head.value.get(name), str | list | dict | None), name, "expected text or blocks")
    return Document(form, head.value, list(map(form.decode, messages)), None if short else key, records, broken)


def _form_of(key: str, body: Json, records: Sequence[Record]) -> Form:
    signs: dict[Form, str] = {}
    for record in records:
        for form in FORMS.values():
            if form.shows_in(record.message):
                signs.setdefault(form, record.place)
    fitting = [form for form in FORMS.values() if form.key == key]
    if signs and key != "messages" and not signs.keys() & set(fitting):
        signs = {fitting[0]: key} | signs
    if len(signs) > 1:
        mixed = ", ".join(f"{place} is in {form.name} form" for form, place in signs.items())
        raise ConfigError(f"No API takes a mix of forms: {mixed}.")
    messages = [record.message for record in records]
    likely = (form for form in fitting if form.is_likely(body, messages))
    return next(iter(signs), None) or next(likely, fitting[0])


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and ("role" in value or any(form.is_message(value) for form in FORMS.values()))


def _unwrap(record: Record) -> None:
    if "content" not in record.value:
        record.wrapper = next((key for key in WRAPPERS if _is_message(record.value.get(key))), None)


def _require_message(form: Form, record: Record) -> None:
    require("role" in record.message or form.is_message(record.message), record.place, "a message needs a role")
    if "role" in record.message and record.role not in form.roles:
        role, roles = shorten(repr(record.role), 40), ", ".join(form.roles)
        raise ConfigError(f"{record.place}: the role {role} is not one of {roles}.")
    content = record.message.get("content")
    if record.role not in (None, "tool") and not isinstance(content, str | None):
        require(are_blocks(content), record.at("content"), "expected text, or a list of blocks that each have a type")
    for number, block in enumerate(content if isinstance(content, list) and are_blocks(content) else ()):
        if block["type"] == "text":
            require(isinstance(block.get("text"), str), record.at(f"content[{number}]"), "a text block needs text")


def _require_message_or_item(form: Form, record: Record) -> None:
    """A form with typed items has more kinds than it lists. Those pass, as a log's other records do."""
    if not _is_message(value := record.value):
        require("messages" not in value, record.place, "this is a whole conversation; check one at a time")
        is_item = value.get("type") and value["type"] not in BLOCKS and (form.types or "content" not in value)
        require(is_item, record.place, "a message needs a role")


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # Programs append the SDKs' own objects to their history.
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    raise TypeError(f"it holds a {type(value).__name__}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_data)


def _record(index: int, place: str, value: object, broken: list[Record]) -> Record:
    """Copy a value as plain JSON data. If it held a lone surrogate, its record is also added to `broken`."""
    try:
        text = _ENCODER.encode(value)
        copy = json.loads(cleaned := clean(text))
        too_deep = text.count("{") + text.count("[") > MAX_NESTING and depth(copy) > MAX_NESTING
    except RecursionError:
        too_deep = True
    except (TypeError, ValueError) as error:
        reason = "it holds NaN or Infinity" if "Out of range float" in str(error) else error
        raise ConfigError(f"{place}: this is not JSON: {reason}.") from None
    require(not too_deep, place, f"it is nested more than {MAX_NESTING} levels deep")
    require(isinstance(copy, dict), place, "a message must be an object")
    record = Record(index, place, copy)
    if cleaned != text:
        broken.append(record)
    return record
