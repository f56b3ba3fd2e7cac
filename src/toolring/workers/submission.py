"""What a journal says of a submitted run. Submitters, workers and followers all go by this."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from ..entries import Charge, Failed, Forked, Stopped, Submitted, Undone, Wiped
from ..errors import ConfigError, ProviderError, SessionBusy, ToolringError
from ..journal.inbox import is_cancelled
from ..journal.masking import is_stored_form
from ..messages import Prompt
from ..result import Result, result_of
from ..session import Session, journal_of

T = TypeVar("T")

PATIENCE = 20  # Seconds: longer than a dead writer's claim lasts.
OVERTAKEN = Failed("ToolringError", "The session was changed by something else before this run ended. Submit it anew.")


class Submission:
    """One run, from its `Submitted` entries: the first, and one for each time that it went on after an approval."""

    def __init__(self, session: Session, places: list[int]) -> None:
        entries = journal_of(session).entries
        first, latest = entries[places[0]], entries[places[-1]]
        assert isinstance(first, Submitted) and isinstance(latest, Submitted)
        self.session, self.id, self.prompt = session, first.run, first.prompt
        self.workflow, self.start = latest.workflow, places[-1]
        self.limits = latest.limits
        self.unsent = latest.prompt  # Until it is in the conversation.
        self.ending: Stopped | Failed | None = None
        self.end = self.start + 1
        while self.ending is None and self.end < len(entries):
            entry, self.end = entries[self.end], self.end + 1
            if isinstance(entry, Prompt) and is_stored_form(entry, self.unsent):
                self.unsent = None
            elif isinstance(entry, Failed) or (
                isinstance(entry, Stopped) and (self.unsent is None or entry.stop == "cancelled")
            ):
                self.ending = entry
            elif isinstance(entry, Prompt | Stopped | Undone | Wiped):
                self.ending = OVERTAKEN
        self.charges = [entry for entry in entries[places[0] : self.end] if isinstance(entry, Charge)]

    def result(self) -> Result:
        """As it was when the run ended, whatever the session has done since."""
        if isinstance(ending := self.ending, Failed):
            if ending.error == "ProviderError":
                raise ProviderError(ending.message, status=ending.status)
            raise (ConfigError if ending.error == "ConfigError" else ToolringError)(ending.message)
        assert ending
        then = Session()
        journal_of(then).take_in(journal_of(self.session).entries[: self.end])
        result = result_of(then, ending.stop, self.charges)
        return replace(result, session=self.session, output=result.text if ending.stop == "done" else None)


def find(session: Session, id: str | None = None) -> Submission | None:
    """The run `id`, or else the latest. Those of a fork's parent are not its own."""
    places: dict[str, list[int]] = {}
    latest = ""
    for at, entry in enumerate(journal_of(session).entries):
        if isinstance(entry, Forked):
            places.clear()
        elif isinstance(entry, Submitted):
            places.setdefault(latest := entry.run, []).append(at)
    return Submission(session, found) if (found := places.get(id or latest)) else None


def under_way(session: Session, id: str | None = None) -> Submission | None:
    return found if (found := find(session, id)) and not found.ending else None


async def finish(session: Session, id: str, ending: Stopped | Failed) -> None:
    """End the run like this, unless it has ended."""

    async def write() -> None:
        await journal_of(session).catch_up()
        if under_way(session, id):
            async with journal_of(session).writing():
                if under_way(session, id):
                    await journal_of(session).append(ending)

    await when_free(write)


async def heed_cancel(session: Session) -> None:
    """End a run that `Session.cancel` was called on while no worker has it. A worker that has it does so itself."""
    journal = journal_of(session)
    if (found := under_way(session)) and await is_cancelled(journal, found.start + 1):
        with contextlib.suppress(SessionBusy):
            async with journal.writing():
                await end_if_cancelled(session)


async def end_if_cancelled(session: Session) -> None:
    """The same, for a caller that holds the session."""
    journal = journal_of(session)
    if (found := under_way(session)) and await is_cancelled(journal, found.start + 1):
        await journal.append(Stopped("cancelled"))


async def when_free(work: Callable[[], Awaitable[T]]) -> T:
    """Try again while another writer holds the session, since it may be dead or nearly done."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return await work()
        except SessionBusy:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.25)
