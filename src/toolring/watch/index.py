"""What is remembered of the conversations that have passed, so that a later request can be joined to one.

It is kept in a temporary file that SQLite deletes, so memory does not grow with the traffic. The digests in it mean
nothing to another process.
"""

import pickle
import sqlite3
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..transcripts.recording import Checkpoint
from ..transcripts.steps import Pen
from .differences import Head
from .misses import Misses

MOST_CONVERSATIONS = 10_000
MOST_RIVALS = 16  # A reply that more conversations have got tells nothing about any of them.
TABLES = """
PRAGMA cache_size = -512;  -- KiB
PRAGMA temp_store = FILE;
CREATE TABLE threads (used INTEGER PRIMARY KEY, id UNIQUE, request, is_answered, setup, tip, tip_reply, quote);
CREATE INDEX threads_by_request ON threads (request);
CREATE INDEX threads_by_setup ON threads (setup) WHERE quote != '';
CREATE TABLE states (id PRIMARY KEY, state);
CREATE TABLE checkpoints (id PRIMARY KEY, state);
CREATE TABLE points (key, id, length, head, state, UNIQUE (key, id));
CREATE INDEX points_by_thread ON points (id);
CREATE TRIGGER forget AFTER DELETE ON threads BEGIN
    DELETE FROM states WHERE id = old.id;
    DELETE FROM checkpoints WHERE id = old.id;
    DELETE FROM points WHERE id = old.id;
END;
"""

Key = int | str  # A digest, or an id that the provider gave.


@dataclass(eq=False, slots=True)
class Thread:
    """One session, as far as it has been written."""

    id: str
    length: int = 0  # Of its journal.
    pen: Pen = field(default_factory=Pen)
    digests: list[int] = field(default_factory=list)  # Of its messages.
    setup: tuple[int, int] | None = None  # The digests of the tools and the system prompt that it has stored.
    blocks: list[int] = field(default_factory=list)  # Of its latest request that was answered.
    tip: "Point | None" = None  # The reply that it has come to.
    is_answered: bool = False  # Whether its latest request got a reply that a program would keep.
    quote: str = ""  # A part of that reply, if it could be a summary.
    last_prompt: str = ""  # Of the request that this reply answered, without its white space.
    misses: Misses = field(default_factory=Misses)


@dataclass(frozen=True, eq=False, slots=True)
class Point:
    """The place just after a reply, from which a later request may go on."""

    thread: Thread
    length: int  # Of the journal up to here.
    reply: int  # Its digest.
    head: Head  # Of the request that it answered.
    blocks: int  # How many that request had.

    @property
    def is_tip(self) -> bool:
        return bool(self.thread.tip and self.thread.tip.length == self.length)


class Index:
    """It hands out copies: a change to a thread lasts only once it is given to `remember`."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # The recorder takes one request at a time.
        self._db.executescript(TABLES)
        weakref.finalize(self, self._db.close)
        self._count = 0

    def named(self, id: str) -> Point | None:
        """The reply that the provider gave this id to."""
        return self._point("SELECT id, state FROM points WHERE key = ? ORDER BY rowid DESC", id)

    def point_at(self, key: Key, head: Head) -> Point | None:
        """Of the replies with this key, the best is one that its thread ends with, and then one with this head."""
        query = """SELECT id, state FROM points JOIN threads USING (id) WHERE key = ?
            ORDER BY length = tip DESC, head = ? DESC, points.rowid"""
        return self._point(query, key, hash(head))

    def points_at(self, key: Key, head: Head) -> list[Point]:
        """The replies with this key, those with this head first. There are none if there are too many."""
        query = "SELECT id, state, head FROM points WHERE key = ? LIMIT ?"
        rows = self._db.execute(query, [key, MOST_RIVALS + 1]).fetchall()
        rows = sorted(rows, key=lambda row: row[2] != hash(head)) if len(rows) <= MOST_RIVALS else []
        return [
            Point(thread, *pickle.loads(state)) for id, state, _ in rows if (thread := self._thread("SELECT ?", id))
        ]

    def unanswered(self, request: int, head: Head) -> Thread | None:
        """A thread whose latest request was this one and got no reply, if possible with the same setup."""
        query = "SELECT id FROM threads WHERE request = ? AND NOT is_answered ORDER BY setup IS ? DESC, used"
        return self._thread(query, request, hash((head.tools, head.system)))

    def latest_with(self, request: int) -> Thread | None:
        return self._thread("SELECT id FROM threads WHERE request = ? ORDER BY used DESC", request)

    def before(self, request: int, message: int, is_reply: bool) -> Thread | None:
        """A thread whose latest request was this one, and so may go on with this message."""
        query = "SELECT id FROM threads WHERE request = ? AND (? OR NOT is_answered) ORDER BY tip_reply IS ? DESC, used"
        return self._thread(query, request, is_reply, message)

    def quoted_in(self, text: str, head: Head) -> Thread | None:
        """The thread with this setup whose last reply the text quotes, if there is only one."""
        query = "SELECT id FROM threads WHERE setup = ? AND quote != '' AND instr(?, quote) LIMIT 2"
        rows = self._db.execute(query, [hash((head.tools, head.system)), text]).fetchall()
        return self._thread("SELECT ?", rows[0][0]) if len(rows) == 1 else None

    def checkpoint(self, id: str) -> Checkpoint:
        row = self._db.execute("SELECT state FROM checkpoints WHERE id = ?", [id]).fetchone()
        return pickle.loads(row[0]) if row else Checkpoint(0, [])

    def set_checkpoint(self, id: str, checkpoint: Checkpoint) -> None:
        self._db.execute("REPLACE INTO checkpoints VALUES (?, ?)", [id, pickle.dumps(checkpoint)])

    def add(self, point: Point, keys: Iterable[Key]) -> None:
        state = pickle.dumps((point.length, point.reply, point.head, point.blocks))
        rows = [(key, point.thread.id, point.length, hash(point.head), state) for key in keys]
        self._db.executemany("REPLACE INTO points VALUES (?, ?, ?, ?, ?)", rows)

    def remember(self, thread: Thread, request: int) -> None:
        """Save a thread with the digest of its latest request, and forget the longest idle if there are too many."""
        tip = (thread.tip.length, thread.tip.reply) if thread.tip else (None, None)
        row = thread.id, request, thread.is_answered, hash(thread.setup), *tip, thread.quote
        with self._db:
            self._count += not self._db.execute("SELECT 1 FROM threads WHERE id = ?", [thread.id]).fetchone()
            # A replaced row fires no trigger, and gets the highest `used`.
            self._db.execute("REPLACE INTO threads VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
            self._db.execute("REPLACE INTO states VALUES (?, ?)", [thread.id, pickle.dumps(thread)])
            if self._count > MOST_CONVERSATIONS:
                self._db.execute("DELETE FROM threads WHERE used = (SELECT min(used) FROM threads)")
                self._count -= 1

    def _thread(self, query: str, *values: object) -> Thread | None:
        row = self._db.execute(f"SELECT state FROM states WHERE id = ({query} LIMIT 1)", values).fetchone()
        return pickle.loads(row[0]) if row else None

    def _point(self, query: str, *values: object) -> Point | None:
        row = self._db.execute(f"{query} LIMIT 1", values).fetchone()
        return Point(thread, *pickle.loads(row[1])) if row and (thread := self._thread("SELECT ?", row[0])) else None
