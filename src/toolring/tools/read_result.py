"""`read_result`, the tool with which a model opens a result that was trimmed or cleared."""

from collections.abc import Iterator

from .._util.jsontext import counted, dumps, shorten
from ..errors import ToolError
from ..journal.conversation import Conversation
from ..messages import RESULT_READER, Attachment, Reply
from ..transcripts.previews import count_lines
from .context import Context, scope_of

LONGEST_PAGE, SHORTEST_PAGE = 12_000, 100  # Characters.
LINES_AROUND = 2
MOST_SEARCHED = 3  # A search of all results shows the matches in so many.
REACH = 600  # The most characters shown on either side of a match.
SEPARATORS = ",;|\t"  # Between the columns of a table.
LABEL = 10  # About the characters that a line's number adds.

Span = tuple[int, int]


def read_result(
    ctx: Context,
    pattern: str = "",  # This comes first, because a small model puts the id that it seeks into the first argument.
    call_id: str = "",
    start_line: int = 1,
    max_lines: int = 100,
    offset: int = 0,
) -> str | list[str | Attachment]:
    """Search earlier results that are marked Trimmed or Cleared, or read a range of one's lines.

    Args:
        pattern: Literal text to find, such as an id.
        call_id: As the mark gives it. Without it, all are searched.
        offset: Characters to skip in start_line.
    """
    conversation, limits = scope_of(ctx).journal.conversation, scope_of(ctx).limits
    results, search_room = conversation.results, min(LONGEST_PAGE // 2, limits.one // 2)
    # A small model often names the wrong result, or none.
    if pattern and not (call_id in results and _holds(results[call_id].text, pattern)):
        if found := _search_all(conversation, pattern, max(max_lines, 1), search_room):
            return f"That is not in {shorten(call_id, 80)}, but in others.\n{found}" if call_id in results else found
        if not call_id:
            return "No result holds that text. The pattern is literal."
    if call_id not in results:
        longest = sorted(results, key=lambda key: len(results[key].text), reverse=True)[:5]
        raise ToolError(f"No result has the id {call_id!r}. The longest are: {', '.join(longest) or 'none'}.")
    text, start_line = results[call_id].text, max(start_line, 1)
    attachments = results[call_id].attachments if call_id in conversation.cleared else []
    if attachments and not pattern and start_line == 1:
        return [_range(text, 0, max(max_lines, 1), limits.kept), *attachments]
    if start_line > count_lines(text):
        raise ToolError(f"start_line is past the end: the result has {count_lines(text):,} lines.")
    start = 0
    for _ in range(start_line - 1):
        start = text.index("\n", start) + 1
    start += max(offset, 0)
    if start >= len(text):
        raise ToolError("offset is past the end of the result.")
    if pattern:
        return _matches(text, pattern, start, max(max_lines, 1), search_room)
    return _range(text, start, max(max_lines, 1), min(LONGEST_PAGE, max(limits.one - 200, SHORTEST_PAGE)))


def _holds(text: str, pattern: str) -> bool:
    return pattern in text or pattern.lower() in text.lower()


def _search_all(conversation: Conversation, pattern: str, max_lines: int, room: int) -> str:
    """The matches in each of the latest results that have any, after the call that gave the result."""
    results = reversed(conversation.results.values())
    holders = [result for result in results if result.name != RESULT_READER and _holds(result.text, pattern)]
    replies = (message for message in conversation.messages if isinstance(message, Reply))
    arguments = {call.id: call.arguments for reply in replies for call in reply.calls}
    # Parallel calls finish in any order, so the order of the calls decides which are the latest.
    place = {call_id: number for number, call_id in enumerate(arguments)}
    holders.sort(key=lambda result: place.get(result.call_id, -1), reverse=True)
    shown = holders[:MOST_SEARCHED]
    sections = [
        f'In {result.name} {shorten(dumps(arguments.get(result.call_id, {})), 80)}, call_id "{result.call_id}":\n'
        + _matches(result.text, pattern, 0, max_lines, room // len(shown))
        for result in shown
    ]
    if older := [result.call_id for result in holders[MOST_SEARCHED:]]:
        sections.append(f"[{counted(len(older), 'older result')} with matches: {shorten(', '.join(older), 200)}]")
    return "\n\n".join(sections)


def _position(text: str, at: int) -> str:
    line, offset = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at) - 1
    return f"start_line={line}" + (f", offset={offset}" if offset else "")


def _range(text: str, start: int, max_lines: int, room: int) -> str:
    lines = text[start : start + room].split("\n")
    if start + room < len(text) and len(lines) > 1:
        lines.pop()  # It was cut short.
    shown = "\n".join(lines[:max_lines])
    end = start + len(shown) + text.startswith("\n", start + len(shown))
    return shown if end >= len(text) else f"{shown}\n[More follows. Go on with {_position(text, end)}.]"


def _matches(text: str, pattern: str, start: int, max_lines: int, room: int) -> str:
    haystack = text
    if pattern not in text and len(lowered := text.lower()) == len(text):
        haystack, pattern = lowered, pattern.lower()
    reach = min(REACH, room // 10)
    spans: set[Span] = set()
    found = haystack.find(pattern, start)
    if found < 0:
        return f"No line holds that text. The pattern is literal; the result has {count_lines(text):,} lines."
    while found >= 0 and len(spans) < max_lines and room > 0:
        begin, end = _line_at(text, found)
        match = max(begin, found - reach), min(end, found + min(len(pattern), reach) + reach)
        new = {match, *_neighbours(text, begin, end, reach), *_header(text, begin, end, reach)} - spans
        spans |= new
        room -= sum(high - low + LABEL for low, high in new)
        # On to the next line or, in a long one, past what is shown.
        found = haystack.find(pattern, max(found + 1, end + 1 if match[1] == end else match[1] - len(pattern) + 1))
    shown = "\n".join(_numbered(text, spans))
    if found < 0:
        return shown
    return f"{shown}\n[{haystack.count(pattern, found):,} more matches. Go on with {_position(text, found)}.]"


def _line_at(text: str, at: int) -> Span:
    end = text.find("\n", at)
    return text.rfind("\n", 0, at) + 1, end if end >= 0 else len(text)


def _neighbours(text: str, begin: int, end: int, reach: int) -> Iterator[Span]:
    """The starts of the lines around one line."""
    for _ in range(LINES_AROUND):
        if begin > 0:
            begin, stop = _line_at(text, begin - 1)
            yield begin, min(stop, begin + reach)
        if end + 1 < len(text):
            start, end = _line_at(text, end + 1)
            yield start, min(end, start + reach)


def _header(text: str, begin: int, end: int, reach: int) -> list[Span]:
    """The start of the first line, if it may name the columns of this one. Without it, a row is only values."""
    header = text[:reach].partition("\n")[0]
    # A row has more separators than the header if a quoted value holds one.
    is_row = begin > 0 and any(0 < header.count(one) <= text.count(one, begin, end) for one in SEPARATORS)
    return [(0, len(header))] if is_row else []


def _numbered(text: str, spans: set[Span]) -> Iterator[str]:
    merged: list[Span] = []
    for begin, end in sorted(spans):
        if merged and begin <= merged[-1][1]:
            begin, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((begin, end))
    number, position = 1, 0
    for begin, end in merged:
        number, position = number + text.count("\n", position, begin), begin
        line_begin, line_end = _line_at(text, begin)
        label = f"{number}: " if begin == line_begin else f"{number} (offset {begin - line_begin}): …"
        yield f"{label}{text[begin:end]}{'…' if end < line_end else ''}"
