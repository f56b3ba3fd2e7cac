"""Calls that a model wrote as text, because its server did not parse them."""

from typing import Any, Literal

from .._util import jsontext
from ..events import Emit, Event, Retrying, TextDelta
from .call_markup import AROUND_CALLS, Untyped, json_at, named_call_at
from .reasoning import ThinkingSplitter
from .request import Request

# A reply that is a tool call begins with one of these, compared in lower case.
OPENINGS = (
    *("{", "[", "<tool", "<function", "<invoke", "<minimax:", "<seed:", "<|", "<\uff5c"),
    *(f"```{word}" for word in ("json", "tool", "xml", *" \r\n")),
)
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")

Written = tuple[str, Any]  # A call that was written as text is a tool's name and its arguments.


def written_calls(text: str, request: Request) -> list[Written]:
    """Return the calls in a reply that consists only of calls to offered tools. Any other reply gives none."""
    text = text.strip()
    if not text.lower().startswith(OPENINGS) or request.is_output(text):
        return []
    try:
        calls = _parse(text)
    except (ValueError, RecursionError):
        return []
    schemas = {tool.name: tool.schema for tool in request.tools}
    if not all(name in schemas for name, _ in calls):
        return []
    return [(name, given.typed(schemas[name]) if isinstance(given, Untyped) else given) for name, given in calls]


def _parse(text: str) -> list[Written]:
    """Parse from left to right, so that a tag inside an argument is treated as plain text."""
    calls: list[Written] = []
    position, tagged = 0, False
    while position < len(text):
        if markup := AROUND_CALLS.match(text, position):
            position, tagged = markup.end(), tagged or bool(markup["tag"])
        elif named := named_call_at(text, position):
            name, arguments, position = named
            calls.append((name, arguments))
        else:
            value, position = json_at(text, position)
            if isinstance(value, dict) and value.keys() == {"tool_calls"}:
                value = value["tool_calls"]
            calls += [_call(item, tagged) for item in (value if isinstance(value, list) else [value])]
    return calls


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

    def __init__(self, emit: Emit, may_be_open: bool = False) -> None:
        self._emit = emit
        self._pieces: list[str] = []
        self._state: Literal["opening", "held", "prose"] = "opening"
        self._undecided = ""
        self.splitter = ThinkingSplitter(self._pass_on, self._add_answer, may_be_open)

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self.splitter.add(piece)

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, Retrying):  # What seemed to be the answer was reasoning.
            was_shown, self._state, self._undecided = self._state == "prose", "opening", ""
            if not was_shown:
                return
        self._emit(event)

    def _add_answer(self, piece: str) -> None:
        if self._state == "prose":
            self._emit(TextDelta(piece))
        elif self._state == "opening":
            self._undecided += piece
            start = self._undecided.lstrip().lower()
            if start.startswith(OPENINGS):
                self._state = "held"
            elif not any(opening.startswith(start) for opening in OPENINGS):
                self._emit(TextDelta(self._undecided))
                self._state = "prose"

    @property
    def text(self) -> str:
        return jsontext.clean("".join(self._pieces))

    def split(self, cut_off: bool = False) -> tuple[str, str]:
        """End the text, and return its reasoning and the rest."""
        self.splitter.close(cut_off)
        return self.splitter.thinking, self.splitter.answer

    def release(self, shown: str) -> None:
        """Emit the reply's prose, `shown`, if that was held back. Call `split` first."""
        if self._state != "prose" and shown:
            self._emit(TextDelta(shown))
