"""Putting a user's file among a session's virtual files."""

from ..._util.loops import wait_for
from ..._util.threads import in_thread
from ...entries import ByHand, Entry
from ...errors import ConfigError, ToolError
from ...session import Session, journal_of
from .virtual import VirtualWorkspace


def upload(session: Session, path: str, content: bytes) -> None:
    """Add a virtual file, or replace one.

    The path is checked as a model's would be, and `undo` takes it back.
    """
    wait_for(aupload(session, path, content))


async def aupload(session: Session, path: str, content: bytes) -> None:
    """Like `upload`."""
    if not (isinstance(path, str) and isinstance(content, bytes)):
        raise ConfigError("upload takes a path as text, and the content as bytes.")
    entries: list[Entry] = [ByHand(f"uploaded {path}")]
    async with (journal := journal_of(session)).writing():
        workspace = VirtualWorkspace(journal.conversation.files, lambda *changes: entries.extend(changes))

        def save() -> None:
            workspace.check_writable(located := workspace.locate(path, changing=True))
            workspace.save(located, content)

        try:
            await in_thread(save)
        except ToolError as error:
            raise ConfigError(str(error)) from None
        await journal.append(*entries)
