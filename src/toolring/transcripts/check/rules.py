"""The rules that all the APIs share. Each one reports a violation and repairs it in a copy of the conversation."""

import json
import re
from abc import ABC, abstractmethod
from itertools import count

from ..._util import jsontext
from ..._util.jsonfile import BrokenLine
from ..._util.jsontext import Json, shorten
from ...wires.content import as_text
from ...wires.forms import Piece, Record
from ..document import MAX_NESTING, Document, are_blocks
from ..pairing import pair, pieces_of
from .findings import API_ERRORS, Finding

UNKNOWN = "Outcome unknown: this call's result is missing from the saved conversation. It may or may not have run."
EMPTY = "(empty)"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 100 else text[:99] + "…")


def as_arguments(value: object) -> Json:
    """A call's arguments as an object. A value that cannot be read as one is wrapped in one, so that it is kept."""
    parsed = {} if value in (None, []) else value
    if isinstance(value, str):
        try:
            parsed = json.loads(jsontext.dumps(jsontext.loads(value.strip() or "{}")))
        except (ValueError, RecursionError):
            parsed = value
    if isinstance(parsed, dict) and jsontext.depth(parsed) <= MAX_NESTING // 2:
        return parsed
    return {"invalid_arguments": value if isinstance(value, str) else jsontext.dumps(value)}


class Rules(ABC):
    api = ""  # The form whose API's words apply, if that is another.
    call_key = "id"
    result_key: str
    output_key = "content"
    text_type = "text"
    id_pattern = re.compile(r".+", re.DOTALL)

    def __init__(self, document: Document) -> None:
        self.document = document
        self.findings: list[Finding] = []
        self.calls, self.results = pieces_of(document.form, document.items)

    @abstractmethod
    def scan(self) -> None:
        """Check each message by itself, and leave out the calls and results that need no partner."""

    @abstractmethod
    def arrange(self) -> None:
        """Give each call its result in the right place, and turn the results that are left into user text."""

    def reused(self, call: Piece, earlier: Piece) -> bool:
        """Whether a call needs a new id because an earlier reply has used its own."""
        return False

    def takes_output(self, output: object) -> bool:
        return isinstance(output, str | None) or are_blocks(output)

    def is_placed(self, result: Piece, call: Piece) -> bool:
        return result.in_place and result.reply == call.reply

    def refusal(self, result: Piece) -> str:
        """Which error the API gives for this result, which answers no call."""
        return "orphaned-result"

    def apply(self) -> list[Finding]:
        for record in self.document.broken:
            self.report("broken-text", record, "The text holds half of a surrogate pair.", "Replace it with U+FFFD.")
        for record in self.document.records:
            if isinstance(record.value, BrokenLine):
                self.report("broken-line", record, "The line is no whole record.", "Remove it.", warning=True)
        self.scan()
        pair(self.calls, self.results)
        for result in self.results:
            self._check_result(result)
        self._check_calls()
        self.arrange()
        return sorted(self.findings, key=lambda finding: finding.index)

    def report(
        self, rule: str, at: Record | Piece, message: str, cure: str, *, api: str | None = None, warning: bool = False
    ) -> None:
        record, position, call_id = (at.record, at.position, at.id) if isinstance(at, Piece) else (at, at.place, "")
        wording = API_ERRORS.get(self.api or self.document.form.name, {}).get(api or rule)
        api_error = wording and wording.format(id=shorten(call_id, 100))
        self.findings.append(
            Finding(rule, "warning" if warning else "error", record.index, position, message, api_error, cure)
        )

    def _check_result(self, result: Piece) -> None:
        output, call = result.node.get(self.output_key), result.partner
        name, api = quoted(str(result.name) if result.by_name else result.id), self.refusal(result)
        if not self.takes_output(output):
            result.node[self.output_key] = jsontext.dumps(output)
            self.report("bad-result", result, "The result is neither text nor content blocks.", "Send it as JSON text.")
        if result.repeats:
            message = f"Call {name} has a result already, at {result.repeats.position}."
            cure = "Remove this one or, if it says something new, make it user text."
            is_beside = result.repeats.partner and self.is_placed(result, result.repeats.partner)
            self.report("repeated-result", result, message, cure, api=None if is_beside else api)
        elif not call:
            message = (
                f"The result for {name} answers no call."
                if result.id or result.by_name
                else "The result names no call."
            )
            self.report("orphaned-result", result, message, "Restore its call, or make it user text.", api=api)
        else:
            differs = result.id != call.id or call.node.get(self.call_key) == call.id != result.node.get(
                self.result_key
            )
            if differs and not (result.by_name or call.by_name):
                message = f"No call has the id {name}. It stands for {quoted(call.id)}, at {call.position}."
                self.report("misspelt-id", result, message, f"Set {self.result_key} to {quoted(call.id)}.", api=api)
            if not self.is_placed(result, call):
                message = f"The result for {name} does not follow its call, at {call.position}."
                self.report("misplaced-result", result, message, "Move it to just after that reply.", api=api)

    def _check_calls(self) -> None:
        taken = {piece.id for piece in (*self.calls, *self.results)}
        fresh = (call_id for number in count(1) if (call_id := f"repaired_{number}") not in taken)
        seen: dict[str, Piece] = {}
        for call in self.calls:
            earlier, seen[call.id], name = seen.get(call.id), call, quoted(call.id)
            if not call.partner:
                message = f"{'The call' if call.by_name else f'Call {name}'} to {quoted(str(call.name))} has no result."
                self.report("missing-result", call, message, "Add its result, or one that says the outcome is unknown.")
            if call.by_name:
                continue
            cure = "Give the call and its result a new id."
            if call.node.get(self.call_key) != call.id or not self.id_pattern.fullmatch(call.id):
                message = f"The API does not take {name} as a call id." if call.id else "The call has no id."
                self.report("bad-call-id", call, message, cure)
                call.node[self.call_key] = next(fresh)
            elif earlier and (earlier.reply == call.reply or self.reused(call, earlier)):
                self.report("repeated-call-id", call, f"The call at {earlier.position} has the id {name} too.", cure)
                call.node[self.call_key] = next(fresh)
            if call.partner and not call.partner.by_name:
                call.partner.node[self.result_key] = call.node[self.call_key]

    def as_user_content(self, result: Piece) -> list[Json]:
        """The content of a result that answers no call, with a label. An exact duplicate has none."""
        output = result.node.get(self.output_key)
        if result.repeats and output == result.repeats.node.get(self.output_key):
            return []
        kind = "error" if result.node.get("is_error") else "result"
        reason = "which has another result" if result.repeats else "which is not in this conversation"
        tool = f" to {quoted(result.name)}" if isinstance(result.name, str) else ""
        call = "a call" if result.by_name else f"call {quoted(result.id)}"
        label = f"[Tool {kind}, not written by the user, for {call}{tool}, {reason}]"
        if isinstance(output, list):
            return [{"type": self.text_type, "text": label}, *output]
        return [{"type": self.text_type, "text": f"{label}\n{as_text(output or EMPTY)}"}]

    def other_fields(self, result: Piece) -> Json:
        own = (self.result_key, self.output_key, "type", "role", "name", "is_error", "status", "id", "text")
        return {key: value for key, value in result.node.items() if key not in own}
