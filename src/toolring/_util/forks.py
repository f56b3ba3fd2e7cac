"""A lock that is safe to hold while another thread forks the process."""

import os
import sys
import threading
from contextlib import AbstractContextManager


def fork_safe_lock() -> AbstractContextManager[object]:
    """A lock for a module. A fork waits for it, so a child never inherits it from a thread that it does not have.

    A fork takes the lock that was made last first. Code that holds two must take them in that order.
    """
    lock = threading.RLock()
    if sys.platform != "win32":
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
