"""What a guided model reads: worked examples, a line for each tool, and the conversation as plain text.

Each example brings tools of its own. So the examples are the same for everyone and stay in the prompt
cache, and they teach a model to choose from the list in front of it.
"""

import itertools
import json
import re
from collections.abc import Container, Iterator, Sequence

from ..._util.jsontext import Json, shorten
from ...messages import Call, Message, Note, Prompt, Reply, Results, Text, ToolResult, ToolSpec, without_images
from ...schema.simplified import simplify
from ..base import Request
from . import cues
from .turn import Turn

FEW_TOOLS = 12  # With at most this many tools, their parameters' descriptions are shown too.
TASK = "task"
TALK = ("small talk", "general knowledge")  # These kinds of request need no tool.

SYSTEM = (
    "You complete the user's request with tools, one step at a time. "
    "Reply with one JSON object: a tool call, or the answer when every step is done."
)
# Without an example, a small model puts any text on one line.
WRITE_FILE = r'write_file(path, content): Write lines of text to a file, as in content="One.\nTwo."'
RULES = "Do not run.\nKeep the exits clear."
# Each example holds its new tools, the request, what is needed first, the calls with results, and the answer.
EXAMPLES: list[tuple[list[str], str, str, list[tuple[str, Json, str]], str]] = [
    (
        [
            "renew_loan(loan_id): Extend a loan.",
            "find_loan(title): Look up a loan.",
            "show_loan(loan_id): Show a loan.",
        ],
        "Renew Moby Dick for me",
        "the loan_id",
        [
            ("find_loan", {"title": "Moby Dick"}, '{"loan_id": "L-52"}'),
            ("renew_loan", {"loan_id": "L-52"}, "Due on 4 May."),
        ],
        "I renewed Moby Dick. It is due on 4 May.",
    ),
    (
        ["play_song(title): Play a song.", "search_books(title): Search the catalogue."],
        "Who wrote Hamlet?",
        TALK[1],
        [],
        "Shakespeare wrote Hamlet.",
    ),
    (
        [
            "show_board(board): Show what is on a notice board.",
            "clear_board(board): Empty a notice board.",
            "post_notice(board, text): Put a notice on a board.",
        ],
        "Post two lines about safety on the lobby board and show it to me",
        "Post two lines about safety on the lobby board",
        [
            ("post_notice", {"board": "lobby", "text": RULES}, "Posted."),
            ("show_board", {"board": "lobby"}, RULES),
        ],
        f"The lobby board shows:\n{RULES}",
    ),
    (
        [
            "train_times(station): Next departures from a station.",
            "soil_moisture(plant): Measure how wet a plant's soil is.",
        ],
        "Should I water the ferns?",
        "soil moisture of the ferns",
        [("soil_moisture", {"plant": "ferns"}, "dry, 12%")],
        "Yes. The soil of the ferns is dry, at 12%.",
    ),
    ([], "Thanks, have a nice day!", TALK[0], [], "You too!"),
    (
        ["track_parcel(code): Say where a parcel is.", "postage(grams, zone): Price a parcel."],
        "How much is 750 grams to zones 2 and 5?",
        "750 grams to zone 2",
        [
            ("postage", {"grams": 750, "zone": 2}, '{"price": 8.45}'),
            ("postage", {"grams": 750, "zone": 5}, '{"price": 13.07}'),
        ],
        "It costs 8.45 to zone 2 and 13.07 to zone 5.",
    ),
]
# A small model that sees tools uses one for anything. Without them, it tells these two kinds of request apart.
LIVE, KNOWN = "live data", "general knowledge"
SORTED = {
    "Where is parcel 4471?": LIVE,
    "Why do ferns like shade?": KNOWN,
    "Thanks, have a nice day!": KNOWN,
    "Should I water the ferns?": LIVE,
    "When does the next train to Leeds go?": LIVE,
    "What is a postcode?": KNOWN,
    "Who has borrowed the ladder?": LIVE,
    "How many strings does a violin have?": KNOWN,
    "Is the pool open now?": LIVE,
    "How many parcels are waiting?": LIVE,
    "Which river is the longest?": KNOWN,
    "How wet is the lawn?": LIVE,
    "What did Sam score in the quiz?": LIVE,
    "Tell me a riddle.": KNOWN,
    "Do I need a coat in Lima?": LIVE,
    "Are the hens fed?": LIVE,
}

Line = tuple[bool, str]  # A line is its text, preceded by whether the model is the speaker.


def conversation(request: Request) -> tuple[list[Message], Turn]:
    """Return the request as alternating prompts and replies, which some chat templates require, and its last turn."""
    script = _Script(request)
    return _messages([*(_examples() if request.tools else ()), *script.lines()]), script.turn


def to_sort(asked: str) -> list[Message]:
    """Build a conversation whose next reply is LIVE or KNOWN. It has the usual opening, to keep the prompt cache."""
    shown = [line for other, source in SORTED.items() for line in ((False, other), (True, _json(source)))]
    return _messages([*_examples(), *shown, (False, asked)])


