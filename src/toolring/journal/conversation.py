"""The view of a journal that the loop works from. Each entry updates it in constant time, except a cut."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .._util.jsontext import fingerprint
from ..entries import (
    Accepted,
    ApprovalAsked,
    CallRevised,
    CallStarted,
    Charge,
    ChildEntry,
    Cleared,
    Compacted,
    Cut,
    Decided,
    Entry,
    Forked,
    Setup,
    Spent,
    Steered,
    StepClosed,
    Stopped,
    ToolLoaded,
    TurnLimits,
)
from ..entries.changes import Change, VirtualFiles, apply_change
from ..entries.pending import PendingCall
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


@dataclass(slots=True)
class OpenCall:
    """How far one call of the latest reply has come."""

    call: Call
    asked: ApprovalAsked | None = None
    rounds: int = 0  # How often it has been asked about, before a revision too.
    decision: Decided | None = None
    cancelled: bool = False  # A run was cancelled while it was open, and nobody has decided on it since.
    started: CallStarted | None = None
    result: ToolResult | None = None
    revisions: tuple[CallRevised, ...] = ()
    children: dict[int, "Child"] = field(default_factory=dict)  # The agents that work on it, by number.
    ran_in_children: list[tuple[Call, ToolResult]] = field(default_factory=list)  # At any depth, in order.

    @property
    def is_pending(self) -> bool:
        return bool(self.asked and not self.decision and not self.result)


@dataclass(slots=True)
class Child:
    """A child agent's work so far. It is kept only until the step of its call is closed."""

    conversation: "Conversation"
    entries: list[Entry] = field(default_factory=list)


def as_sent(result: ToolResult, text: str | None) -> ToolResult:
    return result if text is None else replace(result, parts=(Text(text), *result.attachments))


class Doubts:
    """The calls of this turn whose outcome is unknown, whichever agent made them. An equal call needs approval."""

    def __init__(self) -> None:
        self._all: set[str] = set()
        self._unseen: set[str] = set()  # Those that the model has not been told of.

    def add(self, asked: Call, key: str) -> None:
        self._all |= (marks := self._marks(asked, key))
        self._unseen |= marks

    def includes(self, asked: Call, key: str) -> bool:
        return bool(self._all and self._all & self._marks(asked, key))

    def mark_seen(self) -> None:
        self._unseen = set()

    def begin_turn(self) -> None:
        """A prompt that follows a crash begins the turn in which the model learns of it."""
        self._all = set(self._unseen)

    @staticmethod
    def _marks(asked: Call, key: str) -> set[str]:
        """A call both as it ran and as it was asked for, since a hook may change it differently each time."""
        return {key, fingerprint([asked.name, asked.arguments])}


