"""Anthropic Messages. The API joins neighbouring messages of one role, so the rules are about such runs."""

import re
from collections import defaultdict
from itertools import groupby

from ..._util import jsontext
from ..._util.jsontext import Json
from .document import Entry, require
from .pairing import Piece
from .rules import EMPTY, UNKNOWN, Rules, as_arguments, quoted


def blocks_of(entry: Entry) -> list[Json]:
    content = entry.message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def is_blank(block: Json) -> bool:
    return block["type"] == "text" and not str(block.get("text", "")).strip()


class Anthropic(Rules):
    result_key = "tool_use_id"
    id_pattern = re.compile(r"[A-Za-z0-9_-]+")

    def reused(self, call: Piece, earlier: Piece) -> bool:
        return True

    def refusal(self, result: Piece) -> str:
        return "orphaned-result" if result.entry.role == "user" else "result-role"

    def scan(self) -> None:
        self.last_of_reply: dict[int, Entry] = {}
        self.answers: dict[int, list[Entry]] = defaultdict(list)  # The user messages after each reply.
        self.empty: set[Entry] = set()
        self.behind_text: set[Piece] = set()
        reply, speaker, after_text = 0, None, False
        for entry in self.document.messages:
            if entry.role == "tool":
                message, cure = "There is no role 'tool' in this form.", "Send results in a user message."
                self.report("misplaced-result", entry, message, cure, api="result-role")
                entry.message["role"] = "user"
            if entry.role == "assistant":
                reply, after_text = reply + (speaker != "assistant"), False
                if blocks_of(entry):
                    self.last_of_reply[reply] = entry
            elif entry.role == "user":
                self.answers[reply].append(entry)
            speaker = entry.role if entry.role in ("user", "assistant") else speaker
            self._check_content(entry)
            for number, block in enumerate(blocks_of(entry)):
                if block["type"] == "tool_result":
                    result = self.piece(entry, f"content[{number}]", block, self.result_key, reply)
                    self._scan_result(result, after_text)
                    continue
                if block["type"] == "tool_use":
                    self._scan_call(self.piece(entry, f"content[{number}]", block, self.call_key, reply))
                after_text |= entry.role == "user" and not is_blank(block)

    def _check_content(self, entry: Entry) -> None:
        blocks = blocks_of(entry)
        may_be_empty = entry.role != "user" and (entry.role != "assistant" or entry is self.document.messages[-1])
        if not blocks and not (may_be_empty and entry.message.get("content") is not None):
            self.report("empty-content", entry, "The message is empty.", "Give it some text.")
            self.empty.add(entry)
        elif blank := next(filter(is_blank, blocks), None):
            api = "blank-text" if blank["text"] else "empty-text"
            self.report("empty-content", entry, "The message holds blank text.", "Remove or fill it.", api=api)
            if all(map(is_blank, blocks)):
                self.empty.add(entry)

    def _scan_call(self, call: Piece) -> None:
        block = call.node
        require(isinstance(call.name, str), call.position, "a call needs the name of its tool")
        if call.entry.role != "assistant":
            message = f"Call {quoted(call.id)} is in a {call.entry.role} message."
            self.report("misplaced-call", call, message, "Send it in an assistant message, or make it text.")
            text = f"[A tool call that the assistant did not make]\n{jsontext.dumps(block)}"
            block.clear()
            block.update(type="text", text=text)
            return
        self.calls.append(call)
        if not isinstance(block.get("input"), dict):
            block["input"] = as_arguments(block.get("input"))
            self.report("bad-arguments", call, "The call's input is not an object.", "Send an object; {} for none.")

    def _scan_result(self, result: Piece, after_text: bool) -> None:
        result.in_place = result.entry.role == "user"
        self.results.append(result)
        if after_text:
            self.behind_text.add(result)
        if result.node.get("is_error") and result.node.get("content") in (None, "", []):
            result.node["content"] = "The call failed, with no message."
            self.report("empty-result", result, "The error result is empty.", "Say what went wrong.")

    def arrange(self) -> None:
        self._check_order()
        unwanted = {id(result.node): self._as_text(result) for result in self.results if not result.partner}
        unwanted |= {id(r.node): [] for r in self.results if r.partner and not self.is_placed(r, r.partner)}
        was_empty = {entry for entry in self.document.messages if not blocks_of(entry)}
        for entry in self.document.messages:
            self._replace(entry, unwanted)
        for reply, calls in groupby(self.calls, key=lambda call: call.reply):
            self._gather(reply, [call.partner.node if call.partner else self._stand_in(call) for call in calls])
        for entry in self.document.messages:
            if not blocks_of(entry) and (entry in self.empty or entry not in was_empty):
                # A message that held nothing but results is removed, unless it has other fields.
                entry.dropped = entry not in self.empty and entry.value.keys() == {"role", "content"}
                entry.message["content"] = EMPTY

    def _check_order(self) -> None:
        placed = (result for result in self.results if result.partner and self.is_placed(result, result.partner))
        for _, group in groupby(placed, key=lambda result: result.reply):
            results = list(group)
            if late := next((result for result in results if result in self.behind_text), None):
                message = f"Other content comes before the result for {quoted(late.id)}."
                self.report("text-before-results", late, message, "Put the results first, and the text after them.")
            elif apart := next((result for result in results if result.entry is not results[0].entry), None):
                message = "One reply's results are split over messages. That is legal, but discourages parallel calls."
                cure = f"Send them together, in the message at {results[0].entry.place}."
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

    def _replace(self, entry: Entry, unwanted: dict[int, list[Json]]) -> None:
        blocks = blocks_of(entry)
        kept = [new for block in blocks for new in unwanted.get(id(block), [block]) if not is_blank(new)]
        if kept != blocks:
            entry.message["content"] = kept

    def _gather(self, reply: int, results: list[Json]) -> None:
        """Unless the results lead the messages after their reply already, put them all at the head of the first."""
        if not (answers := self.answers[reply]):
            last = self.last_of_reply[reply]
            last.followers.append(last.beside({"role": "user", "content": results}))
            return
        # A message with no blocks may get a placeholder, so it counts as text.
        head = [block for entry in answers for block in blocks_of(entry) or [{}]][: len(results)]
        if set(map(id, head)) != set(map(id, results)):
            unwanted: dict[int, list[Json]] = {id(result): [] for result in results}
            for entry in answers:
                self._replace(entry, unwanted)
            answers[0].message["content"] = results + blocks_of(answers[0])
