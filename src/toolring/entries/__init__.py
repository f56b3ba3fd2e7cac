"""The journal's entries: everything that can happen in a session, as plain values.

Their fields are the stored format, and journal/format.py pins their stored names. After a *cut*, the model's earlier
thinking is no longer sent.
"""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._util.jsontext import Json
from ..messages import (
    STANDARD,
    Call,
    Note,
    Part,
    Price,
    Prompt,
    Reply,
    Stop,
    Terms,
    ToolResult,
    ToolsChanged,
    ToolSpec,
    Usage,
)
from .changes import Change, DiskChanged
from .pending import PendingCall

# The `source` of a reply that a watched program put into its history. No request was seen for it, so it is not billed.
SUPPLIED = "program"
ABANDONED = "abandoned"  # The `purpose` of a batched request whose session went on without its reply.
DEFAULT_MAX_STEPS = 20  # For a turn whose agent and `TurnLimits` give none.


@dataclass(frozen=True, slots=True)
class Setup:
    """The system prompt and the tool list from here on. A change to either is a cut."""

    system: str | None = None
    tools: tuple[ToolSpec, ...] = ()
    added: int = 0  # The characters at the end of `system` that are not the agent's own, such as MCP instructions.

    @property
    def own_system(self) -> str:
        return (self.system or "")[: -self.added or None]


@dataclass(frozen=True, slots=True)
class TurnLimits:
    """What was given to `run` for this turn, and holds for all of its runs."""

    max_steps: int | None = None
    max_cost: float | None = None
    tool_choice: str | None = None  # "auto", "required", "none" or a tool's name.
    has_context: bool = False  # A run of the turn was given a `context`, which cannot be stored.


@dataclass(frozen=True, slots=True)
class Steered:
    """Text that the user sent from outside the run. It is a message within the turn, and begins no new one."""

    prompt: Prompt
    inbox_id: str  # Names the message in the store's inbox, so that it is delivered only once.


@dataclass(frozen=True, slots=True)
class Cut:
    """Earlier thinking is no longer sent."""

    reason: str
    images: bool = False  # Earlier images give way to a note, too.


@dataclass(frozen=True, slots=True)
class ToolLoaded:
    """The model asked for a tool that is kept on demand, and is offered it from here on."""

    name: str


@dataclass(frozen=True, slots=True)
class Compacted:
    """A cut that makes room. The first `dropped` messages give way to those `kept` and then the summary."""

    stubs: dict[str, str]  # The text sent in place of results from here on, by call id.
    summary: str | None = None
    dropped: int = 0
    kept: tuple[int, ...] = ()  # Indexes of messages.
    held: bool = False  # The summary is for the model alone, since it may repeat what `check_output` rejected.


@dataclass(frozen=True, slots=True)
class Cleared:
    """A cut that saves money: old results give way to stubs."""

    stubs: dict[str, str]  # The text sent in place of results from here on, by call id.


@dataclass(frozen=True, slots=True)
class Spent:
    """A request that is no step of this session: a summary, a child agent's, or one that was cancelled or failed."""

    purpose: str  # "summary", "cancelled" (before any text), "failed", "abandoned", or a tool's name.
    model: str
    usage: Usage | None
    price: Price | None = None
    call_id: str | None = None  # The call in which a child agent made it.
    at: float = field(default_factory=time.time, compare=False)
    source: str = ""  # As in `Reply`. It names the host, on which the price depends.
    cost: float | None = None
    terms: Terms = STANDARD
    is_partial: bool = False  # The response ended before its last count, so more than `usage` may have been billed.

    @classmethod
    def of(cls, purpose: str, charge: "Reply | Spent", call_id: str | None = None) -> "Spent":
        paid = charge.at, charge.source, charge.cost, charge.terms, isinstance(charge, Spent) and charge.is_partial
        return cls(purpose, charge.model, charge.usage, charge.price, call_id, *paid)


@dataclass(frozen=True, slots=True)
class Batched:
    """Written before a request is sent in a batch, with all that a later process needs to find that batch."""

    request: str  # Its `custom_id` in the batch: our name for the batch, a hyphen, and its place.
    size: int  # How many requests the batch has.
    after: str  # The id of the account's newest batch before it, where batches have no metadata.
    address: str
    model: str
    price: Price | None = None
    summary: str = ""  # If it asks for a summary, a digest of the text. Otherwise it is a step's.

    @property
    def batch(self) -> str:
        return self.request.rpartition("-")[0]


