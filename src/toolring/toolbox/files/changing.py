"""The tools that change files."""

import posixpath
from dataclasses import dataclass

from ..._util.jsontext import counted
from ...errors import ToolError
from ...tools.context import Context
from ...tools.preview import Preview
from ..common import workspace_of
from .diffs import diff
from .editing import edited
from .encodings import check_append, check_edit, check_write
from .folder import MOST_JOURNALLED, Folder
from .lookalikes import visible
from .text import SAMPLE, exact_text, in_style_of, is_text
from .workspace import Info, Workspace, inside


@dataclass(frozen=True)
class Changing:
    folder: Folder | None
    preview: bool  # If true, each tool makes its checks, changes nothing, and returns what it would change.

    def write_file(self, ctx: Context, path: str, content: str) -> str | Preview:
        """Create a file with the given text, or replace all of its text. Missing folders are made.

        Args:
            path: Relative path of the file.
            content: The whole text of the file, with a line break after each line.

        Help:
            A replaced file keeps its byte order mark and CRLF line ends. Example: {"path": "a/b.md", "content": "Hi"}
        """
        with workspace_of(self.folder, ctx, path) as workspace:
            path, old, basis = self._target(workspace, path)
            before = workspace.read(path, MOST_JOURNALLED if self.preview else SAMPLE) if old else b""
            if old and is_text(before):
                check_write(workspace, path, before[:SAMPLE], content)
            after = in_style_of(before[:SAMPLE], content)
            if not self.preview:
                workspace.save(path, after)
                lines = content.count("\n") + (content[-1:] not in ("", "\n"))
                return self._warned(old, f"{'Replaced' if old else 'Created'} {path} ({counted(lines, 'line')}).")
        if old and (old.size > MOST_JOURNALLED or not is_text(before)):
            lost = f"Replaces all {counted(old.size, 'byte')} of {visible(path)}, which are not shown here."
            shown = f"{lost} Open the file to see them.\n{diff(path, None, content)}"
        else:
            shown = diff(path, exact_text(before) if old else None, exact_text(after))
        return Preview(self._warned(old, shown), basis)

    def append_file(self, ctx: Context, path: str, content: str) -> str | Preview:
        """Add text to the end of a file, and keep what it holds.

        Args:
            path: Relative path of the file.
            content: Text to add, with its line breaks.

        Help:
            A missing file is created. No line break is added. Example: {"path": "list.txt", "content": "milk\\n"}
        """
        with workspace_of(self.folder, ctx, path) as workspace:
            path, old, basis = self._target(workspace, path, appending=True)
            sample = workspace.read(path, SAMPLE) if old else b""
            if old:
                check_append(workspace, path, sample, old.size, content)
            if self.preview:
                shown = diff(path, None, content)
                shown = f"Adds this to the end of {visible(path)}:\n{shown}" if old else shown
                return Preview(self._warned(old, shown, kept=True), basis)
            (workspace.append if old else workspace.save)(path, in_style_of(sample, content, appended=True))
        done = f"Added {counted(len(content), 'character')} to {'' if old else 'the new file '}{path}."
        return self._warned(old, done, kept=True)

    def edit_file(self, ctx: Context, path: str, old_text: str, new_text: str) -> str | Preview:
        """Replace one piece of text in a file, and keep the rest.

        Args:
            path: Relative path of the file.
            old_text: Exact text that occurs once in the file.
            new_text: Text to put in its place.

        Help:
            Both texts are literal, and line ends stay as the file has them. An empty new_text deletes. Files of up
            to 20 MB. Example: {"path": "app.ini", "old_text": "port = 80", "new_text": "port = 8080"}
        """
        with workspace_of(self.folder, ctx, path) as workspace:
            path, old, basis = self._target(workspace, path)
            if not old and not old_text:  # In some other harnesses, such an edit creates the file.
                raise ToolError(f"{path} does not exist, so it cannot be edited. write_file creates a file.")
            if workspace.expect(path, "file").size > MOST_JOURNALLED:
                raise ToolError(
                    f"{path} is over {MOST_JOURNALLED:,} bytes, too large to edit. append_file still works."
                )
            before = workspace.read(path, MOST_JOURNALLED)
            check_edit(path, before, old_text, new_text)
            after, line = edited(path, before, old_text, new_text)
            if self.preview:
                return Preview(self._warned(old, diff(path, exact_text(before), exact_text(after))), basis)
            if workspace.info(path) != old:
                raise ToolError(f"Another program changed {path} just now. Read it, and try again.")
            workspace.save(path, after)
        return self._warned(old, f"Edited {path} at line {line}.")

    def move_file(self, ctx: Context, source: str, destination: str) -> str | Preview:
        """Move or rename a file.

        Args:
            source: Its path now.
            destination: Its new path.

        Help:
            It never replaces a file, and moves no folders. Into a folder: {"source": "a.txt", "destination": "old/"}
        """
        with workspace_of(self.folder, ctx, source) as workspace:
            source = workspace.locate(source, changing=True, follow=False)
            workspace.expect(source, "file", "link")
            destination = _free(workspace, source, destination)
            if self.preview:
                return Preview(visible(f"Moves {source} to {destination}."), workspace.basis(source, destination))
            workspace.move(source, destination)
        return f"Moved {source} to {destination}."

    def copy_file(self, ctx: Context, source: str, destination: str) -> str | Preview:
        """Make a copy of a file.

        Args:
            source: Path of the file.
            destination: Path of the copy.

        Help:
            It never replaces a file, and copies no folders. Example: {"source": "a.txt", "destination": "a.bak"}
        """
        with workspace_of(self.folder, ctx, source) as workspace:
            path = workspace.locate(source)
            size = counted(workspace.expect(path, "file").size, "byte")
            destination = _free(workspace, path, destination)
            if self.preview:
                return Preview(visible(f"Copies {path} ({size}) to {destination}."), workspace.basis(path, destination))
            workspace.copy(path, destination)
        return f"Copied {path} ({size}) to {destination}."

    def delete_file(self, ctx: Context, path: str) -> str | Preview:
        """Delete a file, or an empty folder.

        Args:
            path: Relative path of the file.

        Help:
            One path, with no wildcards. Of a link, only the link goes. Example: {"path": "draft.txt"}
        """
        with workspace_of(self.folder, ctx, path) as workspace:
            path = workspace.locate(path, changing=True, follow=False)
            old = workspace.expect(path, "file", "link", "folder")
            if old.kind == "folder" and workspace.children(path):
                raise ToolError(f"The folder {path} is not empty. Delete its files first.")
            if old.kind == "file":
                workspace.check_writable(path)
            what = counted(old.size, "byte") if old.kind == "file" else old.kind
            if self.preview:
                return Preview(self._warned(old, f"Deletes {visible(path)} ({what})."), workspace.basis(path))
            workspace.delete(path)
        return self._warned(old, f"Deleted {path} ({what}).")

    def _target(self, workspace: Workspace, spelling: str, appending: bool = False) -> tuple[str, Info | None, str]:
        """Return the path to write to, the file that is there now, and for a preview the workspace's `basis` digest.

        The digest is taken before the file is read, so that the user is asked again if it changes in between.
        """
        path = workspace.locate(spelling, changing=True)
        old = workspace.check_writable(path)
        return path, old, workspace.basis(path, appending=appending) if self.preview else ""

    def _warned(self, old: Info | None, text: str, kept: bool = False) -> str:
        """Put warnings about replacing the `old` file before `text`. `kept` means that its content is not lost."""
        if old and old.kind == "file" and old.names > 1:
            text = f"Other hard links to the file keep the old content.\n{text}"
        if self.folder and old and old.size > MOST_JOURNALLED and not kept:
            text = f"The old content is too large to keep, so this cannot be undone.\n{text}"
        return text


def _free(workspace: Workspace, source: str, spelling: str) -> str:
    """Return the unused path that a file is to be moved or copied to. Put into a folder, it keeps its name."""
    found = workspace.info(path := workspace.locate(spelling))
    if spelling.endswith(("/", "\\")) or (found and found.kind == "folder"):
        spelling = inside(path, posixpath.basename(source))
    if workspace.check_writable(path := workspace.locate(spelling, changing=True)):
        raise ToolError(f"{path} already exists. Use another name, or delete it first.")
    return path
