"""What a script says, and what it is shown."""

import json
import time
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Call:
    name: str
    args: dict | str = field(default_factory=dict)  # Text goes on the wire as it is, valid JSON or not.
    id: str | None = None  # None: the server picks one. "": the reply has none.


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    stop: str | None = None  # "cut_off", "refused" or the wire's own word. None: the usual one.
    thinking: str | None = None  # Signed, on a wire that signs.
    blocks: list[dict] = field(default_factory=list)  # The wire's own blocks, items or steps, before the text.
    extra: dict = field(default_factory=dict)  # More fields of a chat message, or of another wire's whole reply.
    # "cut": the connection drops half way. "unfinished": the stream ends cleanly, but early.
    # "error-event": an error inside the 200. "whole": one JSON document, though a stream was asked for.
    # For chat also "no-index", "same-index" and "repeat-id".
    quirk: str = ""
    delay: float = 0
    tokens: tuple[int, int] | None = None  # The input and the output to report, in place of the simulated bill's.
    usage: dict = field(default_factory=dict)  # More fields of the wire's usage.
    tier: str | None = None  # The tier that is served, in the wire's own word. None: the one that was asked for.


@dataclass
class Failure:
    status: int
    kind: str = "error"
    message: str = "It failed"
    headers: dict[str, str] = field(default_factory=dict)
    more: dict = field(default_factory=dict)  # More fields of the error.


@dataclass
class Raw:
    """A response byte for byte."""

    body: bytes | str
    status: int = 200
    content_type: str | None = "text/event-stream"
    headers: dict[str, str | None] = field(default_factory=dict)  # A value of None leaves that header out.
    cut: bool = False  # The connection drops half way.


NOT_FOUND = Raw("Not found", 404, "text/plain")
EXPIRED, MISSING = Raw("expired"), Raw("missing")  # What may become of a request in a batch.


@dataclass
class Result:
    id: str
    text: str
    is_error: bool  # On a wire with no such flag: the text starts with "Error".


@dataclass
class Request:
    wire: str
    body: dict
    headers: dict[str, str]  # The names are in lower case.
    form: Any = field(repr=False)  # The wire's module.
    path: str = ""
    in_batch: bool = False
    at: float = field(default_factory=time.monotonic)

    @property
    def tools(self):
        """Each offered tool's schema, by name."""
        return dict(self.form.declared(self.body))

    @property
    def choice(self):
        """The tool choice: "auto", "none", "required" or a tool's name."""
        return self.form.choice(self.body)

    @property
    def messages(self):
        """The wire's messages, items or steps, each with a role."""
        return self.form.messages(self.body)

    @property
    def system(self):
        return self.form.system(self.body)

    @property
    def assistant(self):
        """The newest assistant message, as the client sent it back."""
        return next((m for m in reversed(self.messages) if m["role"] == "assistant"), {})

    @property
    def after(self):
        """The messages that follow the newest assistant message."""
        messages = self.messages
        last = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=-1)
        return messages[last + 1 :]

    @property
    def results(self):
        """The answers to the newest reply's calls."""
        return self.form.results(self.after)

    @property
    def prompt(self):
        """What the user's side said since the newest reply, apart from results."""
        return "\n".join(filter(None, (text_of(m) for m in self.after if m["role"] == "user")))


def blocks_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(message):
    return "".join(block.get("text", "") for block in blocks_of(message))


def raw_args(call):
    return call.args if isinstance(call.args, str) else json.dumps(call.args, ensure_ascii=False)


def pieces(text, size=24):
    return [text[i : i + size] for i in range(0, len(text), size)]


def sse(*values):
    """A stream of server-sent events. Text, such as "[DONE]", goes as it is."""
    events = []
    for value in values:
        name = f"event: {value['type']}\n" if isinstance(value, dict) and "type" in value else ""
        data = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        events.append(f"{name}data: {data}\n\n")
    return Raw("".join(events))
