"""What is sent in place of a long result. The journal keeps all of it, and `read_result` opens that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..messages import RESULT_READER, ToolResult
from .previews import SHORTEST_HEAD, preview_of


@dataclass(frozen=True)
class Limits:
    """How long tool results may be when they are sent to the model, in characters."""

    # A longer result is trimmed. Source files and pages are shorter, and a model that asked for one needs all of it.
    one: int = 100_000
    kept: int = 2_000  # The size of the preview that is sent in its place.
    joint: int = 300_000  # All the results of one reply together. They fit the smallest hosted windows.
    page: int = 300_000  # What `read_result` gives at once. The model has seen the size, and asks for it on purpose.

    def changed(self, one: int | None, kept: int | None) -> "Limits":
        """With an agent's or a tool's own settings, where it has them."""
        if one is None and kept is None:
            return self
        longest = one or self.one
        return Limits(longest, min(kept or self.kept, longest), max(self.joint, longest), one or self.page)

    def for_window(self, tokens: int | None) -> "Limits":
        """These limits, or less, so that one reply's results fill about a quarter of the window."""
        if tokens is None:
            return self
        joint = min(self.joint, tokens * 3 // 4)
        return Limits(min(self.one, tokens // 2), min(self.kept, tokens // 4), joint, min(self.page, joint))

    def longest(self, result: ToolResult) -> int:
        return self.page if result.name == RESULT_READER else self.one


def trim(results: Sequence[ToolResult], limits: Limits | Callable[[ToolResult], Limits]) -> dict[str, str]:
    """The text to send, by call id, for each result that cannot be sent whole. Each may have limits of its own."""
    texts = {result.call_id: result.text for result in results}
    own = {result.call_id: limits(result) if callable(limits) else limits for result in results}
    joint = max((one.joint for one in own.values()), default=0)
    longest = {result.call_id: own[result.call_id].longest(result) for result in results}
    room = {key: len(text) if len(text) <= longest[key] else own[key].kept for key, text in texts.items()}
    total = sum(room.values())
    for key in sorted(room, key=room.__getitem__, reverse=True):  # The largest are trimmed first.
        if total > joint and room[key] > (kept := own[key].kept):
            total, room[key] = total - room[key] + kept, kept
    if total > joint:
        left = joint
        for taken, key in enumerate(sorted(room, key=room.__getitem__)):
            room[key] = min(room[key], max(left // (len(room) - taken), SHORTEST_HEAD))
            left -= room[key]
    shortened = {key: preview_of(key, texts[key], room[key]) for key in room if room[key] < len(texts[key])}
    return {key: text for key, text in shortened.items() if len(text) < len(texts[key])}
