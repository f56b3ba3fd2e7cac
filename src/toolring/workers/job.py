"""Follow or cancel one submitted run."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator, Generator
from datetime import timedelta

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from .._util.blocking import iterate
from .._util.loops import wait_for
from ..entries import Stopped
from ..errors import ConfigError, SessionBusy, ToolringError
from ..events import Emit, Event
from ..journal.journal import Journal
from ..journal.shown import ShownInOrder
from ..result import Result
from ..session import Session, journal_of, session_of
from .queue import Queue
from .submission import Submission, find, finish, heed_cancel

log = logging.getLogger("toolring")

LIVE_SECONDS = 0.2  # Between two reads of the journal, for a stream.
CHECK_SECONDS = 5  # Between two looks at why a run has not ended.
LETTING_GO_SECONDS = 2  # A worker holds the session for a moment after the run's last entry.


class Job:
    """A submitted run. It goes on whether or not anyone follows it. `Workers.submit` and `Workers.job` make one."""

    def __init__(self, queue: Queue, session: str, id: str) -> None:
        self._queue, self.session, self.id = queue, session, id

    def __repr__(self) -> str:
        return f"Job({self.session!r}, {self.id!r})"

    def result(self) -> Result:
        """Wait for the end. Raises the error that ended the run, if one did."""
        return wait_for(self.aresult())

    async def aresult(self) -> Result:
        """Like `result`. If the task is cancelled, the run goes on."""
        return await self._follow(lambda entry: None, CHECK_SECONDS)

    def stream(self, start: int = 0) -> Generator[Event | Result, None, None]:
        """Yield the run's entries but the first `start`, and last the `Result`. If closed, the run goes on."""
        return iterate(self.astream(start))

    async def astream(self, start: int = 0) -> AsyncGenerator[Event | Result, None]:
        """Like `stream`, for `async for`."""
        if type(start) is not int or start < 0:
            raise ConfigError(f"start is the number of events to skip, not {start!r}.")
        entries: asyncio.Queue[Event | None] = asyncio.Queue()
        following = asyncio.create_task(self._follow(entries.put_nowait, LIVE_SECONDS))
        following.add_done_callback(lambda _: entries.put_nowait(None))
        try:
            seen = 0
            while (entry := await entries.get()) is not None:
                if (seen := seen + 1) > start:
                    yield entry
            yield following.result()
        finally:
            following.cancel()

    def cancel(self) -> None:
        """Return once the run has ended. Its stop is `cancelled`, unless it had ended before."""
        wait_for(self.acancel())

    async def acancel(self) -> None:
        """Like `cancel`."""
        found = await self._read(session_of(Journal(self._queue.store, self.session)))
        if not found.ending:
            with contextlib.suppress(RPCError):  # It may never have started. Either way the journal decides.
                await self._handle(found).cancel(rpc_timeout=timedelta(seconds=CHECK_SECONDS))
            try:
                await finish(found.session, self.id, Stopped("cancelled"))
            except SessionBusy:
                raise SessionBusy(
                    f"Run {self.id} has not stopped: its worker still holds session {self.session}."
                    " Check that Temporal answers, and cancel it again."
                ) from None

    def _handle(self, found: Submission) -> WorkflowHandle[object, None]:
        return self._queue.client.get_workflow_handle(found.workflow)

    async def _read(self, session: Session) -> Submission:
        await journal_of(session).catch_up()
        await heed_cancel(session)
        if found := find(session, self.id):
            return found
        raise ConfigError(f"Session {self.session} has no run {self.id}.")

    async def _follow(self, emit: Emit, pause: float) -> Result:
        found = await self._read(session_of(Journal(self._queue.store, self.session)))
        shown, checked, said, failure = found.start + 1, time.monotonic(), None, None
        closed, in_order = asyncio.create_task(self._closed(found)), ShownInOrder()
        try:
            while True:
                for entry in journal_of(found.session).entries[shown : found.end]:
                    for event in in_order.after(entry):
                        emit(event)
                if found.ending:
                    await asyncio.wait([closed], timeout=LETTING_GO_SECONDS)
                    return found.result()
                if failure:
                    raise ToolringError(f"{failure} Submit the run again to go on.")
                if time.monotonic() - checked >= CHECK_SECONDS:
                    if (holdup := await self._holdup(found)) and holdup != said:
                        log.warning("Session %s waits. %s", self.session, holdup)
                    checked, said = time.monotonic(), holdup
                if closed.done():
                    await asyncio.sleep(LIVE_SECONDS)
                    closed = asyncio.create_task(self._closed(found))
                await asyncio.wait([closed], timeout=pause)
                failure = closed.result() if closed.done() else None
                shown, found = found.end, await self._read(found.session)
        finally:
            closed.cancel()

    async def _closed(self, found: Submission) -> str | None:
        """Wait until the workflow closes, or Temporal cannot tell. Returns why it failed, if it did."""
        try:
            with contextlib.suppress(RPCError):
                await self._handle(found).result()
        except WorkflowFailureError as error:
            cause = error.cause.__cause__
            return cause.message if isinstance(cause, ApplicationError) else "Its workflow was ended in Temporal."
        return None

    async def _holdup(self, found: Submission) -> str | None:
        try:
            await self._queue.start(found)  # In case its submitter died first.
            described = await self._handle(found).describe(rpc_timeout=timedelta(seconds=CHECK_SECONDS))
        except (RPCError, ToolringError):
            return "Temporal does not answer."
        if described.close_time:  # It ended since the journal was read.
            return None
        for attempt in described.raw_description.pending_activities:
            if attempt.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED:
                return None
            if attempt.HasField("last_failure"):
                return "An attempt was cut short, and the next has not begun. Is a worker running? See its log."
        return f"No worker on queue {self._queue.name} has taken it yet. Is one running, with room for it?"
