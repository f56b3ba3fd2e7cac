"""What the file tools work on. All that virtual files and a real folder do alike is here.

`locate` turns what a model wrote into a *path*: names joined by "/", or "." for the top.
Every other method takes such a path. Those that change something expect their caller to have checked it.
"""

import difflib
import itertools
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from ..._util.disk import Kind
from ..._util.jsontext import shorten
from ...entries.changes import folders_above
from ...errors import ToolError
from .lookalikes import appearance, difference, plain
from .names import path_from, printable

LONGEST_PATH = 1024
LONGEST_NAME = 255  # In bytes, as on most file systems.
MOST_SUBFOLDERS = 200  # So many of a folder's entries are tried when a missing name is sought below it.


@dataclass(frozen=True, slots=True)
class Info:
    kind: Kind
    size: int = 0
    modified: float | None = None  # Virtual files have no time.
    names: int = 1  # The number of hard links to the file.


def inside(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


def outside(spelling: str) -> ToolError:
    return ToolError(
        f"{shorten(spelling, 200)} is outside the workspace. "
        'Use a relative path, such as "folder/name.txt", or "." for the top.'
    )


class Workspace(ABC):
    @abstractmethod
    def info(self, path: str) -> Info | None:
        """Describe what is at the path, without following a link. Return None if nothing is there."""

    @abstractmethod
    def children(self, path: str) -> dict[str, Info]:
        """Describe each file and folder in a folder, by name."""

    @abstractmethod
    def names(self, folder: str) -> Iterable[str]:
        """List the names in a folder. This is cheaper than `children`."""

    @abstractmethod
    def read(self, path: str, most: int, start: int = 0) -> bytes:
        """Read at most `most` bytes of a file, from the offset `start`."""

    @abstractmethod
    def basis(self, *paths: str, appending: bool = False) -> str:
        """A digest of the workspace and of what is at these paths. An approval holds while it stays the same.

        For `appending`, which loses nothing, a file's size and times may vouch for its content.
        """

    @abstractmethod
    def _open(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def save(self, path: str, content: bytes) -> None: ...

    @abstractmethod
    def append(self, path: str, content: bytes) -> None:
        """Add to a file that exists. The cost is that of `content`, however large the file is."""

    @abstractmethod
    def copy(self, path: str, destination: str) -> None: ...

    @abstractmethod
    def move(self, path: str, destination: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None: ...

    def non_ascii_names(self, folder: str) -> Iterable[str]:
        return itertools.filterfalse(str.isascii, self.names(folder))

    def _relative(self, path: str) -> str:
        """Make an absolute path relative, if it lies inside the workspace."""
        return path

    def _resolve(self, path: str, changing: bool, follow: bool) -> str:
        """Follow the links in a path, and refuse it if it leads to a place that is not allowed."""
        return path

    def locate(self, spelling: str, *, changing: bool = False, follow: bool = True) -> str:
        """Check and normalize a path that a model wrote. With `follow=False`, a final link is not followed."""
        if len(spelling) > LONGEST_PATH:
            raise ToolError(f"The path is too long: at most {LONGEST_PATH:,} characters would do.")
        slashed = path_from(spelling)
        if re.search(r"[\x00-\x1f\x7f]" if changing else r"\x00|[\ud800-\udc7f\udd00-\udfff]", slashed):
            raise ToolError(f"The path {shorten(spelling, 200)!r} holds a control character. Leave it out.")
        path = self._relative(posixpath.normpath(slashed))
        if re.match(r"/|(\.\.|~|[A-Za-z]:)(/|$)", path):
            raise outside(spelling)
        if any(len(name.encode(errors="replace")) > LONGEST_NAME for name in path.split("/")):
            raise ToolError(f"A name in the path is too long: at most {LONGEST_NAME} bytes would do.")
        if changing and (path == "." or (slashed.endswith("/") and self.info(path) is None)):
            raise ToolError(
                f'The path names no file. Give one, such as "{shorten(inside(path, "name.txt"), 200)}". '
                "Folders are made as they are needed."
            )
        return self._resolve(path, changing, follow)

    def open(self, path: str) -> BinaryIO:
        self.expect(path, "file")
        return self._open(path)

    def check_writable(self, path: str) -> Info | None:
        """Refuse unless a file can be saved here. Returns the one that it would replace."""
        for folder in folders_above(path):
            if (found := self.info(folder)) and found.kind != "folder":
                raise ToolError(f"{folder} is not a folder, so nothing can go inside it. Use another path.")
        if self.info(path):
            return self.expect(path, "file")
        folder, name = self._first_missing(path)
        wanted = plain(name)
        # A plain name can be the twin only of one that is not plain, and every ASCII name is plain.
        others = self.non_ascii_names(folder) if wanted == name else self.names(folder)
        if twin := next((other for other in others if plain(other) == wanted and other != name), None):
            hint = difference(inside(folder, name), inside(folder, twin))
            raise ToolError(f"{path} would look the same as a name that is there already. {hint}")
        return None

    def expect(self, path: str, *kinds: Kind) -> Info:
        found = self.info(path)
        if found is None:
            raise self._missing(path)
        if found.kind in kinds:
            return found
        if found.kind == "folder":
            raise ToolError(f"{path} is a folder. Name a file in it: list_dir shows them.")
        if found.kind == "file":
            raise ToolError(f"{path} is a file, not a folder: read_file shows it.")
        raise ToolError(f"{path} is a pipe, socket, device or endless link. Only files and folders will do.")

    def _first_missing(self, path: str) -> tuple[str, str]:
        """Return the deepest folder of the path that exists, and the name that comes after it."""
        folder = "."
        for above in folders_above(path):
            if (found := self.info(above)) and found.kind == "folder":
                folder = above
        return folder, path.removeprefix(f"{folder}/").partition("/")[0]

    def _missing(self, path: str) -> ToolError:
        folder, name = self._first_missing(path)
        names, looks = sorted(self.names(folder)), appearance(name).strip()
        folded = {other.casefold(): other for other in names[:5000] if other != name}
        # A Mac puts a narrow space in a screenshot's name, and stores accents apart from their letters.
        if twins := [other for other in names if appearance(other).strip() == looks and other != name]:
            hint = difference(inside(folder, name), inside(folder, twins[0]))
        elif below := self._in_subfolder(folder, names, name):
            hint = f"Did you mean {printable(below)}?"
        elif nearest := difflib.get_close_matches(name.casefold(), folded, 1, 0.75):
            meant = inside(folder, folded[nearest[0]])
            hint = f"Did you mean {printable(meant)}?" if plain(meant) == meant else difference(path, meant)
        else:
            holds = ", ".join(map(printable, names[:12])) + (", …" if len(names) > 12 else "")
            hint = f"{'The workspace' if folder == '.' else folder} holds: {holds or 'nothing'}."
        return ToolError(f"{path} does not exist. {hint}")

    def _in_subfolder(self, folder: str, names: list[str], name: str) -> str | None:
        """Find the name one folder further down. A model often passes on a name from list_dir without its folder."""
        for other in names[:MOST_SUBFOLDERS]:
            path = inside(folder, other)
            with suppress(OSError):  # A folder that cannot be entered only costs the hint.
                if (found := self.info(path)) and found.kind == "folder" and self.info(inside(path, name)):
                    return inside(path, name)
        return None
