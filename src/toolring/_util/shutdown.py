"""Holding SIGTERM back until the work that outlives its caller has stopped.

A server waits for its requests, but not for tasks that they left behind. uvicorn then raises the signal again, which
kills the process with no exit handler run. So the only time to stop such a task is before the server sees the signal.
"""

import asyncio
import contextlib
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .cancellation import WRITE_GRACE_SECONDS
from .forks import this_process

READER_SECONDS = 10  # How long a task may go on after the signal while a client waits for its end.
STORE_SECONDS = 5  # How long the last entries may take to be stored, after a write has had its time.

_holds: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Hold]" = weakref.WeakKeyDictionary()


class _Hold:
    """Stands in front of the program's signal handlers for as long as one event loop has such tasks."""

    def __init__(self) -> None:
        self.signalled = False
        self._stops: dict[asyncio.Task[Any], Callable[[], None]] = {}
        self._stopped: set[asyncio.Task[Any]] = set()
        self.read: list[asyncio.Task[Any]] = []  # Each task once for each of its readers.
        self._handlers: dict[int, Any] = {}  # The program's own, by signal.
        self._held: int | None = None
        self._process = this_process()

    def add(self, task: asyncio.Task[Any], stop: Callable[[], None]) -> None:
        self._stops[task] = stop
        task.add_done_callback(self._remove)
        handler = signal.getsignal(signal.SIGTERM)
        if self._handlers or handler in (signal.SIG_IGN, None):  # None: it was not set from Python.
            return
        for number in (signal.SIGTERM, signal.SIGINT):
            if signal.getsignal(number) == handler:  # A server shuts down on Ctrl-C just as it does on SIGTERM.
                self._handlers[number] = handler
                signal.signal(number, self._on_signal)

    def _remove(self, task: asyncio.Task[Any]) -> None:
        del self._stops[task]
        if not self._stops:
            self._let_go()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        tasks = list(self._stops) if self._process is this_process() else []  # A forked child runs none of them.
        if self.signalled or not (tasks and tasks[0].get_loop().is_running()):
            self._held = number
            self._let_go()
            return
        self.signalled, self._held, loop = True, number, tasks[0].get_loop()
        self.stop_unread()
        loop.call_soon_threadsafe(loop.call_later, READER_SECONDS if self.read else 0, self._stop_the_rest)

    def stop_unread(self) -> None:
        self._stop(self._stops.keys() - self.read)

    def _stop_the_rest(self) -> None:
        self._stop(set(self._stops))
        asyncio.get_running_loop().call_later(WRITE_GRACE_SECONDS + STORE_SECONDS, self._let_go)

    def _stop(self, tasks: set[asyncio.Task[Any]]) -> None:
        for task in tasks - self._stopped:
            self._stopped.add(task)
            self._stops[task]()

    def _let_go(self) -> None:
        """Put the program's handlers back, and give them the signal if one was held."""
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._on_signal:  # Otherwise the program has set another since.
                signal.signal(number, handler)
        handlers, self._handlers, held, self._held = self._handlers, {}, self._held, None
        if held is None:
            return
        if callable(handler := handlers.get(held)):
            handler(held, None)  # Raising the signal would make an event loop's own handler see it twice.
        else:
            signal.raise_signal(held)


def stop_before_shutdown(task: asyncio.Task[Any], stop: Callable[[], None]) -> None:
    """On SIGTERM, call `stop` and let `task` end first. Python lets only the main thread handle signals."""
    if threading.current_thread() is threading.main_thread():
        _holds.setdefault(task.get_loop(), _Hold()).add(task, stop)


@contextlib.contextmanager
def being_read(task: asyncio.Task[Any]) -> Iterator[None]:
    """While a client waits for the task, SIGTERM gives it some time to finish, as a server does for a request."""
    if (hold := _holds.get(task.get_loop())) is None:
        yield
        return
    hold.read.append(task)
    try:
        yield
    finally:
        hold.read.remove(task)
        if hold.signalled:
            hold.stop_unread()


def is_shutting_down() -> bool:
    """Whether SIGTERM has come, to this event loop's tasks or to a server that now finishes its last requests."""
    hold = _holds.get(asyncio.get_running_loop())
    # With no task to hold it for, the signal goes straight to the handler. uvicorn's is a method of its `Server`.
    server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    return (hold is not None and hold.signalled) or getattr(server, "should_exit", False) is True
