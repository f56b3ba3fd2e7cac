"""Notice a model that goes round in circles."""

from collections.abc import Iterable

from .._util.jsontext import fingerprint
from ..journal.calls import OpenCall
from ..tools.toolset import Toolset

WARN_AFTER, STOP_AFTER = 3, 5
WARNING = (
    "You are repeating calls that you already made, and they give the same results. "
    "Try something else, or answer with what you have."
)


class Repeats:
    """Counts the steps in a row that brought no new pair of call and result."""

    def __init__(self) -> None:
        self.steps = 0
        self._seen: set[int] = set()

    def add_step(self, calls: Iterable[OpenCall], tools: Toolset) -> None:
        known, polled = len(self._seen), False
        for state in calls:
            call, result = state.call, state.result
            tool = tools.get(call.name)
            polled |= bool(tool and tool.polls and state.started)
            self._seen.add(hash((call.name, fingerprint(call.arguments), result and result.parts)))
        self.steps = 0 if polled or len(self._seen) > known else self.steps + 1
