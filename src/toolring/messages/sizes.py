"""Sizes in tokens, estimated at four bytes each, for what no provider has counted yet."""

import itertools
from collections.abc import Iterable, Sequence

from .._util import jsontext
from . import Call, Document, Message, Part, Reply, Results, Text, Thinking, ToolSpec

IMAGE_TOKENS = 1200
PAGE_TOKENS = 2000  # Providers read a PDF's page both as text and as a picture.
FRAMING_TOKENS = 8  # Roles, ids and tags around a message, a call or a result.


def text_size(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 4 + 1


def parts_size(parts: Iterable[Part | Thinking | Call]) -> int:
    size = FRAMING_TOKENS
    for part in parts:
        if isinstance(part, Text):
            size += text_size(part.text)
        elif isinstance(part, Call):
            size += FRAMING_TOKENS + text_size(part.name + jsontext.dumps(part.arguments))
        elif isinstance(part, Document):
            size += PAGE_TOKENS * part.pages
        else:
            size += text_size(part.thinking) if isinstance(part, Thinking) else IMAGE_TOKENS
    return size


def message_size(message: Message) -> int:
    if isinstance(message, Results):
        return sum(parts_size(result.parts) for result in message.results)
    if isinstance(message, Reply) and message.before_cut:
        return parts_size(part for part in message.parts if not isinstance(part, Thinking))
    return parts_size(message.parts)


def tool_size(tool: ToolSpec) -> int:
    return text_size(jsontext.dumps({"name": tool.name, "description": tool.description, "input_schema": tool.schema}))


def share_out(tokens: int, pieces: Sequence[tuple[int, int | None]]) -> list[int]:
    """Divide `tokens` among pieces in proportion to their sizes. Each is a size and, for a reply, its output count.

    A reply gets its output count instead, unless that leaves too few for the rest, as when its thinking is not resent.
    """
    rest = [size for size, written in pieces if written is None]
    left = tokens - sum(written or 0 for _, written in pieces)
    if not (rest and left >= sum(rest) * 0.7):
        return _in_proportion(tokens, [size for size, _ in pieces])
    shares = iter(_in_proportion(left, rest))
    return [next(shares) if written is None else written for _, written in pieces]


def _in_proportion(tokens: int, sizes: Sequence[int]) -> list[int]:
    whole = sum(sizes) or 1
    marks = [round(tokens * size / whole) for size in itertools.accumulate(sizes, initial=0)]
    return [end - start for start, end in itertools.pairwise(marks)]  # Rounding the boundaries loses no token.
