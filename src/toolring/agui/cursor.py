"""How far a client has read. Each event's id holds it, so that any process can go on from there."""

import re
import zlib
from dataclasses import dataclass, field

from ..errors import ConfigError


def _checksum(text: str, so_far: int = 0) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), so_far)


@dataclass
class Draft:
    """The client's copy of a reply's text or thinking, which the journal may not hold yet.

    Only its length and checksum are known. A retry or a crash voids it, and the checksum shows that.
    """

    length: int = 0
    checksum: int = 0
    # The text that this stream has been given so far. After a reconnect, that starts behind the client's.
    _read: int = 0
    _read_checksum: int = 0

    @property
    def is_confirmed(self) -> bool:
        """Whether the client has exactly what this stream has been given."""
        return (self.length, self.checksum) == (self._read, self._read_checksum)

    def unseen(self, piece: str) -> str | None:
        """Take the text's next piece, and return the part that the client lacks. None: the client has other text."""
        known = piece[: max(self.length - self._read, 0)]
        self._read, self._read_checksum = self._read + len(known), _checksum(known, self._read_checksum)
        if self._read < self.length:
            return ""
        return piece[len(known) :] if self.is_confirmed else None

    def mark_sent(self, piece: str) -> None:
        self.length = self._read = self.length + len(piece)
        self.checksum = self._read_checksum = _checksum(piece, self.checksum)

    def rewind(self) -> None:
        """The text is about to be given again from its start."""
        self._read = self._read_checksum = 0

    def begins(self, whole: str) -> bool:
        return len(whole) >= self.length and _checksum(whole[: self.length]) == self.checksum


@dataclass
class Cursor:
    """The client has the entries before `position`, and this much of the one there."""

    position: int
    thinking: Draft = field(default_factory=Draft)
    text: Draft = field(default_factory=Draft)
    calls: int = 0

    @property
    def has_draft(self) -> bool:
        return bool(self.thinking.length or self.text.length)

    def __str__(self) -> str:
        if not (self.has_draft or self.calls):
            return str(self.position)
        thinking, text = self.thinking, self.text
        return f"{self.position}.{thinking.length}.{thinking.checksum}.{text.length}.{text.checksum}.{self.calls}"

    @classmethod
    def parse(cls, event_id: str) -> "Cursor":
        if not re.fullmatch(r"[0-9]{1,10}((\.[0-9]{1,10}){5})?", event_id):
            raise ConfigError(f"Last-Event-ID must be the id of an event from this stream, not {event_id!r:.80}.")
        position, *rest = map(int, event_id.split("."))
        return cls(position, Draft(*rest[:2]), Draft(*rest[2:4]), *rest[4:])
