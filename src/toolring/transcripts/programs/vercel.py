"""The two kinds of message of the Vercel AI SDK: those that a chat's page keeps, and those that go to a model."""

from collections.abc import Iterator, Sequence

from ..._util.jsontext import Json
from ...messages import Text
from ...wires.content import as_text, blocks_of, content_of, count_in, id_in, speaker_of, types_in
from ...wires.forms import Content, Item, Opaque, Piece, Receipt, Record, SeenCall, SeenResult
from ...wires.reader import usage_of
from ..check.rules import UNKNOWN, Rules
from ..check.within import ResultsWithin
from ..document import are_blocks, require
from ..log import Log, SavedForm, object_in, string_in, time_in

ROLES = ("system", "user", "assistant", "tool", "data")
ANSWERED = ("result", "output-available", "output-error", "output-denied")  # The first is of version 4.
DENIED = "The call was denied."


def _require_message(record: Record, key: str) -> None:
    require(record.role in ROLES, record.place, "this is not a message of the Vercel AI SDK, as others are")
    blocks = record.message.get(key)
    require(
        isinstance(blocks, str | None) or are_blocks(blocks), record.at(key), "expected parts that each have a type"
    )


def _content(part: Json) -> Content:
    if isinstance(part.get("text"), str):
        return Text(part["text"])
    given = string_in(part, "image", "data", "url") or string_in(object_in(part, "data"), "data", "url")
    if not given.startswith("http"):
        file = content_of({"file_data": given, "filename": part.get("filename")})
        if not isinstance(file, Opaque):
            return file
    return Opaque(part, part.get("type") == "image" or string_in(part, "mediaType").startswith("image"))


class UIForm(SavedForm):
    """One message of the assistant holds all the steps of a turn, and one part holds a call and its result."""

    name = wire = "vercel-ui"

    def shows_in(self, message: Json) -> bool:
        has_parts = are_blocks(message.get("parts")) and bool(message["parts"])
        return "role" in message and (has_parts or bool(message.get("toolInvocations")))

    def read(self, records: Sequence[Record]) -> Log:
        log = Log()
        for record in records:
            _require_message(record, "parts")
            require(
                record.role != "tool", record.place, "a chat's messages hold their results, and have no role 'tool'"
            )
            if record.role == "assistant":
                log.items += _steps(record)
            elif record.role != "data":
                parts = [part for _, part in _parts(record) if part.get("type") in ("text", "file")]
                parts += blocks_of(record.message.get("experimental_attachments"))
                log.items.append(Item(record, speaker_of(record.role), [*map(_content, parts)]))
        return log


def _parts(record: Record) -> list[tuple[str, Json]]:
    """Each part, with its path. Version 4 may have `toolInvocations` and `content` in their place."""
    message = record.message
    if parts := blocks_of(message.get("parts") or None):
        return [(f"parts[{number}]", part) for number, part in enumerate(parts)]
    calls = [
        (f"toolInvocations[{number}]", {"type": "tool-invocation", "toolInvocation": call})
        for number, call in enumerate(blocks_of(message.get("toolInvocations")))
    ]
    return [*calls, *(("content", part) for part in blocks_of(message.get("content") or None))]


def _steps(record: Record) -> Iterator[Item]:
    steps = [(Item(record, "assistant"), Item(record, "user"))]
    parts = _parts(record)
    is_marked = any(part.get("type") == "step-start" for _, part in parts)
    for path, part in parts:
        (reply, results), kind = steps[-1], str(part.get("type"))
        # Where no mark shows the steps, text after a result begins the next one.
        if (reply.parts and kind == "step-start") or (results.parts and kind == "text" and not is_marked):
            steps.append((reply := Item(record, "assistant"), results := Item(record, "user")))
        if kind == "text":
            reply.parts.append(_content(part))
        elif part.get("providerExecuted"):
            reply.parts.append(Opaque(part))
        elif kind == "dynamic-tool" or kind.startswith("tool-"):
            node = object_in(part, "toolInvocation") or part
            place = record, path, node, id_in(node, "toolCallId"), node.get("toolName") or kind.removeprefix("tool-")
            reply.parts.append(SeenCall(*place, arguments=node.get("input", node.get("args"))))
            if (state := node.get("state")) in ANSWERED or "result" in node:
                failed = state in ("output-error", "output-denied")
                said = node.get("errorText") or DENIED if failed else node.get("output", node.get("result"))
                results.parts.append(SeenResult(*place, content=[Text(as_text(said))], is_error=failed))
    about = object_in(record.message, "metadata")
    for reply, results in steps:
        reply.receipt = Receipt(string_in(about, "model", "modelId"), at=time_in(record.message))
        if len(steps) == 1:  # Of several steps, it could be the sum or the last.
            counts = object_in(about, "usage") or object_in(about, "totalUsage")
            details = object_in(counts, "inputTokenDetails")
            read = count_in(details, "cacheReadTokens") or count_in(counts, "cachedInputTokens")
            sent, written = count_in(counts, "inputTokens"), count_in(details, "cacheWriteTokens")
            reply.receipt.usage = usage_of(sent, count_in(counts, "outputTokens"), read, written)
        yield from (item for item in (reply, results) if item.parts)


