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

from .. import submissions
from .._util.blocking import iterate
from .._util.loops import wait_for
from ..entries import Stopped
from ..entries.shown import ShownInOrder
from ..errors import ConfigError, SessionBusy, ToolringError
from ..events import Event
from ..result import Result
from ..session import Session
from ..submissions import Submission
from .queue import Queue

log = logging.getLogger("toolring")

RETRY_SECONDS = 0.2  # Before Temporal is asked again for the end of a workflow.
CHECK_SECONDS = 5  # Between two looks at why a run has not ended.
LETTING_GO_SECONDS = 2  # A worker holds the session for a moment after the run's last entry.


class Job:
    """A submitted run, from `Workers.submit` or `Workers.job`."""

    session: str  # The session's id.
    id: str

    def __init__(self, queue: Queue, session: str, id: str) -> None:
        self._queue, self.session, self.id = queue, session, id

    def __repr__(self) -> str:
        return f"Job({self.session!r}, {self.id!r})"

    def result(self) -> Result:
        """Wait for the end. Raises the error that ended the run, if one did."""
        return wait_for(self.aresult())

    async def aresult(self) -> Result:
        """Like `result`. If the task is cancelled, the run goes on."""
        return (await self._until_ended(await self._read())).result()

    def stream(self, start: int = 0) -> Generator[Event | Result, None, None]:
        """Yield the entries from number `start` on, and last the `Result`.

        Closing it does not stop the run.
        """
        return iterate(self.astream(start))

    async def astream(self, start: int = 0) -> AsyncGenerator[Event | Result, None]:
        """Like `stream`, for `async for`."""
        if type(start) is not int or start < 0:
            raise ConfigError(f"start is the number of events to skip, not {start!r}.")
        found, in_order = await self._read(), ShownInOrder()
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        async def relay() -> None:
            async for entry in found.entries():
                for event in in_order.after(entry):
                    events.put_nowait(event)

        async def follow() -> Result:
            # The journal alone would be followed for ever if the workflow failed, so Temporal is watched too.
            relaying = asyncio.create_task(relay())
            try:
                ended = await self._until_ended(found, relaying)
                await relaying
                return ended.result()
            finally:
                relaying.cancel()

        following = asyncio.create_task(follow())
        following.add_done_callback(lambda _: events.put_nowait(None))
        try:
            seen = 0
            while (event := await events.get()) is not None:
                if (seen := seen + 1) > start:
                    yield event
            yield following.result()
        finally:
            following.cancel()

    def cancel(self) -> None:
        """Stop the run, and wait until it has ended.

        Its stop is `cancelled`, unless it had ended before.
        """
        wait_for(self.acancel())

    async def acancel(self) -> None:
        """Like `cancel`."""
        found = await self._read()
        if not found.ending:
            with contextlib.suppress(RPCError):  # It may never have started. Either way the journal decides.
                await self._handle(found).cancel(rpc_timeout=timedelta(seconds=CHECK_SECONDS))
            try:
                await submissions.end(found.session, self.id, Stopped("cancelled"))
            except SessionBusy:
                raise SessionBusy(
                    f"Run {self.id} has not stopped: its worker still holds session {self.session}."
                    " Check that Temporal answers, and cancel it again."
                ) from None

    def _handle(self, found: Submission) -> WorkflowHandle[object, None]:
        return self._queue.client.get_workflow_handle(found.workflow)

    async def _read(self, session: Session | None = None) -> Submission:
        if found := await submissions.look_up(session or await Session.aopen(self._queue.store, self.session), self.id):
            return found
        raise ConfigError(f"Session {self.session} has no run {self.id}.")

    async def _until_ended(self, found: Submission, *followers: asyncio.Task[None]) -> Submission:
        """Read the journal when the workflow closes or a follower ends, and now and then in between."""
        checked, said, failure = time.monotonic(), None, None
        closed = asyncio.create_task(self._closed(found))
        try:
            while not found.ending:
                if failure:
                    raise ToolringError(f"{failure} Submit the run again to go on.")
                if time.monotonic() - checked >= CHECK_SECONDS:
                    if (holdup := await self._holdup(found)) and holdup != said:
                        log.warning("Session %s waits. %s", self.session, holdup)
                    checked, said = time.monotonic(), holdup
                if closed.done():
                    await asyncio.sleep(RETRY_SECONDS)
                    closed = asyncio.create_task(self._closed(found))
                await asyncio.wait([closed, *followers], timeout=CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                for follower in followers:
                    if follower.done():
                        follower.result()  # Raises if the store could not be read.
                failure = closed.result() if closed.done() else None
                await self._read(found.session)
                found = found.refreshed()
            await asyncio.wait([closed], timeout=LETTING_GO_SECONDS)
            return found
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
