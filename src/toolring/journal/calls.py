"""The view of a journal that says how far each call has come, and what it waits for."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .._util.jsontext import Json, fingerprint
from ..entries import (
    Answered,
    ApprovalAsked,
    CallDeferred,
    CallRefused,
    CallRevised,
    CallStarted,
    Decided,
    Entry,
    Forked,
    LateResult,
    StepClosed,
    Stopped,
)
from ..entries.pending import PendingCall
from ..messages import Call, Reply, ToolResult, ToolSpec


@dataclass(slots=True, eq=False)
class OpenCall:
    """How far one call has come."""

    call: Call
    callers: tuple["OpenCall", ...]  # The calls that its agent works for, outermost first.
    offered: dict[str, ToolSpec]  # The tools of its agent.
    rounds: int = 0  # How often it has been asked about, before a revision too.
    asked: ApprovalAsked | None = None
    decision: Decided | None = None
    cancelled: bool = False  # A run was cancelled while it was open, and nobody has decided on it since.
    started: CallStarted | None = None
    deferred: CallDeferred | None = None
    answer: Answered | None = None
    result: ToolResult | None = None
    revisions: tuple[CallRevised, ...] = ()
    children: dict[int, "Calls"] = field(default_factory=dict)  # Those of the agents that work on it, by number.
    ran_in_children: list[tuple[Call, ToolResult]] = field(default_factory=list)  # At any depth, in order.

    @property
    def pending(self) -> PendingCall | None:
        """The question that it waits on, if any."""
        if self.deferred:
            return None if self.answer else self.deferred.pending
        return self.asked.pending if self.asked and not (self.decision or self.answer or self.result) else None

    @property
    def edit(self) -> Json | None:
        """The arguments that a reviewer gave in place of the model's."""
        if self.decision and self.decision.arguments is not None:
            return self.decision.arguments
        return self.asked.edit if self.asked else None

    @property
    def is_an_agents(self) -> bool:
        """Whether its tool is a child agent. Such a call has no effect of its own: the child's calls speak for it."""
        return bool(self.started and self.started.undoable and self.children)

    @property
    def takes_an_answer(self) -> bool:
        """A tool may have handed its work off even if it has not said so: it is still running, timed out or died."""
        if self.answer or not self.started or self.is_an_agents:
            return False
        return self.result is None or self.result.under_way or self.result.unknown

    def tool_path(self, name: str) -> tuple[str, ...]:
        """Tells a tool from one of the same name that another agent has."""
        return (*(caller.call.name for caller in self.callers), name)


class UnknownOutcomes:
    """The calls of this turn whose outcome is unknown, whichever agent made them. An equal call needs approval."""

    def __init__(self) -> None:
        self._all: set[str] = set()
        self._unseen: set[str] = set()  # Those that the model has not been told of.
        self.calls: dict[str, Call] = {}  # By id, as they ran, until the real result comes.
        self._seen_ids: set[str] = set()

    def add(self, asked: Call, started: CallStarted) -> None:
        self.calls[asked.id] = started.call
        self._all |= (marks := self._marks(asked, started.fingerprint))
        self._unseen |= marks

    def includes(self, asked: Call, key: str) -> bool:
        return bool(self._all and self._all & self._marks(asked, key))

    def mark_seen(self) -> None:
        self._unseen, self._seen_ids = set(), set(self.calls)

    def begin_turn(self) -> None:
        """A prompt that follows a crash begins the turn in which the model learns of it."""
        self._all = set(self._unseen)
        self.calls = {id: call for id, call in self.calls.items() if id not in self._seen_ids}

    @staticmethod
    def _marks(asked: Call, key: str) -> set[str]:
        """A call both as it ran and as it was asked for, since a hook may change it differently each time."""
        return {key, fingerprint([asked.name, asked.arguments])}


@dataclass(slots=True)
class SessionCalls:
    """What all the agents of a session share."""

    by_id: dict[str, OpenCall] = field(default_factory=dict)  # Of the step that is open.
    waiting: set[str] = field(default_factory=set)  # The ids of those among them that hold the step up.
    late: dict[str, OpenCall] = field(default_factory=dict)  # The model went on without their real results.
    always: dict[tuple[str, ...], Decided] = field(default_factory=dict)  # By `OpenCall.tool_path`.
    unknown: UnknownOutcomes = field(default_factory=UnknownOutcomes)

    def find(self, call_id: str) -> OpenCall | None:
        return self.late.get(call_id) or self.by_id.get(call_id)

    def note_change(self, state: OpenCall) -> None:
        (self.waiting.add if state.result is None and state.pending else self.waiting.discard)(state.call.id)


