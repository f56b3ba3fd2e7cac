"""All that happens when the process forks, as gunicorn and multiprocessing make it do. This has the one fork hook.

A child gets a copy of its parent's memory and descriptors, but only the thread that forked. So:

- `fork_safe_lock` is for work of which a child must not inherit half. A fork waits for it.
- `PerProcess` is for state that needs the parent's threads or connections. A child makes its own.
- `this_process` tells whether something, such as a claim, was made by this process or inherited.
- `withhold_from_children` is for a socket or pipe that must stay with the parent.
"""

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")

LOCK_PATIENCE_SECONDS = 0.05


class File(Protocol):
    def fileno(self) -> int: ...


_process = object()
_making = threading.RLock()  # Held while a lock or a `PerProcess` value is made. A fork waits for it too.
_locks: "weakref.WeakKeyDictionary[threading.RLock, weakref.WeakMethod[Any] | None]" = weakref.WeakKeyDictionary()
_held: list[ExitStack] = []  # The locks of the fork that is under way.
_withheld: "weakref.WeakSet[File]" = weakref.WeakSet()
_disowning: list[Callable[[object], None]] = []  # Each is called in the child, with the parent's `this_process()`.


def this_process() -> object:
    """Stands for this process. Unlike a process id, it is never given to a later one."""
    return _process


def fork_safe_lock(before_fork: Callable[[], object] | None = None) -> "threading.RLock":
    """A lock that a fork waits for. While the fork holds it, it calls `before_fork`, which must be a bound method."""
    lock = threading.RLock()
    with _making:
        _locks[lock] = weakref.WeakMethod(before_fork) if before_fork else None
    return lock


# For work that needs no lock of its own: an import, or starting a process whose pipes are yet to be withheld.
no_fork = fork_safe_lock()


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use.

    A child keeps its parent's value, because collecting it could close connections for both. `disown` is called with
    that value as the child begins. A `PerProcess` with a `disown` is never collected.
    """

    def __init__(self, make: Callable[[], T], disown: Callable[[T], object] | None = None) -> None:
        self._make = make
        self._values: dict[object, T] = {}
        if disown:
            _disowning.append(functools.partial(self._disown, disown))

    def get(self) -> T:
        if _process not in self._values:
            with _making:
                if _process not in self._values:
                    self._values[_process] = self._make()
        return self._values[_process]

    def _disown(self, disown: Callable[[T], object], parent: object) -> None:
        if parent in self._values:
            disown(self._values[parent])


def withhold_from_children(file: File) -> None:
    """In a forked child, this file's descriptor leads to the null device.

    While a child holds a copy, the other end never sees it close. And if the child tidies the copy up, it takes it out
    of the epoll set that it shares with its parent, which then waits for ever.
    """
    _withheld.add(file)


def _every_lock() -> Iterator["threading.RLock"]:
    yield _making  # Once it is held, no lock is added.
    yield from list(_locks)


def _take_every_lock() -> ExitStack:
    """Other threads nest these locks in any order, so a fork never waits long for one while it holds another."""
    busy = _making
    while True:
        with ExitStack() as taken:
            taken.enter_context(busy)
            for lock in _every_lock():
                if not lock.acquire(timeout=LOCK_PATIENCE_SECONDS):
                    busy = lock
                    break
                taken.callback(lock.release)
            else:
                return taken.pop_all()


def _before_fork() -> None:
    _held.append(_take_every_lock())
    for reference in list(_locks.values()):
        if reference and (before_fork := reference()):
            before_fork()


def _release_locks() -> None:
    _held.pop().close()


def _begin_child() -> None:
    global _process
    parent, _process = _process, object()
    _release_locks()
    # Closing them would free their numbers, which the objects that the child has inherited still use.
    null = os.open(os.devnull, os.O_RDWR)
    for file in _withheld:
        if not getattr(file, "closed", False) and file.fileno() >= 0:
            os.dup2(null, file.fileno(), inheritable=False)
    os.close(null)
    _withheld.clear()
    for disown in _disowning:
        disown(parent)


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_release_locks, after_in_child=_begin_child)
