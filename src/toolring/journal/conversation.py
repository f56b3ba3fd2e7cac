"""The view of a journal that the loop works from. Each entry updates it in constant time, except a cut.

It holds the history as it is sent. The calls, the turn and the token counts are views of their own within it.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ..entries import ChildEntry, Cleared, Compacted, Cut, Entry, LateResult, Setup, Steered, StepClosed, ToolLoaded
from ..entries.changes import Change, VirtualFiles, apply_change
from ..messages import (
    RESULT_READER,
    Call,
    Message,
    Note,
    Prompt,
    Reply,
    Results,
    Text,
    ToolResult,
    ToolsChanged,
    ToolSpec,
    without_images,
)
from ..messages.sizes import message_size, parts_size, text_size, tool_size
from .calls import Calls, OpenCall, SessionCalls
from .token_counts import ClearedResults, TokenCounts, fingerprint
from .turn_state import Turn

WORTH_A_MARK = 1024  # Tokens. A first prompt of this size is kept in the cache through a clearing.


@dataclass(slots=True)
class Child:
    """A child agent's work so far. It is kept only until the step of its call is closed."""

    conversation: "Conversation"
    entries: list[Entry] = field(default_factory=list)


def as_sent(result: ToolResult, text: str | None) -> ToolResult:
    return result if text is None else replace(result, parts=(Text(text), *result.attachments))


