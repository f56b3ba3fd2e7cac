"""What a tool or a hook can know about the run that it is part of."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..entries import Entry
from ..errors import ToolError
from ..events import Progress
from ..session import Session

if TYPE_CHECKING:
    from ..loop.run import Run


@dataclass(frozen=True, slots=True)
class Context:
    """A parameter of this type is filled by the loop, and hidden from the model."""

    step: int  # From 1, in each turn.
    session: Session
    context: Any  # What the caller gave to `run`.
    call_id: str | None  # Unique in the session, and the same after a resume: an idempotency key.
    _run: "Run" = field(repr=False)

    def progress(self, message: str, done: float | None = None, total: float | None = None) -> None:
        """Report to whoever streams the run. The model is not told."""
        self._run.emit(Progress(str(message), done, total, self.call_id))

    def stop(self) -> None:
        """End the run before its next request, with the stop `cancelled`."""
        self._run.stop_wanted = True

    def _record(self, *entries: Entry) -> None:
        """Journal what a blocking tool does, from its thread."""

        async def record() -> None:
            state = self._run.conversation.open.get(self.call_id or "")
            if self._run.ended or state is None or state.result:
                raise ToolError("The call has timed out or was cancelled, so nothing was changed.")
            await self._run.record(*entries)

        asyncio.run_coroutine_threadsafe(record(), self._run.loop).result()
