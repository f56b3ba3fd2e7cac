"""Anthropic Messages. The API joins neighbouring messages of one role, so the rules are about such runs."""

import re
from collections import defaultdict
from itertools import groupby

from ..._util import jsontext
from ..._util.jsontext import Json
from ...wires.forms import Piece, Record, SeenCall, SeenResult
from ..document import require
from .rules import EMPTY, UNKNOWN, Rules, as_arguments, quoted


def blocks_of(record: Record) -> list[Json]:
    content = record.message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def is_blank(block: Json) -> bool:
    return block["type"] == "text" and not str(block.get("text", "")).strip()


class Anthropic(Rules):
    result_key = "tool_use_id"
    id_pattern = re.compile(r"[A-Za-z0-9_-]+")

    def reused(self, call: Piece, earlier: Piece) -> bool:
        return True

    def refusal(self, result: Piece) -> str:
        return "orphaned-result" if result.record.role == "user" else "result-role"

    def scan(self) -> None:
        self.last_of_reply: dict[int, Record] = {}
        self.answers: dict[int, list[Record]] = defaultdict(list)  # The user messages after each reply.
        self.empty: set[Record] = set()
        self.behind_text: set[Piece] = set()
        reply, speaker, after_text = 0, None, False
        for item in self.document.items:
            if (record := item.record).role in ("tool", "function"):
                message, cure = f"There is no role {record.role!r} in this form.", "Send results in a user message."
                self.report("misplaced-result", record, message, cure, api="result-role")
                record.message["role"] = "user"
            if record.role == "assistant":
                reply, after_text = reply + (speaker != "assistant"), False
                if blocks_of(record):
                    self.last_of_reply[reply] = record
            elif record.role == "user":
                self.answers[reply].append(record)
            speaker = record.role if record.role in ("user", "assistant") else speaker
            self._check_content(record)
            pieces = {id(part.node): part for part in item.parts if isinstance(part, Piece)}
            for block in blocks_of(record):
                if isinstance(piece := pieces.get(id(block)), SeenResult):
                    self._scan_result(piece, after_text)
                    continue
                if isinstance(piece, SeenCall):
                    self._scan_call(piece)
                after_text |= record.role == "user" and not is_blank(block)

    def _check_content(self, record: Record) -> None:
        blocks = blocks_of(record)
        may_be_empty = record.role != "user" and (record.role != "assistant" or record is self.document.messages[-1])
        if not blocks and not (may_be_empty and record.message.get("content") is not None):
            self.report("empty-content", record, "The message is empty.", "Give it some text.")
            self.empty.add(record)
        elif blank := next(filter(is_blank, blocks), None):
            api = "blank-text" if blank["text"] else "empty-text"
            self.report("empty-content", record, "The message holds blank text.", "Remove or fill it.", api=api)
            if all(map(is_blank, blocks)):
                self.empty.add(record)

    def _scan_call(self, call: Piece) -> None:
        block = call.node
        require(isinstance(call.name, str), call.position, "a call needs the name of its tool")
        if call.record.role != "assistant":
            message = f"Call {quoted(call.id)} is in a {call.record.role} message."
            self.report("misplaced-call", call, message, "Send it in an assistant message, or make it text.")
            text = f"[A tool call that the assistant did not make]\n{jsontext.dumps(block)}"
            block.clear()
            block.update(type="text", text=text)
            return
        if not isinstance(block.get("input"), dict):
            block["input"] = as_arguments(block.get("input"))
            self.report("bad-arguments", call, "The call's input is not an object.", "Send an object; {} for none.")

    def _scan_result(self, result: Piece, after_text: bool) -> None:
        if after_text:
            self.behind_text.add(result)
        if result.node.get("is_error") and result.node.get("content") in (None, "", []):
            result.node["content"] = "The call failed, with no message."
            self.report("empty-result", result, "The error result is empty.", "Say what went wrong.")

    def arrange(self) -> None:
        self._check_order()
        unwanted = {id(result.node): self._as_text(result) for result in self.results if not result.partner}
        unwanted |= {id(r.node): [] for r in self.results if r.partner and not self.is_placed(r, r.partner)}
        was_empty = {record for record in self.document.messages if not blocks_of(record)}
        for record in self.document.messages:
            self._replace(record, unwanted)
        for reply, calls in groupby(self.calls, key=lambda call: call.reply):
            self._gather(reply, [call.partner.node if call.partner else self._stand_in(call) for call in calls])
        for record in self.document.messages:
            if not blocks_of(record) and (record in self.empty or record not in was_empty):
                # A message that held nothing but results is removed, unless it has other fields.
                if record not in self.empty and record.value.keys() == {"role", "content"}:
                    self.document.dropped.add(record)
                record.message["content"] = EMPTY

    def _check_order(self) -> None:
        placed = (result for result in self.results if result.partner and self.is_placed(result, result.partner))
        for _, group in groupby(placed, key=lambda result: result.reply):
            results = list(group)
            if late := next((result for result in results if result in self.behind_text), None):
                message = f"Other content comes before the result for {quoted(late.id)}."
                self.report("text-before-results", late, message, "Put the results first, and the text after them.")
            elif apart := next((result for result in results if result.record is not results[0].record), None):
                message = "One reply's results are split over messages. That is legal, but discourages parallel calls."
                cure = f"Send them together, in the message at {results[0].record.place}."
                self.report("split-results", apart, message, cure, warning=True)

    def _as_text(self, result: Piece) -> list[Json]:
        blocks = self.as_user_content(result)
        # Only these blocks are valid outside a result. Any other block is kept as its JSON.
        free = ("image", "document", "search_result") if result.in_place else ()
        return [
            block | (self.other_fields(result) if number == 0 else {})
            if block["type"] in free or (block["type"] == "text" and isinstance(block.get("text"), str))
            else {"type": "text", "text": jsontext.dumps(block)}
            for number, block in enumerate(blocks)
        ]

    def _stand_in(self, call: Piece) -> Json:
        return {"type": "tool_result", "tool_use_id": call.node["id"], "content": UNKNOWN, "is_error": True}

    def _replace(self, record: Record, unwanted: dict[int, list[Json]]) -> None:
        blocks = blocks_of(record)
        kept = [new for block in blocks for new in unwanted.get(id(block), [block]) if not is_blank(new)]
        if kept != blocks:
            record.message["content"] = kept

    def _gather(self, reply: int, results: list[Json]) -> None:
        """Unless the results lead the messages after their reply already, put them all at the head of the first."""
        if not (answers := self.answers[reply]):
            last = self.last_of_reply[reply]
            self.document.add_after(last, last, {"role": "user", "content": results})
            return
        # A message with no blocks may get a placeholder, so it counts as text.
        head = [block for record in answers for block in blocks_of(record) or [{}]][: len(results)]
        if set(map(id, head)) != set(map(id, results)):
            unwanted: dict[int, list[Json]] = {id(result): [] for result in results}
            for record in answers:
                self._replace(record, unwanted)
            answers[0].message["content"] = results + blocks_of(answers[0])
