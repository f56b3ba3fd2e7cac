"""The one way to start a run. `Agent`, child agents, the command line, the page, evals and workers all use it."""

import asyncio
import concurrent.futures
import contextlib
import logging
import secrets
from collections.abc import AsyncGenerator, Coroutine, Generator
from typing import Any, Generic

from ._util.blocking import iterate
from ._util.broadcast import Broadcast
from ._util.cancellation import uninterrupted
from ._util.generics import Output
from ._util.jsontext import shorten
from ._util.keys import mask
from ._util.loops import Background, wait_for
from ._util.shutdown import being_read, is_shutting_down, stop_before_shutdown
from .entries import Accepted, Entry, Failed, Interrupted, Steered, Stopped
from .entries.shown import ShownInOrder
from .errors import ConfigError, DuplicatePrompt, LoginRequired, ProviderError, SessionBusy, SessionError, ToolringError
from .events import Event, TextDelta
from .journal.answers import answering, deliver_answers
from .journal.inbox import claim_for_new_run, watching_for_cancel
from .journal.interruptions import ends_at_request
from .loop.config import Config, RunOptions
from .loop.run import Run
from .loop.turn import take_turn, wind_up
from .messages import Prompt, Stop
from .result import WAITS, Result, result_of
from .session import Session
from .values import describe_error

log = logging.getLogger("toolring")

LONGEST_FAILURE = 2000  # Characters.


_running: set["asyncio.Task[None]"] = set()  # An event loop holds its tasks only weakly.


