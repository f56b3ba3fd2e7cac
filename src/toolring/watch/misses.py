"""The cache miss of the request that was just recorded, for the terminal."""

from .._util.threads import in_thread
from ..billing.bill import CacheMiss
from ..billing.ledger import bill_of
from ..stores import Store
from .recorder import Recorded

MOST_SESSIONS = 2000  # Of a session that has been idle for longer, the terminal may overlook one miss.
FEWEST_CACHED = 1024  # Tokens. A shorter request is not worth a look.


class Misses:
    """Only the bill knows every cause, and making one reads the whole session.

    So it is made when a request differs from the one before, and when a run of requests begins to miss. While that
    run lasts, as it does for a program that sets no cache marks, it is made again only if the requests double in size.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        # By session: the tokens of its last request, and those at which it was last billed in this run of misses.
        self._sizes: dict[str, tuple[int, int]] = {}

    async def of(self, recorded: Recorded) -> CacheMiss | None:
        if not (recorded.reply and (usage := recorded.reply.usage)):
            return None
        before, billed_at = self._sizes.pop(recorded.session_id, (0, 0))
        has_missed = before >= FEWEST_CACHED and usage.cache_read_tokens < before / 2
        is_due = has_missed and before >= 2 * billed_at
        self._sizes[recorded.session_id] = usage.input_tokens, before if is_due else billed_at if has_missed else 0
        if len(self._sizes) > MOST_SESSIONS:
            del self._sizes[next(iter(self._sizes))]
        if not (is_due or recorded.miss):
            return None
        entries = await self._store.read(recorded.session_id)
        requests = (await in_thread(lambda: bill_of(entries))).requests
        return requests[-1].cache_miss if requests else None
