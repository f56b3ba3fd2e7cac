"""How fast requests may go to a server that has answered 429. This is arithmetic only: the caller gives the time.

A server does not say what kind of limit it has, so the pace is learned from its refusals, much as TCP does. Each
refusal starts a *round*: a pause, and then evenly spaced requests, faster and faster until the next refusal.
"""

import math
import random
from typing import NamedTuple

FIRST_WAIT, LONGEST_BACKOFF = 0.5, 30
LONGEST_PROBE_WAIT = 4  # While others make progress, a server that names no wait is tried at least this often.
PATIENCE = 65  # A limit per minute may refuse everything for this many seconds, and still be only a limit.
FORGET_AFTER = 60  # After this many seconds with no request and no pause, the limit is forgotten.
SLOW_DOWN = 0.8  # A refusal multiplies the rate by this.
LONGEST_HOLD = 30  # After a refusal of a rate, the pace stays under it for at most this many seconds.


def backoff(failures: int) -> float:
    return min(FIRST_WAIT * 2.0 ** min(failures, 10), LONGEST_BACKOFF) * random.uniform(0.75, 1)


class Sent(NamedTuple):
    """The circumstances in which a request was sent."""

    at: float
    round: int
    place: int  # This many requests of the round went before it.
    in_flight: int  # This many others had not ended.


