"""Decode the messages of a request to Anthropic's Messages API."""

from collections.abc import Sequence

from ..._util.jsontext import Json
from ..content import blocks_of, content_of, contents_of, id_in, is_thinking, speaker_of, types_in, usage_in
from ..forms import Form, Item, Record, SeenCall, SeenResult

TOOL_BLOCKS = ("tool_use", "tool_result")
OWN_BLOCKS = ("thinking", "redacted_thinking", "server_tool_use", "image", "document")


class AnthropicForm(Form):
    name = wire = "anthropic"
    system_keys = ("system",)
    joins_users = True

    def shows_in(self, message: Json) -> bool:
        return not types_in([message]).isdisjoint(TOOL_BLOCKS)

    def is_likely(self, body: Json, messages: Sequence[Json]) -> bool:
        is_claude = str(body.get("model", "")).startswith("claude")
        return "system" in body or is_claude or not types_in(messages).isdisjoint(OWN_BLOCKS)

    def decode(self, record: Record) -> Item:
        item = Item(record, speaker_of(record.role), usage=usage_in(record.message))
        for number, block in enumerate(blocks_of(record.message.get("content"))):
            place, name = (record, f"content[{number}]", block), block.get("name")
            if block.get("type") == "tool_use":
                item.parts.append(SeenCall(*place, id_in(block, "id"), name, arguments=block.get("input")))
            elif block.get("type") == "tool_result":
                content, failed = contents_of(block.get("content")), bool(block.get("is_error"))
                item.parts.append(
                    SeenResult(*place, id_in(block, "tool_use_id"), name, content=content, is_error=failed)
                )
            elif not is_thinking(block):
                item.parts.append(content_of(block))
        return item
