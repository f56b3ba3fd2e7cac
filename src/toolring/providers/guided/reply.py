"""Guided turns, for small models: each reply is a short plan, and then valid calls or the answer.

The server's grammar enforces that form and nothing else. Only a `tool_choice` limits what can be called.
"""

import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from ..._util import jsontext
from ..._util.jsontext import Json
from ...events import Emit, TextDelta
from ...messages import Call, Reply, Text, Thinking
from ...schema.grammar import closed_object, grammar_schema
from ...schema.simplified import simplify
from ...wires.calls import CallReader
from ...wires.reasoning import split_thinking
from ...wires.text_calls import HeldText, written_calls
from ...wires.tool_choice import forced_by, narrowed, with_demand
from ..base import Request
from .calls import call_schema, calls_in, read_calls, reading_tools, ready_calls
from .prompt import SOURCE, conversation, system_prompt

# Characters. Without a limit, a model that goes round in circles spends its whole reply on the plan.
LONGEST_PLAN = 600
# A plan must end with a full stop. Otherwise a model that opens a quotation ends its plan there, and answers at random.
PLAN = {"type": "string", "pattern": rf'^[^"\\\x00-\x1f]{{0,{LONGEST_PLAN - 1}}}[.]$'}
# A model that does not name the user's language first answers in English, which is the language of its plan.
LANGUAGE = {"type": "string", "pattern": r"^[A-Z][a-zA-Z ]{1,29}$"}
STRING = r'"(?:[^"\\]|\\.)*"'
OPENING = re.compile(
    rf'\s*\{{(?:\s*"plan"\s*:\s*(?P<plan>{STRING})\s*,)?(?:\s*"answer_language"\s*:\s*(?P<language>{STRING})\s*,)?'
    r'\s*"(?P<kind>answer|calls)"\s*:\s*(?=\S)'
)
# This matches whole characters of a JSON string. Half a surrogate pair is not matched until the rest arrives.
STRING_PART = re.compile(
    r'(?:[^"\\]|\\[^u]|\\u[dD][89abAB]\w\w(?=[^\\]|\\[^u])|(?:\\u[dD][89abAB]\w\w)?\\u(?![dD][89abAB])\w{4})*'
)

# A Send function takes a request with no tools, and the receiver of its text.
Send = Callable[[Request, HeldText], Awaitable[Reply]]


async def guided_reply(request: Request, emit: Emit, send: Send, settings: Json) -> Reply:
    if request.may_force and not request.tool_choice:  # The server gets no tools, so it cannot obey such a setting.
        request = replace(request, tool_choice=forced_by(settings))
    inner = Request(system_prompt(request), (), conversation(with_demand(request)), workarounds=request.workarounds)
    inner = replace(inner, on_unfinished=request.on_unfinished)
    output = grammar_schema(simplify(request.output)) if request.output else None
    if not request.tools:
        return replace(await send(replace(inner, grammar=output), HeldText(emit)), native=None)
    stream = _AnswerStream(emit)
    raw = await send(replace(inner, grammar=_reply_schema(request, output)), stream)
    thoughts = [part for part in raw.parts if isinstance(part, Thinking)]
    parts = (*thoughts, *stream.read(raw.text, request))
    # These are kept so that the reply goes back in the model's own words, which the server has in its prompt cache.
    native = {"plan": stream.plan, "language": stream.language, "reading": stream.reading} if stream.plan else None
    return replace(raw, parts=parts, source=SOURCE, native=native)


def _reply_schema(request: Request, output: Json | None) -> Json:
    endings: list[Json] = []
    if tools := narrowed(request).tools:
        endings.append({"calls": {"type": "array", "minItems": 1, "items": {"anyOf": list(map(call_schema, tools))}}})
    if not (tools and request.forces):
        endings.append({"answer_language": LANGUAGE, "answer": output or {"type": "string"}})
    return {"anyOf": [closed_object({"plan": PLAN} | ending) for ending in endings]}


class _AnswerStream(HeldText):
    """Streams the text inside {"answer": "..."} as it comes, and nothing of a call."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.plan = ""
        self.language = ""
        self.kind = ""
        self.reading: list[str] = []  # The tools that, by the model's word, only read.
        self._unread = ""
        self._answer: list[str] | None = None

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._unread += piece
        if not self.kind and (opening := OPENING.match(self._unread)):
            self.kind, self._unread = opening["kind"], self._unread[opening.end() :]
            self.plan = jsontext.clean(jsontext.loads(opening["plan"] or '""'))
            self.language = jsontext.clean(jsontext.loads(opening["language"] or '""'))
            if self.kind == "answer" and self._unread.startswith('"'):
                self._answer, self._unread = [], self._unread[1:]
        if self._answer is not None and (found := STRING_PART.match(self._unread)) and found[0]:
            self._unread = self._unread[found.end() :]
            self._answer.append(jsontext.clean(jsontext.loads(f'"{found[0]}"')))
            self._emit(TextDelta(self._answer[-1]))

    def split(self, cut_off: bool = False) -> tuple[str, str]:
        return split_thinking(self.text)

    def release(self, shown: str) -> None:
        """Do nothing, because `read` emits whatever is left of the reply."""

    def read(self, text: str, request: Request) -> Sequence[Call | Text]:
        if self._answer is not None:
            answer = "".join(self._answer)
            return _text_parts(jsontext.dumps(answer) if request.output else answer)
        reader, value = CallReader(request), None
        with contextlib.suppress(ValueError):
            value = jsontext.loads(text)
        # A server that ignores the schema lets the model write calls in the form that it was trained on.
        written = calls_in(value, {tool.name for tool in request.tools}) or [
            {"name": name, "arguments": arguments} for name, arguments in written_calls(text, request)
        ]
        if calls := ready_calls(written, request.writing_tools):
            self.reading = reading_tools(calls)
            return list(read_calls(calls, reader))
        # The calls were cut off. The first stands for them all, so that the model is told why none has run.
        if self.kind == "calls" and (name := re.match(r'\[\s*\{\s*"name"\s*:\s*"([^"]+)"', self._unread)):
            return [reader.read(None, name[1], self._unread)]
        if isinstance(value, dict) and "answer" in value:
            answer = value["answer"]
            text = answer if isinstance(answer, str) and not request.output else jsontext.dumps(answer)
        elif self.kind == "answer":  # A structured answer was cut off.
            text = self._unread
        # The reply was cut off before it became a call or an answer.
        elif re.match(r'\s*\{\s*"(plan|answer_language)"', text):
            text = ""
        if text:  # This is a structured answer, or prose from a server that ignored the schema.
            self._emit(TextDelta(text))
        return _text_parts(text)


def _text_parts(text: str) -> list[Text]:
    return [Text(text)] if text else []
