"""Codex's logs, which it calls rollouts: the items of the Responses API, with events between them.

`turn_context` names the model. A `token_count` event has a request's usage and the running totals, and may be written
again unchanged. Newer versions write a `token_usage_record` before it, and only that one for a compaction.
"""

from collections.abc import Sequence
from dataclasses import astuple

from ..._util.jsontext import Json, dumps
from ...messages import STANDARD, Text, Usage
from ...wires.content import blocks_of, contents_of, count_in, id_in
from ...wires.forms import Item, Opaque, Piece, Receipt, Record, SeenCall, SeenResult
from ...wires.openai_responses.decode import ResponsesForm
from ...wires.reader import usage_of
from ...wires.terms import asked_terms, paid_calls, with_uses
from ..check.openai import Responses
from ..check.rules import UNKNOWN
from ..log import ADDED_CONTEXT, Log, SavedForm, object_in, string_in, time_in
from ..steps import text_in

RECORDS = ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record")
COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class CodexForm(SavedForm):
    name = "codex"
    wire = "openai"
    is_log = splits_replies = True
    types = ResponsesForm.types

    def shows_in(self, message: Json) -> bool:
        return (message.get("type") in RECORDS and "payload" in message) or message.get("record_type") == "state"

    def read(self, records: Sequence[Record]) -> Log:
        rollout = _Rollout()
        for record in records:
            rollout.add(record)
        return rollout.finish()


class _Rollout:
    def __init__(self) -> None:
        self._log = Log()
        self._model = self._provider = ""
        self._terms = STANDARD
        self._instructions: Item | None = None
        self._reply: Receipt | None = None  # Of the latest reply since the user spoke.
        self._has_ended = False  # Whether a result or its usage has followed that reply.
        self._uncounted: list[Receipt] = []  # Of the replies before it that no usage has followed.
        self._early: Item | None = None  # An empty reply for usage that came before its items, as in older versions.
        self._recorded: Receipt | None = None  # Of a `token_usage_record` whose `token_count` is still to come.
        self._totals: Json = {}
        self._response_ids: set[str] = set()
        self._outputs: dict[str, SeenResult | None] = {}  # The first of each custom call.
        self._turns: list[int] = []  # For each turn that stands, the index of the item before it.

    def add(self, record: Record) -> None:
        line, payload = record.value, object_in(record.value, "payload")
        match line.get("type"), payload.get("type"):
            case "session_meta", _:
                self._begin(record, payload)
            case ("turn_context", _) | (_, "thread_settings_applied"):
                settings = object_in(payload, "thread_settings") or payload
                self._model = string_in(settings, "model") or self._model
                if "service_tier" in settings or settings is not payload:
                    self._terms = asked_terms(settings)
            case "token_usage_record", _:
                self._add_recorded(record, payload)
            case _, "token_count":
                self._add_counted(record, object_in(payload, "info"))
            case _, "thread_rolled_back":
                self._roll_back(record, count_in(payload, "num_turns"))
            case "compacted", _:
                self._compact(record, payload)
            case "response_item", _ if payload:
                record.wrapper = "payload"
                self._add_item(_decode(record))
            case str(), _ if "payload" not in line:  # The first versions wrote bare items.
                self._add_item(_decode(record))

    def finish(self) -> Log:
        self._end_turn()
        log = self._log
        if (given := self._instructions) and not any(item.parts[:1] == given.parts for item in log.items[:10]):
            log.items.insert(0, given)
            log.rewinds = {item: index + 1 for item, index in log.rewinds.items()}
        return log

    def _begin(self, record: Record, meta: Json) -> None:
        log = self._log
        if log.session:  # A fork copies its parent's log, with this record.
            if (other := string_in(meta, "id")) != log.session:
                log.forked_from = log.forked_from or other
            return
        log.session, log.folder = string_in(meta, "id", "session_id"), string_in(meta, "cwd")
        spawn = object_in(meta, "source", "subagent", "thread_spawn")
        log.parent = string_in(spawn, "parent_thread_id") or string_in(meta, "parent_thread_id")
        log.forked_from, log.agent = string_in(meta, "forked_from_id"), log.parent and log.session
        self._model, self._provider = string_in(meta, "model"), string_in(meta, "model_provider")
        if text := string_in(object_in(meta, "base_instructions"), "text"):
            self._instructions = Item(record, "system", [*contents_of(text)])

    def _receipt(self, record: Record) -> Receipt:
        return Receipt(self._model, at=time_in(record.value), provider=self._provider, terms=self._terms)

    def _add_item(self, item: Item) -> None:
        result = next((part for part in item.parts if isinstance(part, SeenResult)), None)
        if item.speaker == "assistant":
            if self._early and self._early.receipt:
                self._reply, self._early = self._early.receipt, None
            elif not self._reply or self._has_ended:
                if self._reply and not self._reply.usage:
                    self._uncounted.append(self._reply)
                self._reply = self._receipt(item.record)
            item.receipt, self._has_ended = self._reply, False
            if uses := paid_calls([item.record.message]):
                uses.update(dict(self._reply.terms.tool_uses))
                self._reply.terms = with_uses(self._reply.terms, uses)
            for part in item.parts:
                if isinstance(part, SeenCall) and part.node["type"] == "custom_tool_call":
                    self._outputs[part.id] = None
                elif isinstance(part, SeenCall):
                    self._outputs.pop(part.id, None)
        elif result:
            self._has_ended = True
            if first := self._outputs.get(result.id):  # A script may send several as it runs.
                first.content = [*first.content, *result.content]
                return
            if result.id in self._outputs:
                self._outputs[result.id] = result
        elif item.speaker == "user":
            self._end_turn()
            if not text_in(item.parts).lstrip().startswith(ADDED_CONTEXT):
                self._turns.append(len(self._log.items) - 1)
        self._log.items.append(item)

    def _add_recorded(self, record: Record, payload: Json) -> None:
        id = string_in(payload, "response_id")
        if (usage := _usage(object_in(payload, "usage"))) and not (id and id in self._response_ids):
            self._response_ids.add(id)
            self._recorded = receipt = self._bill(record, usage)
            receipt.id, receipt.model = id, string_in(payload, "model") or receipt.model

    def _add_counted(self, record: Record, info: Json) -> None:
        last = object_in(info, "last_token_usage")
        before, totals = self._totals, object_in(info, "total_token_usage") or last
        if not _usage(totals) or _usage(totals) == _usage(before):
            return
        self._totals = totals
        growth = {name: count_in(totals, name) - count_in(before, name) for name in COUNTS}
        if not (usage := _usage(last) or _usage(growth if growth["input_tokens"] > 0 else totals)):
            return
        recorded, self._recorded = self._recorded, None
        receipt = recorded if recorded and recorded.usage == usage else self._bill(record, usage)
        receipt.totals = dumps([astuple(usage), [count_in(totals, name) for name in COUNTS]])
        receipt.model = string_in(info, "model") or receipt.model

    def _bill(self, record: Record, usage: Usage) -> Receipt:
        """The usage is that of the latest reply or, if that one has its own, of the next."""
        if self._reply and not self._reply.usage:
            receipt, self._has_ended = self._reply, True
            while self._uncounted:  # They are parts of this reply: a tool ran while it was still coming.
                self._uncounted.pop().is_billed = False
        else:
            self._end_turn()
            self._early = Item(record, "assistant", receipt=(receipt := self._receipt(record)))
        receipt.usage = usage
        return receipt

    def _end_turn(self) -> None:
        if self._early:
            self._log.items.append(self._early)
        self._early = self._reply = None
        self._uncounted = []

    def _roll_back(self, record: Record, turns: int) -> None:
        self._end_turn()
        if turns and (gone := self._turns[-turns:]):
            del self._turns[-turns:]
            self._log.items.append(marker := Item(record, "other"))
            self._log.rewinds[marker] = gone[0]

    def _compact(self, record: Record, payload: Json) -> None:
        if self._early and (receipt := self._early.receipt):
            receipt.purpose = "summary"
            self._log.side_requests.append(receipt)
            self._early = None
        self._end_turn()
        history = blocks_of(payload.get("replacement_history") or None)
        kept = [_decode(Record(record.index, record.place, one)) for one in history]
        if not kept and (summary := string_in(payload, "message")):
            kept = [Item(record, "user", [*contents_of(summary)])]
        is_readable = kept and not any("compaction" in str(one.get("type")) for one in history)
        self._log.items.append(marker := Item(record, "other"))
        self._log.compactions[marker] = kept if is_readable else None


