"""Claude Code's logs, and its `stream-json` output.

Each block of a reply has a line, with the reply's `message.id` and its usage so far. The results of its first calls may
stand between those lines. Each line names the one before it in `parentUuid`, so a rewind makes a branch.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._util.jsontext import Json, dumps
from ...messages import Text
from ...wires.anthropic.decode import AnthropicForm
from ...wires.anthropic.iterations import iterations_in
from ...wires.content import blocks_of, usage_in
from ...wires.forms import Item, Opaque, Piece, Receipt, Record, SeenCall, SeenResult
from ...wires.terms import terms_in
from ..check.rules import UNKNOWN
from ..check.within import ResultsWithin
from ..log import Log, SavedForm, object_in, string_in, time_in

MOST_BYTES_A_TOKEN = 12  # A reply that has more than this was not counted to its end.
BOOKKEEPING = ("file-history-snapshot", "queue-operation")
ABOUT_AGENTS = ("toolUseResult", "data")  # A sub-agent's result, and its progress.
LINE_FIELDS = ("isSidechain", "agentId", "userType", "cwd", "sessionId", "version", "gitBranch", "timestamp")


class ClaudeCodeForm(SavedForm):
    name = "claude-code"
    wire = "anthropic"
    is_log = joins_users = True

    def shows_in(self, message: Json) -> bool:
        if message.get("type") in BOOKKEEPING or message.keys() >= {"summary", "leafUuid"}:
            return True
        is_line = message.keys() >= {"parentUuid", "isSidechain"}
        return is_line or (_is_message(message) and not message.keys().isdisjoint(("uuid", "sessionId", "requestId")))

    def is_likely(self, body: Json, messages: Sequence[Json]) -> bool:
        """A log that was cut down to its messages. Another program's would have roles, and no replies' ids."""
        held = (line["message"] for line in messages if "type" in line and _is_message(line))
        return any("id" in message or "role" not in message for message in held)

    def read(self, records: Sequence[Record]) -> Log:
        lines = [record for record in records if _is_message(record.value)]
        # A sub-agent's own log has nothing but its lines. In older logs they stand among those of the session.
        own = "" if not all(_agent_of(one.value) for one in lines) else _agent_of((lines or records)[0].value)
        thread, log = _Thread(), Log(agent=own)
        receipts: dict[str, Receipt] = {}
        seen: set[tuple[str, str]] = set()
        asked_model = ""
        for record in records:
            line, receipt = record.value, None
            log.session = string_in(line, "sessionId", "session_id") or log.session
            log.folder = log.folder or string_in(line, "cwd")
            log.mentioned.update(filter(None, (string_in(object_in(line, key), "agentId") for key in ABOUT_AGENTS)))
            if (call := object_in(line, "attachment")).get("type") == "model_call":
                asked_model = string_in(object_in(call, "sent"), "model") or asked_model
                log.side_requests += _own_call(line, call, asked_model)
            if not _is_message(line) or _is_synthetic(line):
                thread.pass_over(line)
                continue
            if _role_of(line) == "assistant":
                id = string_in(line["message"], "id") or string_in(line, "requestId", "uuid")
                is_new = not id or id not in receipts
                receipt = receipts[id] = Receipt(id=id) if is_new else receipts[id]
                _count(receipt, line)
                if is_new and _agent_of(line) != own:
                    receipt.agent = _agent_of(line)
                    log.side_requests.append(receipt)
            key = string_in(line, "uuid"), dumps(line["message"].get("content"))[:200]
            if _agent_of(line) == own and not (key[0] and key in seen):  # A resumed session may write a line again.
                seen.add(key)
                thread.add(record, receipt)
        thread.put_into(log)
        if own:
            log.parent, log.session = log.session, f"{log.session}/{own}"
        for receipt in log.receipts:
            if (receipt.agent or own).startswith("acompact"):
                receipt.purpose = "summary"
            log.side_requests += receipt.extras
        return log


def _role_of(line: Json) -> object:
    return line.get("type", object_in(line, "message").get("role"))


def _is_message(line: Json) -> bool:
    message = object_in(line, "message")
    is_anthropics = ("content" in message or "usage" in message) and "tool_calls" not in message
    return _role_of(line) in ("user", "assistant") and is_anthropics


def _is_synthetic(line: Json) -> bool:
    """Claude Code wrote this reply itself, such as to show an error. No request brought it."""
    message = line["message"]
    is_own = message.get("model") == "<synthetic>" or line.get("isApiErrorMessage") is True
    return is_own and not usage_in(message)


def _agent_of(line: Json) -> str:
    return (
        (string_in(line, "agentId") or "sidechain")
        if line.get("isSidechain")
        else string_in(line, "parent_tool_use_id")
    )


def _count(receipt: Receipt, line: Json) -> None:
    """Of a reply's lines, the one with the most output has its final counts."""
    message = line["message"]
    usage, counts = usage_in(message), object_in(message, "usage")
    receipt.at = receipt.at or time_in(line)
    receipt.model = receipt.model or string_in(message, "model")
    if usage and not (receipt.usage and receipt.usage.output_tokens > usage.output_tokens):
        receipt.usage, receipt.terms = usage, terms_in(counts, known=receipt.terms)
        receipt.model = string_in(message, "model") or receipt.model
        iterations_in(counts).note_on(receipt)
    if receipt.usage:
        # Many versions log only the count with which the stream began.
        said = sum(len(dumps(block.get("text") or block.get("input"))) for block in blocks_of(message.get("content")))
        is_short = said > (receipt.usage.output_tokens + 10) * MOST_BYTES_A_TOKEN
        receipt.lacks_output = is_short and not message.get("stop_reason")


