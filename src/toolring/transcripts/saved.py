"""Any saved conversation that `check` reads, as journal entries from which a bill can be made.

Unlike a history that is loaded, it is never sent, so only its sizes and its usage matter.
"""

from dataclasses import replace
from typing import Any

from .._util.jsontext import Json, dumps
from ..entries import Entry, Setup, StepClosed
from ..journal.conversation import Conversation
from ..messages import Call, Image, Part, Prompt, Reply, Text, ToolResult, ToolSpec, Usage
from ..messages.sizes import message_size
from .check.document import CALL_ITEMS, OUTPUT_ITEMS, Document

PICTURES = ("image", "image_url", "input_image")
ASSISTANT_ITEMS = (*CALL_ITEMS, "reasoning")


def entries_for_bill(conversation: object, lines: list[int] | None = None) -> tuple[list[Entry], bool]:
    """The entries, and whether the usage of any request had to be estimated."""
    document = Document(conversation, lines)
    body = document.body.value
    wire = {"openai-responses": "openai"}.get(document.form, document.form)
    # Only Anthropic's cache must be asked for.
    reader = _Reader(wire, body.get("model"), wire != "anthropic" or '"cache_control"' in dumps(conversation))
    system = "".join(part.text for part in _parts(body.get("system") or body.get("instructions")) if type(part) is Text)
    tools = (ToolSpec(str(number), "", tool) for number, tool in enumerate(body.get("tools") or ()))
    reader.add(Setup(system or None, tuple(tools)))
    for entry in document.entries:
        reader.read(entry.message)
    reader.end_reply()
    return reader.entries, reader.estimated


class _Reader:
    def __init__(self, wire: str, model: object, caches: bool) -> None:
        self.entries: list[Entry] = []
        self.estimated = False
        self._wire, self._model, self._caches = wire, model, caches
        self._conversation = Conversation()
        self._reply: list[Json] = []  # A log, and Responses, give one reply as several messages or items.
        self._ids: dict[object, Call] = {}  # By the id in the file, which may be missing or used twice.
        self._sent = 0  # The tokens of the request before.

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._conversation.apply(entry)

    def read(self, message: Json) -> None:
        role, kind = message.get("role"), message.get("type")
        if role == "assistant" or kind in ASSISTANT_ITEMS:
            self._reply.append(message)
            return
        if not (role or kind in OUTPUT_ITEMS):
            return
        self.end_reply()
        if role in ("tool", "function") or kind in OUTPUT_ITEMS:
            given_id = message.get("tool_call_id") or message.get("call_id")
            self._result(given_id, message.get("content") or message.get("output"))
            return
        blocks = _blocks(message.get("content"))
        for block in blocks:
            if block.get("type") == "tool_result":
                self._result(block.get("tool_use_id"), block.get("content"))
        if parts := _parts([block for block in blocks if block.get("type") != "tool_result"]):
            self._close_step()
            self.add(Prompt(parts))

    def _result(self, given_id: object, content: object) -> None:
        if (call := self._ids.pop(str(given_id), None)) and call.id in self._conversation.calls.open:
            self.add(ToolResult(call.id, call.name, _parts(content)))
        else:  # It answers no call, but it was sent and paid for.
            self._close_step()
            self.add(Prompt(_parts(content)))

    def _close_step(self) -> None:
        if open_calls := self._conversation.calls.open:
            for state in list(open_calls.values()):
                if state.result is None:
                    self.add(ToolResult(state.call.id, state.call.name, ()))
            self.add(StepClosed())

    def end_reply(self) -> None:
        if not self._reply:
            return
        self._close_step()
        messages, self._reply = self._reply, []
        blocks = [block for message in messages for block in _blocks(message.get("content"))]
        asked = [block for block in blocks if block.get("type") == "tool_use"]
        asked += [call for message in messages for call in message.get("tool_calls") or () if isinstance(call, dict)]
        asked += [message for message in messages if message.get("type") in CALL_ITEMS]
        said = [part for part in _parts([b for b in blocks if b.get("type") != "tool_use"]) if isinstance(part, Text)]
        model = messages[-1].get("model") or self._model
        reply = Reply((*said, *map(self._call, asked, range(len(asked)))), model=f"{self._wire}:{model or 'unknown'}")
        if (usage := next(filter(None, map(_usage, reversed(messages))), None)) is None:
            tokens, self.estimated = self._conversation.tokens.next_request, True
            read = min(self._sent, tokens) if self._caches else 0
            written = tokens - read if self._caches and self._wire == "anthropic" else 0
            usage = Usage(tokens, message_size(reply), read, written)
        self._sent = usage.input_tokens
        self.add(replace(reply, usage=usage))

    def _call(self, asked: Json, number: int) -> Call:
        function = asked["function"] if isinstance(asked.get("function"), dict) else asked
        given_id = str(asked.get("call_id") or asked.get("id"))
        is_taken = given_id in self._conversation.calls.results or given_id in self._ids
        own_id = f"{given_id}#{len(self.entries)}.{number}" if is_taken else given_id
        arguments = {"": function.get("arguments") or function.get("input")}
        self._ids[given_id] = call = Call(own_id, str(function.get("name")), arguments)
        return call


def _blocks(content: object) -> list[Json]:
    if isinstance(content, list):
        return [block if isinstance(block, dict) else {"text": str(block)} for block in content]
    return [{"text": content if isinstance(content, str) else dumps(content)}] if content else []


def _parts(content: object) -> tuple[Part, ...]:
    return tuple(
        Image(b"") if block.get("type") in PICTURES else Text(str(block.get("text") or dumps(block)))
        for block in _blocks(content)
        if block.get("type") not in ("thinking", "redacted_thinking")
    )


def _usage(message: Json) -> Usage | None:
    def count(holder: Any, *names: str) -> int:
        found = (holder.get(name) for name in names) if isinstance(holder, dict) else ()
        return next((value for value in found if type(value) is int and value > 0), 0)

    if not isinstance(usage := message.get("usage"), dict):
        return None
    # Anthropic counts cached tokens beside the input, and OpenAI within it.
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    sent = count(usage, "input_tokens", "prompt_tokens") + read + written
    read = read or count(usage.get("input_tokens_details") or usage.get("prompt_tokens_details"), "cached_tokens")
    long = count(usage.get("cache_creation"), "ephemeral_1h_input_tokens")
    return Usage(sent, count(usage, "output_tokens", "completion_tokens"), read, written, long) if sent else None
