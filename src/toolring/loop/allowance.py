"""Limits as a person means them: they hold across approvals, and going on after one was reached begins a new count."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..billing.budget import Budget
from ..entries import Charge, Entry, Stopped, TurnLimits, Wiped
from ..journal.journal import Journal
from ..messages import Prompt, Reply
from .config import DEFAULT_MAX_STEPS, Config, turn_limits

NO_LIMITS = TurnLimits()


def with_allowance(
    config: Config, journal: Journal, prompt: Prompt | None, given: TurnLimits
) -> tuple[Config, TurnLimits | None]:
    """Move an agent's limits from the run to the turn."""
    limits = allowance(journal, prompt, given, TurnLimits(int(config.max_steps), config.max_cost))
    return replace(config, max_steps=DEFAULT_MAX_STEPS, max_cost=None), limits


def allowance(
    journal: Journal, prompt: Prompt | None, given: TurnLimits, usual: TurnLimits = NO_LIMITS
) -> TurnLimits | None:
    """The turn limits for the next run: what was used up to the latest stop at a limit, and one allowance more.

    Its size is the one `given`, else the one that the turn had, else the `usual` one. The same question gets the same
    answer, so a flag that is repeated with each approval adds nothing. This may block, to load the price list.
    """
    turn = [] if prompt else _latest_turn(journal.live)
    had = NO_LIMITS if prompt else journal.conversation.turn_limits
    set_at = max((at for at, entry in enumerate(turn) if isinstance(entry, TurnLimits)), default=0)
    used, used_then = turn[: _count_start(turn)], turn[: _count_start(turn[:set_at])]

    steps = given.max_steps or (max(had.max_steps - _steps(used_then), 1) if had.max_steps else usual.max_steps)
    cost = given.max_cost
    if cost is None:
        cost = usual.max_cost if had.max_cost is None else max(had.max_cost - _dollars(used_then, journal), 0)
    if cost == math.inf and had.max_cost is None:  # There is no budget to lift, and so no need of a price.
        cost = None
    return turn_limits(
        None if steps is None else steps + _steps(used),
        None if cost is None else round(cost + _dollars(used, journal), 12),
    )


def charges_in_allowance(journal: Journal) -> list[Charge]:
    """The latest turn's requests since it last stopped at a limit."""
    turn = _latest_turn(journal.live)
    return [entry for entry in turn[_count_start(turn) :] if isinstance(entry, Charge)]


def _latest_turn(live: Sequence[Entry]) -> Sequence[Entry]:
    return live[next((at for at in reversed(range(len(live))) if isinstance(live[at], Prompt | Wiped)), 0) :]


def _count_start(turn: Sequence[Entry]) -> int:
    stops = (at for at, e in enumerate(turn) if isinstance(e, Stopped) and e.stop in ("max_steps", "max_cost"))
    return max(stops, default=0)


def _steps(entries: Sequence[Entry]) -> int:
    return sum(isinstance(entry, Reply) and not entry.interrupted for entry in entries)


def _dollars(entries: Sequence[Entry], journal: Journal) -> float:
    """As a budget counts them, so that a request with no usage is not free here either."""
    budget = Budget(0)
    for entry in entries:
        if isinstance(entry, Charge):
            budget.add(entry, journal.conversation.next_tokens)
    return -budget.limits[0].left
