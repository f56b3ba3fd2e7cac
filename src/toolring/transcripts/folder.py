"""A folder of logs as sessions, with sub-agents under their parents and each request in one session only.

A resumed or forked session copies earlier replies into its own log. So every file is read twice: first to find whose
each request is, and then to bill it. Memory then grows with the largest file and the number of requests.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._util.jsontext import counted, shorten
from ..entries import Entry, Spent
from ..errors import ConfigError
from ..wires.forms import Receipt
from . import files
from .document import Document
from .log import ADDED_CONTEXT, Log
from .reader import NoConversation, read
from .saved import absent_agents, broken_lines, entries_for_bill, short_counts, spent
from .steps import text_in

SUFFIXES = (".jsonl", ".json", ".jsonl.record")  # Claude Code keeps the requests that it makes for itself in the last.


@dataclass(frozen=True)
class SubAgent:
    id: str
    file: str
    title: str
    charges: list[Spent]


@dataclass(frozen=True)
class LoggedSession:
    id: str
    file: str  # Within the folder.
    title: str
    entries: list[Entry]  # For a bill. They include the charges of `agents`.
    agents: list[SubAgent]
    is_estimate: bool
    left_out: list[str]  # As in `Bill`.
    modified: float


@dataclass(eq=False)
class _Outline:
    """What is kept of a file between its two readings."""

    file: str
    title: str
    wire: str
    modified: float
    log: Log  # Without its items.
    receipts: list[Receipt]
    gaps: list[str]
    absent: set[str]
    children: list["_Outline"] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.log.agent or self.log.session or self.file


class Folder:
    """The saved conversations in a folder and below it. Files that hold none are passed over."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self.unread: dict[str, str] = {}  # The files that could not be read, and why. Their cost is unknown.
        self._outlines = sorted(filter(None, map(self._outline, self._files())), key=_age)
        self._by_session = {one.log.session: one for one in reversed(self._outlines) if one.log.session}
        self._agents = {one.log.agent for one in self._outlines}
        self._owners: dict[object, tuple[_Outline, Receipt]] = {}
        self._roots: dict[str, _Outline] = {}  # By file.
        # A copy may be older by its clock than what it was copied from, so parents choose first.
        for outline in sorted(self._outlines, key=lambda one: (len(self._line(one, forks=True)), bool(one.log.parent))):
            self._claim(outline)
            above = [self._by_session[id] for id in self._line(outline)[1:] if id in self._by_session]
            # The highest is a root itself, unless the logs name each other as parents.
            if above and above[-1].log.parent not in self._by_session:
                above[-1].children.append(outline)
            else:
                self._roots[outline.file] = outline

    def require_logs(self) -> None:
        if not (self._outlines or self.unread):
            raise ConfigError(f"There is no log or saved conversation in {self._path}, or in a folder below it.")

    @property
    def left_out(self) -> list[str]:
        """What is missing from the folder as a whole, in words."""
        unread = [f"{file}: {why}" for file, why in self.unread.items()]
        return [*unread, *short_counts(receipt for one in self._outlines for receipt in one.receipts)]

    def sessions(self) -> Iterator[LoggedSession]:
        return filter(None, map(self.session, self._roots))

    def session(self, file: str) -> LoggedSession | None:
        """One of `sessions`, read afresh. None: its file can no longer be read."""
        document = self._read(file)
        return self._session(self._roots[file], document) if document else None

    def _files(self) -> Iterator[str]:
        def note(error: OSError) -> None:
            self.unread[os.path.relpath(error.filename, self._path)] = f"{error.strerror}."

        for folder, _, names in os.walk(self._path, onerror=note):
            paths = (Path(folder, name) for name in names if name.endswith(SUFFIXES))
            yield from (path.relative_to(self._path).as_posix() for path in paths if path.is_file())

    def _read(self, file: str) -> Document | None:
        try:
            with (self._path / file).open("rb") as stream:
                if not stream.peek().strip():
                    return None
                saved = files.read(stream)
            document = read(saved.conversation, saved.lines, copy=False)
        except NoConversation:
            return None
        except (OSError, ConfigError) as error:
            self.unread[file] = f"{error.strerror}." if isinstance(error, OSError) else str(error)
            return None
        is_empty = not (document.log.items or document.log.side_requests)
        return None if is_empty else document

    def _outline(self, file: str) -> _Outline | None:
        if not (document := self._read(file)):
            return None
        log = document.log
        prompts = (text_in(item.parts).strip() for item in log.items if item.speaker == "user")
        title = shorten(next((text for text in prompts if text and not text.startswith(ADDED_CONTEXT)), ""), 100)
        bare = replace(log, items=[], rewinds={}, compactions={})
        modified, gaps = (self._path / file).stat().st_mtime, broken_lines(document)
        return _Outline(file, title, document.form.wire, modified, bare, log.receipts, gaps, absent_agents(document))

    def _line(self, outline: _Outline, *, forks: bool = False) -> list[str]:
        """The ids of a session and of its ancestors. Only the last may have no log here."""
        line = {outline.log.session: None}
        found: _Outline | None = outline
        while found and (above := found.log.parent or (found.log.forked_from if forks else "")) and above not in line:
            line[above], found = None, self._by_session.get(above)
        return list(line)

    def _keys(self, receipt: Receipt, family: str) -> list[object]:
        """The names under which a request is known. The first ones find the original of a copy."""
        if receipt.id:  # Some servers number their replies from 1, so the id alone would join strangers.
            keys: list[object] = [(receipt.id, receipt.usage and receipt.usage.input_tokens), (receipt.id, None)]
            return [*keys, (family, receipt.totals)] if receipt.totals else keys
        return [(family, receipt.totals), (receipt.at, receipt.totals)] if receipt.totals else []

    def _owner(self, receipt: Receipt, family: str) -> tuple[_Outline, Receipt] | None:
        keys = self._keys(receipt, family)[: 1 if receipt.id else None]
        return next((self._owners[key] for key in keys if key in self._owners), None)

    def _family(self, outline: _Outline) -> str:
        return self._line(outline, forks=True)[-1] or outline.file

    def _claim(self, outline: _Outline) -> None:
        family = self._family(outline)
        for receipt in outline.receipts:
            owner, original = self._owner(receipt, family) or (outline, receipt)
            if owner is not outline:
                receipt.is_billed = False
                if receipt.usage and original.usage and receipt.usage.output_tokens > original.usage.output_tokens:
                    original.usage = receipt.usage
            for key in self._keys(receipt, family):
                self._owners.setdefault(key, (owner, original))

    def _session(self, outline: _Outline, document: Document) -> LoggedSession:
        family = self._family(outline)
        for receipt in document.log.receipts:
            owner, original = self._owner(receipt, family) or (outline, receipt)
            receipt.is_billed = owner is outline
            if receipt.id:
                receipt.usage = original.usage
        agents = [
            SubAgent(
                child.id,
                child.file,
                child.title,
                [spent(one, child.wire, child.modified, child.id) for one in child.receipts if one.is_billed],
            )
            for child in outline.children
        ]
        charges = [charge for agent in agents for charge in agent.charges]
        entries, is_estimate = entries_for_bill(document, charges, outline.modified)
        left_out = [f"{one.file}: {gap}" for one in (outline, *outline.children) for gap in one.gaps]
        if absent := outline.absent - self._agents:
            left_out.append(f"{outline.file}: The folder has no log for {counted(len(absent), 'sub-agent')}.")
        return LoggedSession(
            outline.id, outline.file, outline.title, entries, agents, is_estimate, left_out, outline.modified
        )


def _age(outline: _Outline) -> tuple[float, float, str]:
    """A copy keeps its times, so of two logs that begin together, the one that ends first is the original."""
    times = [one.at for one in outline.receipts if one.at] or [outline.modified]
    return min(times), max(times), outline.file
