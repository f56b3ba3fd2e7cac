"""The messages of LangChain and LangGraph, as `messages_to_dict`, `dumpd` and `model_dump` write them."""

from collections.abc import Sequence

from ..._util.jsontext import Json
from ...messages import Text, Usage
from ...wires.content import as_text, blocks_of, content_of, contents_of, count_in, id_in, speaker_of, usage_in
from ...wires.forms import Content, Item, Opaque, Piece, Receipt, Record, SeenCall, SeenResult
from ...wires.reader import usage_of
from ...wires.terms import terms_in
from ..check.openai import ResultsApart
from ..check.rules import UNKNOWN
from ..document import require
from ..log import Log, SavedForm, object_in, string_in

CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "system": "SystemMessage", "tool": "ToolMessage"}
KINDS = (*CLASSES, "chat", "function")


def _kind(value: Json) -> str:
    """One of `KINDS` for a message, whether it is given by its type or by the name of its class."""
    path = value.get("id") if "lc" in value else None
    name = path[-1] if isinstance(path, list) and path else value.get("type")
    return str(name).removesuffix("Chunk").removesuffix("Message").lower()


class LangChainForm(SavedForm):
    name = wire = "langchain"

    def shows_in(self, message: Json) -> bool:
        if "lc" in message and "kwargs" in message:
            return True
        if "role" in message or _kind(message) not in KINDS:
            return False
        has_own_fields = "additional_kwargs" in message or "content" in object_in(message, "data")
        return has_own_fields or (message["type"] in ("human", "ai") and "content" in message)

    def read(self, records: Sequence[Record]) -> Log:
        return Log(list(map(self.decode, records)))

    def decode(self, record: Record) -> Item:
        record.wrapper = next((key for key in ("data", "kwargs") if object_in(record.value, key)), None)
        message, kind = record.message, _kind(record.value)
        require(kind in KINDS, record.place, "this is not a message of LangChain, as others are")
        content = [_content(one) for one in contents_of(message.get("content"))]
        if kind in ("tool", "function"):
            place = record, "", message, id_in(message, "tool_call_id"), message.get("name"), kind == "function"
            content = list(map(_data_as_text, content))
            return Item(
                record, "user", [SeenResult(*place, content=content, is_error=message.get("status") == "error")]
            )
        speaker = "assistant" if kind == "ai" else speaker_of(message.get("role") if kind == "chat" else kind)
        if speaker != "assistant":
            return Item(record, speaker, [*content])
        # The blocks beside the text repeat the calls, in the provider's own form.
        item = Item(record, speaker, [one for one in content if isinstance(one, Text)], receipt=_receipt(message))
        for key in ("tool_calls", "invalid_tool_calls"):  # Both are sent, so both need results.
            calls = message.get(key) or []
            are_calls = isinstance(calls, list) and all(isinstance(call, dict) for call in calls)
            require(are_calls, record.at(key), "expected a list of objects")
            for number, node in enumerate(calls):
                place = record, f"{key}[{number}]", node, id_in(node, "id"), node.get("name") or "unnamed", False
                item.parts.append(SeenCall(*place, arguments=node.get("args")))
        if not (message.get("tool_calls") or message.get("invalid_tool_calls")):
            for number, node in enumerate(blocks_of(object_in(message, "additional_kwargs").get("tool_calls"))):
                function, path = object_in(node, "function"), f"additional_kwargs.tool_calls[{number}]"
                place = record, path, node, id_in(node, "id"), function.get("name"), False
                item.parts.append(SeenCall(*place, arguments=function.get("arguments")))
        return item


def _content(content: Content) -> Content:
    if isinstance(content, Opaque) and (data := string_in(content.block, "base64", "data")):
        file = content_of({"file_data": data})
        return content if isinstance(file, Opaque) else file
    return content


def _data_as_text(content: Content) -> Content:
    """A tool may return any list, which need not hold blocks."""
    return Text(as_text(content.block)) if isinstance(content, Opaque) and "type" not in content.block else content


def _receipt(message: Json) -> Receipt:
    about = object_in(message, "response_metadata")
    model, provider = string_in(about, "model_name", "model"), string_in(about, "model_provider")
    usage = _usage(object_in(message, "usage_metadata")) or usage_in({"usage": about.get("token_usage")})
    terms = terms_in(about, about.get("usage"))
    return Receipt(model, usage or usage_in(about), id=string_in(about, "id"), provider=provider, terms=terms)


def _usage(counts: Json) -> Usage | None:
    """The input includes what was cached. Writes are given as one count, or by how long they last."""
    details = object_in(counts, "input_token_details")
    short, long = (count_in(details, f"ephemeral_{life}_input_tokens") for life in ("5m", "1h"))
    read = count_in(details, "cache_read", "priority_cache_read", "flex_cache_read")
    written = count_in(details, "cache_creation", "priority_cache_creation", "flex_cache_creation") or short + long
    return usage_of(count_in(counts, "input_tokens"), count_in(counts, "output_tokens"), read, written, long)


class LangChain(ResultsApart):
    result_key = "tool_call_id"

    def takes_output(self, output: object) -> bool:
        return True

    def scan(self) -> None:
        self.results = [result for result in self.results if not result.by_name]

    def stand_in(self, call: Piece) -> Json:
        fields = {"content": UNKNOWN, "tool_call_id": call.node["id"], "name": call.name}
        return fields | {"status": "error", "type": "tool"}

    def user_message(self, blocks: list[Json]) -> Json:
        return {"content": blocks if len(blocks) > 1 else blocks[0]["text"], "type": "human"}

    def other_fields(self, result: Piece) -> Json:
        return {key: result.node[key] for key in ("id", "additional_kwargs") if key in result.node}

    def arrange(self) -> None:
        """A wrapper names its message's class, so that of a new or changed message must follow."""
        super().arrange()
        for place, followers in self.document.followers.items():
            for record in followers:
                if not (name := CLASSES.get(str(record.message.get("type")))):
                    continue
                if record.wrapper == "data":
                    record.value["type"] = record.message["type"]
                elif record.wrapper:
                    path = blocks if isinstance(blocks := place.value.get("id"), list) else []
                    record.value.update(lc=1, type="constructor", id=[*path[:-1], name])
