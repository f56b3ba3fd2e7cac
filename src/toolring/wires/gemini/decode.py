"""Decode the steps of a request to Gemini's Interactions API, and the contents of one to generateContent."""

from collections.abc import Sequence

from ..._util.jsontext import Json
from ...messages import Text, Usage
from ..content import as_text, blocks_of, content_of, contents_of, count_in, id_in, is_thinking
from ..forms import Form, Item, Record, SeenCall, SeenResult
from ..reader import usage_of

COUNTS = ("prompt", "toolUsePrompt", "candidates", "thoughts", "cachedContent")


class InteractionsForm(Form):
    name = wire = "gemini"
    key = "input"
    system_keys = ("system_instruction",)
    roles = ("user", "model")
    types = ("user_input", "model_output", "thought", "function_call", "function_result")
    splits_replies = True

    def shows_in(self, message: Json) -> bool:
        if message.get("type") == "function_call":  # OpenAI's has the same type, with text and a `call_id`.
            return "call_id" not in message and isinstance(message.get("arguments"), dict)
        return message.get("type") in self.types

    def is_likely(self, body: Json, messages: Sequence[Json]) -> bool:
        return (
            "system_instruction" in body
            or bool(self.kept_history(body))
            or any(m.get("role") == "model" for m in messages)
        )

    def kept_history(self, body: Json) -> object:
        return body.get("previous_interaction_id")

    def decode(self, record: Record) -> Item:
        step = record.message
        is_users = record.role == "user" or step.get("type") in ("user_input", "function_result")
        item = Item(record, "user" if is_users else "assistant")
        if piece := _step_piece(record, "", step):
            item.parts.append(piece)
        elif record.role or step.get("type") in ("user_input", "model_output"):
            for number, block in enumerate(blocks_of(step.get("content"))):
                if block.get("type") != "thought":
                    item.parts.append(_step_piece(record, f"content[{number}]", block) or content_of(block))
        return item


def _step_piece(record: Record, path: str, step: Json) -> SeenCall | SeenResult | None:
    if step.get("type") == "function_call":
        return SeenCall(record, path, step, id_in(step, "id"), step.get("name"), arguments=step.get("arguments"))
    if step.get("type") != "function_result":
        return None
    result = step.get("result")
    content = [Text(as_text(result))] if isinstance(result, dict) else contents_of(result)
    failed = bool(step.get("is_error"))
    return SeenResult(record, path, step, id_in(step, "call_id"), step.get("name"), content=content, is_error=failed)


class GenerateForm(Form):
    name = "gemini-generate"
    wire = "gemini"
    key = "contents"
    system_keys = ("systemInstruction", "system_instruction")
    roles = ("user", "model", "function", "tool")  # Older SDKs send results under the last two.
    splits_replies = True

    def is_message(self, value: Json) -> bool:
        return "parts" in value

    def shows_in(self, message: Json) -> bool:
        return "parts" in message and "content" not in message

    def decode(self, record: Record) -> Item:
        item = Item(record, "assistant" if record.role == "model" else "user")
        item.usage = generate_usage(record.message) or generate_usage(record.value)
        for number, part in enumerate(blocks_of(record.message.get("parts"))):
            path = f"parts[{number}]"
            match part:
                case {"functionCall": dict(node)} | {"function_call": dict(node)}:
                    id = id_in(node, "id")
                    item.parts.append(
                        SeenCall(record, path, node, id, node.get("name"), not id, arguments=node.get("args"))
                    )
                case {"functionResponse": dict(node)} | {"function_response": dict(node)}:
                    id, response = id_in(node, "id"), node.get("response")
                    content = [Text(as_text(response)), *contents_of(node.get("parts"))]
                    failed = isinstance(response, dict) and bool(response.get("error"))
                    item.parts.append(
                        SeenResult(record, path, node, id, node.get("name"), not id, content=content, is_error=failed)
                    )
                case _ if not is_thinking(part):
                    item.parts.append(content_of(part))
        return item


def generate_usage(holder: Json) -> Usage | None:
    counts = holder.get("usageMetadata")
    prompt, tool_use, output, thought, cached = (count_in(counts, f"{kind}TokenCount") for kind in COUNTS)
    return usage_of(prompt + tool_use, output + thought, cached)
