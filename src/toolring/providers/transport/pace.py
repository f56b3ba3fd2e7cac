"""When requests may go to a server that has answered 429. This is arithmetic only: the caller gives the time.

A server does not say what kind of limit it has, but one rule serves them all, much as in TCP. A refusal starts a
*round*: a pause, and then no more requests in flight than there were beside the refused one. That limit soon begins to
double, again and again, until the next refusal.
"""

import math
import random
from typing import NamedTuple

FIRST_WAIT, LONGEST_BACKOFF = 0.5, 30
# While others make progress, a server that names no wait is tried again after a pause between these.
SHORTEST_PROBE_WAIT, LONGEST_PROBE_WAIT = 0.1, 4
PATIENCE = 65  # A limit per minute may refuse everything for this many seconds, and still be only a limit.
DOUBLING = 0.5  # The limit doubles in this many seconds.
RAMP = 0.04  # After a pause one request goes, and their number doubles this often, so an early try costs few.
LONGEST_HOLD = 30
FORGET_AFTER = 10  # After growing for this many seconds, the limit is above any real use.
FULL_WAIT = 0.005  # A request that waits for room looks this often.


def backoff(failures: int) -> float:
    return min(FIRST_WAIT * 2.0 ** min(failures, 10), LONGEST_BACKOFF) * random.uniform(0.75, 1)


class Sent(NamedTuple):
    """The circumstances in which a request was sent."""

    round: int
    in_flight: int  # This many others had not ended.


class Pace:
    def __init__(self) -> None:
        self.successes = 0
        self.round = 0
        self.strikes = 0  # Since the last success, the server has this often seemed to refuse for good.
        self._probes = 0  # This counts the rounds since the last success.
        self._served_queue_at = -math.inf  # A request last succeeded here while others were waiting.
        self._in_flight = 0
        self._sent = 0  # This counts the requests since the pause.
        self._limit = 1
        self._resume_at = -math.inf  # The pause ends here.
        self._hold = 0.0  # For this many seconds after the pause, the limit does not grow.

    def is_limited(self, now: float) -> bool:
        return now < self._resume_at + self._hold + FORGET_AFTER

    def delay(self, now: float) -> float:
        """Return the seconds after which to ask again, or 0 if a request may go now."""
        if (running := now - self._resume_at) < -1e-6:
            return -running
        if not self.is_limited(now):
            return 0
        limit = self._limit * 2 ** (max(running - self._hold, 0) / DOUBLING)
        has_room = self._in_flight + 1 <= limit and math.log2(self._sent + 1) <= max(running, 0) / RAMP
        return 0 if has_room else FULL_WAIT

    def send(self) -> Sent:
        self._in_flight, self._sent = self._in_flight + 1, self._sent + 1
        return Sent(self.round, self._in_flight - 1)

    def abandon(self) -> None:
        """A request ended in a way that says nothing about the limit."""
        self._in_flight -= 1

    def succeed(self, now: float, others_wait: bool) -> None:
        self._in_flight -= 1
        self.successes, self.strikes, self._probes = self.successes + 1, 0, 0
        if others_wait:
            self._served_queue_at = now

    def refuse(self, now: float, sent: Sent, retry_after: float | None) -> float:
        """Take note of a 429, and return the seconds for which its request should wait."""
        self._in_flight -= 1
        if not self.is_limited(now):
            self.strikes = self._probes = self._limit = 0
        pause = retry_after or 0
        if sent.round == self.round or not self._limit:
            pause = pause or min(SHORTEST_PROBE_WAIT * 1.5 ** min(self._probes, 10), LONGEST_PROBE_WAIT)
            # A refusal at the same number as before confirms it, so more is tried later, and later still each time.
            is_confirmed = sent.in_flight and self._limit and abs(sent.in_flight - self._limit) <= 1
            self._hold = min(max(2 * self._hold, 10 * pause), LONGEST_HOLD) if is_confirmed else 0
            self._limit, self.round, self._probes = max(sent.in_flight, 1), self.round + 1, self._probes + 1
        else:  # This request was already under way when the round began, so it starts no other.
            self._limit = max(min(sent.in_flight, self._limit), 1)
        if not self._in_flight and now > self._served_queue_at + PATIENCE:
            pause, self.strikes = retry_after or backoff(self.strikes), self.strikes + 1
        self._resume_at, self._sent = max(self._resume_at, now + pause), 0
        return pause or self._resume_at - now
