"""The progress bar: one line that is drawn again in a terminal, and a line now and then anywhere else."""

import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable

import click

from ...errors import ToolringError
from ...mapping import MapProgress
from ...result import WAITS, Result
from ..terminal import say

LOG_SECONDS = 30
MONEY_SECONDS = 1
WIDEST_BAR = 30


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{minutes} min" if minutes < 90 else f"{seconds / 3600:.1f} h"


class Bar:
    """`note` is called by the map, and the rest on the main thread."""

    def __init__(self, total: int, spent: Callable[[], str]) -> None:
        self.outcomes: dict[str, Result | ToolringError] = {}
        self.earlier: set[str] = set()  # The jobs that had ended before this command.
        self._total, self._spent = total, spent
        self._kinds: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._began = self._logged = time.monotonic()
        self._money, self._money_at = "", -float(MONEY_SECONDS)
        self._is_terminal = sys.stderr.isatty()

    def note(self, progress: MapProgress) -> None:
        key, outcome = progress.key, progress.outcome
        stop = outcome.stop if isinstance(outcome, Result) else None
        if key in self._kinds:  # It has gone on after a decision.
            self._counts[self._kinds[key]] -= 1
            self.earlier.discard(key)
        elif progress.is_earlier:
            self.earlier.add(key)
        self._kinds[key] = "done" if stop == "done" else "waiting" if stop in WAITS else "failed"
        self._counts[self._kinds[key]] += 1
        self.outcomes[key] = outcome

    @property
    def counts(self) -> str:
        counts = self._counts
        return f"{counts['done']:,} of {self._total:,} done, {counts['failed']:,} failed, {counts['waiting']:,} waiting"

    def draw(self) -> None:
        if not self._is_terminal and time.monotonic() - self._logged < LOG_SECONDS:
            return
        now = self._logged = time.monotonic()
        if now - self._money_at >= MONEY_SECONDS:
            self._money, self._money_at = self._spent(), now
        ended, line = len(self.outcomes), f"{self.counts}, {self._money}"
        if (here := ended - len(self.earlier)) > 0 and ended < self._total:
            line += f", {_duration((now - self._began) / here * (self._total - ended))} left"
        if not self._is_terminal:
            say(line)
            return
        room = shutil.get_terminal_size().columns - 1
        if (width := min(WIDEST_BAR, room - len(line) - 1)) >= 5:
            full = width * ended // self._total
            line = f"{'█' * full}{'░' * (width - full)} {line}"
        click.echo(f"\r{line[:room]}\x1b[K", err=True, nl=False, color=True)

    def clear(self) -> None:
        if self._is_terminal:
            click.echo("\r\x1b[K", err=True, nl=False, color=True)
