"""The one reader of a saved conversation: it copies it, refuses what is none, and finds its form."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from .._util.jsonfile import BrokenLine
from .._util.jsontext import Json, clean, depth, shorten
from ..errors import ConfigError
from ..wires.forms import Form, Item, Opaque, Record
from .document import MAX_NESTING, Document, are_blocks, require
from .forms import FORMS, KNOWN, LIST_KEYS, SAVED_FORMS, TOOL_WORDS, unread_form
from .log import Log, SavedForm
from .transcript import short_for

WRAPPERS = ("message", "payload", "item")
BLOCKS = ("tool_use", "tool_result", "text")  # A slip may put these in the list, where they would pass for records.


class NoConversation(ConfigError):
    """The data holds no message of any form, so it is some other file and no broken conversation."""


def list_key(body: Json) -> str | None:
    return next((key for key in LIST_KEYS if key in body), None)


def read(conversation: object, lines: list[int] | None = None, *, copy: bool = True) -> Document:
    """Read a list of messages, a request body or a log. `lines` gives each element's line number in a file.

    A log that was just parsed and will not be repaired needs no `copy`, which would take most of the time.
    """
    key, body, given = None, {}, conversation
    if isinstance(conversation, dict) and (key := list_key(conversation)):
        body, given = conversation, conversation[key]
    short = short_for(key, given) if key and isinstance(given, str) else None
    if not isinstance(given := short or given, list):
        keys = ", ".join(LIST_KEYS)
        raise NoConversation(
            f"{key or 'the top level'}: expected a list of messages, or a request body with one in {keys}."
        )
    broken: list[Record] = []
    head = _record(0, "the request body", {**body, key: []} if key and not short else body, broken)
    places = [f"line {n}" for n in lines] if lines else [f"{key or 'messages'}[{n}]" for n in range(len(given))]
    is_log = any(form.is_log and _shows(form, given) for form in SAVED_FORMS)
    records = [
        Record(index, place, value) if is_log and not copy else _record(index, place, value, broken)
        for index, (place, value) in enumerate(zip(places, map(_line_of_log if is_log else _whole, given), strict=True))
    ]
    for record in () if is_log else records:
        _unwrap(record)
        if name := unread_form(record.message):
            raise ConfigError(f"{record.place}: this is a message of {name}, which cannot be read. {KNOWN}.")
    form: Form
    values = [record.value for record in records]
    if saved := next((form for form in SAVED_FORMS if form.is_log == is_log and _shows(form, values)), None):
        form, log = saved, saved.read(records)
    else:
        form, items = _read_api_form(key or "messages", head.value, records)
        log = Log(items)
    return Document(form, head.value, log.standing, None if short else key, records, broken, log)


def _shows(form: SavedForm, values: Sequence[object]) -> bool:
    objects = [value for value in values if isinstance(value, dict)]
    return any(map(form.shows_in, objects)) or form.is_likely({}, objects)


def _whole(value: Any) -> Any:
    if isinstance(value, BrokenLine):
        raise ConfigError(value.complaint)
    return value


def _line_of_log(value: Any) -> Any:
    """A program that is stopped leaves half a line, and may go on writing after it."""
    if isinstance(value, str | list | int | float | None):
        return BrokenLine(json.dumps(value), "This is no record.")
    return value


def _read_api_form(key: str, body: Json, records: Sequence[Record]) -> tuple[Form, list[Item]]:
    messages = [record for record in records if _is_message(record.message)]
    form = _form_of(key, body, messages)
    is_other_data = not messages and not any("content" in record.value for record in records)
    for record in messages:
        _require_message(form, record)
    if not any(record.wrapper for record in records):
        for record in records:
            try:
                _require_message_or_item(form, record)
            except ConfigError as error:
                raise (NoConversation(str(error)) if is_other_data else error) from None
        messages = [one for one in records if form.types or _is_message(one.value)]
    for name in form.system_keys:
        require(isinstance(body.get(name), str | list | dict | None), name, "expected text or blocks")
    items = list(map(form.decode, messages))
    for item in items:
        _refuse_unknown_calls(item)
    return form, items


def _refuse_unknown_calls(item: Item) -> None:
    """A call in a form that is not known would pass for valid, whether it has a result or not."""
    kinds = (part.block.get("type") for part in item.parts if isinstance(part, Opaque) and item.speaker != "other")
    if kind := next((kind for kind in kinds if TOOL_WORDS.fullmatch(str(kind))), None):
        raise ConfigError(f"{item.record.place}: a block of type {kind!r} is of a form that cannot be read. {KNOWN}.")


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
        # LangChain gives a message's type as a default, which would be left out.
        kind = {"type": value.type} if hasattr(value, "additional_kwargs") else {}
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True) | kind
    if dataclasses.is_dataclass(value) and hasattr(value, "parts") and hasattr(value, "kind"):  # Pydantic AI's.
        from pydantic_core import to_jsonable_python

        return to_jsonable_python(value, bytes_mode="base64")
    raise TypeError(f"it holds a {type(value).__name__}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_data)


def _record(index: int, place: str, value: object, broken: list[Record]) -> Record:
    """Copy a value as plain JSON data. If it held a lone surrogate, its record is also added to `broken`."""
    if isinstance(value, BrokenLine):
        return Record(index, place, value)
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