@dataclass(frozen=True, slots=True)
class BatchSent:
    """The provider has taken the batch of this request, and given it this id."""

    request: str
    batch_id: str


@dataclass(frozen=True, slots=True)
class BatchSettled:
    """Nothing more is to come of this request. If it was billed, its `Reply` or `Spent` was written with this."""

    request: str


@dataclass(frozen=True, slots=True)
class RequestSeen:
    """How another program's request, whose reply follows, differed from the one before it."""

    cause: str | None = None  # "tools", "system", "messages" or "settings". None: it only grew.
    place: str = ""  # The first difference, in words.
    has_marks: bool | None = None  # Whether it asked for caching. None: its wire needs no marks.


@dataclass(frozen=True, slots=True)
class ApprovalAsked:
    """This call, with exactly these arguments, waits for a decision."""

    call: Call
    preview: str = ""  # What it would change, such as a diff.
    repeat: bool = False  # An equal call in this turn has an unknown outcome.
    basis: str = ""  # A digest of what the preview was made from. If that changes, the user is asked again.
    round: int = 1  # How often the call has been asked about, this time included.
    note: str = ""  # Why it is asked about again.
    edit: Json | None = None  # A reviewer's earlier arguments, from which a hook made these.
    at: float | None = field(default=None, compare=False)
    folder: str = ""  # The real folder that it would change, if it is a file tool's.

    @property
    def id(self) -> str:
        """Names this question alone, so that an answer to an earlier one cannot count for it."""
        return self.call.id if self.round == 1 else f"{self.call.id}@{self.round}"

    @property
    def pending(self) -> PendingCall:
        id, name, arguments = self.call.id, self.call.name, copy.deepcopy(self.call.arguments)
        return PendingCall(
            self.id, name, arguments, call_id=id, preview=self.preview, note=self.note, repeat=self.repeat
        )


@dataclass(frozen=True, slots=True)
class Decided:
    """The answer to the latest `ApprovalAsked` of this call."""

    call_id: str
    approved: bool
    reason: str = ""
    arguments: Json | None = None  # The reviewer's, in place of those that were asked about.
    always: bool = False  # It covers this tool for the rest of the session.
    by: str | None = None
    at: float | None = field(default=None, compare=False)
    others_wait: bool = field(default=False, compare=False)  # So that a store need not read the journal to know.


@dataclass(frozen=True, slots=True)
class CallStarted:
    """Written before the tool runs, with the arguments that it is given."""

    call: Call
    fingerprint: str  # Equal for calls that mean the same.
    undoable: bool = False  # It changes nothing but what its `Change` entries record.
    at: float = field(default_factory=time.time, compare=False)


@dataclass(frozen=True, slots=True)
class CallRefused:
    """Its server wanted a login and did not run it. The call is as it was before it started, and keeps its approval."""

    call_id: str


