"""A working copy of a conversation. It knows which API's form the messages have, and rebuilds the original shape."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._util.jsontext import Json, clean, depth, shorten
from ...errors import ConfigError

MAX_NESTING = 200
WRAPPERS = ("message", "payload", "item")
ROLES = ("user", "assistant", "system", "developer", "tool", "function")
CALL_ITEMS = ("function_call", "custom_tool_call")
OUTPUT_ITEMS = ("function_call_output", "custom_tool_call_output")
ITEMS = (*CALL_ITEMS, *OUTPUT_ITEMS, "reasoning", "item_reference")
TOOL_BLOCKS = ("tool_use", "tool_result")
ANTHROPIC_BLOCKS = ("thinking", "redacted_thinking", "server_tool_use", "image", "document")


@dataclass(eq=False, slots=True)
class Entry:
    """One element of the list: a message, a wrapper around one, or a record of another kind."""

    index: int
    place: str
    value: Json
    wrapper: str | None = None
    had_surrogate: bool = False
    dropped: bool = False
    followers: list["Entry"] = field(default_factory=list)  # What the repair puts after it.

    @property
    def message(self) -> Json:
        return self.value[self.wrapper] if self.wrapper else self.value

    @property
    def role(self) -> Any:
        return self.message.get("role")

    def at(self, path: str) -> str:
        return f"{self.place}{', ' if self.place.startswith('line') else '.'}{path}" if path else self.place

    def beside(self, message: Json) -> "Entry":
        """A new message, wrapped as this one is."""
        if not self.wrapper:
            return Entry(self.index, self.place, message)
        kind = message.get("role") if self.value.get("type") == self.role else self.value.get("type")
        value = {**({"type": kind} if kind else {}), self.wrapper: message}
        return Entry(self.index, self.place, value, self.wrapper)


def list_key(body: Json) -> str | None:
    return next((key for key in ("messages", "input") if key in body), None)


def require(holds: object, place: str, complaint: str) -> None:
    if not holds:
        raise ConfigError(f"{place}: {complaint}.")


def are_blocks(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(b, dict) and isinstance(b.get("type"), str) for b in value)


class Document:
    def __init__(self, conversation: object, lines: list[int] | None = None) -> None:
        self.key = list_key(conversation) if isinstance(conversation, dict) else None
        self.body = Entry(0, "the request body", {})
        if self.key and isinstance(conversation, dict):
            body, conversation = conversation, conversation[self.key]
            if self.key == "input" and isinstance(conversation, str):
                self.key, conversation = None, [{"role": "user", "content": conversation}]
            self.body = _entry(0, self.body.place, {**body, self.key: []} if self.key else body)
        if not isinstance(conversation, list):
            place = self.key or "the top level"
            raise ConfigError(f"{place}: expected a list of messages, or a request body with one in messages or input.")
        self.entries = [
            _entry(index, f"line {lines[index]}" if lines else f"{self.key or 'messages'}[{index}]", value)
            for index, value in enumerate(conversation)
        ]
        self.messages = [entry for entry in self.entries if _is_message(entry.message)]
        for entry in self.messages:
            _require_message(entry)
        self.form = self._form()
        self._require_records()
        require(self.messages or self.form == "openai-responses", "the conversation", "it holds no message")

    def _require_records(self) -> None:
        """Logs hold records that are not messages, and Responses has items of many kinds. Those pass through."""
        is_log = any(entry.wrapper for entry in self.entries)
        for entry in self.entries:
            value, kind = entry.value, entry.value.get("type")
            if not is_log and not _is_message(value):
                require("messages" not in value, entry.place, "this is a whole conversation; check one at a time")
                is_record = self.form == "openai-responses" or "content" not in value
                is_block = kind in (*TOOL_BLOCKS, "text")
                require(kind and is_record and not is_block, entry.place, "a message needs a role")

    def _form(self) -> str:
        signs: dict[str, str] = {"openai-responses": "input"} if "input" in (self.key, *self.body.value) else {}
        for entry in self.messages:
            for form in _signs(entry.message):
                signs.setdefault(form, entry.place)
        if len(signs) > 1:
            mixed = ", ".join(f"{place} is in {form} form" for form, place in signs.items())
            raise ConfigError(f"No API takes a mix of forms: {mixed}.")
        if signs:
            return next(iter(signs))
        # Without tool calls, the APIs' rules differ only on empty text, and Anthropic's are the stricter.
        kinds = {block["type"] for entry in self.messages for block in _blocks(entry.message)}
        model = str(self.body.value.get("model", ""))
        if "system" in self.body.value or model.startswith("claude") or kinds.intersection(ANTHROPIC_BLOCKS):
            return "anthropic"
        has_other_roles = any(entry.role not in ("user", "assistant") for entry in self.messages)
        return "openai-chat" if model or has_other_roles or "image_url" in kinds else "anthropic"

    def rebuilt(self) -> Any:
        values = [e.value for entry in self.entries for e in ([] if entry.dropped else [entry]) + entry.followers]
        return {**self.body.value, self.key: values} if self.key else self.body.value or values


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # Programs append the SDKs' own objects to their history.
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    raise TypeError(f"it holds a {type(value).__name__}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_data)


def _copy(value: object, place: str) -> tuple[Any, bool]:
    """The value as plain JSON data, and whether it held a lone surrogate."""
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
    return copy, cleaned != text


def _entry(index: int, place: str, value: object) -> Entry:
    copy, had_surrogate = _copy(value, place)
    require(isinstance(copy, dict), place, "a message must be an object")
    wrapper = next((key for key in WRAPPERS if key in copy and _is_message(copy[key])), None)
    return Entry(index, place, copy, None if "content" in copy else wrapper, had_surrogate)


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and ("role" in value or value.get("type") in ITEMS)


def _require_message(entry: Entry) -> None:
    if "role" in entry.message and entry.role not in ROLES:
        raise ConfigError(f"{entry.place}: the role {shorten(repr(entry.role), 40)} is not one of {', '.join(ROLES)}.")
    content = entry.message.get("content")
    if entry.role not in (None, "tool") and not isinstance(content, str | None):
        require(are_blocks(content), entry.at("content"), "expected text, or a list of blocks that each have a type")
    for number, block in enumerate(_blocks(entry.message)):
        if block["type"] == "text":
            require(isinstance(block.get("text"), str), entry.at(f"content[{number}]"), "a text block needs text")


def _blocks(message: Json) -> list[Json]:
    return message["content"] if are_blocks(message.get("content")) else []


def _signs(message: Json) -> Iterator[str]:
    kinds = {block["type"] for block in _blocks(message)}
    if kinds.intersection(TOOL_BLOCKS):
        yield "anthropic"
    elif message.get("role") in ("tool", "function"):
        yield "openai-chat"
    if message.get("tool_calls") is not None or message.get("function_call"):
        yield "openai-chat"
    if message.get("type") in ITEMS or kinds.intersection(("input_text", "output_text")):
        yield "openai-responses"
