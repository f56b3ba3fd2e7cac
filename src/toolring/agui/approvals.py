"""Approvals as AG-UI interrupts, and a client's answers to them as decisions."""

from collections.abc import Sequence

from .._util.jsontext import Json, clean, dumps
from ..entries import ApprovalAsked, Decided
from ..errors import ConfigError
from ..journal.journal import Journal
from .history import current_entries
from .request import Resume, answer_of

ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}


def _questions(journal: Journal) -> tuple[dict[str, ApprovalAsked], dict[str, Decided]]:
    """The open questions, and the answers to earlier ones, by interrupt id.

    The id names the question and not only the call. A call may be asked about again, with other arguments or after a
    crash, and a yes that is sent twice must not answer the second question.
    """
    latest: dict[str, str] = {}
    answered: dict[str, Decided] = {}
    for position, entry in current_entries(journal):
        if isinstance(entry, ApprovalAsked):
            latest[entry.call.id] = f"{entry.call.id}@{position}"
        elif isinstance(entry, Decided) and entry.call_id in latest:
            answered[latest[entry.call_id]] = entry
    waiting = [s.asked for s in journal.conversation.calls.unfinished() if s.asked and s.pending and not s.deferred]
    return {latest[asked.call.id]: asked for asked in waiting}, answered


def interrupts(journal: Journal) -> list[Json]:
    found = []
    for interrupt_id, asked in _questions(journal)[0].items():
        call = asked.call
        warning = " An equal call may already have taken effect." if asked.repeat else ""
        # A child agent's calls are not streamed, so the client has no call to which its question could be bound.
        is_own = call.id in journal.conversation.calls.open
        found.append(
            {
                "id": interrupt_id,
                **({"reason": "tool_call", "toolCallId": call.id} if is_own else {"reason": "confirmation"}),
                "message": f"Run {call.name} with {dumps(call.arguments)}?{warning}",
                "responseSchema": ANSWER_SCHEMA,
                "metadata": {"name": call.name, "arguments": call.arguments, "preview": asked.preview},
            }
        )
    return found


def answered_at(journal: Journal, resume: Sequence[Resume]) -> int | None:
    """The position of the last of these answers. None: not all of them are stored."""
    waiting, answered = _questions(journal)
    stored = set()
    for entry in resume:
        earlier = None if entry.interrupt_id in waiting else answered.get(entry.interrupt_id)
        if earlier is None or earlier.approved != answer_of(entry).approved:
            return None
        stored.add(id(earlier))
    return max(position for position, entry in enumerate(journal.entries) if id(entry) in stored)


def new_decisions(journal: Journal, resume: Sequence[Resume], may_approve: bool) -> list[Decided]:
    """Check a request's answers against the journal. One that is already stored there is left out."""
    waiting, answered = _questions(journal)
    decisions: dict[str, Decided] = {}
    for entry in resume:
        answer, interrupt_id = answer_of(entry), entry.interrupt_id
        if earlier := decisions.get(interrupt_id) or (interrupt_id not in waiting and answered.get(interrupt_id)):
            if earlier.approved != answer.approved:
                raise ConfigError(f"The interrupt {interrupt_id!r} already has another answer.")
        elif interrupt_id not in waiting:
            raise ConfigError(f"No interrupt {interrupt_id!r:.100} is open.")
        elif answer.approved and not may_approve:
            raise ConfigError("This user may refuse a call, but not approve one.")
        else:
            decisions[interrupt_id] = Decided(waiting[interrupt_id].call.id, answer.approved, clean(answer.reason))
    if decisions and (missing := [interrupt_id for interrupt_id in waiting if interrupt_id not in decisions]):
        raise ConfigError(f"resume must answer every open interrupt. It lacks {', '.join(missing)}.")
    return list(decisions.values())