def _own_call(line: Json, call: Json, model: str) -> list[Receipt]:
    """A request that Claude Code made for itself, such as for a summary."""
    if not (usage := usage_in(came := object_in(call, "came"))):
        return []
    purpose = "summary" if call.get("source") == "compact" else "upkeep"
    terms = terms_in(came["usage"])
    return [Receipt(model, usage, time_in(line), string_in(line, "uuid"), purpose=purpose, terms=terms)]


@dataclass(eq=False)
class _Group:
    """A prompt, or all the lines of one reply and their results."""

    parent: "_Group | None"
    receipt: Receipt | None
    said: list[Item] = field(default_factory=list)
    results: list[Item] = field(default_factory=list)
    kept: list[str] | None = None  # For a summary, the lines that were kept with it.
    blocks: dict[str, None] = field(default_factory=dict)  # What the reply's lines have held so far.
    replies_so_far: int = 0  # How many replies had begun when its last line was written.


class _Thread:
    """Puts one agent's lines into the order in which they were sent."""

    def __init__(self) -> None:
        self._groups: list[_Group] = []
        self._by_uuid: dict[str, _Group | None] = {}  # A line that is no message has the group of its parent.
        self._replies: dict[Receipt, _Group] = {}
        self._askers: dict[str, _Group] = {}  # By the id of a call.
        self._last_reply: _Group | None = None
        self._kept: list[str] | None = None  # Set between a compaction's boundary and its summary.
        self._is_linked = False  # Whether the last message named its parent.

    def _parent_of(self, line: Json) -> _Group | None:
        last = self._groups[-1] if self._groups else None
        if line.get("parentUuid", "") is None and self._is_linked:
            return None
        return self._by_uuid.get(string_in(line, "parentUuid"), last)

    def pass_over(self, line: Json) -> None:
        if line.get("subtype") == "compact_boundary":
            uuids = object_in(line, "compactMetadata", "preservedMessages").get("uuids")
            self._kept = list(map(str, uuids)) if isinstance(uuids, list) else []
        elif id := string_in(line, "uuid"):
            # A hook's line may have no parent, and does not start the conversation afresh.
            self._by_uuid.setdefault(id, self._parent_of({"parentUuid": string_in(line, "parentUuid")}))

    def add(self, record: Record, receipt: Receipt | None) -> None:
        line, item = record.value, _decode(record, receipt)
        last = self._groups[-1] if self._groups else None
        if receipt in self._replies:
            group = self._replies[receipt]
        elif self._last_reply and (result := next((one for one in item.parts if isinstance(one, SeenResult)), None)):
            # The lines of two replies may alternate. A result is late only once a new reply has begun after them.
            asker = self._askers.get(result.id)
            group = asker if asker and asker.replies_so_far == len(self._replies) else self._last_reply
        else:
            is_summary = self._kept is not None or (line.get("isCompactSummary") is True and last is not None)
            # A rewind begins with a prompt. A reply takes the place of another only when that one was given up.
            may_branch = not is_summary and (not receipt or (last and last.receipt and not last.results))
            group = _Group(self._parent_of(line) if may_branch else last, receipt)
            group.kept, self._kept = (self._kept or []) if is_summary else None, None
            self._groups.append(group)
            if receipt:
                self._replies[receipt] = self._last_reply = group
        if receipt:
            _drop_repeats(item, group)
            group.replies_so_far = len(self._replies)
            self._askers.update((part.id, group) for part in item.parts if isinstance(part, SeenCall))
        (group.results if group.receipt and not receipt else group.said).append(item)
        if id := string_in(line, "uuid"):
            self._by_uuid[id] = group
        self._is_linked = bool(line.get("parentUuid"))

    def put_into(self, log: Log) -> None:
        ends: dict[_Group | None, int] = {None: -1}
        for group in self._groups:
            if ends[group.parent] != len(log.items) - 1:
                log.rewinds[group.said[0]] = ends[group.parent]
            if group.kept is not None:
                kept = dict.fromkeys(one for id in group.kept if (one := self._by_uuid.get(id)) and one in ends)
                log.compactions[group.said[0]] = [item for one in kept for item in (*one.said, *one.results)]
            log.items += [*group.said, *group.results]
            ends[group] = len(log.items) - 1


