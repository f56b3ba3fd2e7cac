"""What a session's entries say of a submitted run. Submitters, workers and followers all go by this."""

import contextlib
from collections.abc import AsyncGenerator
from dataclasses import replace

from ..entries import Answered, Charge, Decided, Entry, Failed, Forked, Stopped, Submitted, Undone, Wiped
from ..entries.stored_form import is_stored_form
from ..handle import error_of
from ..messages import Prompt
from ..result import WAITS, Result, result_of
from ..session import Session

SUPERSEDED = Failed("ToolringError", "The session was changed by something else before this run ended. Submit it anew.")
MayEndRun = Prompt | Stopped | Failed | Undone | Wiped


class Submission:
    """One run, from its `Submitted` entries: the first, and one for each time that it went on after waiting."""

    def __init__(self, session: Session, positions: list[int]) -> None:
        entries = session.entries
        first, latest = entries[positions[0]], entries[positions[-1]]
        assert isinstance(first, Submitted) and isinstance(latest, Submitted)
        self.session, self.id, self.prompt = session, first.run, first.prompt
        self.workflow, self.limits = latest.workflow, latest.limits
        self.unsent = latest.prompt  # Until it is in the conversation.
        self.ending: Stopped | Failed | None = None
        self.start = self.end = positions[-1] + 1  # Its entries since it was last submitted lie between these.
        self._positions = positions
        while self.ending is None and self.end < len(entries):
            entry, self.end = entries[self.end], self.end + 1
            if isinstance(entry, Prompt) and is_stored_form(entry, self.unsent):
                self.unsent = None
            elif isinstance(entry, Failed) or (
                isinstance(entry, Stopped) and (self.unsent is None or entry.stop == "cancelled")
            ):
                self.ending = entry
            elif isinstance(entry, MayEndRun):
                self.ending = SUPERSEDED

    @property
    def can_go_on(self) -> bool:
        """Whether it stopped to wait, a call has been decided or answered since, and no other run came between."""
        since = self.session.entries[self.end :]
        return (
            isinstance(self.ending, Stopped)
            and self.ending.stop in WAITS
            and any(isinstance(entry, Decided | Answered) for entry in since)
            and not any(isinstance(entry, MayEndRun | Submitted) for entry in since)
        )

    def refreshed(self) -> "Submission":
        """With the entries that its session has read since. It still ends where it first stops."""
        return Submission(self.session, self._positions)

    async def entries(self) -> AsyncGenerator[Entry, None]:
        """Its entries since it was last submitted, as they are written, up to its ending."""
        reader, position = self.session.as_of(self.start), self.start
        async with contextlib.aclosing(reader.afollow(position)) as written:
            async for entry in written:
                yield entry
                position += 1
                if isinstance(entry, MayEndRun):
                    now = Submission(reader, self._positions)
                    if now.ending and now.end == position:
                        return

    def result(self) -> Result:
        """As it was when the run ended, whatever the session has done since."""
        if isinstance(ending := self.ending, Failed):
            raise error_of(ending)
        assert ending
        charges = [entry for entry in self.session.entries[self._positions[0] : self.end] if isinstance(entry, Charge)]
        result = result_of(self.session.as_of(self.end), ending.stop, charges)
        return replace(result, session=self.session, output=result.text if ending.stop == "done" else None)


def find(session: Session, id: str | None = None) -> Submission | None:
    """The run `id`, or else the latest. Those of a fork's parent are not its own."""
    positions: dict[str, list[int]] = {}
    latest = ""
    for at, entry in enumerate(session.entries):
        if isinstance(entry, Forked):
            positions.clear()
        elif isinstance(entry, Submitted):
            positions.setdefault(latest := entry.run, []).append(at)
    return Submission(session, found) if (found := positions.get(id or latest)) else None


def under_way(session: Session, id: str | None = None) -> Submission | None:
    return found if (found := find(session, id)) and not found.ending else None
