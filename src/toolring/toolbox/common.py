"""What the built-in tools share."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .._util.jsontext import shorten
from ..errors import ToolError
from ..tools.context import Context, record, scope_of
from ..tools.tool import Tool, with_changes
from .files.folder import Folder, FolderWorkspace
from .files.virtual import VirtualWorkspace
from .files.workspace import Workspace

NOTES = 250  # Characters that a result keeps free for its closing notes.


def built_in(function: Callable[..., Any], **options: Any) -> Tool:
    """A tool that changes nothing, unless `options` say so. Its docstring's "Help:" part is not sent unasked."""
    sent, _, more = (inspect.getdoc(function) or "").partition("\n\nHelp:")
    described = Tool(function=function, description=" ".join(sent.partition("\n\n")[0].split()), idempotent=True)
    return with_changes(described, undoable=True, help=" ".join(more.split()), **options)


def room(ctx: Context) -> int:
    return max(scope_of(ctx).limits.one - NOTES, 1)


@contextmanager
def workspace_of(folder: Folder | None, ctx: Context, path: str) -> Iterator[Workspace]:
    try:
        files = scope_of(ctx).journal.conversation.files
        yield FolderWorkspace(folder, ctx) if folder else VirtualWorkspace(files, partial(record, ctx))
    except OSError as error:  # Its own text may name a temporary file, or a path outside.
        raise ToolError(f"{shorten(path, 200)}: {error.strerror}. No file was changed.") from error
