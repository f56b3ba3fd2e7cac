"""The captures that wait to be recorded. A slow or broken store holds up this queue, and never a request."""

import queue
import threading
from collections.abc import Callable

from .capture import Capture

MOST_BYTES = 256 * 2**20
OVERHEAD = 4096  # What a capture counts for beside its bodies, so that empty ones fill the queue too.


class Backlog:
    """Calls `record` for each capture, in order, on a thread of its own.

    A capture that does not fit is dropped, and `report_dropped` is told how many of those may be billed.
    Neither function may raise.
    """

    def __init__(
        self, record: Callable[[Capture], None], report_dropped: Callable[[int], None], most_bytes: int = MOST_BYTES
    ) -> None:
        self._record, self._report_dropped = record, report_dropped
        self._queue: queue.SimpleQueue[tuple[Capture, int] | None] = queue.SimpleQueue()
        self._counting = threading.Lock()
        self._room, self._dropped = most_bytes, 0
        self._thread = threading.Thread(target=self._work, name="toolring-backlog", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return self._queue.qsize()

    def add(self, capture: Capture) -> None:
        size = capture.size + OVERHEAD
        with self._counting:
            if size > self._room:
                self._dropped += capture.may_be_billed
                return
            self._room -= size
        self._queue.put((capture, size))

    def finish(self) -> None:
        """Wait until all that was added is recorded."""
        self._queue.put(None)
        while self._thread.is_alive():
            self._thread.join(0.2)  # On Windows, Ctrl-C cannot interrupt an endless wait.

    def _work(self) -> None:
        for capture, size in iter(self._queue.get, None):
            self._record(capture)
            with self._counting:
                self._room += size
                dropped, self._dropped = self._dropped, 0
            if dropped:
                self._report_dropped(dropped)
