"""Where a session's turn stands, read from its entries: what it waits for, and whether it can go on."""

from collections.abc import Iterator
from typing import Literal

from ..entries import Accepted, Answered, Decided, Entry, Stopped
from ..entries.open_step import late_calls
from ..messages import Prompt, Reply
from ..session import Session


class Standing:
    def __init__(self, session: Session) -> None:
        self._session, self._live = session, session.live_entries
        self._pending = session.pending
        self._late = late_calls(self._live)

    @property
    def waits_for(self) -> Literal["approval", "result"] | None:
        """What holds the turn up. A call that the conversation went on without does not."""
        kinds = {call.kind for call in self._pending if call.call_id not in self._late}
        return "approval" if "approval" in kinds else "result" if kinds else None

    @property
    def is_unfinished(self) -> bool:
        """Whether the model has yet to give its answer."""
        if not (messages := self._session.messages):
            return False
        last = messages[-1]
        if not isinstance(last, Reply) or last.interrupted or last.calls or last.finish != "complete":
            return True
        return last.held and not any(isinstance(entry, Accepted) for entry in self._since_last(Reply))

    @property
    def can_go_on(self) -> bool:
        """Whether a run with no prompt has something to do."""
        if self.waits_for:
            has_news = any(isinstance(entry, Decided | Answered) for entry in self._since_last(Stopped))
            return self.waits_for == "result" and has_news
        return self.is_unfinished or bool(self._late - {call.call_id for call in self._pending})

    @property
    def steps(self) -> int:
        """The whole replies of the latest turn."""
        return sum(isinstance(entry, Reply) and not entry.interrupted for entry in self._since_last(Prompt))

    def _since_last(self, kind: type) -> Iterator[Entry]:
        for entry in reversed(self._live):
            if isinstance(entry, kind):
                return
            yield entry
