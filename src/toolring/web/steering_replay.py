"""The text that steered a turn, and how it reaches a second run of that turn's prompt."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..entries import Entry, Steered
from ..messages import Reply
from ..session import Session


class Steering(NamedTuple):
    step: int  # The model had it before this step.
    text: str


def steering_in(turn: Sequence[Entry]) -> list[Steering]:
    found, step = [], 1
    for entry in turn:
        step += isinstance(entry, Reply)
        if isinstance(entry, Steered):
            found.append(Steering(step, entry.prompt.text))
    return found


class Replay:
    """Sends each text during the step before its own, as the user did."""

    def __init__(self, session: Session, steering: Iterable[Steering] = ()) -> None:
        self._session, self._unsent = session, list(steering)

    async def send_during(self, step: float) -> None:
        while self._unsent and self._unsent[0].step <= step + 1:
            await self._session.asend(self._unsent.pop(0).text)

    async def send_rest(self) -> None:
        """For a run that stops sooner than the first did. The text then waits for its next step."""
        await self.send_during(math.inf)
