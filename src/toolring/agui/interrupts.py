"""Approvals and questions to the user as AG-UI interrupts, and a client's answers to them.

An interrupt has its pending call's id. A call that is asked about again has a new one, so a yes that is sent twice
cannot answer the second time of asking.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._util.jsontext import Json, dumps
from ..entries import Answered, ApprovalAsked, CallStarted, ChildEntry, Decided, Setup, unwrapped
from ..entries.pending import Decision, PendingCall
from ..entries.stored_form import is_stored_form
from ..errors import ConfigError
from ..messages import Call, Prompt, ToolResult, ToolsChanged
from ..schema.edits import fitted, is_edit
from ..session import Session
from ..values import parts_of
from .client_tools import Answer
from .history import current_entries, subagents_at
from .request import Resume, approval_of
from .subagents import attributed

APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "reason": {"type": "string"},
        "editedArgs": {"type": "object", "description": "All of the arguments, in place of the model's."},
    },
    "required": ["approved"],
    "additionalProperties": False,
}
UNANSWERED = Answer("The user did not answer.", is_error=True)


def _questions(session: Session) -> dict[str, str]:
    """The interrupt ids of the calls that are the user's to answer if they wait for a result, by call id.

    Those are the calls of a `Tool` with no function, the only kind that waits and has started nothing. A call that the
    conversation has gone on without is no longer asked.
    """
    ids: dict[str, str] = {}
    approved = set()  # The yes to such a call must not be taken for its result when it is delivered again.
    for entry in map(unwrapped, session.live_entries):
        if isinstance(entry, ApprovalAsked):
            approved.add(entry.call.id)
        elif isinstance(entry, CallStarted) and entry.undoable:
            ids[entry.call.id] = f"{entry.call.id}@result" if entry.call.id in approved else entry.call.id
        elif isinstance(entry, ToolResult) and entry.under_way:
            ids.pop(entry.call_id, None)
    return ids


def open_interrupts(session: Session) -> dict[str, PendingCall]:
    """The calls that the client has to answer in `resume`, by interrupt id."""
    questions = _questions(session)
    asked = ((call.id if call.kind == "approval" else questions.get(call.id), call) for call in session.pending)
    return {id: call for id, call in asked if id}


def interrupts(session: Session) -> list[Json]:
    shown = subagents_at(session, len(session.entries)).calls
    return [
        {
            "id": id,
            "toolCallId": call.call_id,
            **attributed(shown[call.call_id].subagent if call.call_id in shown else None),
            **(_approval(call) if call.kind == "approval" else _question(call)),
            "metadata": {"name": call.name, "arguments": call.arguments, "preview": call.preview},
        }
        for id, call in open_interrupts(session).items()
    ]


def _approval(call: PendingCall) -> Json:
    message = f"Run {call.name} with {dumps(call.arguments)}? {call.note}".strip()
    return {"reason": "tool_call", "message": message, "responseSchema": APPROVAL_SCHEMA}


def _question(call: PendingCall) -> Json:
    asked = call.arguments.get("question")
    message = asked if isinstance(asked, str) else f"Answer {call.name} with {dumps(call.arguments)}."
    return {"reason": "input_required", "message": message, "responseSchema": {"type": "string"}}


class Stored:
    """What a session says of its interrupts: those that are open, and the answers to the others."""

    def __init__(self, session: Session) -> None:
        self._session, self.open = session, open_interrupts(session)
        self.answers: dict[str, tuple[int, Decided | Answered]] = {}  # Each with its position.
        self._asked: dict[str, Call] = {}
        latest: dict[str, str] = {}
        questions = _questions(session)
        for position, entry in current_entries(session):
            if isinstance(entry, ApprovalAsked):
                latest[entry.call.id], self._asked[entry.id] = entry.id, entry.call
            elif isinstance(entry, Decided) and entry.call_id in latest:
                self.answers[latest[entry.call_id]] = position, entry
            elif isinstance(entry, Answered) and entry.call_id in questions:
                self.answers[questions[entry.call_id]] = position, entry
        for id in self.open:  # A forked session needs its own approval.
            self.answers.pop(id, None)

    def has(self, resume: Resume) -> bool:
        """Whether this very answer is stored. A plain yes agrees with one for which staff edited the arguments."""
        match self.answers.get(resume.interrupt_id, (0, None))[1]:
            case Answered(parts=parts, is_error=is_error):
                given = _answer(resume)
                return is_error == given.is_error and is_stored_form(Prompt(parts), Prompt(parts_of(given.value)))
            case Decided(approved=approved, arguments=edit):
                decision = self.decision(resume)
                ran = self._asked[resume.interrupt_id].arguments if edit is None else edit
                is_other_edit = decision.arguments is not None and is_edit(decision.arguments, ran)
                return approved == decision.approved and not is_other_edit
        return False

    def decision(self, resume: Resume) -> Decision:
        """Edited arguments are checked here, so that bad ones are refused before any answer is stored."""
        given, call = approval_of(resume), self._asked[resume.interrupt_id]
        if not given.approved or given.edited_args is None:
            return Decision(given.approved, given.reason)
        schema = self._schema_of(call)
        edit = given.edited_args if schema is None else fitted(call.name, given.edited_args, schema)
        return Decision(True, given.reason, edit)

    def _schema_of(self, call: Call) -> Json | None:
        """As the agent that made the call was offered it."""
        shown = subagents_at(self._session, len(self._session.entries)).calls.get(call.id)
        schemas: dict[str, Json] = {}
        for _, entry in current_entries(self._session):
            inner, agent = unwrapped(entry), entry.call_id if isinstance(entry, ChildEntry) else None
            if isinstance(inner, ApprovalAsked) and inner.call.id == call.id:
                break
            if isinstance(inner, Setup | ToolsChanged) and shown and agent == shown.subagent:
                schemas |= {t.name: t.schema for t in (inner.tools if isinstance(inner, Setup) else inner.added)}
        return schemas.get(call.name)


def _answer(resume: Resume) -> Answer:
    if resume.status == "cancelled":
        return UNANSWERED
    if resume.payload is None:
        raise ConfigError("The payload of an answer to a question is that answer. To give none, cancel the interrupt.")
    return Answer(resume.payload)


def answered_at(session: Session, resume: Sequence[Resume]) -> int | None:
    """The position of the last of these answers. None: not all of them are stored."""
    stored = Stored(session)
    return max(stored.answers[entry.interrupt_id][0] for entry in resume) if all(map(stored.has, resume)) else None


def new_answers(session: Session, resume: Sequence[Resume], may_approve: bool) -> dict[str, Decision | Answer]:
    """Check a request's answers against the session. One that is already stored there is left out."""
    stored = Stored(session)
    answers: dict[str, Decision | Answer] = {}
    for entry in resume:
        if (id := entry.interrupt_id) in stored.answers:
            if not stored.has(entry):
                raise _has_another_answer(id)
            continue
        if id not in stored.open:
            raise ConfigError(f"No interrupt {id!r:.100} is open.")
        answer = stored.decision(entry) if stored.open[id].kind == "approval" else _answer(entry)
        if isinstance(answer, Decision) and answer.approved and not may_approve:
            raise ConfigError("This user may refuse a call, but not approve one.")
        if answers.setdefault(id, answer) != answer:
            raise _has_another_answer(id)
    # A user who may not approve can answer a question, and leave an approval to staff.
    required = [id for id, call in stored.open.items() if may_approve or call.kind != "approval"]
    if answers and (missing := [id for id in required if id not in answers]):
        raise ConfigError(f"resume must answer every open interrupt. It lacks {', '.join(missing)}.")
    return answers


