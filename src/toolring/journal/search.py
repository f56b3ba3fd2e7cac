"""Find sessions in any store."""

from dataclasses import replace

from ..errors import ConfigError
from ..messages import Prompt
from .journal import Journal
from .stores.base import Listing, Searchable, Store

MOST_ROWS = 10_000
MOST_WORDS = 100


async def find(store: Store, prefix: str, text: str, limit: int, offset: int) -> list[Listing]:
    if not (isinstance(prefix, str) and isinstance(text, str)):
        raise ConfigError("prefix and text must be text.")
    if not (type(limit) is type(offset) is int and 0 <= limit <= MOST_ROWS and 0 <= offset < 2**62):
        raise ConfigError(f"limit must be from 0 to {MOST_ROWS:,} and offset from 0 up, not {limit!r} and {offset!r}.")
    if len(words := text.replace("\0", " ").casefold().split()) > MOST_WORDS:
        raise ConfigError(f"A search takes {MOST_WORDS} words at most.")
    if not prefix.isprintable():  # No id begins like this.
        return []
    if isinstance(store, Searchable):
        return await store.find(prefix, words, limit, offset)
    return (await _by_reading(store, prefix, words, offset + limit))[offset:]


async def _by_reading(store: Store, prefix: str, words: list[str], most: int) -> list[Listing]:
    found: list[Listing] = []
    for listing in await store.sessions():
        if len(found) < most and listing.id.startswith(prefix):
            await (journal := Journal(store, listing.id)).catch_up()
            prompts = " ".join(entry.text for entry in journal.entries if isinstance(entry, Prompt)).casefold()
            if all(word in prompts for word in words):
                found.append(replace(listing, waiting=bool(journal.conversation.calls.shared.waiting)))
    return found
