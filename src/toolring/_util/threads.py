"""The two bridges between blocking code and the event loop. No thread here holds up an exit."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")

TIDY_SECONDS = 0.5  # How long an interrupted caller waits for its task to wind down.
WRITE_GRACE_SECONDS = 10  # How long a write that has started may go on after its run is cancelled.
IDLE_SECONDS = 5  # A thread waits so long for more work, since starting one costs more than most tools do.

# Set for all that runs on behalf of a caller who is blocking a loop.
_loop_is_blocked = contextvars.ContextVar("loop_is_blocked", default=False)


_idle: list["queue.SimpleQueue[Callable[[], None]]"] = []  # The inboxes of threads that wait for work.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: "queue.SimpleQueue[Callable[[], None]]") -> None:
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS)()
        except queue.Empty:
            with contextlib.suppress(ValueError):  # It was just taken, so work is on its way.
                _idle.remove(inbox)
                return


async def in_thread(function: Callable[[], T]) -> T:
    """Run a blocking function at once, however many are running. If this is cancelled, it is left to finish."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    finished: asyncio.Future[None] = loop.create_future()
    # Not in the future, which cannot hold a StopIteration.
    values: list[T] = []
    errors: list[BaseException] = []

    def finish() -> None:
        if not finished.done():
            finished.set_result(None)

    def work() -> None:
        try:
            values.append(context.run(function))
        except BaseException as error:
            errors.append(error)
        _idle.append(inbox)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(finish)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(work)
    await finished
    if errors:
        raise errors.pop()
    return values.pop()


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        value = function(*args, **kwargs)
    else:
        value = await in_thread(lambda: function(*args, **kwargs))
    while inspect.isawaitable(value):
        value = await value
    return value


async def uninterrupted(work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled, and pass the cancellation on afterwards."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # Marks it as seen: the cancellation is what the caller learns.
        raise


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


class _Home:
    """One event loop for all blocking callers, so that they share connections and work in a notebook."""

    lock = threading.Lock()
    loop: asyncio.AbstractEventLoop | None = None
    pid = 0

    @classmethod
    def get(cls) -> asyncio.AbstractEventLoop:
        with cls.lock:
            if cls.loop is None or cls.pid != os.getpid():  # Threads do not survive a fork.
                cls.loop, cls.pid = asyncio.new_event_loop(), os.getpid()
                threading.Thread(
                    target=_run_until, args=(cls.loop, lambda: False), name="toolring", daemon=True
                ).start()
            return cls.loop


def _unlock_home_in_child() -> None:
    """The thread that held the lock at a fork does not exist in the child."""
    _Home.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_home_in_child)


class Background(Generic[T]):
    """A coroutine that runs for a blocking caller. Leaving the `with` block early cancels it."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._task: asyncio.Task[Any] | None = None
        self._abandoned = False
        if asyncio._get_running_loop() is None and not _loop_is_blocked.get():
            asyncio.run_coroutine_threadsafe(self._run(work), _Home.get())
        else:
            # The caller is blocking a loop, which may be the shared one: an async tool that calls run().
            context = contextvars.copy_context()
            context.run(_loop_is_blocked.set, True)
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
        # Short waits, because on Windows an endless one cannot be interrupted.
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
