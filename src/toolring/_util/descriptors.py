"""Sockets and pipes that stay with the process that opened them.

A forked child gets a copy of each. While it holds one, the other end never sees it close, and if the child tidies
one up, it takes it out of the epoll set that it shares with its parent, which then waits for ever.
"""

import os
import threading
import weakref
from typing import Protocol


class File(Protocol):
    def fileno(self) -> int: ...


# A fork waits for this lock. Hold it over work of which a child must not inherit half.
no_fork = threading.RLock()

_withheld: "weakref.WeakSet[File]" = weakref.WeakSet()


def withhold_from_children(file: File) -> None:
    """In a forked child, this file's descriptor leads to the null device."""
    _withheld.add(file)


def _let_go() -> None:
    no_fork.release()
    # Closing them would free their numbers, which the objects that the child has inherited still use.
    null = os.open(os.devnull, os.O_RDWR)
    for file in _withheld:
        if not getattr(file, "closed", False) and file.fileno() >= 0:
            os.dup2(null, file.fileno(), inheritable=False)
    os.close(null)
    _withheld.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_let_go)
