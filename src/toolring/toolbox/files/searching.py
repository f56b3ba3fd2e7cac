"""Finding files and lines. Every pattern, those of .gitignore too, is matched under a time limit."""

import heapq
import io
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import regex

from ..._util.disk import CHUNK
from ..._util.jsontext import counted
from ..._util.keys import mask
from ...entries.changes import folders_above
from ...errors import ToolError
from . import patterns
from .lookalikes import plain, visible
from .names import printable
from .patterns import Pattern
from .text import SAMPLE, as_text, utf8_file
from .workspace import Workspace, inside

SECONDS, SECONDS_A_MATCH = 20.0, 3.0
MOST_FOUND = 100_000
WIDTH = 200  # Characters that are shown of a line.
OVERLAP = 2_000  # Characters that the pieces of a huge line share.
OUT_OF_TIME = "The search ran out of time, and is not complete. Use a simpler pattern or fewer files."
LOOKALIKES = "Some lines only look like the pattern. In those, ⟨U+00A0⟩ and the like stand for unseen characters."

Rule = tuple[str, Pattern, bool]  # The folder of an ignore file, one of its patterns, and whether that ignores.


class Match(NamedTuple):
    index_in_block: int
    line: str
    column: int
    exact: bool


class Search:
    """One search of a workspace. It has a time limit, and keeps notes on what it had to leave out."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._deadline = time.monotonic() + SECONDS
        self._skipped = 0
        self._notes: list[str] = []
        self._plain_pattern: Pattern | None = None  # The pattern after `lookalikes.plain`, if that changes it.

    def report(self, found: str, nothing: str) -> str:
        if not found and OUT_OF_TIME in self._notes:
            raise ToolError(OUT_OF_TIME)
        if self._skipped:
            self._notes.append(f"Skipped {counted(self._skipped, 'path')}: ignored, binary or not readable.")
        return "\n".join([found or nothing, *(f"[{note}]" for note in self._notes)])

    def names(self, pattern: str) -> Iterator[str]:
        top, glob = re.findall(r"(?s)^([^*?[{]*/)?(.*)", pattern.replace("\\", "/"))[0]
        start = self._workspace.locate(top)
        self._workspace.expect(start, "folder")
        globs = [one for form in {glob, plain(glob)} for one in patterns.globs(form, anchored=bool(top))]
        return self._bounded(
            printable(path)
            for path in self._files(start)
            if self._is_named(path.removeprefix(f"{start}/"), globs) and self._file_at(path)
        )

    def _is_named(self, path: str, globs: list[Pattern]) -> bool:
        return any(self._match(glob, form) for form in {path, plain(path)} for glob in globs)

    def lines(self, pattern: str, spelling: str, keys: Iterable[str]) -> Iterator[str]:
        # A pattern with a character class, or with no letter or digit, means its exact characters, so it is kept.
        typed = plain(pattern) if "[" not in pattern and any(map(str.isalnum, plain(pattern))) else pattern
        if compiled := patterns.expression(pattern):
            self._plain_pattern = patterns.expression(typed) if typed != pattern else None
        else:
            compiled = patterns.literal(pattern)
            self._plain_pattern = patterns.literal(typed) if typed != pattern else None
            self._notes.append("The pattern is not a regular expression, so it was taken as plain text.")
        top = self._workspace.locate(spelling)
        if self._workspace.expect(top, "file", "folder").kind == "file":
            return self._bounded(self._lines_of(top, top, compiled, keys))
        return self._bounded(self._lines_below(top, compiled, keys))

    def _bounded(self, found: Iterator[str]) -> Iterator[str]:
        try:
            for number, line in enumerate(found):
                if number == MOST_FOUND:
                    self._notes.append("There are more still, which were not counted.")
                    return
                yield line
        except TimeoutError:
            self._notes.append(OUT_OF_TIME)

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _match(self, pattern: Pattern, text: str, start: int = 0, end: int | None = None) -> regex.Match[str] | None:
        return pattern.search(text, start, end, concurrent=True, timeout=min(self._time_left(), SECONDS_A_MATCH))

    def _file_at(self, path: str) -> str | None:
        """Return the real path of the file at `path`. If it is not a readable file, count it as skipped."""
        with suppress(ToolError, OSError, UnicodeError):
            if (info := self._workspace.info(real := self._workspace.locate(printable(path)))) and info.kind == "file":
                return real
        self._skipped += 1
        return None

    def _rules(self, folder: str, name: str = ".gitignore") -> Iterator[Rule]:
        with suppress(ToolError, OSError):
            if self._workspace.info(path := inside(folder, name)):
                with self._workspace.open(path) as file:
                    for line in as_text(file.read(SAMPLE)).split("\n"):
                        with suppress(ValueError):  # A comment, or a line that git passes over too.
                            yield inside(folder, ""), *patterns.ignore_rule(line)

    def _ignored(self, path: str, rules: list[Rule]) -> bool:
        matching = (ignores for base, glob, ignores in reversed(rules) if self._match(glob, path.removeprefix(base)))
        return next(matching, False)

    def _files(self, top: str) -> Iterator[str]:
        """Yield the path of everything below `top` that is not a folder or ignored. Links are not followed."""
        above = [] if top == "." else [".", *folders_above(top)]
        waiting = [(top, [*self._rules(".", ".git/info/exclude"), *(r for f in above for r in self._rules(f))])]
        while waiting and self._time_left():
            folder, rules = waiting.pop()
            try:
                children = sorted(self._workspace.children(folder).items())
            except OSError:
                self._skipped += 1
                continue
            rules, deeper = [*rules, *self._rules(folder)], []
            for path, info in ((inside(folder, name), info) for name, info in children if name != ".git"):
                if self._ignored(path + "/" * (info.kind == "folder"), rules):
                    self._skipped += 1
                elif info.kind == "folder":
                    deeper.append((path, rules))
                elif self._time_left():
                    yield path
            waiting += reversed(deeper)

    def _lines_below(self, top: str, pattern: Pattern, keys: Iterable[str]) -> Iterator[str]:
        for path in self._files(top):
            try:
                if real := self._file_at(path):
                    yield from self._lines_of(path, real, pattern, keys)
            except (ToolError, PermissionError, FileNotFoundError):
                self._skipped += 1

    def _lines_of(self, path: str, real: str, pattern: Pattern, keys: Iterable[str]) -> Iterator[str]:
        with self._workspace.open(real) as file:
            for line in self._scan(utf8_file(path, file), pattern, keys):
                yield f"{printable(path)}:{line}"

    def _scan(self, file: BinaryIO, pattern: Pattern, keys: Iterable[str]) -> Iterator[str]:
        """Yield each matching line with its number.

        The file is searched in blocks, which is far faster than by line.
        """
        text = io.TextIOWrapper(file, "utf-8-sig", "replace", newline="\n")
        block, number, passed, reported = "", 1, 0, 0  # `passed` characters of line `number` precede the block.
        while chunk := text.read(CHUNK):
            rest = text.readline(CHUNK)
            block = mask(block + chunk + rest, keys)
            block = block.replace("\r\n", "\n") if "\r" in block else block
            cut = len(rest) == CHUNK and not rest.endswith("\n")  # The last line goes on in the next block.
            spared = OVERLAP // 2 if cut else block.endswith("\n")
            found = [self._matching_lines(block, pattern, passed, spared)]
            if (typed := plain(block)) != block or self._plain_pattern:
                found.append(self._lookalike_lines(block, typed, self._plain_pattern or pattern, passed, spared))
            for index, line, column, exact in heapq.merge(*found, key=lambda match: match.index_in_block):
                if number + index > reported:
                    reported, excerpt = number + index, _excerpt(line, column, 0 if index else passed)
                    if not exact and LOOKALIKES not in self._notes:
                        self._notes.append(LOOKALIKES)
                    yield f"{reported}:{excerpt if exact else visible(excerpt)}"
            number += block.count("\n")
            last_line = len(block) - block.rfind("\n") - 1 + (0 if "\n" in block else passed)
            block, passed = (block[-OVERLAP:], last_line - OVERLAP) if cut else ("", 0)

    def _matching_lines(self, block: str, pattern: Pattern, passed: int, spared: int) -> Iterator[Match]:
        """Yield the block's matching lines. A match that starts in its last `spared` characters is left for later."""
        at, limit, index, counted_to = int(passed > 0), len(block) - spared, 0, 0
        while at <= limit and (found := self._match(pattern, block, at)) and found.start() <= limit:
            start, end = block.rfind("\n", 0, found.start()) + 1, block.find("\n", found.start())
            end = len(block) if end < 0 else end
            index, counted_to = index + block.count("\n", counted_to, start), start
            if found.end() > end:  # It ran on into the next line.
                found = self._match(pattern, block, start, end)
            if found:
                yield Match(index, block[start:end], found.start() - start, exact=True)
            at = end + 1

    def _lookalike_lines(self, block: str, typed: str, pattern: Pattern, passed: int, spared: int) -> Iterator[Match]:
        """Yield the lines that match only in `typed`, which is the block after `lookalikes.plain`."""
        lines: list[str] = []
        for match in self._matching_lines(typed, pattern, passed, spared):
            lines = lines or block.split("\n")
            yield match._replace(line=lines[match.index_in_block], exact=False)


def _excerpt(line: str, column: int, passed: int) -> str:
    start = max(column - WIDTH // 4, 0) if len(line) > WIDTH else 0
    lead = f"[from column {passed + start + 1}] " if passed + start else ""
    return lead + line[start : start + WIDTH] + "…" * (len(line) > start + WIDTH)
