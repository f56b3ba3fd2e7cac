"""Find sessions in any store."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from ..entries import Entry, labels_in
from ..errors import ConfigError, SessionError
from .stores import base, catalog
from .stores.base import Listing, Searchable, Store
from .stores.queries import Summing, Wanted
from .stores.sums import LATEST_TIME, Tally, amounts, stored_name

log = logging.getLogger("toolring")

MOST_ROWS = 10_000
MOST_WORDS = 100
MOST_IDS = 500
READ_AT_ONCE = 50  # Sessions. Reads that arrive together share a store's queries.


def words_of(text: str) -> list[str]:
    if not isinstance(text, str):
        raise ConfigError("prefix and text must be text.")
    if len(words := text.replace("\0", " ").casefold().split()) > MOST_WORDS:
        raise ConfigError(f"A search takes {MOST_WORDS} words at most.")
    return catalog.distinct_words(" ".join(words))


async def find(store: Store, wanted: Wanted) -> list[Listing]:
    _check(wanted)
    if not wanted.prefix.isprintable():  # No id begins like this.
        return []
    ids = wanted.ids and [id for id in wanted.ids if id.isprintable()]
    before, after = (at and min(max(at, 0), LATEST_TIME) for at in (wanted.before, wanted.after))
    wanted = replace(wanted, ids=ids, before=before, after=after, failed=wanted.failed and stored_name(wanted.failed))
    if isinstance(store, Summing) and (found := await store.select(wanted)) is not None:
        return found
    return (await _by_reading(store, wanted))[wanted.offset :][: wanted.limit]


def _check(wanted: Wanted) -> None:
    limit, offset, ids = wanted.limit, wanted.offset, wanted.ids
    if not isinstance(wanted.prefix, str):
        raise ConfigError("prefix and text must be text.")
    if not (type(limit) is type(offset) is int and 0 <= limit <= MOST_ROWS and 0 <= offset < 2**62):
        raise ConfigError(f"limit must be from 0 to {MOST_ROWS:,} and offset from 0 up, not {limit!r} and {offset!r}.")
    if ids is not None and not (
        isinstance(ids, list | tuple) and len(ids) <= MOST_IDS and all(isinstance(id, str) for id in ids)
    ):
        raise ConfigError(f"ids is a list of at most {MOST_IDS} ids, not {ids!r:.80}.")
    for name, at in (("before", wanted.before), ("after", wanted.after)):
        if at is not None and (isinstance(at, bool) or not isinstance(at, int | float) or not -math.inf <= at):
            raise ConfigError(f"{name} is a Unix time, such as time.time() - 86400, not {at!r:.80}.")
    if not isinstance(wanted.failed, str | None):
        raise ConfigError(f"failed is the name of a tool, not {wanted.failed!r:.80}.")
    if wanted.order not in ("updated", "cost"):
        raise ConfigError(f'order is "updated" or "cost", not {wanted.order!r:.80}.')


async def journals(store: Store, listings: Sequence[Listing]) -> AsyncIterator[tuple[Listing, list[Entry] | None]]:
    """A session that cannot be read has None, so that it does not hide the others."""

    async def read(listing: Listing) -> tuple[Listing, list[Entry] | None]:
        try:
            return listing, await store.read(listing.id)
        except SessionError as error:
            log.warning("%s", error)
            return listing, None

    for start in range(0, len(listings), READ_AT_ONCE):
        for found in await asyncio.gather(*map(read, listings[start : start + READ_AT_ONCE])):
            yield found


async def _by_reading(store: Store, wanted: Wanted) -> list[Listing]:
    """The matching sessions, at least up to the end of the page."""
    most = min(wanted.offset + wanted.limit, base.MOST_ROWS)
    if isinstance(store, Searchable):
        is_plain = wanted == Wanted(wanted.prefix, wanted.words, wanted.limit, wanted.offset)
        listings = await store.find(wanted.prefix, wanted.words, most if is_plain else base.MOST_ROWS, 0)
    else:
        listings = await store.sessions()
    found: list[Listing] = []
    async for listing, entries in journals(store, [one for one in listings if _may_match(one, wanted)]):
        labels, sums = labels_in(entries or ()), Tally().add(entries or ())
        failed = {account.name for account, one in sums.items() if one.failures}
        if not (wanted.labels.items() <= labels.items() and (wanted.failed is None or wanted.failed in failed)):
            continue
        if not isinstance(store, Searchable):
            if wanted.words and not catalog.mentions(entries or (), wanted.words):
                continue
            listing = replace(listing, waiting=catalog.waits_after(entries or (), ()))
        spent = [one for account, one in sums.items() if account.kind == "model"]
        known, unknown = sum((one.dollars for one in spent), 0.0), entries is None or any(one.unknown for one in spent)
        dollars, known = amounts(known, unknown)
        found.append(replace(listing, labels=labels, dollars=dollars, known_dollars=known))
        if wanted.order == "updated" and len(found) >= most:
            break
    if wanted.order == "cost":
        found.sort(key=lambda listing: -listing.known_dollars)
    return found


def _may_match(listing: Listing, wanted: Wanted) -> bool:
    return (
        listing.id.startswith(wanted.prefix)
        and (wanted.ids is None or listing.id in wanted.ids)
        and (wanted.before is None or listing.updated < wanted.before)
        and (wanted.after is None or listing.updated > wanted.after)
    )
