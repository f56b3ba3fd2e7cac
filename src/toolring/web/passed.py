"""The requests and responses that passed through `toolring watch`, for the page to show."""

import sqlite3
import threading
import weakref

from ..providers.transport.recorder import Exchange

MOST_BYTES = 256 * 2**20
TABLES = """
CREATE TABLE passed (at REAL, url TEXT, status INTEGER, size INTEGER, request BLOB, response BLOB);
CREATE INDEX passed_at ON passed (at);
"""


class Passed:
    """The latest, up to `MOST_BYTES`. They are in a temporary file, so that the proxy's memory stays flat."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(TABLES)
        weakref.finalize(self, self._db.close)
        self._lock = threading.Lock()  # The recorder writes, and the page reads.
        self._bytes = 0

    def keep(self, at: float, url: str, status: int | None, request: bytes, response: bytes) -> None:
        """`at` is the time of the reply. Keys must be masked already."""
        size = len(request) + len(response)
        with self._lock, self._db as db:
            db.execute("INSERT INTO passed VALUES (?, ?, ?, ?, ?, ?)", (at, url, status, size, request, response))
            self._bytes += size
            while self._bytes > MOST_BYTES:
                oldest, freed = db.execute("SELECT rowid, size FROM passed ORDER BY rowid LIMIT 1").fetchone()
                db.execute("DELETE FROM passed WHERE rowid = ?", (oldest,))
                self._bytes -= freed

    def find(self, at: float) -> list[Exchange]:
        """Nothing if two replies have this time, since either request could be the other's."""
        with self._lock:
            rows = self._db.execute("SELECT url, status, request, response FROM passed WHERE at = ?", (at,)).fetchall()
        found = [Exchange(url, {}, request, status, [response]) for url, status, request, response in rows]
        return found if len(found) == 1 else []
