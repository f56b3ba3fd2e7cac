"""What a session's entries say about the calls of its latest step."""

from .._util.jsontext import Json
from ..entries import CallStarted, ChildEntry, Setup, unwrapped
from ..entries.open_step import open_step
from ..entries.pending import PendingCall
from ..messages import Reply, ToolsChanged
from ..session import Session


def questions_to_user(session: Session) -> list[PendingCall]:
    """The calls that hold the turn up, and whose tool has no function.

    Such a call waits although it set nothing going outside the journal, so no webhook will answer it.
    """
    started = (entry for entry in map(unwrapped, open_step(session.live_entries)) if isinstance(entry, CallStarted))
    idle = {entry.call.id for entry in started if entry.undoable}
    return [call for call in session.pending if call.kind == "result" and call.call_id in idle]


def schema_for(session: Session, call: PendingCall) -> Json | None:
    """Of the tool as the agent that made the call was offered it. Another agent may have a tool of the same name."""
    schemas: dict[object, Json] = {}  # By agent.
    for entry in session.live_entries:
        agent = (entry.call_id, entry.number) if isinstance(entry, ChildEntry) else None
        match unwrapped(entry):
            case Setup(tools=tools) | ToolsChanged(added=tools):
                schemas.update((agent, tool.schema) for tool in tools if tool.name == call.name)
            case Reply(calls=calls) if any(made.id == call.call_id for made in calls):
                return schemas.get(agent)
    return None
