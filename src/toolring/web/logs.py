"""A folder of other programs' logs, as the page's store and as its costs. It is never written to."""

import functools
import hashlib
import math
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from .._util.jsontext import Json
from .._util.threads import in_thread
from ..billing.bill import Bill, RequestCost, ToolCost, by_tool, total_to_show
from ..billing.ledger import bill_of
from ..entries import Entry
from ..errors import SessionError
from ..messages import Price, Reply, Usage
from ..session import Session
from ..stores import CostGroup, Listing
from ..transcripts.folder import Folder, LoggedSession
from ..transcripts.folder_bill import request_groups
from .costs import Coverage, Explained, Order, summed_causes, total_of

# Any other log is read again when it is opened, so memory does not grow with the folder's text. These are more than
# the harness keeps open, since a session's entries must not change under it.
KEPT_OPEN = 40
ESTIMATE = "This is partly an estimate, at four bytes a token: some files have no usage."


class Logs:
    """The figures are those of `toolring cost FOLDER`, as of the start. `price` is for models that have none."""

    def __init__(self, path: str | os.PathLike[str], price: Price | None = None) -> None:
        self._folder, self._price = Folder(path), price
        self._open = functools.lru_cache(KEPT_OPEN)(self._read_again)
        self._listings: dict[str, Listing] = {}
        self._files: dict[str, str] = {}
        explained: dict[str, Explained] = {}
        requests: list[RequestCost] = []
        tools: list[ToolCost] = []
        left_out, is_estimate = [], False
        for logged in self._folder.sessions():
            bill = self._bill_of(logged)
            id = hashlib.sha256(os.fsencode(logged.file)).hexdigest()[:12]  # Two logs may give the same id.
            updated = max((one.at for one in bill.requests), default=logged.modified)
            self._listings[id] = Listing(
                id, updated, logged.title or logged.file, dollars=bill.total, known_dollars=bill.known_total
            )
            self._files[id], explained[id] = logged.file, Explained(bill.causes, bill.could_save)
            requests += bill.requests
            tools = by_tool([*tools, *bill.tools])
            left_out += logged.left_out
            is_estimate |= logged.is_estimate
        self._folder.require_logs()
        self._left_out = [*self._folder.left_out, *left_out]
        self.notes: Sequence[str] = [ESTIMATE] * is_estimate + self._left_out
        self._causes = summed_causes(explained, Coverage())
        self._groups = {
            by: [
                CostGroup(g.key, g.dollars, g.requests, g.known_dollars, g.usage) for g in request_groups(by, requests)
            ]
            for by in ("day", "model")
        }
        self._groups["tool"] = [
            CostGroup(one.tool, one.dollars, 0, one.known_dollars, Usage(one.billed_tokens), one.results)
            for one in tools
        ]

    def _bill_of(self, logged: LoggedSession) -> Bill:
        bill = replace(bill_of(logged.entries, self._price), is_estimate=logged.is_estimate, left_out=logged.left_out)
        return replace(bill, total=total_to_show(bill.total, bill.left_out))

    def _read_again(self, id: str) -> LoggedSession:
        if id not in self._files:
            raise SessionError("The folder has no such log.")
        if not (logged := self._folder.session(self._files[id])):
            raise SessionError(f"{self._files[id]} can no longer be read.")
        return replace(logged, entries=_with_distinct_times(logged.entries))

    def file_of(self, id: str) -> str:
        return self._files[id]

    # As `Costs`.

    async def find(self, text: str, order: Order, limit: int, offset: int) -> list[Listing]:
        """Only first prompts and the files' names are searched."""
        words = text.casefold().split()
        texts = ((one, f"{one.title} {self._files[one.id]}".casefold()) for one in await self.sessions())
        found = [one for one, known in texts if all(word in known for word in words)]
        if order == "cost":
            found.sort(key=lambda one: -one.known_dollars)
        return found[offset : offset + limit]

    async def groups(self, by: str) -> list[CostGroup]:
        return sorted(self._groups[by], key=lambda one: (-one.known_dollars, -one.usage.input_tokens))

    async def total(self) -> Json:
        return total_of(self._groups["model"]) | ({"dollars": None} if self._left_out else {})

    async def causes(self) -> Json:
        return self._causes

    def bill(self, session: Session) -> Bill:
        return self._bill_of(self._open(session.id))

    # As `Store`.

    async def read(self, session: str, start: int = 0) -> list[Entry]:
        return (await in_thread(lambda: self._open(session))).entries[start:]

    async def sessions(self) -> list[Listing]:
        return sorted(self._listings.values(), key=lambda one: -one.updated)

    def claim(self, session: str) -> AbstractAsyncContextManager[object]:
        return nullcontext()  # A reader claims a session to learn that no run holds it.

    async def append(self, session: str, position: int, entries: Sequence[Entry], claim: object) -> None:
        raise _read_only()

    async def delete(self, *sessions: str) -> None:
        raise _read_only()


def _read_only() -> SessionError:
    return SessionError("A folder of logs is read only.")


def _with_distinct_times(entries: Sequence[Entry]) -> list[Entry]:
    """The page finds a request's step by its time, and the replies of a file with no times all have the file's."""
    latest: dict[float, float] = {}
    distinct = []
    for entry in entries:
        if isinstance(entry, Reply):
            latest[entry.at] = math.nextafter(latest[entry.at], math.inf) if entry.at in latest else entry.at
        distinct.append(replace(entry, at=latest[entry.at]) if isinstance(entry, Reply) else entry)
    return distinct
