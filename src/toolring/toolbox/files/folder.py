"""A real folder as a workspace. Nothing leaves it, and each change is journalled before it is made."""

import hashlib
import itertools
import os
import re
import stat
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from pathlib import Path, PurePath
from typing import BinaryIO, cast

from ..._util.disk import Place, draft_name, kind_of, reach, state_of
from ..._util.jsontext import fingerprint
from ..._util.keys import real_keys
from ...entries.changes import DiskChanged, DiskMoved, folders_above, shared_ends
from ...errors import ConfigError, ToolError
from ...messages import Reply
from ...tools.context import Context, record, scope_of
from .credentials import is_credential
from .text import as_utf8
from .workspace import Info, Workspace, outside

AnyPath = str | os.PathLike[str]

MOST_JOURNALLED = 20_000_000  # The most bytes of a file's old content that are kept for undo.
MOST_REMEMBERED = 1_000  # The most files that `Folder.appended` remembers.
MOST_PEM_BYTES = 1_000_000  # So much of a .pem file is searched for a private key.


def _folded(path: AnyPath) -> tuple[str, ...]:
    """Split a path into names, normalized so that spellings which any file system treats as one are equal."""
    names = (unicodedata.normalize("NFKC", name).casefold() for name in PurePath(path).parts)
    visible = ("".join(c for c in name if unicodedata.category(c) != "Cf") for name in names)
    return tuple(name.partition(":")[0].rstrip(". ") for name in visible)


def _real(path: AnyPath) -> Path:
    return Path(os.path.realpath(path))  # Unlike Path.resolve, this does not raise on a loop of links.


def _dot_links(folder: AnyPath) -> list[Path]:
    """The links in a folder whose names begin with a dot, such as a .ssh that leads into a repository of dotfiles."""
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(entry) for entry in entries if entry.name.startswith(".") and entry.is_symlink()]
    return []


def _info(status: os.stat_result) -> Info:
    return Info(kind_of(status), status.st_size, status.st_mtime, status.st_nlink)


