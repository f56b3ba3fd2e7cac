"""Calls that a model wrote as text, because its server did not parse them."""

import json
import re
from typing import Any, Literal

from .._util import jsontext
from ..events import Emit, TextDelta, ThinkingDelta
from .base import Request

THINK, END_THINK = "<think>", "</think>"
# A reply that is a tool call begins with one of these, compared in lower case.
OPENINGS = ("{", "[", "<tool", "<function", "<|", *(f"```{word}" for word in ("json", "tool", "xml", *" \r\n")))
TAG = r"(?:tool_calls?|function_calls?|function|tools?|toolcall)"
# Only this markup may stand around and between calls.
MARKUP = re.compile(
    rf"(?P<tag><{TAG}>|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call)\|>)"
    rf"|</{TAG}>|```(?:json|tool_call|tool_code|xml)?|[\s,;]+",
    re.IGNORECASE,
)
# This matches a tool's name in the formats where the arguments follow it.
NAMED = re.compile(r"<function=([^>\s]+)>\s*|([\w.-]+)\[ARGS\]\s*")
PARAMETER = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>\s*", re.DOTALL)
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_json_at = json.JSONDecoder(strict=False).raw_decode

Written = tuple[str, Any]  # A call that was written as text is a tool's name and its arguments.


def split_thinking(text: str) -> tuple[str, str]:
    """Split the text into the reasoning that some servers leave in leading <think> tags, and the rest."""
    if not text.lstrip().startswith(THINK):
        return "", text
    thinking, _, rest = text.lstrip().removeprefix(THINK).partition(END_THINK)
    return thinking.strip(), rest.lstrip()


def written_calls(text: str, request: Request) -> list[Written]:
    """Return the calls in a reply that consists only of calls to offered tools. Any other reply gives none."""
    text = text.strip()
    if not text.lower().startswith(OPENINGS) or request.is_output(text):
        return []
    try:
        calls = _parse(text)
    except (ValueError, RecursionError):
        return []
    offered = {tool.name for tool in request.tools}
    return calls if all(name in offered for name, _ in calls) else []


def _parse(text: str) -> list[Written]:
    """Parse from left to right, so that a tag inside an argument is treated as plain text."""
    calls: list[Written] = []
    position, tagged = 0, False
    while position < len(text):
        if markup := MARKUP.match(text, position):
            position, tagged = markup.end(), tagged or bool(markup["tag"])
        elif named := NAMED.match(text, position):
            arguments, position = _arguments_at(text, named.end())
            calls.append((named[1] or named[2], arguments))
        else:
            value, position = _json_at(text, position)
            if isinstance(value, dict) and value.keys() == {"tool_calls"}:
                value = value["tool_calls"]
            calls += [_call(item, tagged) for item in (value if isinstance(value, list) else [value])]
    return calls


def _arguments_at(text: str, position: int) -> tuple[Any, int]:
    if not text.startswith("<", position):
        return _json_at(text, position)
    arguments = {}
    while found := PARAMETER.match(text, position):
        arguments[found[1]], position = found[2], found.end()
    return arguments, position


def _call(value: Any, tagged: bool) -> Written:
    if isinstance(value, dict) and value.keys() - {"id", "type", "index"} == {"function"}:
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise ValueError("not a call")
    rest = list(value.keys() - {"name", "id", "type"})
    if not rest and tagged:
        return value["name"], {}
    # An object with other keys is not a call, but data that happens to hold a tool's name.
    if len(rest) != 1 or rest[0] not in ARGUMENT_KEYS:
        raise ValueError("not a call")
    arguments = value[rest[0]]
    if not tagged and not isinstance(arguments, dict) and not str(arguments).startswith("{"):
        raise ValueError("not arguments")
    if rest == ["parameters"] and isinstance(arguments, dict) and _is_schema(arguments):
        raise ValueError("a tool's definition")
    return value["name"], arguments


def _is_schema(value: dict[str, Any]) -> bool:
    return value.get("type") == "object" and isinstance(value.get("properties"), dict)


class HeldText:
    """Streams thinking and prose, but holds back a reply that may turn out to be a call."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._pieces: list[str] = []
        self._state: Literal["opening", "thinking", "after thinking", "held", "prose"] = "opening"
        self._undecided: list[str] = []

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._state == "prose" and piece:
            self._emit(TextDelta(jsontext.clean(piece)))
        elif self._state not in ("prose", "held"):
            self._undecided.append(piece)
            if piece.strip():
                self._decide()

    def _decide(self) -> None:
        text = "".join(self._undecided)
        if self._state == "opening" and text.lstrip().startswith(THINK):
            self._state, text = "thinking", text.lstrip().removeprefix(THINK)
        if self._state == "thinking":
            thinking, closed, text = text.partition(END_THINK)
            if closed:
                self._state = "after thinking"
            # The end of the text may be the start of the closing tag, so it is held back.
            elif (cut := thinking.rfind("<", -len(END_THINK))) >= 0:
                thinking, text = thinking[:cut], thinking[cut:]
            if thinking:
                self._emit(ThinkingDelta(jsontext.clean(thinking)))
        self._undecided, start = [text], text.lstrip()
        if self._state == "thinking":
            return
        if start.lower().startswith(OPENINGS):
            self._state = "held"
        elif not any(opening.startswith(start.lower()) for opening in (THINK, *OPENINGS)):
            self._emit(TextDelta(jsontext.clean(text if self._state == "opening" else start)))
            self._state = "prose"

    @property
    def text(self) -> str:
        return jsontext.clean("".join(self._pieces))

    def release(self, shown: str) -> None:
        """End the reply, and emit its prose, `shown`, if that was held back."""
        if self._state != "prose" and shown:
            self._emit(TextDelta(shown))
