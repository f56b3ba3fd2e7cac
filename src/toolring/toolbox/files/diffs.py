"""What a change to a file would do, for the user who approves it.

A diff holds every change. Only unchanged text is left out of it. An interface that shows just a part must say so.
"""

import re
from collections.abc import Iterator

from ...entries.changes import shared_ends
from .lookalikes import appearance, mark, visible
from .matching import Block, changed_blocks

CONTEXT_LINES = 3
LONGEST_UNCHANGED, CONTEXT_CHARACTERS = 300, 100  # Within one line.
BOM = "\ufeff"


def diff(path: str, before: str | None, after: str) -> str:
    """A unified diff, with marks for what cannot be seen. `before` is None for a new file."""
    path = visible(path)
    if before == after:
        return f"{path} would not change."
    header = [f"--- {'/dev/null' if before is None else f'a/{path}'}", f"+++ b/{path}"]
    before, after = _without_shared_style(before or "", after)
    head, tail = shared_ends(before, after)
    start, end = _line_start(before, head), _line_end(before, len(before) - tail)
    old, new = _lines(before[start:end]), _lines(after[start : end + len(after) - len(before)])
    skipped = before.count("\n", 0, start)
    hunks = (line for hunk in _hunks(changed_blocks(old, new)) for line in _hunk_lines(old, new, hunk, skipped))
    return "\n".join([*header, *hunks])


def _without_shared_style(before: str, after: str) -> tuple[str, str]:
    """A byte order mark and CRLF line ends are worth showing only where the two sides differ in them."""
    if before.startswith(BOM) and after.startswith(BOM):
        before, after = before[1:], after[1:]
    if all(0 < text.count("\n") == text.count("\r\n") for text in (before, after)):
        return before.replace("\r\n", "\n"), after.replace("\r\n", "\n")
    return before, after


def _line_start(text: str, at: int) -> int:
    """Return the offset of the first line of context that is shown before the offset `at`."""
    for _ in range(CONTEXT_LINES + 1):
        if (at := text.rfind("\n", 0, at)) < 0:
            break
    return at + 1


def _line_end(text: str, at: int) -> int:
    """Return the offset just past the last line of context that is shown after the offset `at`."""
    for _ in range(CONTEXT_LINES + 1):
        at = text.find("\n", at) + 1 or len(text)
    return at


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + [last] * bool(last)


def _hunks(blocks: list[Block]) -> list[list[Block]]:
    hunks: list[list[Block]] = []
    for block in blocks:
        if not hunks or block.old_start - hunks[-1][-1].old_end > 2 * CONTEXT_LINES:
            hunks.append([])
        hunks[-1].append(block)
    return hunks


def _hunk_lines(old: list[str], new: list[str], hunk: list[Block], skipped: int) -> Iterator[str]:
    first, last = hunk[0], hunk[-1]
    above, below = min(first.old_start, CONTEXT_LINES), min(len(old) - last.old_end, CONTEXT_LINES)
    was = _span(skipped + first.old_start - above, skipped + last.old_end + below)
    now = _span(skipped + first.new_start - above, skipped + last.new_end + below)
    yield f"@@ -{was} +{now} @@"
    at = first.old_start - above
    for block in hunk:
        yield from map(_context, old[at : block.old_start])
        yield from _changed(old[block.old_start : block.old_end], new[block.new_start : block.new_end])
        at = block.old_end
    yield from map(_context, old[at : at + below])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _context(line: str) -> str:
    return _ended(" " + _unchanged(line.removesuffix("\n")), line)


def _changed(old: list[str], new: list[str]) -> list[str]:
    if len(old) != len(new):
        return [_marked(sign, line) for sign, lines in (("-", old), ("+", new)) for line in lines]
    removed, added = [], []
    for was, now in zip(old, new, strict=True):
        head, tail = shared_ends(*(bare := (was.removesuffix("\n"), now.removesuffix("\n"))))
        differences = [line[head : len(line) - tail] for line in bare]
        spelled = _confusable(*bare, *differences)
        removed.append(_marked("-", was, head, tail, spelled))
        added.append(_marked("+", now, head, tail, spelled))
    return removed + added


def _confusable(was: str, now: str, removed: str, added: str) -> bool:
    """Whether two lines could look the same to a reader, whatever the width of a tab."""
    both = removed + added
    return appearance(was) == appearance(now) or visible(removed) == visible(added) or ("\t" in both and both.isspace())


def _marked(sign: str, line: str, head: int = 0, tail: int = 0, spelled: bool = False) -> str:
    """Format a changed line. Its first `head` and last `tail` characters are the same in both versions."""
    bare = line.removesuffix("\n")
    changed = bare[head : len(bare) - tail]
    if spelled:
        changed = re.sub(r"[^!-~]", lambda found: mark(found[0]), changed)
    else:
        body = changed if bare[len(bare) - tail :].strip(" \t\r") else changed.rstrip(" \t\r")
        changed = visible(body) + "".join(map(mark, changed[len(body) :]))
    return _ended(sign + _unchanged(bare[:head]) + changed + _unchanged(bare[len(bare) - tail :]), line)


def _unchanged(text: str) -> str:
    if len(text) <= LONGEST_UNCHANGED:
        return visible(text)
    left_out = f"⟨{len(text) - 2 * CONTEXT_CHARACTERS:,} unchanged characters⟩"
    return visible(text[:CONTEXT_CHARACTERS]) + left_out + visible(text[-CONTEXT_CHARACTERS:])


def _ended(shown: str, line: str) -> str:
    return shown if line.endswith("\n") else f"{shown}\n\\ No newline at end of file"
