"""The journal's entries for changes to files.

An entry for a real folder is written before its change is made, so the change may never have happened.
It names the *state* of a path on either side, by which that, and any later edit, can be told:

    None            nothing is there
    "folder"        a folder
    "file:SHA256"   a regular file, with the hex digest of its bytes
    "link:SHA256"   a symbolic link, with the hex digest of its target
"""

import bisect
from collections import Counter
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from typing import AnyStr

STRIDE = 4096


@dataclass(frozen=True, slots=True)
class FileChanged:
    """A virtual file's new content. None: it was deleted.

    With a `source`, the content lies between the first `shared` and the last `shared_end` bytes of that file.
    So an append, an edit, a copy or a move stores only what is new.
    """

    path: str
    content: bytes | None = field(repr=False)
    source: str | None = None
    shared: int = 0
    shared_end: int = 0


@dataclass(frozen=True, slots=True)
class DiskChanged:
    """A path in a real folder is about to be made, replaced, added to or deleted."""

    folder: str  # Absolute, with no link in it.
    path: str  # Within the folder, joined by "/", with no link before its last name.
    before: str | None
    after: str | None
    # The old bytes are the first `shared` bytes of the new file, then `rest`, then its last `shared_end` bytes.
    shared: int = 0
    rest: bytes | None = field(default=b"", repr=False)  # For a link, its target. None: too large to keep.
    mode: int | None = None  # The old permission bits.
    draft: str | None = None  # The name of the temporary file beside it, which a crash may leave.
    shared_end: int = 0

    @property
    def is_append(self) -> bool:
        return self.shared > 0 and self.rest == b"" and self.shared_end == 0


@dataclass(frozen=True, slots=True)
class DiskMoved:
    """A file or link in a real folder is about to be moved to where nothing is."""

    folder: str
    path: str
    destination: str
    state: str


Change = FileChanged | DiskChanged | DiskMoved


class VirtualFiles(MutableMapping[str, bytes | bytearray]):
    """Contents by path, with two indexes so that making a file need not look at every other path.

    A file that is being changed in parts is a bytearray, so that each change does not copy all of it.
    """

    def __init__(self) -> None:
        self._contents: dict[str, bytes | bytearray] = {}
        self.files_below = Counter[str]()  # By folder, at any depth.
        self.non_ascii: set[str] = set()  # The paths that hold such a character.

    def __getitem__(self, path: str) -> bytes | bytearray:
        return self._contents[path]

    def __setitem__(self, path: str, content: bytes | bytearray) -> None:
        if path not in self._contents:
            self.files_below.update(folders_above(path))
            if not path.isascii():
                self.non_ascii.add(path)
        self._contents[path] = content

    def __delitem__(self, path: str) -> None:
        del self._contents[path]
        self.files_below.subtract(folders_above(path))
        self.non_ascii.discard(path)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._contents))  # A copy, since tools read on other threads.

    def __len__(self) -> int:
        return len(self._contents)

    def copy(self) -> dict[str, bytes | bytearray]:
        return self._contents.copy()


def folders_above(path: str) -> list[str]:
    """From the outermost in, without the top."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def apply_change(files: VirtualFiles, change: Change) -> None:
    """Bring the virtual files up to date."""
    if not isinstance(change, FileChanged):
        return
    if change.content is None:
        files.pop(change.path, None)
    elif change.source is None:
        files[change.path] = change.content
    elif not change.content and change.shared == len(files[change.source]):
        # A copy shares its bytes with the source until either is changed.
        files[change.path] = files[change.source] = bytes(files[change.source])
    else:
        old = files[change.source]
        new = old if isinstance(old, bytearray) and change.source == change.path else bytearray(old)
        new[change.shared : len(old) - change.shared_end] = change.content
        files[change.path] = new


def shared_ends(old: AnyStr, new: AnyStr) -> tuple[int, int]:
    """The lengths of what both begin with, and of what the rest of both ends with."""
    head = _shared_start(old, new)
    return head, _shared_start(old[head:][::-1], new[head:][::-1])


def _shared_start(old: AnyStr, new: AnyStr) -> int:
    # Slices are compared, since a loop over single bytes takes a second for 20 MB.
    most, at = min(len(old), len(new)), 0
    while at + STRIDE <= most and old[at : at + STRIDE] == new[at : at + STRIDE]:
        at += STRIDE
    ends = range(at + 1, min(at + STRIDE, most) + 1)
    return at + bisect.bisect(ends, False, key=lambda end: old[at:end] != new[at:end])