def _version(status: os.stat_result) -> tuple[int, ...]:
    """Return a value that changes with every write to the file."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True, slots=True)
class _Appended:
    """What is known of a file since our last append to it, so that the next need not read it again."""

    version: tuple[int, ...]
    digest: "hashlib._Hash"
    keys: list[bytes]  # The file is known to contain none of these API keys.


class Folder:
    """A real folder, and what may not be read or changed in it."""

    def __init__(self, folder: AnyPath, protect: Iterable[AnyPath]) -> None:
        self.spelled = Path(folder).expanduser().absolute()
        self.root = _real(self.spelled)
        if not os.fspath(folder) or not self.root.is_dir():
            raise ConfigError(f"{os.fspath(folder)!r} is not a folder. Make it first, or name another.")
        if re.search(r"[\ud800-\udfff]", str(self.root)):
            raise ConfigError(f"The name of {str(self.root)!r} is not UTF-8, so it cannot be journalled.")
        given = [Path(path).expanduser() for path in protect]
        paths = [base / path for path in given for base in (Path.cwd(), self.root)] + [self.root / ".git"]
        # A link and its target are both protected. A protected folder that contains the workspace itself is not.
        both = {form for path in paths for form in (_real(path), _real(path.parent) / path.name)}
        self._protected = {_folded(path) for path in both if path not in self.root.parents}
        # Each pair is a real path, and a name by which it is also known. A credential is closed under all its names.
        links = [self.spelled, *_dot_links(self.root), *_dot_links(os.path.expanduser("~"))]  # noqa: PTH111
        self._aliases = {(_folded(_real(link)), _folded(link)) for link in links}
        self._root_names = _folded(self.root)
        self.appended: dict[str, _Appended] = {}

    def names_credential(self, path: str) -> bool:
        names = self._root_names + _folded(path)
        others = (alias + names[len(real) :] for real, alias in self._aliases if names[: len(real)] == real)
        return any(map(is_credential, {names, *others}))

    def protects(self, path: str) -> bool:
        names = _folded(self.root / path)
        in_git = not {".git", "git~1"}.isdisjoint(_folded(path))
        return in_git or any(names[: len(protected)] == protected for protected in self._protected)


class FolderWorkspace(Workspace):
    def __init__(self, folder: Folder, ctx: Context) -> None:
        self._folder, self._root = folder, str(folder.root)
        self._record = partial(record, ctx)
        self._journal = scope_of(ctx).journal
        # The store holds other sessions, and a process that closes one of its files loses its locks on it.
        store = self._journal.store_path
        self._store = {f"{store}{end}" for end in ("", "-wal", "-shm", "-journal", "-lock") if store}
        self._keys = [key.encode() for key in real_keys(scope_of(ctx).secrets)]

    def _relative(self, path: str) -> str:
        for root in (self._folder.root, self._folder.spelled):
            if Path(path).is_relative_to(root):
                return Path(path).relative_to(root).as_posix()
        return path

    def _resolve(self, path: str, changing: bool, follow: bool) -> str:
        root = self._folder.root
        whole = root / path
        real = _real(whole) if follow or path == "." else _real(whole.parent) / whole.name
        if not real.is_relative_to(root):
            raise outside(f"{path} leads through a link, and")
        resolved = real.relative_to(root).as_posix()
        if str(real) in self._store:
            raise ToolError(f"{path} holds the sessions, so it cannot be read or changed.")
        if changing and (self._folder.protects(path) or self._folder.protects(resolved)):
            raise ToolError(f"{path} is protected, and cannot be changed. Use another path, or ask the user.")
        if changing and re.search(r"[\ud800-\udfff]", resolved):
            raise ToolError(f"{path} leads to a name that is not UTF-8. Use another path.")
        # A change would copy the old content to the journal, so only a new one may be written.
        if self._is_secret(path, resolved):
            raise ToolError(f"{path} may hold secrets, so it cannot be read or changed. Ask the user.")
        return resolved

    def _is_secret(self, path: str, resolved: str) -> bool:
        if any(map(self._folder.names_credential, {path, resolved})):
            return (found := self.info(resolved)) is not None and found.kind != "folder"
        # The name does not tell a private key from a certificate.
        if resolved.lower().endswith(".pem") and (found := self.info(resolved)) and found.kind == "file":
            return b"PRIVATE KEY-----" in self.read(resolved, MOST_PEM_BYTES)
        return False

    def _status(self, path: str) -> os.stat_result | None:
        with suppress(FileNotFoundError, NotADirectoryError), reach(self._root, path) as place:
            return place.status()
        return None

    def info(self, path: str) -> Info | None:
        status = self._status(path)
        return _info(status) if status else None

    def children(self, path: str) -> dict[str, Info]:
        with reach(self._root, path) as place:
            return {name: _info(status) for name, status in place.children().items()}

    def names(self, folder: str) -> Iterable[str]:
        with suppress(PermissionError), reach(self._root, folder) as place:  # A folder may be writable but unlistable.
            return place.names()
        return ()

    def read(self, path: str, most: int, start: int = 0) -> bytes:
        with reach(self._root, path) as place:
            return b"".join(place.chunks(most, start))

    def basis(self, *paths: str, appending: bool = False) -> str:
        return fingerprint([self._root, paths, [self._state_before_reply(path, appending) for path in paths]])

    def _state_before_reply(self, path: str, appending: bool) -> str | None:
        """Return the path's state as it was before this reply's earlier calls, whose changes the user has seen.

        A file that one of them moved here still counts as a change, since its content was never shown.
        """
        state = None
        if status := self._status(path):
            known = self._known(path, status) if appending else None
            with reach(self._root, path) as place:
                state = f"file:{known.digest.hexdigest()}" if known else place.state()
        for entry in itertools.takewhile(lambda entry: not isinstance(entry, Reply), reversed(self._journal.live)):
            if isinstance(entry, DiskChanged | DiskMoved) and (entry.folder, entry.path) == (self._root, path):
                before, after = (entry.before, entry.after) if isinstance(entry, DiskChanged) else (entry.state, None)
                state = before if state == after else state
        return state

    def _known(self, path: str, status: os.stat_result | None) -> _Appended | None:
        known = self._folder.appended.get(path)
        return known if known and status and (known.version, known.keys) == (_version(status), self._keys) else None

    def _open(self, path: str) -> BinaryIO:
        with reach(self._root, path) as place:
            return place.open()

    def check_writable(self, path: str) -> Info | None:
        found = super().check_writable(path)
        # Replacing a file needs no right to write to it, so the system would not refuse.
        status = self._status(path)
        if status and not (status.st_mode & 0o222 and os.access(self._folder.root / path, os.W_OK)):
            raise ToolError(f"{path} is read-only. Use another path, or ask the user.")
        if found and self._keys and not self._known(path, status):
            with reach(self._root, path) as place:
                self._old_bytes(path, place, status)
        return found

    def _make_folders(self, path: str) -> None:
        for folder in folders_above(path):
            if self.info(folder) is None:
                self._record(DiskChanged(self._root, folder, None, "folder"))
                with suppress(FileExistsError), reach(self._root, folder) as place:
                    place.make_folder()

    def _old_bytes(self, path: str, place: Place, status: os.stat_result | None) -> bytes | None:
        if status is None or kind_of(status) != "file":
            return place.target() if status and kind_of(status) == "link" else b""
        if status.st_size > MOST_JOURNALLED:
            return None
        old = b"".join(place.chunks(status.st_size))
        text = as_utf8(old)
        if any(key in text for key in self._keys):
            raise ToolError(f"{path} holds an API key, which a change would copy or lose. Ask the user.")
        return old

    def save(self, path: str, content: bytes) -> None:
        self._make_folders(path)
        with reach(self._root, path) as place:
            seen = place.status()
            old = self._old_bytes(path, place, seen)
            before, after = place.state(), state_of("file", [content])
            if before != after:
                head, tail = shared_ends(old or b"", content)
                rest = old and old[head : len(old) - tail]
                mode, draft = stat.S_IMODE(seen.st_mode) if seen else None, draft_name()
                self._record(DiskChanged(self._root, path, before, after, head, rest, mode, draft, tail))
                place.save([content], seen, draft)

    def append(self, path: str, content: bytes) -> None:
        with reach(self._root, path) as place:
            with place.open() as file:
                seen = os.fstat(file.fileno())
                known = self._known(path, seen)
                digest = known.digest.copy() if known else hashlib.file_digest(cast(BufferedReader, file), "sha256")
            if not content:
                return
            before = f"file:{digest.hexdigest()}"
            digest.update(content)
            # A file with hard links is replaced, since its other names may lie outside the folder.
            after, draft = f"file:{digest.hexdigest()}", draft_name() if seen.st_nlink > 1 else None
            mode = stat.S_IMODE(seen.st_mode)
            self._record(DiskChanged(self._root, path, before, after, seen.st_size, b"", mode, draft))
            if draft:
                place.save(itertools.chain(place.chunks(seen.st_size), [content]), seen, draft)
                return
            status = place.append(content, seen)
        if len(self._folder.appended) >= MOST_REMEMBERED:
            self._folder.appended.clear()
        if status.st_size == seen.st_size + len(content) and not any(key in content for key in self._keys):
            self._folder.appended[path] = _Appended(_version(status), digest, self._keys)

    def copy(self, path: str, destination: str) -> None:
        self._make_folders(destination)
        with reach(self._root, path) as origin, reach(self._root, destination) as place:
            with origin.open() as file:
                original = os.fstat(file.fileno())
            after, draft = state_of("file", origin.chunks(original.st_size)), draft_name()
            self._record(DiskChanged(self._root, destination, None, after, draft=draft))
            place.save(origin.chunks(original.st_size), None, draft, original.st_mode & 0o777)

    def move(self, path: str, destination: str) -> None:
        self._make_folders(destination)
        with reach(self._root, path) as place, reach(self._root, destination) as new:
            self._record(DiskMoved(self._root, path, destination, place.state() or ""))
            new.check_unchanged(None)
            place.move_to(new)

    def delete(self, path: str) -> None:
        with reach(self._root, path) as place:
            if seen := place.status():
                rest, mode = self._old_bytes(path, place, seen), stat.S_IMODE(seen.st_mode)
                self._record(DiskChanged(self._root, path, place.state(), None, 0, rest, mode))
                place.check_unchanged(seen)
                place.remove()