class Handle(Generic[Output]):
    """A run that `Agent.start` began. It goes on whether or not anyone follows it."""

    session: str  # The session's id.
    id: str

    def __init__(
        self, config: Config, session: Session, prompt: Prompt | None, options: RunOptions, keep_events: bool = True
    ) -> None:
        self.session, self.id = session.id, secrets.token_hex(6)
        self._session, self._options, self._keep_events = session, options, keep_events
        self._begun = asyncio.Event()  # The session is claimed and the prompt is stored, or the run is over.
        self._was_refused = False
        self._events: Broadcast[Event] = Broadcast()
        self._shown = ShownInOrder()
        self._outcome: Result | BaseException = asyncio.CancelledError()  # If the task never gets to run.
        self._run = Run(config, session, options, self._emit)
        self._deadline: asyncio.Timeout | None = None  # A cancel brings it forward to now.
        self._cancel_wanted = False
        self._shut_down = False
        self._loop = asyncio.get_running_loop()
        self._task = asyncio.create_task(self._execute(prompt))
        self._task.add_done_callback(self._end)
        _running.add(self._task)

    def __repr__(self) -> str:
        return f"Handle({self.session!r}, {self.id!r})"

    def __await__(self) -> Generator[Any, None, "Handle[Output]"]:
        """Wait until the run has begun. Raises what kept it from beginning, such as SessionBusy."""
        yield from self._begun.wait().__await__()
        if self._was_refused and isinstance(self._outcome, BaseException):
            raise self._outcome
        return self

    def result(self) -> Result[Output]:
        """Wait for the end. Raises the error that ended the run, if one did."""
        return wait_for(self.aresult())

    async def aresult(self) -> Result[Output]:
        """Like `result`. If the task is cancelled, the run goes on."""
        await self._events.until_closed()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome

    def stream(self, start: int = 0) -> Generator[Event | Result[Output], None, None]:
        """Yield the events from number `start` on, and last the `Result`.

        Closing it does not stop the run.
        """
        return iterate(self.astream(start))

    async def astream(self, start: int = 0) -> AsyncGenerator[Event | Result[Output], None]:
        """Like `stream`, for `async for`."""
        if type(start) is not int or start < 0:
            raise ConfigError(f"start is the number of events to skip, not {start!r}.")
        async with contextlib.aclosing(self._events.follow(start)) as events:
            async for event in events:
                yield event
        yield await self.aresult()

    def cancel(self) -> None:
        """Stop the run, and wait until it has ended.

        Its stop is `cancelled`, unless it had ended before.
        """
        wait_for(self.acancel())

    async def acancel(self) -> None:
        """Like `cancel`."""
        self._interrupt()
        await self._events.until_closed()

    def client_waiting(self) -> contextlib.AbstractContextManager[None]:
        """Within this block, on the loop that started the run, SIGTERM gives it 10 seconds to finish."""
        return being_read(self._task)

    async def __aenter__(self) -> "Handle[Output]":
        """Tie the run to a block, on the loop that started it: leaving the block early aborts the run."""
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._task.cancel():
            await uninterrupted(asyncio.wait([self._task]))

    def _on_shutdown(self) -> None:
        self._shut_down = not self._cancel_wanted
        self._interrupt()

    def _end(self, task: "asyncio.Task[None]") -> None:
        _running.discard(task)
        self._was_refused = not self._begun.is_set()
        self._begun.set()
        self._events.close()

    def _on_entry(self, entry: Entry) -> None:
        if not isinstance(entry, Steered | Failed):  # Neither shows that the run's own work has begun.
            self._begun.set()
        if not (self._keep_events or self._options.on_event):
            return
        if isinstance(entry, Accepted):
            self._emit(TextDelta(entry.text))
        for event in self._shown.after(entry):
            self._emit(event)

    def _emit(self, event: Event) -> None:
        if self._keep_events:
            self._events.append(event)
        if self._options.on_event:
            self._options.on_event(event)

    def _interrupt(self) -> None:
        def expire() -> None:
            if self._deadline and not self._deadline.expired():
                self._deadline.reschedule(0)

        self._cancel_wanted = True
        with contextlib.suppress(RuntimeError):  # The loop has closed, so the run has ended.
            self._loop.call_soon_threadsafe(expire)

    async def _execute(self, prompt: Prompt | None) -> None:
        try:
            self._outcome = await self._run.executor.tracer.run(self._run.provider.name, self._run_locked(prompt))
        except BaseException as error:  # Even SystemExit belongs to the followers, and must not stop the event loop.
            self._outcome = error

    async def _run_locked(self, prompt: Prompt | None) -> Result:
        """Take the turn as the session's one writer."""
        run, attempt, approver = self._run, self._options.attempt, self._options.approver
        journal = run.journal
        async with contextlib.nullcontext() if attempt else claim_for_new_run(journal):
            if prompt and prompt.id and any(isinstance(e, Prompt) and e.id == prompt.id for e in journal.entries):
                raise DuplicatePrompt(f"Session {self.session} already has the prompt {prompt.id!r}.")
            first = len(journal.entries)
            await run.require_ready(prompt)
            # A batched request is journalled before it is sent, so none of those is lost.
            if ends_at_request(journal.entries) and run.provider.terms.tier != "batch":
                await journal.append(Interrupted(during_request=True))
            journal.listener, run.since = self._on_entry, attempt.since if attempt else first
            if prompt is None and run.conversation.messages:
                self._begun.set()
            stop = await self._take_turn(prompt)
            if approver and approver.failure and not self._options.is_child:
                raise approver.failure
            result = result_of(self._session, stop, journal.entries[first:], run.output if stop == "done" else None)
            if stop == "approval" and any(call.repeat for call in result.pending):
                log.warning("Session %s waits. %s", self.session, result.reason)  # Its owner may expect no approvals.
            return result

    async def _take_turn(self, prompt: Prompt | None) -> Stop:
        try:
            with watching_for_cancel(self._run.journal, self._run.since, self._interrupt):
                stop = await self._until_interrupted(prompt)
                while await self._goes_on_after(stop):
                    stop = await self._until_interrupted(None)
                return stop
        except (Exception, asyncio.CancelledError) as error:
            if not self._options.attempt:
                await self._record_ending(error)
            raise

    async def _goes_on_after(self, stop: Stop) -> bool:
        """Record the stop, unless the result of a deferred call has arrived in time to be taken."""
        run = self._run
        async with answering(run.journal) if run.awaits_answers else contextlib.nullcontext():
            if run.awaits_answers and await deliver_answers(run.journal) and stop in (*WAITS, "done"):
                return True
            if not (self._shut_down and stop == "cancelled"):  # Nobody called that turn off, so it stays unfinished.
                await run.journal.append(Stopped(stop))
        return False

    async def _until_interrupted(self, prompt: Prompt | None) -> Stop:
        """Take the turn, unless `cancel` here or on the session ends it first."""
        run, attempt = self._run, self._options.attempt
        deadline = asyncio.timeout(0 if self._cancel_wanted else None)
        try:
            async with deadline:
                self._deadline, run.executor.closed = deadline, False
                run.journal.interrupt = run.journal.interrupt or self._interrupt  # A child's stops the whole run.
                return await (wind_up(run) if attempt and attempt.wind_up else take_turn(run, prompt))
        except TimeoutError:
            if deadline.expired():
                return "cancelled"
            raise
        finally:
            self._deadline = run.journal.interrupt = None
            run.executor.closed = True

    async def _record_ending(self, error: BaseException) -> None:
        run = self._run
        if isinstance(error, SessionError) or not run.conversation.messages:
            return  # The store cannot be written, or the run never began.
        cancelled = isinstance(error, asyncio.CancelledError)
        with contextlib.suppress(SessionError):  # The first error is the one to report.
            if run.awaits_answers:  # Otherwise an answered call would be listed as pending until the next run.
                await deliver_answers(run.journal)
            await run.journal.append(Stopped("cancelled") if cancelled else failure_of(error, run.executor.secrets))


