"""Files that exist only in a session's journal. A folder exists for as long as it holds a file."""

import io
from collections.abc import Callable, Iterable
from typing import BinaryIO

from ..._util.disk import state_of
from ..._util.jsontext import fingerprint
from ...entries.changes import FileChanged, VirtualFiles, shared_ends
from .workspace import Info, Workspace

LEAST_SHARED = 256  # If fewer bytes than this are unchanged, the whole file is stored and not a delta.


def _names_in(folder: str, paths: Iterable[str]) -> set[str]:
    prefix = "" if folder == "." else f"{folder}/"
    return {path[len(prefix) :].partition("/")[0] for path in paths if path.startswith(prefix)}


class VirtualWorkspace(Workspace):
    def __init__(self, files: VirtualFiles, record: Callable[..., None]) -> None:
        self._files = files
        self._record = record  # It is given the entries of each change.

    def info(self, path: str) -> Info | None:
        if path in self._files:
            return Info("file", len(self._files[path]))
        return Info("folder") if path == "." or self._files.files_below[path] else None

    def children(self, path: str) -> dict[str, Info]:
        prefix = "" if path == "." else f"{path}/"
        found = {}
        for other, content in self._files.copy().items():
            if other.startswith(prefix):
                name, deeper, _ = other.removeprefix(prefix).partition("/")
                found[name] = Info("folder") if deeper else Info("file", len(content))
        return found

    def names(self, folder: str) -> Iterable[str]:
        return _names_in(folder, self._files)

    def non_ascii_names(self, folder: str) -> Iterable[str]:
        return _names_in(folder, self._files.non_ascii.copy())

    def read(self, path: str, most: int, start: int = 0) -> bytes:
        return bytes(self._files[path][start : start + most])

    def basis(self, *paths: str, appending: bool = False) -> str:
        states = [state_of("file", [bytes(self._files[path])]) if path in self._files else None for path in paths]
        return fingerprint(["virtual", paths, states])

    def _open(self, path: str) -> BinaryIO:
        return io.BytesIO(self._files[path])

    def save(self, path: str, content: bytes) -> None:
        head, tail = shared_ends(bytes(self._files.get(path, b"")), content)
        if head + tail < LEAST_SHARED:
            self._record(FileChanged(path, content))
        else:
            self._record(FileChanged(path, content[head : len(content) - tail], path, head, tail))

    def append(self, path: str, content: bytes) -> None:
        self._record(FileChanged(path, content, path, len(self._files[path])))

    def copy(self, path: str, destination: str) -> None:
        self._record(self._copied(path, destination))

    def move(self, path: str, destination: str) -> None:
        self._record(self._copied(path, destination), FileChanged(path, None))

    def _copied(self, path: str, destination: str) -> FileChanged:
        return FileChanged(destination, b"", path, len(self._files[path]))

    def delete(self, path: str) -> None:
        self._record(FileChanged(path, None))
