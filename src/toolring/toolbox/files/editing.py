"""Replacing one piece of a file. It works on bytes, so that the rest of the file stays exactly as it is."""

import bisect
import re

from ...entries.changes import shared_ends
from ...errors import ToolError
from .lookalikes import appearance, difference, visible
from .text import as_text, as_utf8, encoding_of

LINE_END = re.compile(rb"\r?\n")
MOST_PLACES, LONGEST_EXCERPT = 10, 600


def edited(path: str, data: bytes, old_text: str, new_text: str) -> tuple[bytes, int]:
    """Replace the one occurrence of `old_text`. Return the new content, and the number of the line that changed."""
    after, line = _replaced(path, as_utf8(data), old_text.encode(), new_text.encode())
    if (encoding := encoding_of(data)) == "utf-8":
        return after, line
    return after.decode().encode(encoding), line


def _replaced(path: str, data: bytes, old: bytes, new: bytes) -> tuple[bytes, int]:
    if not old:
        raise ToolError("old_text is empty. Give the text to replace, or use append_file or write_file.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so nothing would change.")
    if b"\r" in old and old in data:  # The model wrote CR itself, so line ends are matched exactly.
        at = _only_place(path, data, old)
        return data[:at] + new + data[at + len(old) :], _line(data, at)
    plain, old, new = (text.replace(b"\r\n", b"\n") for text in (data, old, new))
    at = _only_place(path, plain, old)
    # What the two texts begin and end with is only context, and is not touched.
    head, tail = shared_ends(old, new)
    start, end = (_offset_in(data, plain, offset) for offset in (at + head, at + len(old) - tail))
    *lines, last = new[head : len(new) - tail].split(b"\n")
    ends = LINE_END.findall(data, start, end)
    if lines and len(lines) != len(ends):
        if len(set(ends)) > 1:
            raise ToolError(f"These lines of {path} end in both CRLF and LF. Edit them one at a time.")
        nearest = LINE_END.search(data, start) or LINE_END.search(data, max(data.rfind(b"\n") - 1, 0))
        ends = [nearest[0] if nearest else b"\n"] * len(lines)
    middle = b"".join(line + ending for line, ending in zip(lines, ends, strict=False))
    return data[:start] + middle + last + data[end:], _line(data, start)


def _line(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def _offset_in(data: bytes, plain: bytes, offset: int) -> int:
    """Where an offset in `plain`, which has LF for each CRLF, lies in `data`."""
    if len(data) == len(plain):
        return offset
    line_start = len(data) - len(data.split(b"\n", _line(plain, offset) - 1)[-1])
    return line_start + offset - (plain.rfind(b"\n", 0, offset) + 1)


def _only_place(path: str, data: bytes, old: bytes) -> int:
    places = [-1]
    while len(places) <= MOST_PLACES and (at := data.find(old, places[-1] + 1)) >= 0:  # Overlaps count.
        places.append(at)
    if len(places := places[1:]) == 1:
        return places[0]
    if not places:
        hint = _lookalike(data, old) or _nearest(data, old)
        raise ToolError(f"old_text does not occur in {path}, so nothing changed. {hint}")
    raise ToolError(
        f"old_text occurs {len(places)}{' or more' * (len(places) == MOST_PLACES)} times in {path}, at lines "
        f"{', '.join(str(_line(data, at)) for at in places)}, so nothing changed. Add text around it to pick one."
    )


def _lookalike(data: bytes, old: bytes) -> str | None:
    """Explain a failed match, if `old` differs from the file only in ways that cannot be seen."""
    text, wanted = as_text(data), old.decode()
    looks, wanted_looks = appearance(text), appearance(wanted)
    if not wanted_looks or (at := looks.find(wanted_looks)) < 0:
        return None
    first = looks.count("\n", 0, at)
    lines = text.split("\n", first + wanted.count("\n") + 1)[first:]
    for number, (line, given) in enumerate(zip(lines, wanted.split("\n"), strict=False), first + 1):
        if given not in line or (first + 1 < number <= first + wanted.count("\n") and given != line):
            hint = difference(given[:LONGEST_EXCERPT], _part_like(line, given)[:LONGEST_EXCERPT])
            return f"Line {number} looks the same, but has other characters. {hint}"
    return None


def _part_like(line: str, given: str) -> str:
    """The part of the line that has the appearance of `given`."""
    looks = appearance(given)
    at = appearance(line).find(looks)
    start, end = (
        bisect.bisect(range(1, len(line) + 1), length, key=lambda size: len(appearance(line[:size])))
        for length in (at, at + len(looks))
    )
    return line[start:end]


def _nearest(data: bytes, old: bytes) -> str:
    """Explain a failed match by quoting the lines that hold the longest start or end of `old`, ignoring case."""
    text, wanted = data.lower(), old.strip().lower()[:LONGEST_EXCERPT]
    sizes = range(1, len(wanted) + 1)
    head = bisect.bisect(sizes, False, key=lambda size: wanted[:size] not in text)
    tail = bisect.bisect(sizes, False, key=lambda size: wanted[-size:] not in text)
    if max(head, tail) < min(3, len(wanted) + 1):
        return "Nothing is like it: read_file shows the text."
    at = text.find(wanted[:head]) if head >= tail else text.find(wanted[-tail:])
    lines_before = 0 if head >= tail else wanted[:-tail].count(b"\n")
    before = b"\n".join(data[max(at - LONGEST_EXCERPT // 2, 0) : at].split(b"\n")[-lines_before - 1 :])
    lines = (before + data[at : at + LONGEST_EXCERPT]).split(b"\n")[: wanted.count(b"\n") + 1]
    return f"The nearest is at line {_line(data, at - len(before))}:\n" + visible(as_text(b"\n".join(lines)))
