"""`read_result`, the tool with which a model opens a result that was trimmed or cleared."""

import re
from collections.abc import Iterator

from .._util.excerpts import end_within, opening, start_within
from .._util.jsontext import counted, dumps
from ..errors import ToolError
from ..journal.conversation import Conversation
from ..messages import RESULT_READER, Attachment, Prompt, Reply, Results, ToolResult
from ..shortening.previews import SUMMARY_HEADING, count_lines, is_stand_in
from .context import Context, scope_of
from .spellings import finder

LONGEST_SEARCH, SHORTEST_PAGE = 6000, 100  # Characters.
MOST_MATCHING_LINES = 100
LINES_AROUND = 2
MOST_SEARCHED = 3  # A search of all results shows the matches in so many.
MOST_NAMED = 10  # The ids in one list.
REACH = 600  # The most characters shown on either side of a match.
SEPARATORS = ",;|\t"  # Between the columns of a table.
TOP_LINES, WIDEST_ROW = 10, 20_000  # The lines that may hold a table's header, and the characters of a row.
LABEL = 10  # About the characters that a line's number adds.

Span = tuple[int, int]


def read_result(
    ctx: Context,
    pattern: str = "",  # This comes first, because a small model puts the id that it seeks into the first argument.
    call_id: str = "",
    start_line: int = 1,
    max_lines: int = 0,
    offset: int = 0,
) -> str | list[str | Attachment]:
    """Search earlier results that are marked Trimmed or Cleared, or read one.

    Args:
        pattern: Literal text to find, such as an id.
        call_id: As the mark gives it. Without it, all are searched.
        max_lines: 0 reads all that fits.
        offset: Characters to skip in start_line.
    """
    conversation, limits = scope_of(ctx).journal.conversation, scope_of(ctx).limits
    results, search_room = conversation.calls.results, min(LONGEST_SEARCH, limits.one // 2)
    sought, start_line = finder(pattern) if pattern else None, max(start_line, 1)
    page = max(limits.page - 200, SHORTEST_PAGE)  # The rest is for the closing notes.
    if max_lines < 1:
        max_lines = MOST_MATCHING_LINES if sought else page
    result = results.get(call_id)
    # A small model often names the wrong result, or none.
    if sought and not (result and sought.search(result.text)):
        missing = _missing(conversation)
        if found := _search_all(conversation, sought, max_lines, search_room, pages_too=bool(missing)):
            elsewhere = result and not is_stand_in(result.text)
            return f"That is not in {call_id}, but in others.\n{found}{missing}" if elsewhere else found + missing
        if missing and (result is None or is_stand_in(result.text)):
            return f"That text is not in the parts that can be searched. It may be in the rest.{missing}"
        if not call_id:
            return f"No result holds that text. The pattern is literal.{_unsearched(*results.values())}"
    if result is None:
        longest = ", ".join(sorted(results, key=lambda key: len(results[key].text), reverse=True)[:5]) or "none"
        raise ToolError(f"No result has the id {call_id!r}. The longest are: {longest}.{_missing(conversation)}")
    text = result.text
    missing = _loaded_in_part([call_id]) if is_stand_in(text) else ""
    if result.attachments and not sought and start_line == 1 and not _shows_attachments(conversation, call_id):
        return [_range(text, 0, max_lines, page), *result.attachments]
    if start_line > count_lines(text):
        raise ToolError(f"start_line is past the end: the result has {count_lines(text):,} lines.{missing}")
    start = 0
    for _ in range(start_line - 1):
        start = text.index("\n", start) + 1
    start += max(offset, 0)
    if start and start >= len(text):
        raise ToolError(f"offset is past the end of the result.{missing}")
    if sought:
        return _matches(text, sought, start, max_lines, search_room) + _unsearched(result) + missing
    return _range(text, start, max_lines, page) + missing


def _missing(conversation: Conversation) -> str:
    """What the session never had. A loaded request body holds previews, stubs and summaries, not the originals."""
    in_part = [call_id for call_id, result in conversation.calls.results.items() if is_stand_in(result.text)]
    missing = _loaded_in_part(in_part) if in_part else ""
    # A summary that was made in this session is a Note.
    if any(isinstance(message, Prompt) and SUMMARY_HEADING in message.text for message in conversation.messages):
        missing += "\n[This session was loaded with none of the results that its summary replaced.]"
    return missing


def _loaded_in_part(call_ids: list[str]) -> str:
    return (
        f"\n[This session was loaded with only a part of {_listed(call_ids)}, so the rest cannot be read here. "
        "If the tool only reads, call it again.]"
    )


def _unsearched(*results: ToolResult) -> str:
    call_ids = [result.call_id for result in results if result.attachments]
    return f"\n[The images and PDFs of {_listed(call_ids)} were not searched.]" if call_ids else ""


def _listed(call_ids: list[str]) -> str:
    more = len(call_ids) - MOST_NAMED
    return ", ".join(call_ids[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _shows_attachments(conversation: Conversation, call_id: str) -> bool:
    sent = (result for message in conversation.messages if isinstance(message, Results) for result in message.results)
    return any(result.call_id == call_id and result.attachments for result in sent)


def _search_all(conversation: Conversation, sought: re.Pattern[str], max_lines: int, room: int, pages_too: bool) -> str:
    """The matches in each of the latest results that have any, after the call that gave the result.

    This tool's own pages only repeat other results, unless those are missing from the session.
    """
    found = [result for result in reversed(conversation.calls.results.values()) if sought.search(result.text)]
    holders = [result for result in found if result.name != RESULT_READER] or (found if pages_too else [])
    replies = (message for message in conversation.messages if isinstance(message, Reply))
    arguments = {call.id: call.arguments for reply in replies for call in reply.calls}
    # Parallel calls finish in any order, so the order of the calls decides which are the latest.
    place = {call_id: number for number, call_id in enumerate(arguments)}
    holders.sort(key=lambda result: place.get(result.call_id, -1), reverse=True)
    shown = holders[:MOST_SEARCHED]
    sections = [
        f'In {result.name} {opening(dumps(arguments.get(result.call_id, {})), 80)}, call_id "{result.call_id}":\n'
        + _matches(result.text, sought, 0, max_lines, room // len(shown), f'call_id="{result.call_id}", ')
        for result in shown
    ]
    if older := [result.call_id for result in holders[MOST_SEARCHED:]]:
        sections.append(f"[{counted(len(older), 'older result')} with matches: {_listed(older)}]")
    return "\n\n".join(sections)


def _position(text: str, at: int) -> str:
    line, offset = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at) - 1
    return f"start_line={line}" + (f", offset={offset}" if offset else "")


def _range(text: str, start: int, max_lines: int, room: int) -> str:
    stop = end_within(text, start, room)
    lines = text[start:stop].split("\n")
    if stop < len(text) and len(lines) > 1:
        lines.pop()  # It was cut short.
    shown = "\n".join(lines[:max_lines])
    end = start + len(shown) + text.startswith("\n", start + len(shown))
    return shown if end >= len(text) else f"{shown}\n[More follows. Go on with {_position(text, end)}.]"


def _matches(text: str, sought: re.Pattern[str], start: int, max_lines: int, room: int, named: str = "") -> str:
    reach, shown_to = min(REACH, room // 10), 0
    spans: set[Span] = set()
    matches, more = sought.finditer(text, start), ""
    for found in matches:
        if found.end() <= shown_to:
            continue
        if len(spans) >= max_lines or room <= 0:
            left = 1 + sum(1 for _ in matches)
            more = f"\n[{left:,} more matches. Go on with {named}{_position(text, found.start())}.]"
            break
        begin, end = _line_at(text, found.start())
        low = begin if found.start() - begin <= reach else start_within(text, found.start(), reach)
        shown_to = _end_of(text, min(found.end(), found.start() + reach), end, reach)
        new = {(low, shown_to), *_neighbours(text, begin, end, reach), *_header(text, begin, end, reach)} - spans
        spans |= new
        room -= sum(high - low + LABEL for low, high in new)
    if spans:
        return "\n".join(_numbered(text, spans)) + more
    if earlier := sum(1 for _ in sought.finditer(text)) if start else 0:
        return f"No match from that place on, but {earlier:,} {'match' if earlier == 1 else 'matches'} before it."
    return f"No line holds that text. The pattern is literal; the result has {count_lines(text):,} lines."


def _end_of(text: str, start: int, line_end: int, reach: int) -> int:
    return line_end if line_end - start <= reach else end_within(text, start, reach)


def _line_at(text: str, at: int) -> Span:
    end = text.find("\n", at)
    return text.rfind("\n", 0, at) + 1, end if end >= 0 else len(text)


def _neighbours(text: str, begin: int, end: int, reach: int) -> Iterator[Span]:
    """The starts of the lines around one line."""
    for _ in range(LINES_AROUND):
        if begin > 0:
            begin, stop = _line_at(text, begin - 1)
            yield begin, _end_of(text, begin, stop, reach)
        if end + 1 < len(text):
            start, end = _line_at(text, end + 1)
            yield start, _end_of(text, start, end, reach)


def _header(text: str, begin: int, end: int, reach: int) -> list[Span]:
    """The first of the top lines that has as many columns as this one. Without it, a row of a table is only values."""
    row, start = text[begin : min(end, begin + WIDEST_ROW)], 0
    widths = {separator: len(_cells(row, separator)) for separator in SEPARATORS}
    for line in text[: min(begin, WIDEST_ROW)].split("\n", TOP_LINES)[:TOP_LINES]:
        for separator, width in widths.items():
            # A spreadsheet pads a title with empty cells.
            if len(cells := _cells(line, separator)) == width and sum(bool(cell.strip()) for cell in cells) > 1:
                return [(start, _end_of(text, start, start + len(line), reach))]
        start += len(line) + 1
    return []


def _cells(line: str, separator: str) -> list[str]:
    return re.sub(r'"[^"]*"', "quoted", line).split(separator)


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
