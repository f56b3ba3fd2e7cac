"""A call that waits, as the person or program that must answer it sees it."""

from dataclasses import dataclass

from ..messages import Call


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class PendingCall(Call):
    """Its `id` names one question: a call that is asked about again has a new one."""

    call_id: str  # The id of the call in the conversation.
    preview: str = ""  # What it would change, such as a diff.

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Call):
            return NotImplemented
        return (self.id, self.name, self.arguments) == (other.id, other.name, other.arguments)