class Conversation:
    """One agent's side of a session. A child agent's shares the files and the waiting calls of its parent's."""

    def __init__(self, parent: "Conversation | None" = None, caller: OpenCall | None = None) -> None:
        self.calls: Calls = Calls(
            parent.calls.shared if parent else SessionCalls(), (*caller.callers, caller) if caller else ()
        )
        self._children: dict[tuple[OpenCall, int], Child] = parent._children if parent else {}  # noqa: SLF001
        self.turn = Turn()
        self.tokens = TokenCounts()
        self.cleared = ClearedResults()
        self.files: VirtualFiles = parent.files if parent else VirtualFiles()
        self.setup = Setup()  # As the requests declare it.
        self.offered: dict[str, ToolSpec] = {}  # Its tools, after `tool_changes`.
        self.tool_changes: dict[int, list[ToolsChanged]] = {}  # By the index of the reply that they go before.
        self.loaded: dict[str, None] = {}  # The names of tools on demand, in order.
        self.messages: list[Message] = []
        self.last_reply: Reply | None = None
        # A reply that was cancelled half way. It joins `messages` if a prompt follows; a resumed run asks afresh.
        self.interrupted: Reply | None = None
        self.memo: dict[object, Any] = {}  # See Request.memo.
        self.lasting_memo: dict[object, Any] = {}  # See Request.lasting_memo.

    @property
    def visible_messages(self) -> list[Message]:
        """The messages, and after them a reply that was interrupted."""
        return [*self.messages, self.interrupted] if self.interrupted else list(self.messages)

    @property
    def latest_text(self) -> str:
        """What the model has said last in this turn, even if it was interrupted. Nothing, if that is held."""
        if self.interrupted:
            return "" if self.interrupted.held else self.interrupted.text
        return "" if self.turn.answer_is_held else self.turn.answer

    @property
    def has_images(self) -> bool:
        return any(without_images(message) is not message for message in self.messages)

    @property
    def settled_size(self) -> int:
        """The tokens at the start of the prompt that a clearing leaves in the cache."""
        return self.cleared.settled[1] if self.cleared.settled else self.tokens.setup_size

    def child(self, call_id: str, number: int) -> Child:
        """Of an open call of any agent in the session. Raises KeyError if there is no such call."""
        state = self.calls.shared.by_id[call_id]
        if number not in state.children:
            self._children[state, number] = Child(conversation := Conversation(self, state))
            state.children[number] = conversation.calls
        return self._children[state, number]

    def reads_back(self, call: Call) -> bool:
        """Whether the call opens a result that was cleared, fetches it anew, or searches all while some are."""
        if call.name != RESULT_READER:
            return bool(self.cleared.calls) and fingerprint(call) in self.cleared.calls
        opened = str(call.arguments.get("call_id"))
        return opened in self.cleared.ids if opened in self.calls.results else bool(self.cleared.ids)

    def bookmark(self) -> Callable[[], "Conversation"]:
        """A way back, in constant time, to the messages and setup as they are now. Files and results do not go back."""
        then, length = copy.copy(self), len(self.messages)
        then.calls, then.turn = copy.copy(self.calls), copy.copy(self.turn)
        then.tokens, then.cleared = copy.copy(self.tokens), copy.copy(self.cleared)

        def go_back() -> Conversation:
            del then.messages[length:], then.tokens.by_message[length:]
            return then

        return go_back

    def apply(self, entry: Entry) -> None:
        match entry:
            case Reply(interrupted=True):
                self.interrupted = entry
            case Reply():
                self.interrupted = self.cleared.settled_before = None
                if not self.last_reply and self.tokens.size - self.tokens.setup_size >= WORTH_A_MARK:
                    self.cleared.settled = len(self.messages) - 1, self.tokens.size
                self.tokens.measure(entry)
                self._add(entry)
                self.last_reply = entry
                self.calls.begin_step(entry, self.offered)
                if self.cleared.ids and (again := list(filter(self.reads_back, entry.calls))):
                    self.cleared.read_back += len(again)
                    self.cleared.calls -= set(map(fingerprint, again))
            case StepClosed():
                sent = (as_sent(self.calls.results[id], entry.trimmed.get(id)) for id in self.calls.open)
                self._add(Results(tuple(sent), bool(entry.trimmed)))
                if self._children and not self.calls.callers:
                    self._children = {}
            case Prompt():
                self._add_prompt(entry)
                self.turn = Turn()
                if not self.calls.callers:
                    self.calls.shared.unknown.begin_turn()
            case Steered():
                self._add_prompt(entry.prompt)
            case Note():
                self._add(entry)
            case LateResult():
                attachments = entry.result.attachments
                self._add(Prompt((Text(entry.sent), *attachments)) if attachments else Note(entry.sent))
            case ChildEntry():
                child = self.child(entry.call_id, entry.number)
                child.conversation.apply(entry.entry)
                child.entries.append(entry.entry)
            case Setup():
                self.setup, self.offered = entry, {tool.name: tool for tool in entry.tools}
                self._cut(self.messages)
            case ToolsChanged():
                kept = {name: tool for name, tool in self.offered.items() if name not in entry.removed}
                self.offered = kept | {tool.name: tool for tool in entry.added}
                self.tool_changes.setdefault(len(self.messages), []).append(entry)
                self.tokens.size += sum(map(tool_size, entry.added))
            case ToolLoaded():
                self.loaded[entry.name] = None
            case Cut():
                self._cut(map(without_images, self.messages) if entry.images else self.messages)
            case Compacted():
                self._compact(entry)
                if entry.summary:  # It would have replaced the cleared results anyway.
                    self.cleared.size = 0
            case Cleared():
                self._clear(entry)
            case _ if isinstance(entry, Change):
                apply_change(self.files, entry)
        self.calls.apply(entry)
        self.turn.apply(entry)

    def _add_prompt(self, prompt: Prompt) -> None:
        if self.interrupted:
            self._add(self.interrupted)
            self.last_reply, self.interrupted = self.interrupted, None
        self._add(prompt)

    def _add(self, message: Message) -> None:
        if not isinstance(message, Reply) and (unsent := self.tool_changes.pop(len(self.messages), None)):
            self.tool_changes[len(self.messages) + 1] = unsent
        self.messages.append(message)
        self.tokens.add(message_size(message))

    def _clear(self, entry: Cleared) -> None:
        cleared = self.cleared
        sent = (result for message in self.messages if isinstance(message, Results) for result in message.results)
        before = sum(parts_size(result.parts) for result in sent if result.call_id in entry.stubs)
        cleared.size += before - sum(parts_size([Text(stub)]) for stub in entry.stubs.values())
        cleared.ids = cleared.ids.union(entry.stubs)
        calls = (call for message in self.messages if isinstance(message, Reply) for call in message.calls)
        cleared.calls |= {fingerprint(call) for call in calls if call.id in entry.stubs}
        earlier = cleared.settled
        self._compact(Compacted(entry.stubs))
        cleared.settled, cleared.settled_before = earlier, earlier[0] if earlier else None
        for at, message in reversed(list(enumerate(self.messages))):
            if isinstance(message, Results) and all(result.call_id in cleared.ids for result in message.results):
                cleared.settled = at, self.tokens.size - sum(self.tokens.by_message[at + 1 :])
                break

    def _compact(self, entry: Compacted) -> None:
        def stubbed(result: ToolResult) -> ToolResult:
            stub = entry.stubs.get(result.call_id)
            return result if stub is None else replace(result, parts=(Text(stub),))

        def with_stubs(message: Message) -> Message:
            if isinstance(message, Results) and any(result.call_id in entry.stubs for result in message.results):
                return Results(tuple(map(stubbed, message.results)), is_partial=True)
            return message

        messages = list(map(with_stubs, self.messages))
        summary = [Note(entry.summary)] if entry.summary else []
        self._cut([*(messages[at] for at in entry.kept), *summary, *messages[entry.dropped :]])

    def _cut(self, messages: Iterable[Message]) -> None:
        """Go on with these messages. Those that stay the same objects are not measured, or encoded, again."""
        after = [
            replace(message, before_cut=True) if isinstance(message, Reply) and not message.before_cut else message
            for message in messages
        ]
        known = dict(zip(map(id, self.messages), self.tokens.by_message, strict=True))
        self.messages = after
        self.setup = replace(self.setup, tools=tuple(self.offered.values()))
        self.memo, self.tool_changes = {}, {}
        self.cleared.settled = self.cleared.settled_before = None
        self.tokens.restart(
            sum(map(tool_size, self.setup.tools)) + text_size(self.setup.system or ""),
            [known.get(id(message)) or message_size(message) for message in after],
        )