async def start_detached(config: Config, session: Session, prompt: Prompt | None, options: RunOptions) -> Handle[Any]:
    """Start a run that outlives its caller. No server waits for it, so it has to notice a shutdown itself."""
    if is_shutting_down():
        raise SessionBusy("This process is shutting down, and starts no run. Try again.")
    handle = Handle[Any](config, session, prompt, options)
    stop_before_shutdown(handle._task, handle._on_shutdown)  # noqa: SLF001
    return await handle


async def run_to_end(config: Config, session: Session, prompt: Prompt | None, options: RunOptions) -> Result:
    """Start a run and wait for it. If the caller is cancelled, so is the run."""
    async with Handle(config, session, prompt, options, keep_events=False) as handle:
        return await handle.aresult()


async def stream_to_end(
    config: Config, session: Session, prompt: Prompt | None, options: RunOptions
) -> AsyncGenerator[Event | Result, None]:
    """Start a run and yield its events. If the stream is closed, the run is cancelled."""
    async with Handle(config, session, prompt, options) as handle:
        async for event in handle.astream():
            yield event


def in_background(starting: Coroutine[Any, Any, Handle[Output]]) -> Handle[Output]:
    """Start a run from blocking code. The loop that it gets may be a temporary one, so it is kept until the end."""
    started: concurrent.futures.Future[Handle[Output]] = concurrent.futures.Future()

    async def start_and_wait() -> None:
        started.set_result(handle := await starting)
        await handle.aresult()

    background = Background(start_and_wait())
    either: list[concurrent.futures.Future[Any]] = [started, background.outcome]
    concurrent.futures.wait(either, return_when="FIRST_COMPLETED")
    if not started.done():
        background.result()  # It raises what kept the run from beginning.
    return started.result()


def error_of(failure: Failed) -> ToolringError:
    """The error for a run that failed in another process."""
    if failure.error == "ProviderError":
        return ProviderError(failure.message, status=failure.status)
    if failure.error == "LoginRequired":
        return LoginRequired(failure.message, server=failure.server)
    return (ConfigError if failure.error == "ConfigError" else ToolringError)(failure.message)


def failure_of(error: BaseException, keys: tuple[str, ...]) -> Failed:
    """An error as it may be stored and shown."""
    told = str(error) if isinstance(error, ToolringError) else describe_error(error)
    status = error.status if isinstance(error, ProviderError) else None
    server = error.server if isinstance(error, LoginRequired) else ""
    return Failed(type(error).__name__, shorten(mask(told, keys), LONGEST_FAILURE), status, server)
