"""Claims on sessions, as locks that the operating system drops when their process dies.

Each session has one byte of a lock file. A child process does not inherit such a lock. A process
loses all of them when it closes any descriptor of the file, so it keeps just one.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...._util.forks import fork_safe_lock
from ...._util.jsontext import fingerprint
from ..base import busy

_guard = fork_safe_lock()
_files: dict[Path, tuple[int, set[str]]] = {}  # The descriptor, and the sessions held through it.

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        os.lseek(descriptor, offset, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, offset)

    def _forget_inherited() -> None:
        # Now, while the child has no locks of its own to lose by closing them.
        while _files:
            os.close(_files.popitem()[1][0])

    os.register_at_fork(after_in_child=_forget_inherited)


@contextmanager
def locked(file: Path, session: str) -> Iterator[None]:
    owner, offset = os.getpid(), int(fingerprint(session)[:15], 16)
    with _guard:
        descriptor, held = _files.get(file) or (os.open(file, os.O_RDWR | os.O_CREAT, 0o600), set())
        if session in held:
            raise busy(session)
        try:
            _set(descriptor, offset, True)
        except (BlockingIOError, PermissionError):
            if not held:
                os.close(descriptor)
            raise busy(session) from None
        held.add(session)
        _files[file] = descriptor, held
    try:
        yield
    finally:
        if owner == os.getpid():  # A child that was forked inside this block holds nothing.
            with _guard:
                _set(descriptor, offset, False)
                held.remove(session)
                if not held:
                    os.close(_files.pop(file)[0])
