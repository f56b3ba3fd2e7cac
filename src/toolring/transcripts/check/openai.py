"""OpenAI's two forms, in which each result is a message of its own."""

import json
import math
import re
from abc import abstractmethod

from ..._util import jsontext
from ..._util.jsontext import Json
from ...wires.forms import Piece, Record
from ..document import Document, require
from .rules import EMPTY, UNKNOWN, Rules, as_arguments, quoted

NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


def _holds_object(text: object) -> bool:
    try:
        return isinstance(text, str) and isinstance(json.loads(text, parse_constant=int), dict)  # int refuses NaN.
    except (ValueError, RecursionError):
        return False


class ResultsApart(Rules):
    """For a form in which each result is a message of its own."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        # The last record of each reply's calls and of the results that directly follow them.
        self.ends = {piece.reply: piece.record for piece in (*self.calls, *self.results) if piece.in_place}

    @abstractmethod
    def stand_in(self, call: Piece) -> Json: ...

    def user_message(self, blocks: list[Json]) -> Json:
        return {"role": "user", "content": blocks if len(blocks) > 1 else blocks[0]["text"]}

    def check_function(self, call: Piece, function: Json) -> None:
        name = function.get("name")
        require(isinstance(name, str), call.position, "a call needs the name of its tool")
        if (legal := NOT_IN_A_NAME.sub("_", str(name)) or "unnamed") != name:
            function["name"] = legal
            self.report("bad-name", call, f"{quoted(str(name))} cannot name a tool.", f"Call it {quoted(legal)}.")
        if not _holds_object(arguments := function.get("arguments")):
            function["arguments"] = jsontext.dumps(as_arguments(arguments))
            message, api = "The arguments are not a JSON object as text. Servers that parse them fail.", None
            if isinstance(arguments, dict):
                message, api = "The arguments are an object, not text.", "object-arguments"
            self.report("bad-arguments", call, message, 'Send an object as JSON text; "{}" for none.', api=api)

    def check_content(self, record: Record) -> None:
        if record.message.get("content") is None:
            record.message["content"] = EMPTY
            self.report("empty-content", record, "The message has no content.", "Give it some text.")

    def check_results(self) -> None:
        for result in self.results:
            if result.node.get(self.output_key) is None:
                result.node[self.output_key] = EMPTY
                self.report("empty-result", result, f"The result has no {self.output_key}.", "Give it some text.")

    def drop_results_of_kept_calls(self) -> None:
        """A result may answer a call that only the server has: in a stored response, or behind a reference."""
        own = {call.id for call in self.calls}
        if self.document.follows:
            first = self.calls[0].record.index if self.calls else math.inf
            self.results = [result for result in self.results if result.id in own or result.record.index > first]
        first = next((item.record.index for item in self.document.items if item.reference is not None), math.inf)
        self.results = [result for result in self.results if result.id in own or result.record.index < first]

    def arrange(self) -> None:
        for call in self.calls:
            end, result = self.ends[call.reply], call.partner
            if not result:
                self.document.add_after(end, call.record, self.stand_in(call))
            elif not self.is_placed(result, call):
                self.document.move_after(end, result.record)
        for result in self.results:
            if not result.partner:
                self.document.dropped.add(result.record)
                if blocks := self.as_user_content(result):
                    message = self.user_message(blocks) | self.other_fields(result)
                    result.node.clear()
                    result.node.update(message)
                    # User text may not come between results, so it waits for the last of them.
                    self.document.move_after(
                        self.ends[result.reply] if result.in_place else result.record, result.record
                    )


class Chat(ResultsApart):
    result_key = "tool_call_id"

    def refusal(self, result: Piece) -> str:
        return "orphaned-result" if result.in_place else "no-calls"

    def stand_in(self, call: Piece) -> Json:
        return {"role": "tool", "tool_call_id": call.node["id"], "content": UNKNOWN}

    def scan(self) -> None:
        # The calls from before there were ids have no rules that we know.
        self.calls = [call for call in self.calls if not call.by_name]
        self.results = [result for result in self.results if not result.by_name]
        for record in self.document.messages:
            message = record.message
            if record.role != "tool" and message.get("tool_calls") == []:
                del message["tool_calls"]
                self.report("empty-calls", record, "tool_calls is an empty list.", "Leave the field out.")
            if record.role == "tool":
                require(not message.get("tool_calls"), record.place, "only an assistant message has tool_calls")
            elif message.get("tool_calls") is not None:
                _require_calls(record)
            elif record.role != "function" and not any(map(message.get, ("function_call", "refusal", "audio"))):
                self.check_content(record)
        for call in self.calls:
            if call.node.get("type") in (None, "function"):
                require(isinstance(call.node.get("function"), dict), call.position, "a call needs a function object")
                self.check_function(call, call.node["function"])
        self.check_results()


def _require_calls(record: Record) -> None:
    calls = record.message["tool_calls"]
    require(record.role == "assistant", record.place, "only an assistant message has tool_calls")
    require(isinstance(calls, list), record.at("tool_calls"), "expected a list")
    for number, node in enumerate(calls):
        require(isinstance(node, dict), record.at(f"tool_calls[{number}]"), "a call must be an object")


class Responses(ResultsApart):
    call_key = result_key = "call_id"
    output_key = "output"
    text_type = "input_text"

    def reused(self, call: Piece, earlier: Piece) -> bool:
        message = f"The call at {earlier.position} has the id {quoted(call.id)} too. Some servers refuse that."
        self.report("repeated-call-id", call, message, "Give the call and its result a new id.", warning=True)
        return False

    def is_placed(self, result: Piece, call: Piece) -> bool:
        return result.record.index > call.record.index

    def stand_in(self, call: Piece) -> Json:
        return {"type": f"{call.node['type']}_output", "call_id": call.node["call_id"], "output": UNKNOWN}

    def scan(self) -> None:
        for call in self.calls:
            if call.node["type"] == "function_call":
                self.check_function(call, call.node)
        for item in self.document.items:
            if item.record.role and item.record.message.get("type") in (None, "message"):
                self.check_content(item.record)
        self.check_results()
        self.drop_results_of_kept_calls()
