"""What many sessions have cost, for the list and the overview. `logs` has the same for a folder of logs."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, Protocol

from .._util.jsontext import Json
from .._util.threads import in_thread
from ..billing.bill import Bill, Cause, by_cure, known_sum
from ..errors import SessionError
from ..pricing.prices import total
from ..session import Session
from ..stores import CostGroup, Listing, Store

MOST_EXPLAINED = 2000  # Sessions. A cause is found only by reading a journal, so the dearest are read.
MOST_CAUSES = 20
SLICE = 0.5  # Seconds of reading for one answer. The page asks again until all is read.

Order = Literal["updated", "cost"]


class Costs(Protocol):
    notes: Sequence[str]  # What the figures leave out, or guess.

    async def find(self, text: str, order: Order, limit: int, offset: int) -> list[Listing]: ...

    async def groups(self, by: str) -> list[CostGroup]:
        """By "day", "model" or "tool", the dearest first."""

    async def total(self) -> Json:
        """With the keys `dollars`, `known_dollars` and `requests`."""

    async def causes(self) -> Json:
        """As `summed_causes` gives them."""

    def bill(self, session: Session) -> Bill:
        """It may block."""


class Explained(NamedTuple):
    """What the overview needs of one session's bill."""

    causes: list[Cause]
    could_save: dict[str, float | None]


@dataclass(frozen=True)
class Coverage:
    is_whole: bool = True  # No session is left out.
    is_final: bool = True  # Asking again would add no session.


def total_of(groups: Sequence[CostGroup]) -> Json:
    return {
        "dollars": total([one.dollars for one in groups]),
        "known_dollars": known_sum(one.known_dollars for one in groups),
        "requests": sum(one.requests for one in groups),
    }


def summed_causes(sessions: Mapping[str, Explained], coverage: Coverage) -> Json:
    """Each cause names the session in which it cost most. With sessions left out, an amount is only a lower bound."""
    each = [(cause, id) for id, one in sessions.items() for cause in one.causes]
    each.sort(key=lambda pair: (-pair[0].known_dollars, -pair[0].tokens))
    dearest = {(cause.kind, cause.cure): id for cause, id in reversed(each)}
    causes = by_cure(cause for cause, _ in each)
    bound = {} if coverage.is_whole else {"dollars": None}
    savings = {}
    for means in dict.fromkeys(means for one in sessions.values() for means in one.could_save):
        amounts = [one.could_save.get(means) for one in sessions.values()]
        savings[means] = {"dollars": total(amounts), "known_dollars": known_sum(amounts)} | bound
    return {
        "causes": [asdict(one) | {"session": dearest[one.kind, one.cure]} | bound for one in causes[:MOST_CAUSES]],
        "more": len(causes[MOST_CAUSES:]),
        "could_save": savings,
        "sessions": len(sessions),
        "known_dollars": known_sum(one.known_dollars for one in causes),
        **asdict(coverage),
    }


class StoreCosts:
    """All but the causes come from the sums that a store keeps."""

    notes: Sequence[str] = ()

    def __init__(self, store: Store) -> None:
        self._store = store
        self._explained: dict[str, tuple[float, Explained | None]] = {}  # As of which update. None: it is damaged.
        self._reading = asyncio.Lock()

    async def find(self, text: str, order: Order, limit: int, offset: int) -> list[Listing]:
        return await Session.afind(self._store, text=text, order=order, limit=limit, offset=offset)

    async def groups(self, by: str) -> list[CostGroup]:
        return await Session.acosts(self._store, by=by)

    async def total(self) -> Json:
        return total_of(await self.groups("model"))

    def bill(self, session: Session) -> Bill:
        return session.bill()

    async def causes(self) -> Json:
        async with self._reading:
            listed = await self.find("", "cost", MOST_EXPLAINED + 1, 0)
            wanted = listed[:MOST_EXPLAINED]
            known = self._explained = {one.id: self._explained[one.id] for one in wanted if one.id in self._explained}
            # Sessions that were never read come first, so that those which keep growing cannot hold them up.
            unread = [one for one in wanted if one.id not in known]
            grown = [one for one in wanted if one.id in known and known[one.id][0] != one.updated]
            waiting, deadline = [*unread, *grown][::-1], time.monotonic() + SLICE
            while waiting and time.monotonic() < deadline:
                listing = waiting.pop()
                known[listing.id] = listing.updated, await self._explain(listing.id)
            sessions = {id: explained for id, (_, explained) in known.items() if explained}
        coverage = Coverage(len(sessions) == len(listed) and not waiting, is_final=len(known) == len(wanted))
        return await in_thread(lambda: summed_causes(sessions, coverage))

    async def _explain(self, id: str) -> Explained | None:
        try:
            bill = await in_thread((await Session.aopen(self._store, id)).bill)
        except SessionError:  # Opening the session says what is wrong with it.
            return None
        return Explained(bill.causes, bill.could_save)
