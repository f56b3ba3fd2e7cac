"""Event loops on background threads, and running a coroutine on one from blocking code.

Every background loop is a `BackgroundLoop`, which starts on first use and handles forks and exit. Code may block the
loop that it runs on, so there are three, and each one only ever waits for those below it:

- `SHARED_LOOP` runs the work of all blocking callers, and so their async tools.
- `MCP_LOOP` holds the connections to MCP servers. An async tool may block the shared loop with `agent.run()`, and
  that inner run would wait for ever for a connection that lived on the shared loop.
- `DATABASE_LOOP` holds the connections to PostgreSQL, and renews claims on sessions. It runs none of the user's code,
  because a claim expires if its loop is blocked. That rules out the MCP loop, where the tools of an in-process server
  run. Also, on Windows, psycopg needs a selector loop, which cannot start an MCP server's process.
"""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from . import exits
from .cancellation import TIDY_SECONDS, WRITE_GRACE_SECONDS
from .forks import PerProcess

T = TypeVar("T")


class _LoopState:
    def __init__(self) -> None:
        self.starting = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.thread: threading.Thread | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def keep_tasks(self) -> None:
        """If a forked child collected its parent's tasks, their `finally` blocks would end the parent's connections."""
        if self.loop:
            self._tasks = asyncio.all_tasks(self.loop)


class BackgroundLoop:
    """An event loop on a daemon thread, so that it never holds up an exit. A forked child gets a new one."""

    def __init__(self, name: str, new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop) -> None:
        self._name, self._new_loop = name, new_loop
        self._state = PerProcess(_LoopState, disown=_LoopState.keep_tasks)

    def submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Start `work` on this loop, from any thread. It gets a copy of the caller's context variables."""
        state = self._state.get()
        with state.starting:
            if state.loop is None:
                loop = self._new_loop()
                state.thread = threading.Thread(
                    target=_run_until, args=(loop, lambda: False), name=self._name, daemon=True
                )
                state.thread.start()
                state.loop = loop
        return asyncio.run_coroutine_threadsafe(work, state.loop)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on this loop, and await it from any loop. Cancelling the caller cancels the work."""
        return await asyncio.wrap_future(self.submit(work))

    def is_current(self) -> bool:
        """Whether the caller is running on this loop's thread."""
        return threading.current_thread() is self._state.get().thread

    def at_exit(self, clean_up: Callable[[], Coroutine[Any, Any, None]], seconds: float) -> None:
        """When the process exits, run `clean_up` on this loop for at most `seconds`, if the loop was ever started."""

        @exits.at_exit
        def run_clean_up() -> None:
            if self._state.get().loop:
                concurrent.futures.wait([self.submit(clean_up())], seconds)


SHARED_LOOP = BackgroundLoop("toolring")
MCP_LOOP = BackgroundLoop("toolring-mcp")
DATABASE_LOOP = BackgroundLoop("toolring-postgres", asyncio.SelectorEventLoop)

# True in all code that runs on behalf of a caller who is blocking one of the loops above.
_blocks_our_loop = contextvars.ContextVar("blocks_our_loop", default=False)


def _run_until(loop: asyncio.AbstractEventLoop, finished: Callable[[], bool]) -> None:
    """Run one of our own loops. asyncio stops a loop when any task raises SystemExit or KeyboardInterrupt.

    The task keeps its exception for whoever awaits it, so the loop can simply be started again.
    """
    while not finished():
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _run_on_new_loop(work: Coroutine[Any, Any, None]) -> None:
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        task.add_done_callback(lambda _: loop.stop())
        _run_until(loop, task.done)


class Background(Generic[T]):
    """A coroutine that runs for a blocking caller. Leaving the `with` block early cancels it."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._task: asyncio.Task[Any] | None = None
        self._abandoned = False
        if not (SHARED_LOOP.is_current() or MCP_LOOP.is_current() or _blocks_our_loop.get()):
            SHARED_LOOP.submit(self._run(work))
        else:
            # The shared loop may be waiting for this very caller, as when an async tool calls `agent.run()`.
            # So the work gets a temporary loop of its own.
            context = contextvars.copy_context()
            context.run(_blocks_our_loop.set, True)
            threading.Thread(target=context.run, args=(_run_on_new_loop, self._run(work)), daemon=True).start()

    async def _run(self, work: Coroutine[Any, Any, T]) -> None:
        self._task = asyncio.current_task()
        if self._task and self._abandoned:
            self._task.cancel()
        try:
            self.outcome.set_result(await work)
        except BaseException as error:
            self.outcome.set_exception(error)

    def result(self) -> T:
        # The waits are short because on Windows Ctrl-C cannot interrupt an endless one.
        while not concurrent.futures.wait([self.outcome], 0.2).done:
            pass
        return self.outcome.result()

    def __enter__(self) -> "Background[T]":
        return self

    def __exit__(self, *_: object) -> None:
        if not self.outcome.done():
            self._abandoned = True
            if self._task:
                _cancel_soon(self._task)
            concurrent.futures.wait([self.outcome], WRITE_GRACE_SECONDS + TIDY_SECONDS)


def _cancel_soon(task: asyncio.Task[Any]) -> None:
    """Cancel a task from any thread."""
    with contextlib.suppress(RuntimeError):  # Its loop has closed, so it has ended.
        task.get_loop().call_soon_threadsafe(task.cancel)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from blocking code."""
    with Background(work) as background:
        return background.result()