class UI(Rules):
    call_key = result_key = "toolCallId"
    output_key = "output"

    def takes_output(self, output: object) -> bool:
        return True

    def scan(self) -> None:
        # The SDK acts on the user's decision at the start of the next request.
        last = self.document.records[-1]
        self.calls = [c for c in self.calls if not (c.record is last and c.node.get("state") == "approval-responded")]

    def arrange(self) -> None:
        for call in (call for call in self.calls if not call.partner):
            node = call.node
            if "type" in node:
                node.update(state="output-error", errorText=UNKNOWN, input=node.get("input", {}))
                if object_in(node, "approval").get("approved") is not True:
                    node.pop("approval", None)
                continue
            # Version 4 has no state for a failure, and may hold each call twice.
            for one in (node, *blocks_of(call.record.message.get("toolInvocations"))):
                if one.get("toolCallId") == node["toolCallId"]:
                    one.update(state="result", result=UNKNOWN, args=one.get("args", {}))


class ModelForm(SavedForm):
    name = wire = "vercel-model"

    def shows_in(self, message: Json) -> bool:
        blocks = blocks_of(message.get("content")) if "role" in message else []
        has_file = any(block.keys() >= {"type", "image"} or block.keys() >= {"mediaType", "data"} for block in blocks)
        return has_file or not types_in([message]).isdisjoint(("tool-call", "tool-result"))

    def is_likely(self, body: Json, messages: Sequence[Json]) -> bool:
        """Without calls only its thinking shows the form, and that must not pass for the reply's text."""
        has_other_calls = "tool_use" in (types := types_in(messages)) or any("tool_calls" in one for one in messages)
        return "reasoning" in types and not has_other_calls and all("role" in message for message in messages)

    def read(self, records: Sequence[Record]) -> Log:
        return Log(list(map(self.decode, records)))

    def decode(self, record: Record) -> Item:
        _require_message(record, "content")
        item = Item(record, speaker_of(record.role), receipt=Receipt() if record.role == "assistant" else None)
        for number, part in enumerate(blocks_of(record.message.get("content"))):
            place = record, f"content[{number}]", part, id_in(part, "toolCallId"), part.get("toolName")
            if part.get("providerExecuted") or (part["type"] == "tool-result" and item.receipt):
                item.parts += [Opaque(part)] if item.receipt else []
            elif part["type"] == "tool-call":
                item.parts.append(SeenCall(*place, arguments=part.get("input", part.get("args"))))
            elif part["type"] == "tool-result":
                kind = string_in(object_in(part, "output"), "type")
                failed = kind.startswith(("error", "execution-denied")) or part.get("isError") is True
                item.parts.append(SeenResult(*place, content=_output(part), is_error=failed))
            elif part["type"] in ("text", "image", "file"):
                item.parts.append(_content(part))
        return item


def _output(result: Json) -> list[Content]:
    match result.get("output"):
        case {"type": "content", "value": list(parts)}:
            return list(map(_content, blocks_of(parts)))
        case {"type": "execution-denied", **rest}:
            return [Text(as_text(rest.get("reason") or DENIED))]
        case {"type": str(), "value": value}:
            return [Text(as_text(value))]
    return [Text(as_text(result.get("output", result.get("result"))))]


class Model(ResultsWithin):
    call_key = result_key = "toolCallId"
    output_key = "output"

    def scan(self) -> None:
        super().scan()
        if any("result" in result.node for result in self.results):
            self.output_key = "result"
        # The SDK acts on the decisions in the last message at the start of the next request.
        parts = [part for record in self.document.records for part in blocks_of(record.message.get("content"))]
        decided = {id_in(part, "approvalId") for part in blocks_of(self.document.records[-1].message.get("content"))}
        if self.document.records[-1].role == "tool":
            asked = {id_in(part, "toolCallId") for part in parts if id_in(part, "approvalId") in decided - {""}}
            coming = asked - {"", *(result.id for result in self.results)}
            self.calls = [call for call in self.calls if call.id not in coming]

    def stand_in(self, call: Piece) -> Json:
        part = {"type": "tool-result", "toolCallId": call.node["toolCallId"], "toolName": call.name}
        if "args" in call.node:  # Version 4.
            return part | {"result": UNKNOWN, "isError": True}
        return part | {"output": {"type": "error-text", "value": UNKNOWN}}

    def results_message(self, blocks: list[Json]) -> Json:
        return {"role": "tool", "content": blocks}

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}
