"""Decode the input items of a request to the Responses API."""

from ..._util.jsontext import Json
from ..content import as_text, contents_of, id_in, speaker_of, tools_in, types_in, usage_in
from ..forms import Form, Item, Opaque, Record, SeenCall, SeenResult

CALL_ITEMS = ("function_call", "custom_tool_call")
OUTPUT_ITEMS = ("function_call_output", "custom_tool_call_output")
# The program writes these, though they have no role. They say nothing to the model.
CONTROL_ITEMS = ("configuration_update", "compaction_trigger")


class ResponsesForm(Form):
    name = "openai-responses"
    wire = "openai"
    key = "input"
    system_keys = ("instructions",)
    types = (*CALL_ITEMS, *OUTPUT_ITEMS, *CONTROL_ITEMS, "additional_tools", "reasoning", "item_reference")
    splits_replies = True

    def shows_in(self, message: Json) -> bool:
        if message.get("type") == "function_call":  # Gemini's has the same type, with an object and no `call_id`.
            return "call_id" in message or not isinstance(message.get("arguments"), dict)
        return message.get("type") in self.types or bool(types_in([message]) & {"input_text", "output_text"})

    def kept_history(self, body: Json) -> object:
        return body.get("previous_response_id") or conversation_id(body)

    def decode(self, record: Record) -> Item:
        message = record.message
        kind, place = message.get("type"), (record, "", message, id_in(message, "call_id"), message.get("name"))
        if kind in CALL_ITEMS:
            # A custom tool takes free text.
            arguments = message.get("arguments") if kind == "function_call" else {"input": message.get("input")}
            return Item(record, "assistant", [SeenCall(*place, arguments=arguments)], usage_in(message))
        if kind in OUTPUT_ITEMS:
            return Item(record, "user", [SeenResult(*place, content=contents_of(message.get("output")))])
        if kind == "additional_tools":
            tools = tools_in(message)
            return Item(record, "system", [*map(Opaque, tools)], tools=tools)
        if kind in CONTROL_ITEMS:
            return Item(record, "other")
        if record.role:
            return Item(record, speaker_of(record.role), [*contents_of(message.get("content"))], usage_in(message))
        if kind in (None, "item_reference") and "id" in message:
            return Item(record, "assistant", reference=as_text(message["id"]))
        if str(kind).endswith(("_output", "_response", "compaction")):
            return Item(record, "other", [Opaque(message)])
        return Item(record, "assistant", usage=usage_in(message))  # Reasoning, or the work of a provider's own tool.


def conversation_id(body: Json) -> object:
    """The API's own conversation, which is given as an id or as an object."""
    conversation = body.get("conversation")
    return conversation.get("id") if isinstance(conversation, dict) else conversation
