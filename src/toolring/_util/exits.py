"""Clean-up at the end of the process, and an exit that does not wait for other threads."""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

THREAD_PATIENCE_SECONDS = 0.5

_clean_ups: list[Callable[[], object]] = []


def at_exit(clean_up: Callable[[], object]) -> Callable[[], object]:
    """Like `atexit.register`, but `exit_soon` runs it too."""
    _clean_ups.append(clean_up)
    return atexit.register(clean_up)


def exit_soon(status: int) -> NoReturn:
    """Exit as usual, unless a thread holds that up. Then run only our own clean-up, and leave the thread behind.

    Python waits for threads before it runs any `atexit` function. It even waits for the daemon threads of a pool.
    """
    cleaning = threading.Lock()  # Whichever way of leaving takes it does the clean-up.

    def leave_threads_behind() -> None:
        if cleaning.acquire(blocking=False):
            for clean_up in (*reversed(_clean_ups), sys.stdout.flush):
                with contextlib.suppress(Exception):
                    clean_up()
            os._exit(status)

    atexit.register(cleaning.acquire)  # The last to be registered runs first.
    timer = threading.Timer(THREAD_PATIENCE_SECONDS, leave_threads_behind)
    timer.daemon = True
    try:
        timer.start()
    except RuntimeError:  # Stuck tools have taken all the threads that the system allows.
        leave_threads_behind()
    sys.exit(status)
