"""What stands in place of a result, for a model that gets only a part of it, or none."""

import itertools
import json
from collections.abc import Sequence

from .._util.excerpts import end_within, opening, start_within
from .._util.jsontext import counted, dumps
from ..messages import ToolResult

STUB_START = 48  # Characters of the result that its stub repeats.
NAMES_SHARE = 0.2  # Of the length of a result, for the names and ids that its stub keeps.
SHORTEST_HEAD = 120
LARGEST_PARSED = 20_000_000  # Characters. A longer text is not read as JSON.
SUMMARY_HEADING = "[The older part of this conversation, in short:]"


def count_lines(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def is_stand_in(text: str) -> bool:
    """Whether the text ends with the mark of a preview or a stub."""
    last_line = text[text.rfind("\n") + 1 :]
    return last_line.startswith(("[Trimmed: ", "[Cleared: ")) and "call read_result" in last_line


def stub_for(result: ToolResult, names: Sequence[str] = (), sent_length: int = 0) -> str:
    """What stands in place of a cleared result, with the first of `names`. It is resent for ever, so words count."""
    text = result.text
    held = [counted(len(text), "character")] if text else []
    held += [
        counted(len(found), kind) for kind, found in (("image", result.images), ("PDF", result.documents)) if found
    ]
    held.append(f'call_id "{result.call_id}"')
    ends = itertools.accumulate(len(name) + 1 for name in names)
    kept = " ".join(name for name, end in zip(names, ends, strict=True) if end <= sent_length * NAMES_SHARE)
    mark = f"[Cleared: {', '.join(held)}. To search or open it, call read_result.]"
    return "\n".join(filter(None, (opening(text, STUB_START), kept and f"[Some names in it: {kept}]", mark)))


def preview_of(call_id: str, text: str, room: int) -> str:
    """About `room` characters of the start and the end, and a mark that says only what was counted in the whole."""
    outline = _outline(text, room // 4)
    room -= len(outline)
    end = end_within(text, 0, max(room * 2 // 3, SHORTEST_HEAD))
    start = start_within(text, len(text), max(room - end, 0))
    head = text[: end - 1] if text[end - 1] == "\n" else f"{text[:end]}…"
    if tail := text[start:].rstrip():
        tail = f"{tail}\n" if text[start - 1] == "\n" else f"…{tail}\n"
    size = f"{len(text):,} characters in {counted(count_lines(text), 'line')}"
    shown = f"the start and end of {size} are" if tail else f"the start of {size} is"
    # The advice comes last, where a small model heeds it.
    return (
        f"{head}\n[…]\n{tail}[Trimmed: only {shown} shown. {outline}"
        f'Its call_id is "{call_id}". To find what is not shown, call read_result with a pattern.]'
    )


def _outline(text: str, room: int) -> str:
    """A sentence on the top level of JSON, which has no lines to count. Empty for any other text."""
    try:
        value = json.loads(text.removeprefix("\ufeff")) if len(text) <= LARGEST_PARSED else None
    except (ValueError, RecursionError):
        return ""
    if not (size := _size(value)):
        return ""
    if isinstance(value, dict) and len(value) < room:
        keys = ", ".join(f"{dumps(key)} ({_size(one)})" if _size(one) else dumps(key) for key, one in value.items())
        if len(size) + len(keys) <= room:
            size = f"{size}: {keys}"
    return f"It is JSON, {size}. "


def _size(value: object) -> str:
    if isinstance(value, list):
        return f"a list of {counted(len(value), 'item')}"
    return f"an object of {counted(len(value), 'key')}" if isinstance(value, dict) else ""
