"""What a map returns, and what it tells `progress` on the way."""

import inspect
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import ConfigError, ToolringError
from ..result import WAITS, Result
from .jobs import Job

Outcome = Result[Any] | ToolringError


@dataclass(frozen=True, slots=True)
class MapProgress:
    """A job has ended, or was found to have ended. The counts include it."""

    key: Any
    outcome: Outcome = field(repr=False)  # What the map will return for it.
    is_earlier: bool  # It had ended before this call.
    total: int
    done: int
    failed: int  # An error, or a stop with no answer, such as "max_steps".
    waiting: int  # For a decision or a result.


OnProgress = Callable[[MapProgress], object]


class Outcomes:
    def __init__(self, jobs: Sequence[Job], progress: OnProgress | None) -> None:
        if not (progress is None or callable(progress)):
            raise ConfigError(f"progress must be a function, not a {type(progress).__name__}.")
        self._jobs, self._progress = jobs, progress
        self._by_job: dict[Job, Outcome] = {}
        self._counts: Counter[str] = Counter()

    async def add(self, job: Job, outcome: Outcome, is_earlier: bool = False) -> None:
        if isinstance(outcome, ToolringError):
            _let_go_of_frames(outcome)
        self._by_job[job], counts = outcome, self._counts
        stop = outcome.stop if isinstance(outcome, Result) else None
        counts["done" if stop == "done" else "waiting" if stop in WAITS else "failed"] += 1
        if self._progress:
            so_far = len(self._jobs), counts["done"], counts["failed"], counts["waiting"]
            if inspect.isawaitable(told := self._progress(MapProgress(job.key, outcome, is_earlier, *so_far))):
                await told

    def in_order(self) -> dict[Any, Outcome]:
        return {job.key: self._by_job[job] for job in self._jobs}


def _let_go_of_frames(error: ToolringError) -> None:
    """Their variables hold the whole conversation. The user's own exception keeps its lines."""
    error.__traceback__ = error.__context__ = None
    if error.__cause__:
        traceback.clear_frames(error.__cause__.__traceback__)
