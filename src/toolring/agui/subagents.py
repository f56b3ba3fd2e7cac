"""Child agents as AG-UI subagents: which of their entries a client sees, and when each starts and ends.

Only an agent that is itself a tool is shown. One that a hook or an ordinary tool asks is that function's own business.
A subagent has the id of the call that it works on, so it keeps it when it goes on after an approval.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._util.jsontext import Json
from ..entries import ChildEntry, Entry, LateResult, unwrapped
from ..entries.shown import shown
from ..messages import Reply, ToolResult


class ShownCall(NamedTuple):
    name: str
    subagent: str | None  # Who made it. None: the session's own agent.


def attributed(subagent: str | None) -> Json:
    return {"subagentRunId": subagent} if subagent else {}


class Subagents:
    """What the entries that it has taken in, in order, say of the child agents."""

    def __init__(self) -> None:
        self.calls: dict[str, ShownCall] = {}  # Those that a client is shown, by id.
        self.working: dict[str, None] = {}  # In order, so that each comes after its parent.
        self.results: dict[str, ToolResult] = {}  # Of the calls on which a subagent has worked.

    def take_in(self, entry: Entry) -> None:
        if self._is_hidden(entry):
            return
        subagent = entry.call_id if isinstance(entry, ChildEntry) else None
        if subagent:
            self.working[subagent] = None
        match inner := unwrapped(entry):
            case Reply():
                self.calls |= {call.id: ShownCall(call.name, subagent) for call in inner.calls}
            case ToolResult() if inner.call_id in self.working:
                del self.working[inner.call_id]
                self.results[inner.call_id] = inner

    def visible(self, entry: Entry) -> tuple[Entry | None, str | None]:
        """What a client may see of an entry that was taken in, and the subagent whose it is."""
        match inner := unwrapped(shown(entry)):
            case ToolResult(under_way=True):  # The call has no result in the client until its late one.
                return None, None
            case (ToolResult() as result) | LateResult(result=result):
                call = self.calls.get(result.call_id)
                return (result, call.subagent) if call else (None, None)
        if not isinstance(entry, ChildEntry):
            return inner, None
        # A child's answer is shown only as its call's result, since `after_tool` may redact that.
        is_shown = isinstance(inner, Reply) and inner.calls and not self._is_hidden(entry)
        return (inner, entry.call_id) if is_shown else (None, None)

    def _is_hidden(self, entry: Entry) -> bool:
        return isinstance(entry, ChildEntry) and (entry.number > 0 or entry.call_id not in self.calls)


class Announcer:
    """The starts and ends of subagents in one stream. The protocol allows each to start once, and wants each ended."""

    def __init__(self) -> None:
        self._started: set[str] = set()
        self._active: list[str] = []

    def changes(self, subagents: Subagents) -> Iterator[Json]:
        for id in [id for id in reversed(self._active) if id not in subagents.working]:
            self._active.remove(id)
            if (result := subagents.results.get(id)) and not result.is_error:
                yield {"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": {"type": "success"}}
            else:
                yield {"type": "SUBAGENT_ERROR", "subagentRunId": id, "message": "The agent did not finish."}
        for id in [id for id in subagents.working if id not in self._started]:
            self._started.add(id)
            self._active.append(id)
            name, parent = subagents.calls[id]
            started = {"type": "SUBAGENT_STARTED", "subagentRunId": id, "name": name, "parentToolCallId": id}
            yield started | ({"parentSubagentRunId": parent} if parent else {})

    def suspend(self, interrupts: Sequence[Json]) -> Iterator[Json]:
        """The stream ends, and those that are still at work go on in a later run."""
        while self._active:
            id = self._active.pop()
            own = [interrupt["id"] for interrupt in interrupts if interrupt.get("subagentRunId") == id]
            outcome = {"type": "suspended", "interruptIds": own}
            yield {"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": outcome}
