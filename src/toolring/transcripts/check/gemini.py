"""Gemini's two forms: the steps of Interactions, and the contents of generateContent."""

from itertools import groupby, pairwise

from ..._util.jsontext import Json
from ...wires.forms import Piece, Record
from ..document import require
from .openai import ResultsApart
from .rules import EMPTY, UNKNOWN, Rules, as_arguments


def _check_call(rules: Rules, call: Piece, key: str) -> None:
    require(isinstance(call.name, str), call.position, "a call needs the name of its tool")
    if not isinstance(call.node.get(key), dict | None):
        call.node[key] = as_arguments(call.node[key])
        rules.report("bad-arguments", call, "The arguments are not an object.", "Send an object; {} for none.")


class Interactions(ResultsApart):
    result_key = "call_id"
    output_key = "result"

    def takes_output(self, output: object) -> bool:
        return isinstance(output, dict) or super().takes_output(output)

    def is_placed(self, result: Piece, call: Piece) -> bool:
        return result.reply == call.reply and result.record.index > call.record.index

    def stand_in(self, call: Piece) -> Json:
        step = {"type": "function_result", "call_id": call.node["id"], "name": call.name}
        return step | {"result": UNKNOWN, "is_error": True}

    def user_message(self, blocks: list[Json]) -> Json:
        return {"type": "user_input", "content": blocks}

    def scan(self) -> None:
        for piece in (*self.calls, *self.results):
            require(not piece.path, piece.position, "a call or a result must be a step of its own")
        for call in self.calls:
            _check_call(self, call, "arguments")
        # A reply may go on after its last call, and a result that is put there would cut it in two.
        replies = {record: reply for reply, record in self.ends.items()}
        for item, following in pairwise(self.document.items):
            if item.record in replies and item.speaker == following.speaker == "assistant":
                replies[following.record] = reply = replies[item.record]
                self.ends[reply] = following.record
        self.drop_results_of_kept_calls()
        self.check_results()


class Generate(Rules):
    """All results of a reply must be in the content that follows it. Ids are optional."""

    result_key = "id"
    output_key = "response"

    def takes_output(self, output: object) -> bool:
        return True  # `scan` has made each an object.

    def is_placed(self, result: Piece, call: Piece) -> bool:
        return result.record is self.answers.get(call.reply)

    def scan(self) -> None:
        messages = self.document.messages
        for record in messages:
            parts = record.message.get("parts")
            are_parts = isinstance(parts, list) and all(isinstance(part, dict) for part in parts)
            require(are_parts or parts is None, record.at("parts"), "expected a list of objects")
            if not parts:
                record.message["parts"] = [{"text": EMPTY}]
                self.report("empty-content", record, "The message has no parts.", "Give it some text.")
        for call in self.calls:
            _check_call(self, call, "args")
        for result in self.results:
            if not isinstance(response := result.node.get("response"), dict | None):
                result.node["response"] = {"output": response}
                self.report("bad-result", result, "The result is not an object.", 'Send it as {"output": ...}.')
        # For each reply with calls: its last content, and the one after it.
        self.ends: dict[int, Record] = {}
        self.answers: dict[int, Record] = {}
        places = {record: at for at, record in enumerate(messages)}
        for reply, at in {call.reply: places[call.record] for call in self.calls}.items():
            while at + 1 < len(messages) and messages[at + 1].role == "model":
                at += 1
            self.ends[reply] = messages[at]
            if at + 1 < len(messages):
                self.answers[reply] = messages[at + 1]

    def arrange(self) -> None:
        moved = {id(r.node): r for r in self.results if not (r.partner and self.is_placed(r, r.partner))}
        holders: dict[Piece, Json] = {}  # The part around each result that has been taken out.
        for record in self.document.messages:
            kept: list[Json] = []
            for part in record.message["parts"]:
                if not (result := next((moved[id(one)] for one in part.values() if id(one) in moved), None)):
                    kept.append(part)
                elif result.partner:
                    holders[result] = part
                else:
                    kept += [{"text": block["text"]} for block in self.as_user_content(result)]
                    kept += [one for one in result.node.get("parts") or () if kept and isinstance(one, dict)]
            record.message["parts"] = kept
        for reply, group in groupby(self.calls, key=lambda call: call.reply):
            self._gather(reply, list(group), holders)
        self.document.dropped.update(record for record in self.document.messages if not record.message["parts"])

    def _gather(self, reply: int, calls: list[Piece], holders: dict[Piece, Json]) -> None:
        """Put the results that a reply lacks among those that follow it, in the order of the calls."""
        if all(call.partner and call.partner not in holders for call in calls):
            return
        answer = self.answers.get(reply)
        if not (answer and any(call.partner and call.partner.record is answer for call in calls)):
            message: Json = {"role": "user", "parts": []}
            self.document.add_after(self.ends[reply], self.ends[reply], message)
        else:
            message = answer.message
        around = {id(one): part for part in message["parts"] for one in part.values()}
        parts = [
            holders.get(call.partner) or around[id(call.partner.node)] if call.partner else self._stand_in(call)
            for call in calls
        ]
        placed = set(map(id, parts))
        message["parts"] = parts + [part for part in message["parts"] if id(part) not in placed]

    def _stand_in(self, call: Piece) -> Json:
        named = {"name": call.name} if call.by_name else {"id": call.node["id"], "name": call.name}
        return {"functionResponse": named | {"response": {"error": UNKNOWN}}}
