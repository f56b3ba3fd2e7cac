"""What a run is given: its agent's settings, and the options of whoever starts it."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._util.keys import known_keys
from ..billing.budget import Budget, require_price
from ..entries import TurnLimits
from ..errors import ConfigError
from ..events import Emit
from ..messages import Price
from ..providers.base import Provider
from ..shortening.clearing import KEEP_RESULTS
from ..shortening.trimming import Limits
from ..tools.context import Caller, Hook
from ..tools.policy import Approver
from ..tools.sources import ToolChooser
from .courier import DIRECT, Courier

if TYPE_CHECKING:
    from .output import Output

FREE = Price(0, 0)
NO_BUDGET = sys.float_info.max  # Stands for infinity, which JSON cannot hold.


def require_limits(max_steps: object, max_cost: object) -> None:
    if max_steps is not None and not (type(max_steps) is int and max_steps >= 1):
        raise ConfigError(f"max_steps must be a whole number of 1 or more, not {max_steps!r}.")
    if max_cost is not None and not (isinstance(max_cost, int | float) and max_cost >= 0):
        raise ConfigError(f"max_cost must be a number of dollars from 0 up, not {max_cost!r}.")


def turn_limits(max_steps: int | None, max_cost: float | None, tool_choice: str | None = None) -> TurnLimits | None:
    require_limits(max_steps, max_cost)
    if not (tool_choice is None or (isinstance(tool_choice, str) and tool_choice)):
        raise ConfigError(f'tool_choice must be "required", "none", "auto" or a tool\'s name, not {tool_choice!r}.')
    limits = TurnLimits(max_steps, max_cost and min(max_cost, NO_BUDGET), tool_choice)
    return None if limits == TurnLimits() else limits


@dataclass(frozen=True)
class Config:
    """An Agent's settings, checked."""

    providers: tuple[Provider, ...]  # The first, and its fallbacks.
    tools: Callable[[], ToolChooser]  # Called once for each run.
    system: str | Hook | None  # A function is given the `Context`, once a turn.
    output: "Output | None"
    max_steps: int | None
    max_cost: float | None
    prices: Mapping[str, Price]  # The user's own, by model.
    before_request: Hook | None
    before_tool: Hook | None
    after_tool: Hook | None
    check_output: Hook | None = None
    hide_errors: bool = False
    limits: Limits = field(default_factory=Limits)
    clearing: bool = True
    keep_results: int = KEEP_RESULTS
    poll_seconds: float = 60
    callers_secrets: tuple[str, ...] = ()  # For a child agent, the keys of the agents above it.

    def secrets(self) -> tuple[str, ...]:
        return (*(key for provider in self.providers for key in provider.secrets), *self.callers_secrets, *known_keys())

    def price_for(self, provider: Provider) -> Price | None:
        """None: the list price applies."""
        return provider.price or self.prices.get(provider.name) or (FREE if provider.free else None)

    def require_prices(self) -> None:
        """A budget cannot be kept without them. This blocks, since the price list is slow to load."""
        for provider in self.providers:
            require_price(provider.name, self.price_for(provider), provider.source, provider.terms)


@dataclass(frozen=True)
class Attempt:
    """A run that is one attempt at a longer piece of work: a worker's job, or a child agent's task.

    Whoever starts it holds the session's claim, and decides what an error means.
    """

    since: int | None = None  # The journal's length when the work began. None: a child, which has no inbox.
    wind_up: bool = False  # The work is no longer wanted: settle the open calls, and ask the model nothing.


@dataclass(frozen=True)
class RunOptions:
    context: Any = None  # The user's own, for tools and hooks.
    approver: Approver | None = None
    on_event: Emit | None = None  # Called as each event happens, from any thread. What it raises ends the run.
    budget: Budget | None = None  # A larger one, on which this run also draws.
    attempt: Attempt | None = None
    callers: tuple[Caller, ...] = ()  # For a child, the agents above it.
    limits: TurnLimits | None = None  # Those that are given replace the ones that the turn has.
    courier: Courier = DIRECT

    @property
    def is_child(self) -> bool:
        return self.attempt is not None and self.attempt.since is None