class Conversation:
    """One agent's side of a session. A child agent's shares the files and the doubts of its parent's."""

    def __init__(self, parent: "Conversation | None" = None, caller: OpenCall | None = None) -> None:
        # The calls that this agent works for, outermost first. The session's own agent has none.
        self.callers: tuple[OpenCall, ...] = (*parent.callers, caller) if parent and caller else ()
        self.files: VirtualFiles = parent.files if parent else VirtualFiles()
        self.doubts: Doubts = parent.doubts if parent else Doubts()
        self.owners: dict[str, Conversation] = parent.owners if parent else {}  # Of the open calls, by id.
        self.setup = Setup()  # As the requests declare it.
        self.offered: dict[str, ToolSpec] = {}  # Its tools, after `tool_changes`.
        self.tool_changes: dict[int, list[ToolsChanged]] = {}  # By the index of the reply that they go before.
        self.loaded: dict[str, None] = {}  # The names of tools on demand, in order.
        self.messages: list[Message] = []
        self.message_sizes: list[int] = []  # In tokens.
        self.last_reply: Reply | None = None
        # A reply that was cancelled half way. It joins `messages` if a prompt follows; a resumed run asks afresh.
        self.interrupted: Reply | None = None
        self.answer = ""  # The text of this turn's latest reply, with that of the paused ones that it resumes.
        self.answer_is_held = False  # No check has accepted it yet.
        self.open: dict[str, OpenCall] = {}  # By id, in the order of the calls, until the step is closed.
        self.results: dict[str, ToolResult] = {}  # Untrimmed.
        self.successes: dict[str, tuple[float, ToolResult]] = {}  # The latest, with its time, by fingerprint.
        self.replies_in_turn = 0
        self.turn_limits = TurnLimits()
        self.turn_charges: list[Charge] = []
        self.memo: dict[object, Any] = {}  # See Request.memo.
        self.lasting_memo: dict[object, Any] = {}  # See Request.lasting_memo.
        self.size = 0  # Our estimate of the next request, in tokens.
        self.setup_size = 0  # The part of it that the tools and the system prompt take.
        self.has_used_cache = False  # Some reply has reported tokens that were read from a cache or written to one.
        self.cleared: frozenset[str] = frozenset()  # The ids of the results that gave way to stubs to save money.
        self.cleared_size = 0  # The tokens that the next request is spared by that.
        # After a clearing: the index of the last message that later ones will leave as it is, and the size up to it.
        self.settled: tuple[int, int] | None = None
        self.settled_before: int | None = None  # That index for the clearing before, until a request has used it.
        self.read_back = 0  # The calls that have opened one of them again.
        self.measured_by: Reply | None = None  # The latest reply with usage, if no cut has followed it.
        self._measure = (1, 1)  # A request's tokens by the provider's count, and by our estimate.

    @property
    def next_tokens(self) -> int:
        """The size of the next request, from the provider's count of an earlier one where there is one."""
        counted, estimated = self._measure
        if self.measured_by:
            return max(counted + self.size - estimated, 1)
        return max(round(self.size * min(max(counted / estimated, 0.5), 3)), 1)

    @property
    def visible_messages(self) -> list[Message]:
        """The messages, and after them a reply that was interrupted."""
        return [*self.messages, self.interrupted] if self.interrupted else list(self.messages)

    @property
    def latest_text(self) -> str:
        """What the model has said last in this turn, even if it was interrupted. Nothing, if that is held."""
        if self.interrupted:
            return "" if self.interrupted.held else self.interrupted.text
        return "" if self.answer_is_held else self.answer

    @property
    def stable_prefixes(self) -> list[int]:
        """The indexes of the messages up to which a provider should keep the prompt, or look for it, in its cache."""
        return [at for at in (self.settled[0] if self.settled else None, self.settled_before) if at is not None]

    @property
    def has_images(self) -> bool:
        return any(without_images(message) is not message for message in self.messages)

    @property
    def waiting(self) -> list[ApprovalAsked]:
        """The questions that have no answer yet, those of child agents included."""
        return [state.asked for state in self.unanswered() if state.asked and state.is_pending]

    @property
    def pending(self) -> list[PendingCall]:
        return [
            PendingCall(asked.id, asked.call.name, asked.call.arguments, call_id=asked.call.id, preview=asked.preview)
            for asked in self.waiting
        ]

    def unanswered(self) -> Iterator[OpenCall]:
        """The calls that have no result. Each is followed by those of the agents that work on it."""
        for state in self.open.values():
            if state.result is None:
                yield state
                for child in state.children.values():
                    yield from child.conversation.unanswered()

    def find(self, call_id: str) -> OpenCall:
        """An open call of any agent in the session. Raises KeyError if there is none."""
        return self.owners[call_id].open[call_id]

    def child(self, call_id: str, number: int) -> Child:
        state = self.find(call_id)
        if number not in state.children:
            state.children[number] = Child(Conversation(self.owners[call_id], state))
        return state.children[number]

    def reads_back(self, call: Call) -> bool:
        """Whether the call opens a result that was cleared, or searches all results while some are."""
        opened = str(call.arguments.get("call_id"))
        is_cleared = opened in self.cleared if opened in self.results else bool(self.cleared)
        return call.name == RESULT_READER and is_cleared

    def bookmark(self) -> Callable[[], "Conversation"]:
        """A way back, in constant time, to the messages and setup as they are now. Files and results do not go back."""
        then, length = copy.copy(self), len(self.messages)

        def go_back() -> Conversation:
            del then.messages[length:], then.message_sizes[length:]
            return then

        return go_back

    def apply(self, entry: Entry) -> None:
        match entry:
            case Reply(interrupted=True):
                self.interrupted = entry
                self.turn_charges.append(entry)
            case Reply():
                self.interrupted = self.settled_before = None
                self.turn_charges.append(entry)
                if entry.usage:
                    self.has_used_cache |= bool(entry.usage.cache_read_tokens or entry.usage.cache_write_tokens)
                    self.measured_by, self._measure = (
                        entry,
                        (entry.context_tokens or entry.usage.input_tokens, max(self.size, 1)),
                    )
                self._add(entry)
                resumed = self.last_reply and self.last_reply.finish == "paused"
                self.answer = self.answer + entry.text if resumed else entry.text
                self.answer_is_held = entry.held or bool(resumed and self.answer_is_held)
                self.last_reply = entry
                self.open = {call.id: OpenCall(call) for call in entry.calls}
                self.owners |= dict.fromkeys(self.open, self)
                self.replies_in_turn += 1
                if self.cleared:
                    self.read_back += sum(map(self.reads_back, entry.calls))
                if not self.callers:
                    self.doubts.mark_seen()
            case Accepted():
                self.answer, self.answer_is_held = entry.text, False
            case CallStarted():
                self.open[entry.call.id].started = entry
            case ToolResult():
                self._answer(self.open[entry.call_id], entry)
            case StepClosed():
                sent = (as_sent(self.results[call_id], entry.trimmed.get(call_id)) for call_id in self.open)
                self._add(Results(tuple(sent), bool(entry.trimmed)))
                self.open = {}
                if not self.callers:
                    self.owners.clear()
            case Prompt():
                self._add_prompt(entry)
                self.replies_in_turn, self.answer, self.answer_is_held = 0, "", False
                self.turn_limits, self.turn_charges = TurnLimits(), []
                if not self.callers:
                    self.doubts.begin_turn()
            case Steered():
                self._add_prompt(entry.prompt)
            case TurnLimits():
                self.turn_limits = entry
            case Spent():
                self.turn_charges.append(entry)
            case Note():
                self._add(entry)
            case ApprovalAsked():
                state = self.find(entry.call.id)
                state.asked, state.rounds, state.decision = entry, entry.round, None
            case Decided():
                state = self.find(entry.call_id)
                state.decision, state.cancelled = entry, False
            case Stopped("cancelled") if not self.callers:
                for state in self.unanswered():
                    state.cancelled = True
            case ChildEntry():
                child = self.child(entry.call_id, entry.number)
                child.conversation.apply(entry.entry)
                child.entries.append(entry.entry)
            case CallRevised():
                state = self.open[entry.call.id]
                self._note_outcome(state, entry.result)
                self.open[entry.call.id] = OpenCall(
                    entry.call,
                    rounds=state.rounds,
                    revisions=(*state.revisions, entry),
                    ran_in_children=state.ran_in_children,
                )
            case Setup():
                self.setup, self.offered = entry, {tool.name: tool for tool in entry.tools}
                self._cut(self.messages)
            case ToolsChanged():
                kept = {name: tool for name, tool in self.offered.items() if name not in entry.removed}
                self.offered = kept | {tool.name: tool for tool in entry.added}
                self.tool_changes.setdefault(len(self.messages), []).append(entry)
                self.size += sum(map(tool_size, entry.added))
            case ToolLoaded():
                self.loaded[entry.name] = None
            case Cut():
                self._cut(map(without_images, self.messages) if entry.images else self.messages)
            case Compacted():
                self._compact(entry)
                if entry.summary:  # It would have replaced the cleared results anyway.
                    self.cleared_size = 0
            case Cleared():
                self._clear(entry)
            case Forked():
                for state in self.unanswered():
                    if state.decision and state.decision.approved:
                        state.decision = None  # One yes must not run a call in both sessions.
            case _ if isinstance(entry, Change):
                apply_change(self.files, entry)

    def _add_prompt(self, prompt: Prompt) -> None:
        if self.interrupted:
            self._add(self.interrupted)
            self.last_reply, self.interrupted = self.interrupted, None
        self._add(prompt)

    def _add(self, message: Message) -> None:
        if not isinstance(message, Reply) and (unsent := self.tool_changes.pop(len(self.messages), None)):
            self.tool_changes[len(self.messages) + 1] = unsent
        self.messages.append(message)
        self.message_sizes.append(size := message_size(message))
        self.size += size

    def _answer(self, state: OpenCall, result: ToolResult) -> None:
        state.result = self.results[result.call_id] = result
        self._note_outcome(state, result)
        if state.started and not result.is_error:
            self.successes[state.started.fingerprint] = state.started.at, result

    def _note_outcome(self, state: OpenCall, result: ToolResult) -> None:
        # A call that is a child agent has no effect of its own: the child's calls speak for it.
        if not state.started or (state.children and state.started.contained):
            return
        if result.unknown:
            self.doubts.add(state.call, state.started.fingerprint)
        for caller in self.callers:
            caller.ran_in_children.append((state.started.call, result))

    def _clear(self, entry: Cleared) -> None:
        sent = (result for message in self.messages if isinstance(message, Results) for result in message.results)
        before = sum(parts_size(result.parts) for result in sent if result.call_id in entry.stubs)
        self.cleared_size += before - sum(parts_size([Text(stub)]) for stub in entry.stubs.values())
        self.cleared = self.cleared.union(entry.stubs)
        earlier = self.settled
        self._compact(Compacted(entry.stubs))
        self.settled_before = earlier[0] if earlier else None
        for at, message in reversed(list(enumerate(self.messages))):
            if isinstance(message, Results) and all(result.call_id in self.cleared for result in message.results):
                self.settled = at, self.size - sum(self.message_sizes[at + 1 :])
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
        known = dict(zip(map(id, self.messages), self.message_sizes, strict=True))
        self.message_sizes = [known.get(id(message)) or message_size(message) for message in after]
        self.messages = after
        self.setup = replace(self.setup, tools=tuple(self.offered.values()))
        self.memo, self.tool_changes, self.measured_by = {}, {}, None
        self.settled = self.settled_before = None
        self.setup_size = sum(map(tool_size, self.setup.tools)) + text_size(self.setup.system or "")
        self.size = self.setup_size + sum(self.message_sizes)
