"""Decode the messages of a Chat Completions request."""

from collections.abc import Sequence

from ..._util.jsontext import Json
from ..content import blocks_of, contents_of, id_in, speaker_of, types_in, usage_in
from ..forms import Form, Item, Record, SeenCall, SeenResult


class ChatForm(Form):
    name = wire = "openai-chat"

    def shows_in(self, message: Json) -> bool:
        # Some programs send Anthropic's or Gemini's results under these roles too.
        is_foreign = "parts" in message or types_in([message]) & {"tool_use", "tool_result"}
        is_result = message.get("role") in ("tool", "function") and not is_foreign
        return is_result or message.get("tool_calls") is not None or bool(message.get("function_call"))

    def is_likely(self, body: Json, messages: Sequence[Json]) -> bool:
        has_other_roles = any(message.get("role") not in ("user", "assistant") for message in messages)
        return bool(body.get("model")) or has_other_roles or "image_url" in types_in(messages)

    def decode(self, record: Record) -> Item:
        message = record.message
        content = contents_of(message.get("content"))
        if record.role in ("tool", "function"):  # The second is from before calls had ids.
            id, by_name = id_in(message, "tool_call_id"), record.role == "function"
            result = SeenResult(record, "", message, id, message.get("name"), by_name, content=content)
            return Item(record, "user", [result])
        item = Item(record, speaker_of(record.role), [*content], usage_in(message))
        for number, node in enumerate(blocks_of(message.get("tool_calls"))):
            name, arguments = _asked(node)
            item.parts.append(
                SeenCall(record, f"tool_calls[{number}]", node, id_in(node, "id"), name, arguments=arguments)
            )
        if isinstance(old := message.get("function_call"), dict):
            item.parts.append(
                SeenCall(record, "function_call", old, "", old.get("name"), True, arguments=old.get("arguments"))
            )
        return item


def _asked(call: Json) -> tuple[object, object]:
    match call:
        case {"function": dict(function)}:
            return function.get("name"), function.get("arguments")
        case {"custom": dict(custom)}:  # A custom tool takes free text.
            return custom.get("name"), {"input": custom.get("input")}
    return call.get("name"), None