@dataclass(frozen=True, slots=True)
class ServerFailed:
    """An MCP server could not be reached in this run. A `Note` tells the model."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class CallDeferred:
    """The tool has done its part and never runs again. The call waits for a result from outside."""

    call: Call
    note: str = ""
    has_own_hook: bool = False  # It is a child agent's, whose `after_tool` must see the result before any model does.
    at: float | None = field(default=None, compare=False)

    @property
    def pending(self) -> PendingCall:
        id, name, arguments = self.call.id, self.call.name, copy.deepcopy(self.call.arguments)
        return PendingCall(id, name, arguments, call_id=id, kind="result", note=self.note)


@dataclass(frozen=True, slots=True)
class Answered:
    """The result of a deferred call, as it came from outside. The next run makes the call's result of it.

    `Undone` does not take it back.
    """

    call_id: str
    parts: tuple[Part, ...]
    is_error: bool = False
    at: float | None = field(default=None, compare=False)
    others_wait: bool = field(default=False, compare=False)  # As in `Decided`.


@dataclass(frozen=True, slots=True)
class LateResult:
    """The result of a deferred call that the conversation went on without.

    The model is told it in the text `sent`.
    """

    result: ToolResult
    sent: str


@dataclass(frozen=True, slots=True)
class CallRevised:
    """`after_tool` set this result aside, and asked for another call in its place."""

    call: Call
    result: ToolResult


@dataclass(frozen=True, slots=True)
class StepClosed:
    """Every call has its result. `trimmed` holds the text sent in place of the long ones, by call id."""

    trimmed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Accepted:
    """The answer in the held reply before this entry has passed its check, and may be shown."""

    text: str


@dataclass(frozen=True, slots=True)
class Stopped:
    """A run ended."""

    stop: Stop


@dataclass(frozen=True, slots=True)
class Interrupted:
    """A run ended where a request was next, with no `Stopped` or `Failed`. After a kill, the next run writes this."""

    during_request: bool  # That request may have been sent, and billed.


@dataclass(frozen=True, slots=True)
class Submitted:
    """A run was handed to workers. The one that takes it up adds the prompt to the conversation."""

    run: str
    workflow: str
    prompt: Prompt | None = None
    limits: TurnLimits | None = None


@dataclass(frozen=True, slots=True)
class Failed:
    """A run ended with this error."""

    error: str  # The name of its class.
    message: str
    status: int | None = None
    server: str = ""  # The MCP server that wants a login.


@dataclass(frozen=True, slots=True)
class Remembered:
    """What was given to `Session.remember`, such as the flags with which the command line goes on."""

    settings: Json


@dataclass(frozen=True, slots=True)
class Labelled:
    """All of the session's labels from here on. Undo and wipe leave them."""

    labels: dict[str, str]


@dataclass(frozen=True, slots=True)
class Wiped:
    """The conversation and the virtual files start afresh. For undo, this is a turn of its own."""


@dataclass(frozen=True, slots=True)
class ByHand:
    """The changes to files that follow are the user's own. For undo, this is a turn of its own.

    If it interrupted a turn, an undo writes an `Undone` for each of the two.
    """

    what: str


@dataclass(frozen=True, slots=True)
class Undone:
    """The latest turn that still counts no longer does, but for its cost."""

    # One undo may write several of these. The last says how many, and what it did to real files, for a redo.
    count: int = 1
    files: tuple[DiskChanged, ...] | None = None  # None: that is not known.


@dataclass(frozen=True, slots=True)
class Redone:
    """What the latest `Undone` took back counts again."""


@dataclass(frozen=True, slots=True)
class Forked:
    """The entries before this one are a copy of another session's, which paid for them."""

    parent: str  # Empty: they came from `Session.load`.


@dataclass(frozen=True, slots=True)
class ChildEntry:
    """An entry of a child agent, which works on the call `call_id`.

    A child's approvals and its changes to files concern the whole session, so they are stored as they are. Each of
    its requests is followed by a `Spent`.
    """

    call_id: str
    entry: "Entry"
    number: int = 0  # 0: the tool is the agent. From 1: the agents that an ordinary tool asks in the course of a call.


Entry = (
    Setup
    | ToolsChanged
    | ToolLoaded
    | TurnLimits
    | Steered
    | Cut
    | Compacted
    | Cleared
    | Spent
    | Batched
    | BatchSent
    | BatchSettled
    | RequestSeen
    | Prompt
    | Note
    | Reply
    | Accepted
    | ApprovalAsked
    | Decided
    | CallStarted
    | CallRefused
    | ServerFailed
    | CallDeferred
    | Answered
    | LateResult
    | CallRevised
    | ToolResult
    | StepClosed
    | Change
    | Stopped
    | Interrupted
    | Submitted
    | Failed
    | Remembered
    | Labelled
    | Wiped
    | ByHand
    | Undone
    | Redone
    | Forked
    | ChildEntry
)
Charge = Reply | Spent  # A request that was paid for.


def labels_in(entries: Sequence[Entry]) -> dict[str, str]:
    return dict(next((entry.labels for entry in reversed(entries) if isinstance(entry, Labelled)), {}))


def unwrapped(entry: Entry) -> Entry:
    """The entry itself, whether it is the session's own or a child agent's."""
    return entry.entry if isinstance(entry, ChildEntry) else entry
