"""Guided turns, for models that cannot work a plain loop: each reply is one valid call, or the answer.

The server's grammar enforces the form. A call that is valid but plainly mistaken never reaches the
loop: the model is asked again, with fewer choices.
"""

import contextlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..._util import jsontext
from ..._util.jsontext import Json
from ...events import Emit, TextDelta
from ...messages import Call, Reply, Text, Thinking, ToolSpec
from ...schema.grammar import closed_object, grammar_schema
from ...schema.simplified import simplify
from ..base import CallReader, Request
from ..reasoning import split_thinking
from ..text_calls import HeldText
from .prompt import KNOWN, LIVE, SYSTEM, TALK, TASK, conversation, to_sort

SMALL = 3.5e9  # A model with fewer parameters than this is guided by default.
MAX_TOKENS = 1024  # A small model that starts to repeat itself goes on until it is stopped.
MAX_SECOND_THOUGHTS = 2
OPENING = re.compile(
    r'\s*\{(?P<opening>(?:\s*"(?:kind|need)"\s*:\s*"(?:[^"\\]|\\.)*"\s*,)*)\s*"(?P<kind>answer|name)"\s*:\s*(?=\S)'
)
# This matches whole characters of a JSON string. Half a surrogate pair is not matched until the rest arrives.
STRING_PART = re.compile(
    r'(?:[^"\\]|\\[^u]|\\u[dD][89abAB]\w\w(?=[^\\]|\\[^u])|(?:\\u[dD][89abAB]\w\w)?\\u(?![dD][89abAB])\w{4})*'
)

# A Send function takes a request with no tools, the schema for the reply, and the receiver of its text.
Send = Callable[[Request, Json | None, HeldText], Awaitable[Reply]]


async def guided_reply(request: Request, emit: Emit, send: Send) -> Reply:
    messages, turn = conversation(request)
    inner = Request(SYSTEM if request.tools else request.system, (), messages)
    output = grammar_schema(simplify(request.output)) if request.output else None
    if not request.tools:
        return replace(await send(inner, output, HeldText(emit)), native=None)
    answer = {"answer": output or {"type": "string"}}
    tools, may_answer = turn.choices()
    opening: Json = {} if turn.steps else {"kind": {"const": TASK}, "need": turn.need()}
    written = 0
    if len(request.messages) == 1 and turn.may_need_no_tool():
        unheard = _AnswerStream(lambda event: None)
        raw = await send(replace(inner, messages=to_sort(turn.asked), memo={}), {"enum": [LIVE, KNOWN]}, unheard)
        written += raw.usage.output_tokens if raw.usage else 0
        if KNOWN in raw.text:
            tools, opening = [], {"kind": {"enum": list(TALK)}}
    for attempt in range(MAX_SECOND_THOUGHTS + 2):
        branches = [opening | _call_fields(tool) for tool in tools if attempt <= MAX_SECOND_THOUGHTS]
        if may_answer or not branches:
            branches.append(opening | answer)
        if "need" in opening and not attempt:
            branches.append({"kind": {"enum": list(TALK)}} | answer)
        stream = _AnswerStream(emit)
        raw = await send(inner, {"anyOf": [closed_object(fields) for fields in branches]}, stream)
        written += raw.usage.output_tokens if raw.usage else 0
        part = stream.read(raw.text, request)
        if not isinstance(part, Call) or raw.finish != "complete":
            break
        part = turn.without_filler(part)
        if not ((unknown := turn.invented(part)) or turn.repeats(part)):
            break
        tools = [tool for tool in tools if tool.name != part.name and not turn.changes(tool)]
        if unknown and "need" in opening:
            opening["need"] = {"const": f"the {unknown}"}
    # Only the last request's input tokens are reported, since the loop takes them for how full the window is.
    usage = raw.usage and replace(raw.usage, output_tokens=written)
    parts = [thought for thought in raw.parts if isinstance(thought, Thinking)], [part] * (part != Text(""))
    # The reply's opening is kept and sent back unchanged, so that the server's prompt cache stays valid.
    return replace(raw, parts=(*parts[0], *parts[1]), usage=usage, source="guided", native=stream.opening or None)


def _call_fields(tool: ToolSpec) -> Json:
    arguments = grammar_schema({"type": "object"} | simplify(tool.schema))
    if arguments == {"type": "object"} and not tool.schema.get("additionalProperties"):
        arguments = closed_object({})
    return {"name": {"const": tool.name}, "arguments": arguments}


class _AnswerStream(HeldText):
    """Streams the text inside {"answer": "..."} as it comes, and nothing of a call."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.opening: Json = {}
        self._kind = ""
        self._unread = ""
        self._answer: list[str] | None = None

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._unread += piece
        if not self._kind and (opening := OPENING.match(self._unread)):
            self._kind, self._unread = opening["kind"], self._unread[opening.end() :]
            said = jsontext.loads("{" + opening["opening"].rstrip(",") + "}")
            self.opening = {name: jsontext.clean(text) for name, text in said.items()}
            if self._kind == "answer" and self._unread.startswith('"'):
                self._answer, self._unread = [], self._unread[1:]
        if self._answer is not None and (found := STRING_PART.match(self._unread)) and found[0]:
            self._unread = self._unread[found.end() :]
            self._answer.append(jsontext.clean(jsontext.loads(f'"{found[0]}"')))
            self._emit(TextDelta(self._answer[-1]))

    def split(self, cut_off: bool = False) -> tuple[str, str]:
        return split_thinking(self.text)

    def release(self, shown: str) -> None:
        """Do nothing, because `read` emits whatever is left of the reply."""

    def read(self, text: str, request: Request) -> Call | Text:
        if self._answer is not None:
            answer = "".join(self._answer)
            return Text(jsontext.dumps(answer) if request.output else answer)
        value = None
        with contextlib.suppress(ValueError):
            value = jsontext.loads(text)
        if isinstance(value, dict) and "name" in value:
            return CallReader(request).read(None, value["name"], value.get("arguments"))
        # The call was cut off in its arguments.
        if self._kind == "name" and (name := re.match(r'"([^"]+)"', self._unread)):
            return CallReader(request).read(None, name[1], self._unread)
        if isinstance(value, dict) and "answer" in value:
            text = jsontext.dumps(value["answer"])
        # The reply was cut off before it became a call or an answer.
        elif not self._kind and re.match(r'\s*\{\s*"kind"', text):
            text = ""
        if text:  # This is a structured answer, or prose from a server that ignored the schema.
            self._emit(TextDelta(text))
        return Text(text)
