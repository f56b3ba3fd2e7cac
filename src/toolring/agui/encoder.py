"""Turns a journal's entries, and the deltas that come before them, into the events that one client lacks."""

from .._util.jsontext import Json, dumps
from ..entries import Accepted, ApprovalAsked, CallStarted, Entry, Redone, Steered, Undone, Wiped, unwrapped
from ..entries.shown import was_changed
from ..messages import Call, Prompt, Reply, ToolResult
from ..session import Session
from .cursor import Cursor
from .endings import Ending, last_event
from .history import Settled, history, message_id, result_fields, shown_text, subagents_at, thinking_id, thinking_of
from .subagents import Announcer, attributed

PROTOCOL_VERSION = "1.0"

# After these the client is sent the whole history. A prompt is one, since the client has it under an id of its own.
Rewrite = Prompt | Undone | Redone | Wiped


class Encoder:
    """Each method adds events, and `take` hands them over.

    The stream is a whole AG-UI run even if it begins in the middle of a message: that message is opened again.
    """

    def __init__(self, session: Session, run: Json, cursor: Cursor | None) -> None:
        """`run` has the `threadId` and `runId`. With no `cursor`, the client is first sent the history."""
        self._session, self._run = session, run
        self._frames: list[str] = []
        self._open: str | None = None  # The role of the message that has a start and no end yet.
        self._pieces: list[tuple[str, str]] = []  # The deltas of the reply in progress, each with its role.
        self._announcer = Announcer()
        self._attribution: Json = {}  # That of the entry which is being sent.
        started = {"type": "RUN_STARTED", **run, "protocolVersion": PROTOCOL_VERSION}
        if cursor and cursor.position <= len(session.entries):
            self._cursor = cursor
            self._send(started)
            self._subagents = subagents_at(session, cursor.position)
            self._announce_subagents()
        else:
            self._cursor = Cursor(0)
            self._frames.append(f"data: {dumps(started)}\n\n")  # With no id, since the client has nothing yet.
            self.snapshot(len(session.entries))

    def take(self) -> bytes:
        frames, self._frames = self._frames, []
        return "".join(frames).encode()

    def snapshot(self, end: int) -> None:
        """Replace the client's messages, and so its draft, with the history up to a position."""
        self._close()
        messages, drafted = history(self._session, end), thinking_id(self._cursor.position)
        if self._cursor.thinking.length and all(message["role"] != "reasoning" for message in messages):
            # A client keeps its own reasoning messages unless the snapshot has some.
            messages.append({"id": drafted, "role": "reasoning", "content": ""})
        self._move_to(end)
        self._send({"type": "MESSAGES_SNAPSHOT", "messages": messages})
        self._subagents = subagents_at(self._session, end)
        self._announce_subagents()

    def entries(self, end: int) -> None:
        """Bring the client up to a position."""
        entries = self._session.entries
        rewrites = [at for at in range(self._cursor.position, end) if isinstance(entries[at], Rewrite)]
        if rewrites:
            self.snapshot(rewrites[-1] + 1)
        while self._cursor.position < end:
            self._entry(entries[self._cursor.position])

    def delta(self, position: int, role: str, piece: str) -> None:
        """A piece of the reply that is to be stored at `position`. Its role is "assistant" or "reasoning"."""
        self.entries(position)
        if position != self._cursor.position:
            return
        self._pieces.append((role, piece))
        unseen = (self._cursor.thinking if role == "reasoning" else self._cursor.text).unseen(piece)
        if unseen is not None:
            self._content(role, unseen)
            return
        pieces = self._pieces
        self.snapshot(position)
        for earlier in pieces:
            self.delta(position, *earlier)

    def retrying(self, position: int) -> None:
        """The deltas for `position` so far are void."""
        cursor = self._cursor
        if position != cursor.position:
            return
        if cursor.has_draft and cursor.thinking.is_confirmed and cursor.text.is_confirmed:
            self.snapshot(position)
        else:  # A client that has reconnected may hold the text of a later attempt.
            self._pieces = []
            cursor.thinking.rewind()
            cursor.text.rewind()

    def finish(self, ending: Ending) -> None:
        self.entries(len(self._session.entries))
        if self._cursor.has_draft:
            self.snapshot(self._cursor.position)
        last = last_event(self._session, ending, self._run)
        for event in self._announcer.suspend(last.get("outcome", {}).get("interrupts", [])):
            self._send(event)
        self._send(last)

    def refuse(self, code: str, message: str) -> None:
        """End a stream for which nothing was run."""
        self._send({"type": "RUN_ERROR", "code": code, "message": message})

    def _announce_subagents(self) -> None:
        for event in self._announcer.changes(self._subagents):
            self._send(event)

    def _entry(self, stored: Entry) -> None:
        cursor, after = self._cursor, self._cursor.position + 1
        self._subagents.take_in(stored)
        self._announce_subagents()
        entry, subagent = self._subagents.visible(stored)
        said = entry.prompt if isinstance(entry, Steered) else None
        thinking = thinking_of(entry) if isinstance(entry, Reply) else ""
        text = entry.text if isinstance(entry, Reply | Accepted) else shown_text(said) if said else ""
        if self._changes_call(unwrapped(stored)) or not (cursor.thinking.begins(thinking) and cursor.text.begins(text)):
            self.snapshot(after)
            return
        self._attribution = attributed(subagent)
        self._content("reasoning", thinking[cursor.thinking.length :])
        self._content("user" if said else "assistant", text[cursor.text.length :])
        self._close()
        if isinstance(entry, Reply):
            for call in entry.calls[cursor.calls :]:
                self._call(call)
        self._move_to(after)
        if isinstance(entry, ToolResult):
            self._send({"type": "TOOL_CALL_RESULT", "messageId": message_id(cursor.position), **result_fields(entry)})
        self._attribution = {}

    def _changes_call(self, entry: Entry) -> bool:
        """Whether a call that the client has was changed. Only a snapshot can take arguments back."""
        if not (isinstance(entry, Settled) and entry.call.id in self._subagents.calls):
            return False
        for position in reversed(range(self._cursor.position)):
            match earlier := unwrapped(self._session.entries[position]):
                case Reply() if any(call.id == entry.call.id for call in earlier.calls):
                    return any(was_changed(call, entry.call) for call in earlier.calls if call.id == entry.call.id)
                case ApprovalAsked() | CallStarted() if earlier.call.id == entry.call.id:
                    return was_changed(earlier.call, entry.call)
        return False

    def _call(self, call: Call) -> None:
        named, parent = {"toolCallId": call.id}, message_id(self._cursor.position)
        self._send({"type": "TOOL_CALL_START", **named, "toolCallName": call.name, "parentMessageId": parent})
        self._cursor.calls += 1
        self._send({"type": "TOOL_CALL_ARGS", **named, "delta": dumps(call.arguments)})
        self._send({"type": "TOOL_CALL_END", **named})

    def _content(self, role: str, piece: str) -> None:
        if not piece:
            return
        is_thinking = role == "reasoning"
        kind = "REASONING_MESSAGE" if is_thinking else "TEXT_MESSAGE"
        named = {"messageId": (thinking_id if is_thinking else message_id)(self._cursor.position)}
        if self._open != role:
            self._close()
            self._open = role
            if is_thinking:
                self._send({"type": "REASONING_START", **named})
            self._send({"type": f"{kind}_START", **named, "role": role})
        (self._cursor.thinking if is_thinking else self._cursor.text).mark_sent(piece)
        self._send({"type": f"{kind}_CONTENT", **named, "delta": piece})

    def _close(self) -> None:
        if self._open == "reasoning":
            for kind in ("REASONING_MESSAGE_END", "REASONING_END"):
                self._send({"type": kind, "messageId": thinking_id(self._cursor.position)})
        elif self._open:
            self._send({"type": "TEXT_MESSAGE_END", "messageId": message_id(self._cursor.position)})
        self._open = None

    def _move_to(self, position: int) -> None:
        self._cursor, self._pieces = Cursor(position), []

    def _send(self, event: Json) -> None:
        self._frames.append(f"id: {self._cursor}\ndata: {dumps(event | self._attribution)}\n\n")
