"""What the running calls of a turn are doing, as far as its events tell."""

import time

from .._util.jsontext import Json
from ..entries import ChildEntry, Failed, StepClosed, Stopped
from ..events import Event, Progress
from ..messages import Prompt, Reply, ToolResult
from . import view


class Activity:
    def __init__(self) -> None:
        self._progress: dict[str, Json] = {}  # By call.
        self._asked_at: dict[str, float] = {}  # By the call to a child agent: since when it waits for its model.

    def note(self, event: Event) -> None:
        match event:
            case Progress(call_id=str(id)):
                self._progress[id] = view.progress(event)
            case ChildEntry(entry=Prompt() | StepClosed()):
                self._forget(event.call_id)
                self._asked_at[event.call_id] = time.monotonic()
            case ChildEntry(entry=Reply() | Stopped() | Failed()):
                self._forget(event.call_id)
            case ToolResult(call_id=id) | ChildEntry(entry=ToolResult(call_id=id)):
                self._forget(id)

    def _forget(self, id: str) -> None:
        self._progress.pop(id, None)
        self._asked_at.pop(id, None)

    def shown(self) -> Json:
        waits = {id: time.monotonic() - since for id, since in self._asked_at.items()}
        return {id: {"progress": self._progress.get(id), "asked_for": waits.get(id)} for id in self._progress | waits}