class Calls:
    """One agent's calls."""

    def __init__(self, shared: SessionCalls, callers: tuple[OpenCall, ...]) -> None:
        self.shared = shared
        self.callers = callers  # The calls that this agent works for, outermost first. The session's own has none.
        self.open: dict[str, OpenCall] = {}  # By id, in the order of the calls, until the step is closed.
        self.results: dict[str, ToolResult] = {}  # Untrimmed.
        self.successes: dict[str, tuple[float, ToolResult]] = {}  # The latest, with its time, by fingerprint.

    @property
    def blocking(self) -> list[PendingCall]:
        """The questions that keep this step open, those of child agents included."""
        return [question for state in self.unfinished() if (question := state.pending)]

    @property
    def pending(self) -> list[PendingCall]:
        late = () if self.callers else self.shared.late.values()
        return [*self.blocking, *(question for state in late if (question := state.pending))]

    @property
    def unknown(self) -> list[Call]:
        """The turn's calls that may or may not have taken effect. Ask this only when none is running."""
        cut_off = (state for state in self.unfinished() if state.takes_an_answer and not state.deferred)
        return [*self.shared.unknown.calls.values(), *(state.started.call for state in cut_off if state.started)]

    def unfinished(self) -> Iterator[OpenCall]:
        """The calls that have no result. Each is followed by those of the agents that work on it."""
        for state in self.open.values():
            if state.result is None:
                yield state
                for child in state.children.values():
                    yield from child.unfinished()

    def begin_step(self, reply: Reply, offered: dict[str, ToolSpec]) -> None:
        self.open = {call.id: OpenCall(call, self.callers, offered) for call in reply.calls}
        self.shared.by_id |= self.open
        if not self.callers:
            self.shared.unknown.mark_seen()

    def apply(self, entry: Entry) -> None:
        shared = self.shared
        match entry:
            case CallStarted():
                self.open[entry.call.id].started = entry
            case CallRefused():
                self.open[entry.call_id].started = None
            case ToolResult():
                self._finish(self.open[entry.call_id], entry)
            case StepClosed():
                self.open = {}
                if not self.callers:
                    shared.by_id.clear()
            case ApprovalAsked():
                state = shared.by_id[entry.call.id]
                state.asked, state.rounds, state.decision = entry, entry.round, None
                shared.note_change(state)
            case Decided():
                self._decide(shared.by_id[entry.call_id], entry)
            case CallDeferred():
                (state := shared.by_id[entry.call.id]).deferred = entry
                shared.note_change(state)
            case Answered() if answered := shared.find(entry.call_id):  # An answer outlives the undo of its call.
                answered.answer = entry
                shared.unknown.calls.pop(entry.call_id, None)
                shared.note_change(answered)
            case LateResult():
                self.results[entry.result.call_id] = entry.result
                shared.late.pop(entry.result.call_id, None)
            case CallRevised():
                old = self.open[entry.call.id]
                self._note_outcome(old, entry.result)
                state = OpenCall(entry.call, old.callers, old.offered, old.rounds)
                state.revisions, state.ran_in_children = (*old.revisions, entry), old.ran_in_children
                self.open[entry.call.id] = shared.by_id[entry.call.id] = state
            case Stopped("cancelled") if not self.callers:
                for state in self.unfinished():
                    state.cancelled = True
            case Forked():
                shared.always.clear()
                for state in self.unfinished():
                    if state.decision and state.decision.approved and not (state.deferred or state.answer):
                        state.decision = None  # One approval must not run a call in both sessions.
                        shared.note_change(state)

    def _decide(self, state: OpenCall, decision: Decided) -> None:
        path = state.tool_path((state.asked or state).call.name)
        if decision.always:
            self.shared.always[path] = decision
        elif state.decision and state.decision.always:  # The decision was changed.
            self.shared.always.pop(path, None)
        state.decision, state.cancelled = decision, False
        self.shared.note_change(state)

    def _finish(self, state: OpenCall, result: ToolResult) -> None:
        state.result = self.results[result.call_id] = result
        self.shared.waiting.discard(result.call_id)
        self._note_outcome(state, result)
        if result.under_way or (result.unknown and state.started and not state.is_an_agents):
            self.shared.late[result.call_id] = state
        elif state.started and not result.is_error and state.edit is None:
            self.successes[state.started.fingerprint] = state.started.at, result

    def _note_outcome(self, state: OpenCall, result: ToolResult) -> None:
        if not state.started or state.is_an_agents:
            return
        if result.unknown:
            self.shared.unknown.add(state.call, state.started)
        for caller in self.callers:
            caller.ran_in_children.append((state.started.call, result))
