"""Claims on sessions, as locks that the operating system drops when their process dies.

Each session has one byte of a lock file. A child process does not inherit such a lock. A process
loses all of them when it closes any descriptor of the file, so it keeps just one.
"""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...._util.forks import PerProcess, fork_safe_lock
from ...._util.jsontext import fingerprint
from ..base import busy

_Files = dict[Path, tuple[int, set[str]]]  # The descriptor, and the sessions held through it.


def _close_inherited(files: _Files) -> None:
    """A forked child does this at once, while it has no locks of its own to lose by it."""
    for descriptor, _ in files.values():
        os.close(descriptor)


_guard = fork_safe_lock()
_files: PerProcess[_Files] = PerProcess(dict, disown=_close_inherited)

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        os.lseek(descriptor, offset, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

    def _is_held_elsewhere(descriptor: int, offset: int) -> bool:
        os.lseek(descriptor, offset, os.SEEK_SET)
        try:
            os.read(descriptor, 1)  # Windows lets no one else read a locked byte.
        except PermissionError:
            return True
        return False

else:
    import fcntl

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, offset)

    def _is_held_elsewhere(descriptor: int, offset: int) -> bool:
        # C's `struct flock`, whose fields have one order on Linux and another on macOS and the BSDs.
        if sys.platform == "linux":
            layout, type_at, asked = "hhqqi4x", 0, (fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0)
        else:
            layout, type_at, asked = "qqihh8x", 3, (offset, 1, 0, fcntl.F_WRLCK, os.SEEK_SET)
        found = struct.unpack(layout, fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *asked)))
        return bool(found[type_at] != fcntl.F_UNLCK)


def _byte_of(session: str) -> int:
    return int(fingerprint(session)[:15], 16)


def is_locked(file: Path, session: str) -> bool:
    """This takes no lock, not even for a moment, because that could make a claim fail."""
    with _guard:
        if file in (files := _files.get()):
            descriptor, held = files[file]
            return session in held or _is_held_elsewhere(descriptor, _byte_of(session))
        try:
            descriptor = os.open(file, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            return _is_held_elsewhere(descriptor, _byte_of(session))
        finally:
            os.close(descriptor)


@contextmanager
def locked(file: Path, session: str) -> Iterator[None]:
    files, offset = _files.get(), _byte_of(session)
    with _guard:
        descriptor, held = files.get(file) or (os.open(file, os.O_RDWR | os.O_CREAT, 0o600), set())
        if session in held:
            raise busy(session)
        try:
            _set(descriptor, offset, True)
        except (BlockingIOError, PermissionError):
            if not held:
                os.close(descriptor)
            raise busy(session) from None
        held.add(session)
        files[file] = descriptor, held
    try:
        yield
    finally:
        if files is _files.get():  # A child that was forked inside this block holds nothing.
            with _guard:
                _set(descriptor, offset, False)
                held.remove(session)
                if not held:
                    os.close(files.pop(file)[0])