async def store_answers(session: Session, answers: Mapping[str, Decision | Answer], by: str | None) -> None:
    """A session lets a decision be changed, but a client may only give the first."""
    call_ids, checked = {id: call.call_id for id, call in open_interrupts(session).items()}, len(session.entries)
    for id, answer in answers.items():
        if isinstance(answer, Answer):
            await session.aanswer(call_ids.get(id, id), answer.value, is_error=answer.is_error)
            continue
        await _decide(session, id, replace(answer, by=by))
        *earlier, _ = (e for e in session.entries[checked:] if isinstance(e, Decided) and e.call_id == call_ids[id])
        if earlier:  # Staff decided after the check, so their decision is put back.
            theirs = earlier[-1]
            await _decide(
                session, id, Decision(theirs.approved, theirs.reason, theirs.arguments, theirs.always, theirs.by)
            )
            if theirs.approved != answer.approved or answer.arguments not in (None, theirs.arguments):
                raise _has_another_answer(id)


async def _decide(session: Session, id: str, decision: Decision) -> None:
    if decision.approved:
        await session.aapprove(id, arguments=decision.arguments, always=decision.always, by=decision.by)
    else:
        await session.adeny(id, decision.reason, by=decision.by)


def _has_another_answer(id: str) -> ConfigError:
    return ConfigError(f"The interrupt {id!r} already has another answer.")
