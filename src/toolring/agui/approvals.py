"""Approvals as AG-UI interrupts, and a client's answers to them as decisions.

An interrupt has its pending call's id, which names one question. A call that is asked about again has a new one, so a
yes that is sent twice cannot answer the second question.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping, Sequence

from .._util.jsontext import Json, dumps
from ..entries import ApprovalAsked, Decided
from ..entries.pending import Decision, PendingCall
from ..errors import ConfigError, SessionBusy
from ..session import Session
from .history import current_entries, open_calls
from .request import Resume, answer_of

ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}
PATIENCE_SECONDS = 5  # How long a request with answers waits for another one to start its run.


def open_questions(session: Session) -> dict[str, PendingCall]:
    """The calls that the client has to answer, by interrupt id. Those that wait for a result are the service's."""
    return {call.id: call for call in session.pending if call.kind == "approval"}


def _answered_questions(session: Session) -> dict[str, tuple[int, Decided]]:
    """The stored decisions with their positions, by interrupt id."""
    latest: dict[str, str] = {}
    answered: dict[str, tuple[int, Decided]] = {}
    for position, entry in current_entries(session):
        if isinstance(entry, ApprovalAsked):
            latest[entry.call.id] = entry.id
        elif isinstance(entry, Decided) and entry.call_id in latest:
            answered[latest[entry.call_id]] = position, entry
    reopened = open_questions(session)  # A forked session needs its own approval.
    return {id: stored for id, stored in answered.items() if id not in reopened}


def interrupts(session: Session) -> list[Json]:
    found, own = [], open_calls(session)
    for call in open_questions(session).values():
        warning = " An equal call may already have taken effect." if call.repeat else ""
        # A child agent's calls are not streamed, so the client has no call to which its question could be bound.
        is_own = call.call_id in own
        found.append(
            {
                "id": call.id,
                **({"reason": "tool_call", "toolCallId": call.call_id} if is_own else {"reason": "confirmation"}),
                "message": f"Run {call.name} with {dumps(call.arguments)}?{warning}",
                "responseSchema": ANSWER_SCHEMA,
                "metadata": {"name": call.name, "arguments": call.arguments, "preview": call.preview},
            }
        )
    return found


def answered_at(session: Session, resume: Sequence[Resume]) -> int | None:
    """The position of the last of these answers. None: not all of them are stored."""
    answered, positions = _answered_questions(session), []
    for entry in resume:
        stored = answered.get(entry.interrupt_id)
        if stored is None or stored[1].approved != answer_of(entry).approved:
            return None
        positions.append(stored[0])
    return max(positions)


def new_decisions(session: Session, resume: Sequence[Resume], may_approve: bool) -> dict[str, Decision]:
    """Check a request's answers against the session. One that is already stored there is left out."""
    waiting = open_questions(session)
    verdicts = {id: stored.approved for id, (_, stored) in _answered_questions(session).items()}
    decisions: dict[str, Decision] = {}
    for entry in resume:
        answer, id = answer_of(entry), entry.interrupt_id
        if id in verdicts:
            if verdicts[id] != answer.approved:
                raise _has_another_answer(id)
        elif id not in waiting:
            raise ConfigError(f"No interrupt {id!r:.100} is open.")
        elif answer.approved and not may_approve:
            raise ConfigError("This user may refuse a call, but not approve one.")
        else:
            verdicts[id], decisions[id] = answer.approved, Decision(answer.approved, answer.reason)
    if decisions and (missing := [id for id in waiting if id not in decisions]):
        raise ConfigError(f"resume must answer every open interrupt. It lacks {', '.join(missing)}.")
    return decisions


async def store_decisions(session: Session, decisions: Mapping[str, Decision]) -> None:
    """Store what `new_decisions` gave. A session lets a decision be changed, but a client may only give the first."""
    questions, checked = open_questions(session), len(session.entries)
    for id, decision in decisions.items():
        await _decide(session, id, decision)
        call_id = questions[id].call_id
        *earlier, _ = (e for e in session.entries[checked:] if isinstance(e, Decided) and e.call_id == call_id)
        if earlier:  # Staff decided after the check, so their decision is put back.
            theirs = earlier[-1]
            await _decide(
                session, id, Decision(theirs.approved, theirs.reason, theirs.arguments, theirs.always, theirs.by)
            )
            if theirs.approved != decision.approved:
                raise _has_another_answer(id)


async def _decide(session: Session, id: str, decision: Decision) -> None:
    if decision.approved:
        await session.aapprove(id, arguments=decision.arguments, always=decision.always, by=decision.by)
    else:
        await session.adeny(id, decision.reason, by=decision.by)


def _has_another_answer(id: str) -> ConfigError:
    return ConfigError(f"The interrupt {id!r} already has another answer.")


@contextlib.asynccontextmanager
async def one_resume_at_a_time(session: Session) -> AsyncIterator[None]:
    """In any process. The next request then finds this one's answers stored, and its run begun."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    async with contextlib.AsyncExitStack() as held:
        while True:
            try:
                # No session has this name, since an id is printable.
                await held.enter_async_context(session.store.claim(f"{session.id}\nresume"))
                break
            except SessionBusy:
                if time.monotonic() > deadline:
                    raise SessionBusy(f"Another request is answering session {session.id}.") from None
                await asyncio.sleep(0.02)
        yield
