"""Running blocking functions on threads, for async code. The threads are daemons, so none holds up an exit."""

import asyncio
import contextlib
import contextvars
import inspect
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

IDLE_SECONDS = 5  # How long a thread waits for more work. Starting a thread takes longer than most tools do.

_idle: list["queue.SimpleQueue[Callable[[], None]]"] = []  # The inboxes of threads that wait for work.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: "queue.SimpleQueue[Callable[[], None]]") -> None:
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS)()
        except queue.Empty:
            with contextlib.suppress(ValueError):  # A caller has just taken this inbox, so work is on its way.
                _idle.remove(inbox)
                return


async def in_thread(function: Callable[[], T]) -> T:
    """Run a blocking function at once, however many are running. If this is cancelled, it is left to finish."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    finished: asyncio.Future[None] = loop.create_future()
    # The outcome is kept outside the future, because a future cannot hold a StopIteration.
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
