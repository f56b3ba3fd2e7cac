"""The messages of Pydantic AI, as `all_messages_json` and `ModelMessagesTypeAdapter` write them."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..._util.jsontext import Json
from ...messages import Text
from ...wires.content import as_text, blocks_of, content_of, count_in, id_in
from ...wires.forms import Content, Item, Opaque, Piece, Receipt, Record, SeenCall, SeenResult
from ...wires.reader import usage_of
from ..check.rules import UNKNOWN
from ..check.within import ResultsWithin
from ..document import require
from ..log import Log, SavedForm, object_in, string_in, time_in

FILES = ("binary", "image-url", "audio-url", "video-url", "document-url")


class PydanticAIForm(SavedForm):
    name = wire = "pydantic-ai"

    def shows_in(self, message: Json) -> bool:
        return message.get("kind") in ("request", "response") and "parts" in message

    def read(self, records: Sequence[Record]) -> Log:
        log = Log()
        for record in records:
            require(self.shows_in(record.value), record.place, "this is not a message of Pydantic AI, as others are")
            parts = record.value["parts"]
            are_parts = isinstance(parts, list) and all(isinstance(one, dict) and "part_kind" in one for one in parts)
            require(are_parts, record.at("parts"), "expected a list of parts that each have a part_kind")
            log.items += [_response(record)] if record.value["kind"] == "response" else _request(record)
        # Each request repeats the instructions, and only the latest are sent.
        if given := next((one for one in reversed(records) if string_in(one.value, "instructions")), None):
            log.items.insert(0, Item(given, "system", [Text(given.value["instructions"])]))
        return log


def _request(record: Record) -> Iterator[Item]:
    """The library sends a request's results before its other parts."""
    results, others = Item(record, "user"), []
    for number, part in enumerate(record.value["parts"]):
        kind, content = part["part_kind"], _contents(part.get("content"))
        if kind == "tool-return" or (kind == "retry-prompt" and part.get("tool_name")):
            place = record, f"parts[{number}]", part, id_in(part, "tool_call_id"), part.get("tool_name")
            failed = kind == "retry-prompt" or part.get("outcome") not in (None, "success")
            results.parts.append(SeenResult(*place, content=content, is_error=failed))
        elif kind == "user-prompt":
            given = part.get("content")
            listed = [one for item in given for one in _contents(item)] if isinstance(given, list) else content
            others.append(Item(record, "user", [*listed]))
        elif content:
            others.append(Item(record, "user" if str(kind).startswith("retry") else "system", [*content]))
    yield from [results, *others] if results.parts else others


def _contents(value: Any) -> list[Content]:
    match value:
        case None | {"kind": "cache-point"}:
            return []
        case {"kind": "text-content", "content": str(text)}:
            return [Text(text)]
        case {"kind": "binary", "data": str(data)} if not isinstance(file := content_of({"file_data": data}), Opaque):
            return [file]
        case {"kind": str(kind), **fields} if kind in FILES and "media_type" in fields:
            return [Opaque(value | {"type": kind}, kind == "image-url")]
        case list() if any(isinstance(one, dict) and one.get("kind") in FILES for one in value):
            return [one for item in value for one in _contents(item)]
    return [Text(as_text(value))]


def _response(record: Record) -> Item:
    message, counts = record.value, object_in(record.value, "usage")
    details = counts.get("details")  # Before version 1, it had the cache's counts under the provider's own names.
    usage = usage_of(
        count_in(counts, "input_tokens", "request_tokens"),
        count_in(counts, "output_tokens", "response_tokens"),
        count_in(counts, "cache_read_tokens") or count_in(details, "cached_tokens", "cache_read_input_tokens"),
        count_in(counts, "cache_write_tokens") or count_in(details, "cache_creation_input_tokens"),
        count_in(counts, "cache_write_1h_tokens"),
    )
    model, id = string_in(message, "model_name"), string_in(message, "provider_response_id")
    receipt = Receipt(model, usage, time_in(message), id, provider=string_in(message, "provider_name"))
    item = Item(record, "assistant", receipt=receipt)
    for number, part in enumerate(blocks_of(message["parts"])):
        if part["part_kind"] == "tool-call":
            place = record, f"parts[{number}]", part, id_in(part, "tool_call_id"), part.get("tool_name")
            item.parts.append(SeenCall(*place, arguments=part.get("args")))
        elif part["part_kind"] == "text":
            item.parts.append(Text(string_in(part, "content")))
        elif str(part["part_kind"]).startswith("builtin-tool"):
            item.parts.append(Opaque(part))
    return item


class PydanticAI(ResultsWithin):
    call_key = result_key = "tool_call_id"
    blocks_key = "parts"

    def stand_in(self, call: Piece) -> Json:
        part = {"tool_name": call.name, "content": UNKNOWN, "tool_call_id": call.node["tool_call_id"]}
        return part | {"outcome": "failed", "part_kind": "tool-return"}

    def results_message(self, blocks: list[Json]) -> Json:
        return {"parts": blocks, "kind": "request"}

    def user_message(self, text: str) -> Json:
        return self.results_message([{"content": text, "part_kind": "user-prompt"}])
