"""What is sent in place of a long result. The journal keeps all of it, and `read_result` opens that."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..messages import ToolResult

SHORTEST_HEAD = 120


@dataclass(frozen=True)
class Limits:
    """How long tool results may be when they are sent to the model, in characters."""

    one: int = 30_000  # A result that is longer than this is trimmed.
    kept: int = 6_000  # A trimmed result keeps this much of its start and end.
    joint: int = 100_000  # All the results of one reply together may be this long.

    @classmethod
    def for_window(cls, tokens: int | None) -> "Limits":
        """The usual limits, or less, so that one reply's results fill about a quarter of the window."""
        if tokens is None:
            return cls()
        return cls(min(cls.one, tokens // 2), min(cls.kept, tokens // 4), min(cls.joint, tokens * 3 // 4))


def trim(results: Sequence[ToolResult], limits: Limits) -> dict[str, str]:
    """The text to send, by call id, for each result that cannot be sent whole."""
    texts = {result.call_id: result.text for result in results}
    room = {key: len(text) if len(text) <= limits.one else limits.kept for key, text in texts.items()}
    total = sum(room.values())
    for key in sorted(room, key=room.__getitem__, reverse=True):  # The largest are trimmed first.
        if total > limits.joint and room[key] > limits.kept:
            total, room[key] = total - room[key] + limits.kept, limits.kept
    if total > limits.joint:
        left = limits.joint
        for taken, key in enumerate(sorted(room, key=room.__getitem__)):
            room[key] = min(room[key], max(left // (len(room) - taken), SHORTEST_HEAD))
            left -= room[key]
    shortened = {key: _ends(key, texts[key], room[key]) for key in room if room[key] < len(texts[key])}
    return {key: text for key, text in shortened.items() if len(text) < len(texts[key])}


def _ends(call_id: str, text: str, room: int) -> str:
    head = text[: max(room * 2 // 3, SHORTEST_HEAD)]
    tail = text[len(text) - max(room - len(head), 0) :]
    # End on whole lines, unless that gives up much.
    if (end := head.rfind("\n")) > len(head) // 2:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < len(tail) // 2:
        tail = tail[start + 1 :]
    notice = (
        f"[Trimmed: this is the start and end of {len(text):,} characters in {count_lines(text):,} lines. "
        f'For the rest, call read_result with call_id "{call_id}" and a pattern or start_line.]'
    )
    return f"{head}\n{notice}\n{tail}"


def count_lines(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))
