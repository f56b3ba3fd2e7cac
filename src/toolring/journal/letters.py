"""Look into a session's inbox from outside a run, without taking anything out."""

from .journal import Journal
from .stores.base import Inbox, Letter


async def _letters(journal: Journal) -> list[Letter]:
    return list(await journal.store.letters(journal.id)) if isinstance(journal.store, Inbox) else []


async def has_unread_text(journal: Journal) -> bool:
    return any(letter.kind == "text" for letter in await _letters(journal))


async def is_cancelled(journal: Journal, since: int) -> bool:
    """Whether a cancel waits for the run that began when the journal had `since` entries."""
    return any(letter.kind == "cancel" and int(letter.text) >= since for letter in await _letters(journal))
