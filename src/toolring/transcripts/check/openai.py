"""OpenAI's two forms, in which each result is an entry of its own."""

import json
import re
from abc import abstractmethod

from ..._util import jsontext
from ..._util.jsontext import Json
from .document import CALL_ITEMS, OUTPUT_ITEMS, Entry, require
from .pairing import Piece
from .rules import EMPTY, UNKNOWN, Rules, as_arguments, quoted

NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


def _holds_object(text: object) -> bool:
    try:
        return isinstance(text, str) and isinstance(json.loads(text, parse_constant=int), dict)  # int refuses NaN.
    except (ValueError, RecursionError):
        return False


class OpenAI(Rules):
    ends: dict[int, Entry]  # The last entry of each reply and of the results that directly follow it.

    @abstractmethod
    def stand_in(self, call: Piece) -> Json: ...

    def check_function(self, call: Piece, function: Json) -> None:
        call.name = name = function.get("name")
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

    def check_content(self, entry: Entry) -> None:
        if entry.message.get("content") is None:
            entry.message["content"] = EMPTY
            self.report("empty-content", entry, "The message has no content.", "Give it some text.")

    def add_result(self, entry: Entry, reply: int, in_place: bool) -> None:
        result = self.piece(entry, "", entry.message, self.result_key, reply)
        result.in_place = in_place
        self.results.append(result)
        if in_place:
            self.ends[reply] = entry
        if result.node.get(self.output_key) is None:
            result.node[self.output_key] = EMPTY
            self.report("empty-result", result, f"The result has no {self.output_key}.", "Give it some text.")

    def arrange(self) -> None:
        for call in self.calls:
            end, result = self.ends[call.reply], call.partner
            if not result:
                end.followers.append(call.entry.beside(self.stand_in(call)))
            elif not self.is_placed(result, call):
                result.entry.dropped = True
                end.followers.append(result.entry)
        for result in self.results:
            if not result.partner:
                result.entry.dropped = True
                if blocks := self.as_user_content(result):
                    content = blocks if len(blocks) > 1 else blocks[0]["text"]
                    message = {"role": "user", "content": content, **self.other_fields(result)}
                    result.node.clear()
                    result.node.update(message)
                    # User text may not come between results, so it waits for the last of them.
                    (self.ends[result.reply] if result.in_place else result.entry).followers.append(result.entry)


class Chat(OpenAI):
    result_key = "tool_call_id"

    def reused(self, call: Piece, earlier: Piece) -> bool:
        return False

    def refusal(self, result: Piece) -> str:
        return "orphaned-result" if result.in_place else "no-calls"

    def stand_in(self, call: Piece) -> Json:
        return {"role": "tool", "tool_call_id": call.node["id"], "content": UNKNOWN}

    def scan(self) -> None:
        self.ends = {}
        reply, after_calls = 0, False
        for entry in self.document.messages:
            message = entry.message
            if entry.role == "tool":
                require(not message.get("tool_calls"), entry.place, "only an assistant message has tool_calls")
                self.add_result(entry, reply, after_calls)
                continue
            if message.get("tool_calls") == []:
                del message["tool_calls"]
                self.report("empty-calls", entry, "tool_calls is an empty list.", "Leave the field out.")
            if after_calls := message.get("tool_calls") is not None:
                reply += 1
                self.ends[reply] = entry
                self._scan_calls(entry, reply)
            elif entry.role != "function" and not any(map(message.get, ("function_call", "refusal", "audio"))):
                self.check_content(entry)

    def _scan_calls(self, entry: Entry, reply: int) -> None:
        calls = entry.message["tool_calls"]
        require(entry.role == "assistant", entry.place, "only an assistant message has tool_calls")
        require(isinstance(calls, list), entry.at("tool_calls"), "expected a list")
        for number, node in enumerate(calls):
            path = f"tool_calls[{number}]"
            require(isinstance(node, dict), entry.at(path), "a call must be an object")
            self.calls.append(call := self.piece(entry, path, node, self.call_key, reply))
            if node.get("type") in (None, "function"):
                require(isinstance(node.get("function"), dict), call.position, "a call needs a function object")
                self.check_function(call, node["function"])
            elif isinstance(node.get("custom"), dict):
                call.name = node["custom"].get("name")


class Responses(OpenAI):
    call_key = result_key = "call_id"
    output_key = "output"
    text_type = "input_text"

    def reused(self, call: Piece, earlier: Piece) -> bool:
        message = f"The call at {earlier.position} has the id {quoted(call.id)} too. Some servers refuse that."
        self.report("repeated-call-id", call, message, "Give the call and its result a new id.", warning=True)
        return False

    def is_placed(self, result: Piece, call: Piece) -> bool:
        return result.entry.index > call.entry.index

    def stand_in(self, call: Piece) -> Json:
        return {"type": f"{call.node['type']}_output", "call_id": call.node["call_id"], "output": UNKNOWN}

    def scan(self) -> None:
        self.ends = {}
        reply, in_reply, after_calls = 0, False, False
        for entry in self.document.messages:
            kind = entry.message.get("type")
            if kind in CALL_ITEMS:
                reply, in_reply, after_calls = reply + (not in_reply), True, True
                self.ends[reply] = entry
                self.calls.append(call := self.piece(entry, "", entry.message, self.call_key, reply))
                if kind == "function_call":
                    self.check_function(call, entry.message)
            elif kind in OUTPUT_ITEMS:
                in_reply = False
                self.add_result(entry, reply, after_calls)
            elif entry.role and kind in (None, "message"):
                in_reply, after_calls = in_reply and entry.role == "assistant", False
                self.check_content(entry)
        # A result may answer a call that only the server has: in a stored response, or behind a reference.
        body, own = self.document.body.value, {call.id for call in self.calls}
        references = (e.index for e in self.document.messages if e.message.get("type") == "item_reference")
        if body.get("previous_response_id") or body.get("conversation"):
            self.results = [result for result in self.results if result.id in own or result.reply > 0]
        if (first := next(references, None)) is not None:
            self.results = [result for result in self.results if result.id in own or result.entry.index < first]