def _messages(lines: list[Line]) -> list[Message]:
    messages: list[Message] = []
    for by_model, group in itertools.groupby(lines, lambda line: line[0]):
        parts = (Text("\n\n".join(text for _, text in group)),)
        messages.append(Reply(parts) if by_model else Prompt(parts))
    return messages


def _examples() -> Iterator[Line]:
    for listing, asked, need, steps, answer in EXAMPLES:
        tools = [ToolSpec(line.partition("(")[0], line.partition(": ")[2], {}) for line in listing]
        turn = Turn(asked, tools, (), [""])
        opening = {"kind": TASK, "need": need} if steps else {"kind": need}
        yield from [(False, _listing(listing))] * bool(listing)
        yield False, turn.opening()
        for name, arguments, result in steps:
            yield True, _json(opening | {"name": name, "arguments": arguments})
            yield False, turn.hear(Call("", name, arguments), ToolResult("", name, (Text(result),)))
            opening = {}
        yield True, _json(opening | {"answer": answer})


class _Script:
    """The conversation as lines of text. Earlier lines never change, so that the server's prompt cache stays valid."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._told = [request.system or ""]
        self._shown = [tool for tool in request.tools if tool.name not in (*cues.NAMED, *cues.BUILT_IN)]
        self._unshown = {tool.name: tool for tool in request.tools if tool not in self._shown}
        self.turn = Turn("", self._shown, request.writing, self._told)

    def lines(self) -> Iterator[Line]:
        request = self._request
        if self._shown:
            yield False, _listing([_tool_line(tool, len(self._shown) <= FEW_TOOLS) for tool in self._shown])
        if request.tools and request.system:
            yield False, f"Instructions: {request.system}"
        if request.output:
            yield False, f"The answer has this form: {_type_of(simplify(request.output), named=True)}"
        calls: list[Call] = []
        opening: Json = {}
        for message in map(without_images, request.messages):
            match message:
                case Prompt():
                    offered = [tool.name for tool in request.tools]
                    cued = cues.possible(message.text, "\n".join(self._told), offered)
                    yield from self._tell(message.text, cued | {n for n in self._unshown if n in self._told[0]})
                    self.turn = Turn(message.text, self._shown, request.writing, self._told)
                    yield False, self.turn.opening() if request.tools else message.text
                case Note():
                    yield from self._tell(message.text)
                    yield False, message.text
                case Reply():
                    calls = message.calls
                    opening = (message.source == "guided" and message.native) or {}
                    if message.text and not calls:
                        answer = json.loads(message.text) if _is_json(request, message.text) else message.text
                        yield True, _json(opening | {"answer": answer}) if request.tools else message.text
                case Results():
                    # Several calls in another model's reply are shown one by one, since a guided model makes one at a
                    # time.
                    for call, result in zip(calls, message.results, strict=False):
                        yield True, _json(opening | {"name": call.name, "arguments": call.arguments})
                        yield from self._tell(result.text)
                        yield False, self.turn.hear(call, result)
                        opening = {}

    def _tell(self, text: str, cued: Container[str] = ()) -> Iterator[Line]:
        """Note what the model is told, and show it the tools that this calls for."""
        self._told.append(text)
        new = [self._unshown.pop(name) for name in list(self._unshown) if name in cued or name in text]
        self._shown += new
        if new:
            yield False, _listing([_tool_line(tool, False) for tool in new])


def _is_json(request: Request, text: str) -> bool:
    try:
        return bool(request.output) and json.loads(text) is not None
    except ValueError:
        return False


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _listing(lines: Sequence[str]) -> str:
    return "Tools:" + "".join(f"\n- {line}" for line in lines)


def _tool_line(tool: ToolSpec, in_full: bool) -> str:
    schema = simplify(tool.schema)
    parameters, notes = [], []
    for name, child in schema.get("properties", {}).items():
        kind = _type_of(child)
        parameters.append(name + "?" * (name not in schema.get("required", [])) + (f": {kind}" if kind else ""))
        if in_full and child.get("description"):
            notes.append(f" {name}: {shorten(child['description'], 120)}")
    if (tool.name, parameters) == ("write_file", ["path", "content"]):
        return WRITE_FILE
    summary = tool.description.strip().split("\n\n")[0]
    if not in_full:
        summary = re.split(r"(?<=\w\w[.!?])\s+(?=[A-Z])|(?<=。)", summary)[0]
    return f"{tool.name}({', '.join(parameters)}): {shorten(summary, 240 if in_full else 120)}{''.join(notes)}"


def _type_of(schema: Json, named: bool = False) -> str:
    """Return a short notation for a type. A simple type gives nothing unless `named`, since the grammar enforces it."""
    if "enum" in schema:
        return shorten("|".join(map(_json, schema["enum"])), 120)
    if schema.get("properties"):
        fields = {name: _type_of(child, named) for name, child in schema["properties"].items()}
        return "{" + ", ".join(f"{name}: {kind}" if kind else name for name, kind in fields.items()) + "}"
    if "anyOf" in schema:
        return "|".join(filter(None, (_type_of(choice, named) for choice in schema["anyOf"])))
    if schema.get("type") == "array":
        return f"[{_type_of(schema.get('items', {}), named) or '...'}]"
    return str(schema.get("type", "")) if named else ""