def _decode(record: Record, receipt: Receipt | None) -> Item:
    record.wrapper = "message"
    item = AnthropicForm().decode(record)
    item.speaker, item.receipt = "assistant" if receipt else "user", receipt
    for part in item.parts:
        if isinstance(part, SeenResult):  # Such as a `tool_reference`, which means nothing to another program.
            part.content = [
                Text(dumps(one.block)) if isinstance(one, Opaque) and not one.is_picture else one
                for one in part.content
            ]
    return item


def _drop_repeats(item: Item, group: _Group) -> None:
    """Some versions write all of a reply so far on each of its lines."""
    keys = [
        f"call {part.id}" if isinstance(part, SeenCall) else f"text {part.text}" if isinstance(part, Text) else ""
        for part in item.parts
    ]
    item.parts = [part for part, key in zip(item.parts, keys, strict=True) if key not in group.blocks]
    group.blocks.update(dict.fromkeys(filter(None, keys)))


class ClaudeCode(ResultsWithin):
    """Claude Code tidies its lines before it sends them, so only the pairing of calls and results is judged."""

    api = "anthropic"
    result_key = "tool_use_id"

    def scan(self) -> None:
        # A log may go on from another file, which has the calls of its first results.
        if self.document.items and self.document.messages[0].value.get("parentUuid"):
            self.results = [result for result in self.results if result.reply]

    def stand_in(self, call: Piece) -> Json:
        return {"type": "tool_result", "tool_use_id": call.node["id"], "content": UNKNOWN, "is_error": True}

    def results_message(self, blocks: list[Json]) -> Json:
        return {"role": "user", "content": blocks}

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def arrange(self) -> None:
        """Claude Code reads a log along `parentUuid`, so the chain must take in new lines and skip removed ones."""
        super().arrange()
        document = self.document
        successors: dict[str, object] = {}  # For a line's uuid, the one that its children now follow.
        for record in document.records:
            line, id = record.value, string_in(record.value, "uuid")
            if (parent := string_in(line, "parentUuid")) in successors:
                line["parentUuid"] = successors[parent]
            last = line.get("parentUuid") if record in document.dropped else id
            for number, added in enumerate(document.followers.get(record, ())):
                added.value.update({key: line[key] for key in LINE_FIELDS if key in line}, type="user")
                if id:
                    fresh = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{id}/{number}/{dumps(added.message)}"))
                    added.value.update(parentUuid=last, uuid=fresh)
                    last = fresh
            if id and last != id:
                successors[id] = last
