"""Decisions on calls that wait for approval: checking them, storing them, and reading them back as an audit trail."""

import time
from collections.abc import Iterable
from dataclasses import replace

from .._util import jsontext
from .._util.jsontext import Json, clean
from .._util.keys import mask_own_keys
from ..entries import ApprovalAsked, CallStarted, Decided, Entry, unwrapped
from ..entries.pending import Decision
from ..errors import ConfigError
from ..messages import Call, Reply
from ..schema.edits import fitted, is_edit
from .calls import Calls, OpenCall
from .journal import Journal

MOST_NAMED = 20


async def decide(journal: Journal, id: str, decision: Decision) -> None:
    """Answer the question `id`. The answer may be changed until the call has started."""
    async with journal.writing():
        calls = journal.conversation.calls
        state = calls.shared.by_id.get(str(id)) or calls.shared.by_id.get(str(id).rpartition("@")[0])
        is_open = state and not (state.result or state.deferred or state.answer or (state.started and state.decision))
        if not (state and is_open and state.asked and state.asked.id == id):
            changed = " The call has changed since, so look at it again." if state and is_open and state.asked else ""
            raise ConfigError(f"{id!r} does not wait for approval.{changed} {which_do(calls, 'approval')}")
        entries = [decided(state, decision)]
        if decision.always:
            entries += [covered_by(entries[0], other) for other in _of_the_same_tool(calls, state)]
        others_wait = len(calls.shared.waiting) > sum(entry.call_id in calls.shared.waiting for entry in entries)
        await journal.append(*entries[:-1], replace(entries[-1], others_wait=others_wait))


def which_do(calls: Calls, kind: str) -> str:
    waiting = [f"{call.id} ({call.name})" for call in calls.pending if call.kind == kind]
    more = f" and {len(waiting) - MOST_NAMED} more" if len(waiting) > MOST_NAMED else ""
    return f"These do: {', '.join(waiting[:MOST_NAMED])}{more}." if waiting else "No call does."


def decided(state: OpenCall, decision: Decision) -> Decided:
    """The entry for a decision on the call's latest question. Raises ConfigError if it cannot stand."""
    assert state.asked
    if type(decision.approved) is not bool or type(decision.always) is not bool:
        raise ConfigError("A decision's approved and always are True or False.")
    if not isinstance(decision.by, str | None):
        raise ConfigError(f"by must be text, such as a user's name, not a {type(decision.by).__name__}.")
    if not decision.approved and (decision.always or decision.arguments is not None):
        raise ConfigError("Only an approval takes arguments or always.")
    edit = None if decision.arguments is None else _edit(state, state.asked.call, decision.arguments)
    by = decision.by and mask_own_keys(clean(decision.by))
    return Decided(
        state.call.id, decision.approved, clean(decision.reason or ""), edit, decision.always, by, time.time()
    )


def covered_by(standing: Decided, state: OpenCall) -> Decided:
    """The approval that an earlier `always` gives to another call."""
    return Decided(state.call.id, True, "This tool was approved for the session.", by=standing.by, at=time.time())


def _of_the_same_tool(calls: Calls, state: OpenCall) -> list[OpenCall]:
    assert state.asked
    path = state.tool_path(state.asked.call.name)
    return [
        other
        for other in calls.unfinished()
        if other is not state and (question := other.pending) and question.kind == "approval"
        if not question.repeat and other.tool_path(question.name) == path
    ]


def _edit(state: OpenCall, asked: Call, arguments: object) -> Json | None:
    """None: they are the arguments that were asked about."""
    if not isinstance(arguments, dict):
        raise ConfigError(f"arguments must be a dict, not a {type(arguments).__name__}.")
    try:
        edit: Json = jsontext.loads(text := jsontext.dumps(arguments))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"arguments must be JSON data ({error}).") from None
    if mask_own_keys(text) != text:  # Masking it would run the call with arguments that nobody gave.
        raise ConfigError("arguments hold an API key, which would be stored and sent to the model.")
    if tool := state.offered.get(asked.name) or state.offered.get(state.call.name):
        edit = fitted(asked.name, edit, tool.schema)
    return edit if is_edit(edit, asked.arguments) else None


def audit_trail(entries: Iterable[Entry]) -> list[Decision]:
    """Every decision, in order. Those of undone turns stay, since their calls may have run."""
    made: dict[str, Call] = {}
    asked: dict[str, Call] = {}
    latest: dict[str, int] = {}  # By call: the row of the approval on which it may start.
    rows: list[Decision] = []
    for entry in map(unwrapped, entries):
        match entry:
            case Reply():
                made |= {call.id: call for call in entry.calls}
            case ApprovalAsked():
                asked[entry.call.id] = entry.call
            case Decided(call_id=id):
                arguments = asked[id].arguments if entry.arguments is None else entry.arguments
                latest[id] = len(rows)
                rows.append(
                    Decision(entry.approved, entry.reason, arguments, entry.always, entry.by, made[id], entry.at)
                )
            case CallStarted() if (row := latest.pop(entry.call.id, None)) is not None:
                rows[row] = replace(rows[row], arguments=entry.call.arguments)
    return rows
