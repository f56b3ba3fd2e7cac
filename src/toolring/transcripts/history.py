"""From a request body, or the `messages` list of a loop written by hand, to journal entries."""

import base64
from typing import Any

from .._util.jsontext import Json
from ..entries import Entry, Setup, StepClosed
from ..errors import ConfigError
from ..messages import NOTHING, Attachment, Document, Image, Part, Prompt, Reply, Text, ToolResult, text_of
from ..providers.base import Request
from ..wires.calls import CallReader
from .check import repair
from .trimming import Limits, trim


def entries_of(saved: object) -> list[Entry]:
    """Convert messages in Anthropic's form or OpenAI's chat form. `repair` first gives each call exactly one result."""
    if not isinstance(saved, list | dict):
        raise ConfigError(f"load takes a list of messages, or an export or its text, not a {type(saved).__name__}.")
    if isinstance(saved, dict) and not isinstance(saved.get("messages"), list):
        raise ConfigError("A request body must have a list in messages.")
    history = _History()
    try:
        if isinstance(saved, dict):
            history.add_body(repair(saved) if saved["messages"] else saved)
        else:
            for message in repair(saved) if saved else ():
                history.add(message)
    except ConfigError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ConfigError(f"A message is not in Anthropic's form or OpenAI's chat form ({error!r}).") from None
    return history.entries


class _History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._calls = CallReader(Request(None, (), ()))  # One for all replies, so that ids are unique.
        self._open: dict[str, tuple[str, str]] = {}  # Our id and the tool's name, by the id that was given.
        self._results: list[ToolResult] = []
        self._after_results: list[Part] = []

    def add_body(self, body: Json) -> None:
        """Add a request body. Its system prompt is recorded, until the next agent to run replaces it with its own."""
        messages, system = list(body["messages"]), list(_blocks(body.get("system")))
        while messages and messages[0].get("role") in ("system", "developer"):
            system += _blocks(messages.pop(0).get("content"))
        if text := text_of(_parts(system)):
            self.entries.append(Setup(text))
        for message in messages:
            self.add(message)

    def add(self, message: Json) -> None:
        blocks = _blocks(message.get("content"))
        match message["role"]:
            case "assistant":
                self._reply(blocks, message.get("tool_calls") or [])
            case "tool":
                self._result(message["tool_call_id"], blocks, False)
            case "user":
                for block in blocks:
                    if block["type"] == "tool_result":
                        self._result(block["tool_use_id"], _blocks(block.get("content")), bool(block.get("is_error")))
                self._after_results += _parts([block for block in blocks if block["type"] != "tool_result"])
            case role:
                raise ConfigError(f"A {role} message cannot be loaded. Give a system prompt to Agent(system=...).")
        if self._after_results and not self._open:
            self.entries.append(Prompt(tuple(self._after_results)))
            self._after_results = []

    def _reply(self, blocks: list[Json], chat_calls: list[Json]) -> None:
        """Add an assistant message.

        Its thinking is dropped, since the signature is valid only for the original request.
        """
        asked = [(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
        asked += [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in chat_calls]
        calls = {fields[0]: self._calls.read(*fields) for fields in asked}
        self._open = {given: (call.id, call.name) for given, call in calls.items()}
        self.entries.append(Reply((*(Text(b["text"]) for b in blocks if "text" in b), *calls.values())))

    def _result(self, given_id: str, blocks: list[Json], is_error: bool) -> None:
        self._results.append(ToolResult(*self._open.pop(given_id), _parts(blocks) or (Text(NOTHING),), is_error))
        if not self._open:
            self.entries += [*self._results, StepClosed(trim(self._results, Limits()))]
            self._results = []


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _parts(blocks: list[Json]) -> tuple[Part, ...]:
    return tuple(_part(block) for block in blocks if block["type"] != "text" or block["text"].strip())


def _part(block: Json) -> Part:
    match block:
        case {"type": "text", "text": text}:
            return Text(text)
        case {"type": "image", "source": {"data": data}}:
            return _checked(Image(base64.b64decode(data)))
        case {"type": "image_url", "image_url": {"url": url}} if url.startswith("data:"):
            return _checked(Image(base64.b64decode(url.partition(",")[2])))
        case {"type": "document", "source": {"type": "base64", "data": data}}:
            return _checked(Document(base64.b64decode(data), name=block.get("title") or ""))
        case {"type": "file", "file": {"file_data": url} as file}:
            return _checked(Document(base64.b64decode(url.rpartition(",")[2]), name=file.get("filename") or ""))
    raise ConfigError(f"A block of type {block['type']} cannot be loaded. Only text and base64 images and PDFs can.")


def _checked(attachment: Attachment) -> Attachment:
    if attachment.problem:
        kind = "An image" if isinstance(attachment, Image) else "A document"
        raise ConfigError(f"{kind} in the messages {attachment.problem}.")
    return attachment
