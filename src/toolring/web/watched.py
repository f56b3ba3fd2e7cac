"""A session that pages follow: its running turn, and the news that they wait for."""

import asyncio
import contextlib
import secrets
from dataclasses import asdict, dataclass, replace

from .._util.jsontext import Json
from ..entries import StepClosed
from ..errors import SessionBusy
from ..events import Event, Progress, Retrying, StepStarted, TextDelta, ThinkingDelta
from ..loop.result import REASONS
from ..messages import Reply
from ..providers.transport.recorder import Exchange
from ..session import Session, journal_of
from . import view

LONGEST_WAIT, CALM = 20, 0.04  # Seconds: for news, and between two answers to one page.


@dataclass
class Live:
    """What a running turn has shown that is not in the journal yet."""

    station: int = 0  # 0: no turn is running.
    text: str = ""
    thinking: str = ""
    status: Json | None = None
    error: str | None = None


class Watched:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.live = Live()
        self.task: asyncio.Task[None] | None = None
        self.failed: list[Exchange] = []  # The requests of the step that ended in `live.error`.
        self._step = 0  # The one whose reply `live` holds.
        self._version = secrets.token_hex(4)
        self._changed = asyncio.Event()

    @property
    def running(self) -> bool:
        return self.task is not None

    def require_idle(self) -> None:
        if self.running:
            raise SessionBusy("A turn is running. Stop it, or wait for it to end.")

    def stop(self) -> None:
        if journal_of(self.session).interrupt:
            self.session.cancel()
        elif self.task:  # It has not reached the loop yet, or is leaving it.
            asyncio.get_running_loop().call_soon(self.task.cancel)

    def notify(self) -> None:
        self._version = secrets.token_hex(4)
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait(self, version: str) -> None:
        """Until there is another version, from here or from another process."""
        await asyncio.sleep(CALM)
        for _ in range(LONGEST_WAIT):
            if self._version != version:
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), 1)
            await self.catch_up()

    async def catch_up(self) -> None:
        journal = journal_of(self.session)
        if not (self.running or journal.writer):
            known = len(journal.entries)
            await journal.catch_up()
            if len(journal.entries) != known:
                self.notify()

    def news(self, after: int, known_undone: str | None) -> Json:
        """The items from `after` on, or all of them if an undo has moved the positions."""
        journal = journal_of(self.session)
        undone = len(journal.entries) - len(journal.live)
        start = after if known_undone == str(undone) and after <= len(journal.live) else 0
        shown = ((index, view.item(entry)) for index, entry in enumerate(journal.live[start:], start))
        last = next(reversed(journal.conversation.messages), None)
        answered = isinstance(last, Reply) and last.finish == "complete" and not last.calls
        # The journal has a reply a moment before `show` hears of it. The page must not get its text from both.
        is_recorded = journal.conversation.replies_in_turn >= self._step
        return {
            "version": self._version,
            "undone": undone,
            "start": start,
            "end": len(journal.live),
            "items": [item | {"index": index} for index, item in shown if item],
            "reasons": REASONS,
            "running": self.running,
            "live": asdict(replace(self.live, text="", thinking="") if is_recorded else self.live),
            "failed_requests": len(self.failed),
            "pending": [call.id for call in self.session.pending],
            "unfinished": last is not None and not answered,
        }

    def show(self, event: Event) -> None:
        live = self.live
        if not self.running:
            return
        match event:
            case StepStarted():
                self.live, self._step = Live(1), event.step
            case Retrying():
                then = f"Falling back to {event.model}" if event.model else f"Trying again in {event.seconds:.0f} s"
                self.live = Live(1, status={"message": f"{event.reason}. {then}.", "share": None})
            case TextDelta():
                live.station, live.text, live.status = 2, live.text + event.text, None
            case ThinkingDelta():
                live.station, live.thinking, live.status = 2, live.thinking + event.thinking, None
            case Progress():
                live.status = view.progress(event)
            case Reply():
                self.live = Live(3 if event.calls else 2)
            case StepClosed():
                self.live = Live(4)
        self.notify()
