"""The view of a journal that says what the latest turn has used, and what the model has answered in it."""

from dataclasses import dataclass, field

from ..entries import Accepted, Charge, Entry, Spent, Stopped, TurnLimits
from ..messages import Reply


@dataclass(slots=True)
class Turn:
    limits: TurnLimits = field(default_factory=TurnLimits)
    replies: int = 0
    charges: list[Charge] = field(default_factory=list)
    answer: str = ""  # The text of the latest reply, with that of the paused ones that it resumes.
    answer_is_held: bool = False  # No check has accepted it yet.
    _is_paused: bool = False
    _count_start: tuple[int, int] = (0, 0)  # The replies and the charges up to the latest stop at a limit.

    @property
    def counted_steps(self) -> int:
        """Those that count against `max_steps`. Going on after a stop at a limit begins a new count."""
        return self.replies - self._count_start[0]

    @property
    def counted_charges(self) -> list[Charge]:
        return self.charges[self._count_start[1] :]

    def apply(self, entry: Entry) -> None:
        match entry:
            case Reply(interrupted=True) | Spent():
                self.charges.append(entry)
            case Reply():
                self.charges.append(entry)
                self.replies += 1
                self.answer = self.answer + entry.text if self._is_paused else entry.text
                self.answer_is_held = entry.held or (self._is_paused and self.answer_is_held)
                self._is_paused = entry.finish == "paused"
            case Accepted():
                self.answer, self.answer_is_held = entry.text, False
            case TurnLimits():
                self.limits = entry
            case Stopped("max_steps" | "max_cost"):
                self._count_start = self.replies, len(self.charges)
