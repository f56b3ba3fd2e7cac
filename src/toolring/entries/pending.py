"""A call that waits, and a decision on one, as the person or program that answers sees them."""

from dataclasses import dataclass
from typing import Literal

from .._util.jsontext import Json
from ..messages import Call


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class PendingCall(Call):
    """A call that waits for a decision or a result.

    Its `id` names one question: a call that is asked about again has a new one.
    """

    call_id: str  # The id of the call in the conversation.
    kind: Literal["approval", "result"] = "approval"  # What it waits for.
    preview: str = ""  # What it would change, such as a diff.
    note: str = ""  # The text of its `Deferred`, or why it is asked about again.
    repeat: bool = False  # An equal call may already have taken effect.

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Call):
            return NotImplemented
        return (self.id, self.name, self.arguments) == (other.id, other.name, other.arguments)


@dataclass(frozen=True, slots=True)
class Decision:
    """What an `approver` may return, and a row of `Session.decisions`.

    Only a row has `call` and `at`.
    """

    approved: bool
    reason: str = ""
    arguments: Json | None = None  # Given: they replace the model's. In a row: those that were run, or refused.
    always: bool = False  # It covers this tool for the rest of the session.
    by: str | None = None
    call: Call | None = None  # As the model made it.
    at: float | None = None  # Unix time. A decision stored before format 3 has none.
