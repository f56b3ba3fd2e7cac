"""A conversation's messages, encoded once each in the form and the order that one chat server takes."""

import re
from collections.abc import Sequence

from ..._util import jsontext
from ..._util.jsontext import Json
from ...messages import Message, Reply, without_documents, without_images
from ..bodies import members
from .forms import message_forms, short_id, system_forms
from .quirks import ChatQuirks

NINE_CHARACTERS = re.compile(r"[A-Za-z0-9]{9}")
REQUIRED_FIELDS = frozenset({"role", "content", "tool_calls", "id", "type", "function"})
# These turns are sent only to keep a strict order of roles. They are in no journal.
AFTER_RESULTS = {"role": "assistant", "content": "I have the results."}
AFTER_REPLY = {"role": "user", "content": "Go on."}


class ChatHistory:
    """`encoded` holds the system prompt and the messages so far, as members of a JSON list.

    `mark` has the fields, if any, that make the system prompt a cache breakpoint.
    """

    def __init__(self, system: str | None, source: str, quirks: ChatQuirks, sees: bool, mark: Json) -> None:
        self.encoded: list[bytes] = []
        self.optional_fields: set[str] = set()  # These fields of replies and calls are sent, but could be left out.
        self.has_documents = False
        self._source, self._quirks, self._sees = source, quirks, sees
        self._count = 0
        self._last: Json = {"role": None}
        self._own_ids: set[str] = set()
        for form in system_forms(system):
            if mark:
                form["content"] = [{"type": "text", "text": system, **mark}]
            self._append(form if quirks.takes_system else form | {"role": "user"})

    def catch_up(self, messages: Sequence[Message]) -> None:
        for message in messages[self._count :]:
            if isinstance(message, Reply) and message.source == self._source and message.native:
                self._own_ids.update(call["id"] for call in message.native.get("tool_calls", ()))
            for form in message_forms(self._readable(message), self._source, self._id, self._quirks.documents):
                self._append(self._accepted(form) if form["role"] == "assistant" else form)
        self._count = len(messages)

    def with_note(self, note: str) -> list[bytes]:
        """Return the messages with a note at their end, which is for one request only."""
        kept = self.encoded, self._last
        self.encoded = noted = self.encoded.copy()
        self._append({"role": "user", "content": note})
        self.encoded, self._last = kept
        return noted

    def _readable(self, message: Message) -> Message:
        if not self._sees:
            return without_images(message)
        plain = without_documents(message)
        if not self._quirks.documents:
            return plain
        self.has_documents |= plain is not message
        return message

    def _id(self, call_id: str) -> str:
        if self._quirks.call_ids == "nine":
            return call_id if NINE_CHARACTERS.fullmatch(call_id) else jsontext.fingerprint(call_id)[:9]
        return call_id if self._quirks.call_ids == "own" and call_id in self._own_ids else short_id(call_id)

    def _accepted(self, reply: Json) -> Json:
        if "tool_calls" in reply:
            reply = reply | {"tool_calls": [self._without_refused(call) for call in reply["tool_calls"]]}
            if self._quirks.needs_reasoning:
                reply.setdefault("reasoning_content", "")
        return self._without_refused(reply)

    def _without_refused(self, form: Json) -> Json:
        kept = {name: value for name, value in form.items() if name not in self._quirks.refused_fields}
        self.optional_fields |= kept.keys() - REQUIRED_FIELDS
        return kept

    def _append(self, form: Json) -> None:
        order, roles = self._quirks.role_order, (self._last["role"], form["role"])
        if order != "any" and roles == ("tool", "user"):
            self._append(AFTER_RESULTS)
        elif order == "alternating" and roles == ("assistant", "assistant"):
            self._append(AFTER_REPLY)
        elif order == "alternating" and roles == ("user", "user"):
            form = form | {"content": _joined(self._last["content"], form["content"])}
            self.encoded.pop()
        self.encoded.append(members([form]))
        self._last = form


def _joined(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*_as_parts(first), *_as_parts(second)]


def _as_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
