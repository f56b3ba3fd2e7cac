"""The file tools, and those of them that only read."""

import os
import posixpath
from collections.abc import Iterable
from datetime import datetime
from typing import BinaryIO

from ..._util.jsontext import Json, counted
from ...errors import ToolError
from ...messages.documents import HEADER_BYTES, MOST_BYTES, Document, is_pdf
from ...tools.context import Context, scope_of
from ...tools.tool import Tool
from ..common import built_in, room, workspace_of
from .changing import Changing
from .folder import AnyPath, Folder
from .names import printable
from .text import MOST_COUNTED, SAMPLE, count_lines, first_lines, is_text, read_lines, utf8_file
from .workspace import Info

MOST_LISTED, MOST_MATCHES = 200, 50
CHANGES = ("write_file", "append_file", "edit_file", "move_file", "copy_file", "delete_file")


def file_tools(folder: AnyPath | None = None, *, protect: Iterable[AnyPath] = ()) -> list[Tool]:
    """The tools that read and change files.

    In a real folder, a symbolic link that stays inside is followed, and a pipe, socket or device is never opened. A
    write replaces the file by a temporary one, and keeps its mode, its owner where the system allows, and on Linux its
    extended attributes. So it changes only one name of a hard link. It is refused if the file is read-only, holds one
    of the run's API keys, or is changed by another program meanwhile.

    Args:
        folder: A real folder, in which each change needs approval. Without one, the files are
            virtual, and kept in the session.
        protect: Files and folders that may not be changed, in any letter case or through links. A relative path counts
            from both the working directory and the folder. One that lies above the folder has no effect.
    """
    protect = [protect] if isinstance(protect, str | os.PathLike) else protect
    real = None if folder is None else Folder(folder, protect)
    files, acting, previewing = _Reading(real), Changing(real, preview=False), Changing(real, preview=True)
    options = {"writes": True, "idempotent": False, "approval": bool(real), "folder": str(real.root) if real else ""}
    return [
        built_in(files.read_file),
        *(built_in(getattr(acting, name), preview=getattr(previewing, name), **options) for name in CHANGES),
        *map(built_in, (files.list_dir, files.find_files, files.grep, files.file_info)),
    ]


class _Reading:
    def __init__(self, folder: Folder | None) -> None:
        self._folder = folder

    def read_file(
        self, ctx: Context, path: str, start_line: int = 1, max_lines: int = 200, start_column: int = 1
    ) -> str | list[str | Document]:
        """Read the text of a file, or a PDF.

        Args:
            path: Relative path of the file.
            start_line: First line to read. Negative counts from the end.
            max_lines: Most lines to read.
            start_column: Where to go on within a very long line.

        Help:
            Text of any size. If there is more than fits, a last line says where to go on.
            The last 20 lines: {"path": "app.log", "start_line": -20}
        """
        if max_lines < 1:
            raise ToolError("max_lines must be 1 or more. Leave it out to read the usual number.")
        with workspace_of(self._folder, ctx, path) as workspace, workspace.open(workspace.locate(path)) as file:
            if is_pdf(file.read(HEADER_BYTES)):
                return _whole_pdf(path, file)
            file.seek(0)
            text = utf8_file(path, file)
            return read_lines(text, path, start_line, max(start_column, 1), max_lines, room(ctx), scope_of(ctx).secrets)

    def list_dir(self, ctx: Context, path: str = ".") -> str:
        """List the files and folders in one folder.

        Args:
            path: Relative path of the folder.

        Help:
            Up to 200 names, folders first, with the sizes of files. Example: {"path": "notes"}
        """
        with workspace_of(self._folder, ctx, path) as workspace:
            path = workspace.locate(path)
            workspace.expect(path, "folder")
            children = workspace.children(path)
        order = sorted(children, key=lambda name: (children[name].kind != "folder", name.casefold(), name))
        lines = (_listed(name, children[name]) for name in order)
        return first_lines(lines, MOST_LISTED, room(ctx)) or "(The folder is empty.)"

    def find_files(self, ctx: Context, pattern: str) -> str:
        """Find files by name, in all folders.

        Args:
            pattern: Part of a name, or a glob such as *.md.

        Help:
            Up to 200 paths. Letter case is ignored. It skips .git and what .gitignore names, unless the pattern
            starts with that folder. Example: {"pattern": "src/**/*.{js,ts}"}
        """
        from .searching import Search

        with workspace_of(self._folder, ctx, pattern) as workspace:
            search = Search(workspace)
            found = first_lines(search.names(pattern), MOST_LISTED, room(ctx))
            return search.report(found, "No file matches. Only names were searched: grep searches inside files.")

    def grep(self, ctx: Context, pattern: str, path: str = ".") -> str:
        """Search inside files for the lines that hold some text.

        Args:
            pattern: Text or a regular expression.
            path: File or folder to search.

        Help:
            The first 50 lines, as path:line:text, and a count of the rest. It skips .git, binary files and what
            .gitignore names, unless path names them, and stops after 20 seconds.
            In any letter case: {"pattern": "(?i)todo|fixme", "path": "src"}
        """
        from .searching import Search

        with workspace_of(self._folder, ctx, path) as workspace:
            search = Search(workspace)
            found = first_lines(search.lines(pattern, path, scope_of(ctx).secrets), MOST_MATCHES, room(ctx))
            return search.report(found, "No line matches. Start the pattern with (?i) to ignore letter case.")

    def file_info(self, ctx: Context, path: str) -> Json:
        """Get a file's size, number of lines and time of last change.

        Args:
            path: Relative path of the file or folder.

        Help:
            Lines are counted in text files of up to 50 MB. Virtual files have no time. Example: {"path": "data.csv"}
        """
        with workspace_of(self._folder, ctx, path) as workspace:
            path = workspace.locate(path)
            info = workspace.expect(path, "file", "folder")
            facts: Json = {"path": path, "kind": info.kind}
            if info.kind == "folder":
                facts["entries"] = len(workspace.children(path))
            else:
                with workspace.open(path) as file:
                    facts |= {"bytes": info.size, "text": is_text(file.read(SAMPLE))}
                    if facts["text"] and info.size <= MOST_COUNTED:
                        facts["lines"] = count_lines(utf8_file(path, file))
        if info.modified is not None:
            facts["modified"] = datetime.fromtimestamp(info.modified).astimezone().isoformat(timespec="seconds")
        return facts


def _listed(name: str, info: Info) -> str:
    if info.kind == "folder":
        return f"{printable(name)}/"
    return f"{printable(name)} ({counted(info.size, 'byte') if info.kind == 'file' else info.kind})"


def _whole_pdf(path: str, file: BinaryIO) -> list[str | Document]:
    file.seek(0)
    document = Document(file.read(MOST_BYTES + 1), name=posixpath.basename(path))
    if document.problem:
        raise ToolError(f"{path} {document.problem}, which is too large to send.")
    return [f"{path} is a PDF of {len(document.data):,} bytes, and is attached whole.", document]