def _usage(counts: Json) -> Usage | None:
    """The input includes what was cached, and the output includes the reasoning."""
    return usage_of(*(count_in(counts, name) for name in COUNTS))


def _decode(record: Record) -> Item:
    message = record.message
    match message.get("type"):
        case "local_shell_call":
            call = SeenCall(record, "", message, id_in(message, "call_id"), "shell", arguments=message.get("action"))
            return Item(record, "assistant", [call])
        case "agent_message":  # From another agent.
            return Item(record, "user", [one for one in contents_of(message.get("content")) if isinstance(one, Text)])
        case str(kind) if kind not in (*ResponsesForm.types, "message") and not kind.endswith("_call"):
            return Item(record, "other")  # Such as a snapshot of the files, or a summary that is encrypted.
    item = ResponsesForm().decode(record)
    item.parts = [part for part in item.parts if item.tools or not isinstance(part, Opaque) or part.is_picture]
    return item


class Codex(Responses):
    """The API took each item as it stands, so only the pairing of calls and results is judged."""

    api = "openai-responses"

    def takes_output(self, output: object) -> bool:
        return True

    def stand_in(self, call: Piece) -> Json:
        kind = "custom_tool_call" if call.node["type"] == "custom_tool_call" else "function_call"
        return {"type": f"{kind}_output", "call_id": call.node["call_id"], "output": UNKNOWN}

    def user_message(self, blocks: list[Json]) -> Json:
        return {"type": "message", "role": "user", "content": blocks}

    def scan(self) -> None:
        pass

    def arrange(self) -> None:
        super().arrange()
        for record, followers in self.document.followers.items():
            for added in followers:
                if added.wrapper and "timestamp" in record.value:  # Codex passes over a line that has none.
                    added.value.setdefault("timestamp", record.value["timestamp"])
