"""Reaching and replacing one name in a real folder, without ever following a link."""

import errno
import hashlib
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

Kind = Literal["file", "folder", "link", "special"]

CHUNK = 1 << 20
KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def _flags(*names: str) -> int:
    return sum(getattr(os, name, 0) for name in names)


# Without O_NONBLOCK, opening a pipe that took a file's place would wait for ever.
READ = _flags("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
CREATE = _flags("O_WRONLY", "O_CREAT", "O_EXCL", "O_BINARY")
APPEND = _flags("O_WRONLY", "O_APPEND", "O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
ENTER = _flags("O_RDONLY", "O_DIRECTORY", "O_NOFOLLOW")


def kind_of(status: os.stat_result) -> Kind:
    return KINDS.get(stat.S_IFMT(status.st_mode), "special")


def state_of(kind: Kind, chunks: Iterable[bytes]) -> str:
    """A file's state, in the form in which the journal stores it."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return f"{kind}:{digest.hexdigest()}"


def draft_name() -> str:
    return f".toolring-{secrets.token_hex(6)}.tmp"


@contextmanager
def reach(folder: str, path: str) -> Iterator["Place"]:
    """Hold each folder on the way open, so that none can be swapped for a link once it is checked."""
    *above, name = names = path.split("/")
    if ".." in names or "" in names:
        raise OSError(errno.EINVAL, "It is not a path within the folder")
    if sys.platform == "win32":  # Windows cannot open a folder, so there the path is only checked.
        parent = Path(folder, *above)
        if parent.resolve(strict=True) != parent:
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory")
        yield Place(None, str(parent / name))
        return
    with ExitStack() as opened:
        at = None
        for step in (folder, *above):
            at = os.open(step, ENTER, dir_fd=at)
            opened.callback(os.close, at)
        yield Place(at, name)


@dataclass(frozen=True)
class Place:
    """A name in an open folder."""

    at: int | None
    name: str

    def beside(self, name: str) -> "Place":
        return replace(self, name=str(Path(self.name).parent / Path(name).name))

    def status(self) -> os.stat_result | None:
        try:
            return os.stat(self.name, dir_fd=self.at, follow_symlinks=False)
        except FileNotFoundError:
            return None

    @contextmanager
    def _as_folder(self) -> Iterator[int | str]:
        if self.at is None:
            yield self.name
            return
        descriptor = os.open(self.name, ENTER, dir_fd=self.at)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def names(self) -> list[str]:
        with self._as_folder() as folder:
            return os.listdir(folder)  # noqa: PTH208

    def children(self) -> dict[str, os.stat_result]:
        found = {}
        with self._as_folder() as folder, os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found[entry.name] = entry.stat(follow_symlinks=False)
        return found

    def open(self) -> BinaryIO:
        file = os.fdopen(os.open(self.name, READ, dir_fd=self.at), "rb")
        if kind_of(os.fstat(file.fileno())) != "file":
            file.close()
            raise OSError(errno.EINVAL, "It is not a regular file")
        return file

    def chunks(self, most: int = sys.maxsize, start: int = 0) -> Iterator[bytes]:
        with self.open() as file:
            file.seek(start)
            while chunk := file.read(min(CHUNK, most)):
                most -= len(chunk)
                yield chunk

    def target(self) -> bytes:
        return os.fsencode(os.readlink(self.name, dir_fd=self.at))

    def state(self) -> str | None:
        status = self.status()
        kind = kind_of(status) if status else None
        if kind == "file" or kind == "link":
            return state_of(kind, self.chunks() if kind == "file" else [self.target()])
        return kind

    def check_unchanged(self, seen: os.stat_result | None) -> None:
        then, now = (s and (s.st_ino, s.st_size, s.st_mtime_ns) for s in (seen, self.status()))
        if then != now:
            raise OSError(errno.EBUSY, "Another program changed it just now")

    def save(
        self, chunks: Iterable[bytes], seen: os.stat_result | None, draft_name: str, mode: int | None = None
    ) -> None:
        """Replace the file that was `seen`, all at once or not at all. `mode` is for a new file."""
        draft = self.beside(draft_name)
        # The file is private until it has its final mode. If there is no mode to keep, the umask decides.
        descriptor = os.open(draft.name, CREATE, 0o600 if seen or mode is not None else 0o666, dir_fd=self.at)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                self._hand_on(descriptor, seen, mode)
                os.fsync(descriptor)
            self.check_unchanged(seen)
            draft.move_to(self)
        except BaseException:
            with suppress(OSError):
                draft.remove()
            raise

    def append(self, content: bytes, seen: os.stat_result) -> os.stat_result:
        """Add to the file that was `seen`, in place, and return its new status. A failure takes it all off again."""
        with os.fdopen(os.open(self.name, APPEND, dir_fd=self.at), "ab", buffering=0) as file:
            self.check_unchanged(seen)
            if not os.path.samestat(os.fstat(file.fileno()), seen):
                raise OSError(errno.EBUSY, "Another program changed it just now")
            written = 0
            try:
                while written < len(content):
                    written += file.write(content[written:])
                status = os.fstat(file.fileno())
                os.fsync(file.fileno())
            except BaseException:
                if os.fstat(file.fileno()).st_size == seen.st_size + written:  # No other program has added to it.
                    file.truncate(seen.st_size)
                raise
            return status

    def _hand_on(self, heir: int, seen: os.stat_result | None, mode: int | None) -> None:
        """Keep the group, owner, extended attributes (and so ACLs) and mode, as far as we are allowed."""
        if sys.platform == "win32":
            return
        if seen:
            mode = stat.S_IMODE(seen.st_mode)
            with suppress(OSError):
                os.fchown(heir, -1, seen.st_gid)
                os.fchown(heir, seen.st_uid, -1)
            if sys.platform == "linux":
                with suppress(OSError), self.open() as old:
                    for name in os.listxattr(old.fileno()):
                        with suppress(OSError):
                            os.setxattr(heir, name, os.getxattr(old.fileno(), name))
        if mode is not None:
            with suppress(PermissionError):  # Some file systems have no modes.
                os.fchmod(heir, mode)

    def move_to(self, other: "Place") -> None:
        os.replace(self.name, other.name, src_dir_fd=self.at, dst_dir_fd=other.at)

    def make_folder(self, mode: int | None = None) -> None:
        os.mkdir(self.name, 0o777 if mode is None else mode, dir_fd=self.at)

    def make_link(self, target: bytes) -> None:
        os.symlink(os.fsdecode(target), self.name, dir_fd=self.at)

    def remove(self) -> None:
        """Remove a file, a link or an empty folder."""
        status = self.status()
        (os.rmdir if status and kind_of(status) == "folder" else os.unlink)(self.name, dir_fd=self.at)
