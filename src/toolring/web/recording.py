"""The recording that the page offers while no model is ready: the embedded model at the README's first task.

recording.jsonl is that session's export in the format "journal", unedited. It is loaded into memory, so it is in no
store's list or total. The page opens each frame of it as a session, under an id such as `@recording-3`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from .._util.jsontext import Json
from ..entries import Entry, StepClosed
from ..errors import SessionError
from ..messages import Reply, ToolResult
from ..session import Session
from .watched import Watched

JOURNAL = Path(__file__).with_name("recording.jsonl")
PREFIX = "@recording-"


class Frame(Watched):
    """The recording as it stood at one station of the ring."""

    def __init__(self, session: Session, station: int, number: int, count: int) -> None:
        super().__init__(session)
        self.live.station = station
        self._place = {"number": number, "count": count}

    async def catch_up(self) -> None:
        """A frame must not read on to the recording's end."""

    def news(self, after: int, known_undone: str | None) -> Json:
        return super().news(after, known_undone) | {"frame": self._place}


class Recording:
    def __init__(self) -> None:
        self._frames: dict[str, Frame] = {}

    async def frame(self, id: str) -> Frame:
        if not self._frames:
            whole = await Session().aload(JOURNAL.read_text(encoding="utf-8"))
            stops = list(_stops(whole.entries))
            self._frames = {
                f"{PREFIX}{number}": Frame(whole.as_of(position), station, number, len(stops))
                for number, (position, station) in enumerate(stops, 1)
            }
        if id not in self._frames:
            raise SessionError(f"The recording has frames 1 to {len(self._frames)}.")
        return self._frames[id]


def _stops(entries: Sequence[Entry]) -> Iterator[tuple[int, int]]:
    """Each frame's position in the journal, and its station.

    None reaches the `Forked` that `load` adds at the end, which would take the requests off the bill.
    """
    for position, entry in enumerate(entries):
        if isinstance(entry, Reply):
            yield position, 1
            yield position + 1, 2
        elif isinstance(entry, ToolResult):
            yield position, 3
        elif isinstance(entry, StepClosed):
            yield position + 1, 4
