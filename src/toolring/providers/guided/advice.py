"""The line that a guided model reads after each step's results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..._util.jsontext import counted, shorten

# Without this, a small model gives up at its first error.
AFTER_ERROR = "Get the right value from a result or another tool, and try again. If none has it, tell the user."
# Without this, it makes all the step's calls again, and so a change twice.
AFTER_SOME_ERRORS = "Do not repeat the calls that worked."
# Without this, it tries again for ever, and the user gets no answer.
AFTER_REPEAT = "The same call gave the same result, and would again. Stop trying, and tell the user what you found."
LONGEST_REMINDER = 300  # Characters of the request.


@dataclass(frozen=True)
class Outcome:
    name: str
    arguments: str
    text: str
    is_error: bool


class Adviser:
    """Follows the calls that are made for one request."""

    def __init__(self, request: str) -> None:
        self._request = shorten(request, LONGEST_REMINDER)
        self._seen: set[Outcome] = set()
        self._succeeded: Counter[str] = Counter()
        self._has_failed = False

    def after(self, step: Sequence[Outcome]) -> str:
        is_repeat, failed = self._seen.issuperset(step), any(outcome.is_error for outcome in step)
        self._seen.update(step)
        self._succeeded.update(outcome.name for outcome in step if not outcome.is_error)
        self._has_failed |= failed
        # A repeat with no error before it may be just what the user asked for.
        if is_repeat and self._has_failed:
            return AFTER_REPEAT
        if failed:
            return AFTER_ERROR if all(outcome.is_error for outcome in step) else f"{AFTER_SOME_ERRORS} {AFTER_ERROR}"
        # Without this, a small model reports as done what it has only planned.
        ran = ", ".join(f"{name} {counted(times, 'time')}" for name, times in self._succeeded.items())
        return f"You ran only: {ran}. The request was: {self._request}"
