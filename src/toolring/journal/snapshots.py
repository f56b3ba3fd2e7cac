"""What a redo needs to bring real files back.

A turn journals only the bytes that it replaced. So an undo notes the bytes that it replaces in turn, as changes of its
own, and a redo takes those back.
"""

import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._util.disk import reach
from .._util.keys import known_keys, real_keys
from ..entries.changes import Change, DiskChanged, DiskMoved, shared_ends
from ..errors import SessionError

MOST_BYTES = 50_000_000  # For all the files of one turn.


def _look(folder: str, path: str, most: int) -> DiskChanged:
    """The path as it is now, as the `before` side of a change. Its bytes are left out if there are over `most`."""
    with suppress(FileNotFoundError, NotADirectoryError), reach(folder, path) as place:
        if (status := place.status()) and (state := place.state()):
            content: bytes | None = b""
            if state.startswith("link:"):
                content = place.target()
            elif state.startswith("file:"):
                content = b"".join(place.chunks()) if status.st_size <= most else None
            return DiskChanged(folder, path, state, None, rest=content, mode=stat.S_IMODE(status.st_mode))
    return DiskChanged(folder, path, None, None)


class Snapshot:
    """The paths that these changes touched, just before they are undone. Both steps block."""

    def __init__(self, changes: Sequence[Change]) -> None:
        on_disk = [change for change in changes if isinstance(change, DiskChanged | DiskMoved)]
        self._paths = dict.fromkeys((change.folder, change.path) for change in on_disk)
        self._paths |= dict.fromkeys((one.folder, one.destination) for one in on_disk if isinstance(one, DiskMoved))
        self._seen: list[DiskChanged] = []
        self._made = {(one.folder, one.path): one for one in on_disk if isinstance(one, DiskChanged)}
        left = MOST_BYTES
        with suppress(OSError, ValueError):  # The undo meets the same error, and reports it.
            for folder, path in self._paths:
                self._seen.append(seen := _look(folder, path, left))
                left -= len(seen.rest or b"")

    def changes_since(self) -> tuple[DiskChanged, ...] | None:
        """What the undo has done. None: it cannot all be taken back, so there will be no redo."""
        if len(self._seen) < len(self._paths):
            return None
        keys, changes = [key.encode() for key in real_keys(known_keys())], []
        for seen in self._seen:
            try:
                now = _look(seen.folder, seen.path, MOST_BYTES)
            except (OSError, ValueError):
                return None
            if now.before == seen.before:
                made = self._made.get((seen.folder, seen.path))
                if made and seen.before == made.before != made.after:
                    return None  # An undo that failed half way had already taken it back.
                continue
            if seen.rest is None or any(key in seen.rest for key in keys):
                return None
            both_files = all((one.before or "").startswith("file:") for one in (seen, now))
            head, tail = shared_ends(seen.rest, now.rest or b"") if both_files else (0, 0)
            rest = seen.rest[head : len(seen.rest) - tail]
            changes.append(replace(seen, after=now.before, shared=head, rest=rest, shared_end=tail))
        # In a possible order: a folder is emptied before it goes, and made before it is filled.
        return tuple(sorted(changes, key=lambda one: (one.path.count("/") + 1) * (-1 if one.after is None else 1)))


def require_untouched(changes: Sequence[DiskChanged]) -> None:
    """A redo is made whole or not at all: half of a move would lose the file. It blocks."""
    for change in changes:
        with suppress(OSError, ValueError):  # Taking it back meets the same error, and reports it.
            if _look(change.folder, change.path, 0).before not in (change.before, change.after):
                path = Path(change.folder, change.path)
                raise SessionError(f"The turn was not redone: {path} has been changed since the undo.")
