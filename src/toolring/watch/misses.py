"""The cache miss of the request that was just recorded, for the terminal."""

from collections.abc import Iterable

from ..billing.bill import CacheMiss
from ..billing.cache_misses import CacheWatcher
from ..entries import SUPPLIED, Entry, Setup
from ..messages import Reply
from ..pricing.prices import quote


class Misses:
    """Follows one session's entries as its bill does, so that no request needs the whole journal to be read."""

    def __init__(self) -> None:
        self._watcher = CacheWatcher()
        self._told: CacheMiss | None = None  # The latest that was told, while the requests go on missing.

    def after(self, entries: Iterable[Entry]) -> CacheMiss | None:
        """The miss of the last reply among these entries."""
        miss = None
        for entry in entries:
            if isinstance(entry, Reply) and entry.source != SUPPLIED:
                # The `RequestSeen` before each reply says what changed, so the setup is not needed.
                miss = self._watcher.miss_of(entry, quote(entry).price, Setup())
            self._watcher.note(entry)
        return miss

    def if_new(self, miss: CacheMiss | None) -> CacheMiss | None:
        """A lasting cause, such as no cache marks, is told again only when twice as many tokens miss."""
        if miss and (told := self._told) and miss.place == told.place and miss.tokens < 2 * told.tokens:
            return None
        self._told = miss
        return miss
