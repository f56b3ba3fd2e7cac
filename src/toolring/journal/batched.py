"""The requests of a session that went into a batch, and whose answers it has yet to record."""

from collections.abc import Sequence
from typing import NamedTuple

from ..entries import (
    Batched,
    BatchSent,
    BatchSettled,
    Entry,
    Failed,
    Forked,
    Labelled,
    Remembered,
    Spent,
    Stopped,
    TurnLimits,
    unwrapped,
)

# None of these changes what the next request holds.
ASIDE = BatchSent | Stopped | Failed | Labelled | Remembered | TurnLimits | Spent


class OpenRequest(NamedTuple):
    entry: Batched
    batch_id: str | None = None  # None: the batch may never have been sent.


def open_requests(entries: Sequence[Entry]) -> list[OpenRequest]:
    """Those of child agents too, and those that were undone, since they are paid for all the same."""
    requests: dict[str, OpenRequest] = {}
    for entry in map(unwrapped, entries):
        if isinstance(entry, Batched):
            requests[entry.request] = OpenRequest(entry)
        elif isinstance(entry, BatchSent) and entry.request in requests:
            requests[entry.request] = requests[entry.request]._replace(batch_id=entry.batch_id)
        elif isinstance(entry, BatchSettled):
            requests.pop(entry.request, None)
        elif isinstance(entry, Forked):
            requests.clear()
    return list(requests.values())


def awaited_step(live: Sequence[Entry]) -> Batched | None:
    """The request for the conversation's next reply, if that is in a batch."""
    settled = set()
    for entry in reversed(live):
        if isinstance(entry, BatchSettled):
            settled.add(entry.request)
        elif not isinstance(entry, ASIDE):
            return entry if isinstance(entry, Batched) and not entry.summary and entry.request not in settled else None
    return None
