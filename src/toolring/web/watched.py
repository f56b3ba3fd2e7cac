"""A session that pages follow: its running turn, and the news that they wait for."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Coroutine, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from .._util.jsontext import Json
from ..entries import Redone, StepClosed, Undone
from ..errors import SessionBusy, SessionError
from ..events import Event, Progress, Retrying, StepStarted, TextDelta, ThinkingDelta
from ..messages import Reply
from ..providers.transport.recorder import Exchange, Recorder
from ..result import REASONS
from ..session import Session
from . import steering, view
from .activity import Activity
from .standing import Standing
from .steering_replay import Replay

LONGEST_WAIT, CALM = 20, 0.04  # Seconds: for news, and between two answers to one page.

Outcome = TypeVar("Outcome")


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
        self.replay = Replay(session)  # It has text to send only while a steered prompt runs again.
        self.task: asyncio.Task[None] | None = None
        self.failed: list[Exchange] = []  # The requests of the step that ended in `live.error`.
        self.wire = Recorder()  # It holds the requests of the step that is running.
        self.postponed: set[str] = set()  # The kinds of setting that have changed since the running turn read them.
        self.elsewhere = False  # Whether another process runs a turn in this session.
        self.is_stopping = False  # Stop was pressed during the running turn, which may not have begun yet.
        self._activity = Activity()
        self._unread: list[str] = []
        self._by_hand: asyncio.Task[Any] | None = None
        self._writes = 0  # The page's own actions that hold the session now, such as an undo.
        self._announced = 0, False  # The session's length and `elsewhere`, as of the latest version.
        self._heard_at, self._chunks = time.monotonic(), 0  # When the model last sent anything, and how much so far.
        self._reading = asyncio.Lock()
        self._step = 0  # The one whose reply `live` holds.
        self._version = secrets.token_hex(4)
        self._changed = asyncio.Event()

    @property
    def running(self) -> bool:
        return self.task is not None

    @property
    def busy(self) -> bool:
        """Whether this server runs a turn or a call by hand in the session."""
        return self.running or self._by_hand is not None

    @property
    def _holds_session(self) -> bool:
        return self.busy or self._writes > 0

    @property
    def awaits_model(self) -> bool:
        """A model that shows a bar is at work, though a slow one may take many seconds to move it."""
        has_bar = self.live.status is not None and self.live.status["share"] is not None
        return self.running and self.live.station in (1, 2) and not has_bar

    def require_idle(self) -> None:
        if self.running:
            raise SessionBusy("A turn is running. Stop it, or wait for it to end.")
        if self._by_hand:
            raise SessionBusy("A call by hand is running. Stop it, or wait for it to end.")

    def require_unchanged(self, seen: int | None) -> None:
        """Refuse an action that was chosen on a page whose `revision` of the session is out of date."""
        if seen not in (None, len(self.session.entries)):
            raise SessionBusy("The session has just changed, so nothing was done. Look at it, and try again.")

    def begin(self, turn: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self.live, self.wire, self._heard_at = Live(station=1), Recorder(), time.monotonic()
        self.is_stopping = False
        self.task = asyncio.create_task(turn)
        self.task.add_done_callback(self._end)  # Unlike a `finally`, this runs if the task is cancelled at once.
        self.notify()
        return self.task

    def _end(self, task: asyncio.Task[None]) -> None:
        error = self.live.error
        self.task, self.live, self.failed = None, Live(error=error), self.wire.exchanges if error else []
        self._activity = Activity()
        self.postponed.clear()
        self.notify()

    async def by_hand(self, call: Coroutine[Any, Any, Outcome]) -> Outcome | None:
        """Run a call that `stop` can end. None: it was stopped."""
        task = self._by_hand = asyncio.create_task(call)
        self.notify()
        try:
            await asyncio.wait([task])
            return None if task.cancelled() else task.result()
        finally:
            task.cancel()
            self._by_hand = None
            self.notify()

    @contextlib.contextmanager
    def writing(self) -> Iterator[Session]:
        """For a short action of the page's, whose hold on the session must not be taken for another process's run."""
        self._writes += 1
        try:
            yield self.session
        finally:
            self._writes -= 1
            self.notify()

    async def stop(self) -> None:
        if self._by_hand:
            self._by_hand.cancel()
        else:
            self.is_stopping = True
            await self.session.acancel()

    def notify(self) -> None:
        self._version = secrets.token_hex(4)
        self._announced = len(self.session.entries), self.elsewhere
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait(self, version: str) -> None:
        """Until there is another version, from here or from another process."""
        await asyncio.sleep(CALM)
        for _ in range(LONGEST_WAIT):
            if self._version != version:
                return
            news: list[asyncio.Task[Any]] = [asyncio.create_task(self._changed.wait())]
            if self.elsewhere and not self._holds_session:
                news.append(asyncio.create_task(self._follow_other_run()))
            try:
                await asyncio.wait(news, timeout=1, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in news:
                    task.cancel()
            self._listen_to_wire()
            await self.catch_up()

    async def _follow_other_run(self) -> None:
        """Wait for its next entry, or its end."""
        with contextlib.suppress(SessionError):  # `catch_up` meets it again, and raises it.
            async with contextlib.aclosing(self.session.afollow(len(self.session.entries))) as entries:
                await anext(entries, None)

    def _listen_to_wire(self) -> None:
        """A model that writes a call's arguments causes no events, but it is not silent."""
        chunks = sum(len(exchange.response) for exchange in self.wire.exchanges)
        if self.running and chunks > self._chunks:
            self._heard_at = max(self._heard_at, time.monotonic())
            self.notify()
        self._chunks = chunks

    async def catch_up(self) -> None:
        """Learn what other processes have written, and whether one of them runs a turn."""
        async with self._reading:
            if not self._holds_session:
                self.elsewhere = await self.session.arefresh() and not self._holds_session
                if (len(self.session.entries), self.elsewhere) != self._announced:
                    self.notify()
            if (unread := await self.session.aunread()) != self._unread:
                self._unread = unread
                self.notify()

    def news(self, after: int, known_undone: str | None) -> Json:
        """The items from `after` on, or all of them if an undo or a redo has moved the positions."""
        entries, live, standing = self.session.entries, self.session.live_entries, Standing(self.session)
        undone = sum(isinstance(entry, Undone | Redone) for entry in entries)
        start = after if known_undone == str(undone) and after <= len(live) else 0
        # The journal has a reply a moment before `show` hears of it. The page must not get its text from both.
        is_recorded = standing.steps >= self._step
        return {
            "version": self._version,
            "undone": undone,
            "start": start,
            "end": len(live),
            "items": list(view.items(live, start)),
            "reasons": REASONS,
            "revision": len(entries),
            "can_redo": self.session.can_redo,
            "running": self.running,
            "calling": self._by_hand is not None,
            "elsewhere": self.elsewhere and not self.busy,
            "silent_for": time.monotonic() - self._heard_at if self.awaits_model else None,
            "postponed": sorted(self.postponed),
            "live": asdict(replace(self.live, text="", thinking="") if is_recorded else self.live),
            "activity": self._activity.shown(),
            "unread": steering.shown(self._unread),
            "failed_requests": len(self.failed),
            "pending": [call.id for call in self.session.pending],
            "waits_for": standing.waits_for,
            "unfinished": standing.is_unfinished,
            "can_go_on": standing.can_go_on,
        }

    def show(self, event: Event) -> None:
        live = self.live
        if not self.running or live.error:
            return
        self._heard_at = time.monotonic()
        self._activity.note(event)
        match event:
            case StepStarted():
                self.live, self._step = Live(1), event.step
                self.postponed.discard("tools")
            case Retrying():
                self._heard_at += event.seconds
                self.live = Live(1, status={"message": event.message, "share": None})
            case TextDelta():
                live.station, live.text, live.status = 2, live.text + event.text, None
            case ThinkingDelta():
                live.station, live.thinking, live.status = 2, live.thinking + event.thinking, None
            case Progress(call_id=None):
                live.status = view.progress(event)
            case Reply():
                self.live = Live(3 if event.calls else 2)
            case StepClosed():
                self.live = Live(4)
        self.notify()