class Pace:
    def __init__(self) -> None:
        self.successes = 0
        self.strikes = 0  # This counts the rounds in which the server seemed to refuse for good. It never goes down.
        self.strikes_at_success = 0  # There were this many at the latest success.
        self._in_flight = 0
        self._round = 0
        self._sent = 0  # This counts the requests of this round.
        self._is_limited = False
        self._refused_at = self._last_sent = self._next_at = -math.inf
        self._resume_at = -math.inf  # The pause ends here.
        self._asked_until = -math.inf  # The part of the pause that the server asked for ends here.
        self._rate: float | None = None  # Requests a second at the start of the round. None: not yet guessed.
        self._hold = 0.0  # For this many seconds the rate grows slowly. After that it doubles again and again.
        self._ceiling = 0  # This many requests were in flight when the latest refused one was sent.
        self._is_capped = False  # True if the limit seems to be on the requests in flight.
        self._reply_seconds = self._refusal_seconds = 0.0  # The latest success and refusal took this long.
        self._burst = 0  # The server accepted about this many requests before the first pause.
        self._is_shared = False  # True once a request has succeeded while others were waiting.
        self._failed_rounds = 0  # These two start again at each success.
        self._stalled_since: float | None = None
        self._struck_round = 0

    def is_limited(self, now: float) -> bool:
        if self._is_limited and now > max(self._resume_at, self._last_sent) + FORGET_AFTER:
            self._is_limited = self._is_shared = self._is_capped = False
            self._rate, self._hold, self._failed_rounds, self._stalled_since = None, 0, 0, None
            self._sent = 0
        return self._is_limited

    def delay(self, now: float) -> float:
        """Return the seconds after which to ask again, or 0 if a request may go now."""
        if not self.is_limited(now):
            return 0
        if (left := max(self._resume_at, self._next_at) - now) > 1e-6:
            return left
        if self._is_capped and self._in_flight >= int(self._ceiling * self._growth(now)):
            return max(0.25 / self._rate_at(now), 0.002)
        return 0

    def send(self, now: float) -> Sent:
        sent = Sent(now, self._round, self._sent, self._in_flight)
        if self.is_limited(now) and now >= self._resume_at - 1e-6:
            gap = 1 / self._rate_at(now)
            if not self._sent and self._failed_rounds > 1:
                gap = max(gap, 2 * self._refusal_seconds)  # One request finds out whether the server still refuses.
            # Timers fire late, so a request may make up for a little of the delay before it.
            self._next_at = max(self._next_at, now - 0.05 if self._sent else now) + gap
        self._sent, self._in_flight, self._last_sent = self._sent + 1, self._in_flight + 1, now
        return sent

    def abandon(self) -> None:
        """A request ended in a way that says nothing about the limit."""
        self._in_flight -= 1

    def succeed(self, now: float, sent: Sent, others_wait: bool) -> None:
        self._in_flight -= 1
        self._reply_seconds = now - sent.at
        self.successes, self.strikes_at_success = self.successes + 1, self.strikes
        self._failed_rounds, self._stalled_since = 0, None
        self._is_shared |= others_wait
        if self._is_limited and self._rate:
            # This may have freed a place, so a pause that was only a guess is cut short.
            self._resume_at = max(self._asked_until, min(self._resume_at, now + self._shortest_pause(self._rate)))

    def refuse(self, now: float, sent: Sent, retry_after: float | None) -> float:
        """Take note of a 429, and return the seconds for which its request should wait."""
        self._in_flight -= 1
        self._refusal_seconds = now - sent.at
        if self._stalled_since is None:
            self._stalled_since = now
        stalled = now - self._stalled_since
        pause = retry_after or 0
        # Requests that were already under way when the pause began are no news, and must not slow the pace again.
        if sent.round == self._round or not self._is_limited:
            pause = retry_after or self._guessed_pause(stalled)
            self._learn(now, sent, pause)
            self._round, self._sent, self._is_limited = self._round + 1, 0, True
            self._failed_rounds += 1
        self._burst -= 1
        self._resume_at = max(self._resume_at, now + pause)
        self._asked_until = max(self._asked_until, now + (retry_after or 0))
        is_hopeful = self._in_flight or (self._is_shared and stalled < PATIENCE)
        if not is_hopeful and self._struck_round != self._round:
            self.strikes, self._struck_round = self.strikes + 1, self._round
        return pause or max(self._resume_at - now, 0)

    def _guessed_pause(self, stalled: float) -> float:
        if self._is_shared and self._rate and stalled < PATIENCE:
            return min(max(stalled / 2, self._shortest_pause(self._rate)), LONGEST_PROBE_WAIT)
        return backoff(self._failed_rounds)

    def _shortest_pause(self, rate: float) -> float:
        return 1 / rate if self._is_capped else max(1 / rate, 0.05)

    def _learn(self, now: float, sent: Sent, pause: float) -> None:
        if not self._is_limited:
            self._burst = self._sent
        elif sent.place and now > self._resume_at:
            rate = self._rate_at(now)
            # The first burst arrives in no order, so what it got through says as much as its first refusal.
            earlier = (self._ceiling,) if self._hold else (self._ceiling, self._burst, self._burst - 1)
            # Two refusals at about the same number in flight point to a cap on that number, not on the rate.
            self._is_capped = any(0 < seen <= sent.in_flight <= seen + 1 for seen in earlier)
            achieved = sent.place / (now - self._resume_at)
            proven = sent.place / (now - self._refused_at)  # The server kept this up, even counting the pause.
            self._rate = 4 * achieved if self._is_capped else max(proven, min(rate * SLOW_DOWN, 1.3 * achieved))
            # The more a refusal costs, the longer it is until the next is risked.
            self._hold = min(max(10 * pause, 15 / self._rate), LONGEST_HOLD)
            if self._is_capped:  # Replies set the pace now, so there is little to gain from trying for more.
                self._hold = max(2 * self._hold, 3 * self._reply_seconds)
        if sent.place or not self._is_capped:
            self._ceiling = sent.in_flight
        if sent.place or not self._is_limited:
            self._refused_at = now

    def _rate_at(self, now: float) -> float:
        if self._rate is None:
            self._rate = max(self._burst / max(self._resume_at - self._refused_at, 1), 2)
        held = min(max(now - self._resume_at, 0) / self._hold, 1) if self._hold else 0
        return self._rate * (1 + held * (1 / SLOW_DOWN - 1)) * self._growth(now)

    def _growth(self, now: float) -> float:
        """Return the factor by which the pace has grown since its hold ended."""
        doubling = max(min(7 / (self._rate or 1), 7), self._hold / 4, 0.5)
        return math.exp2(min(max(now - self._resume_at - self._hold, 0) / doubling, 20))
