"""What a session of the page starts from: the program's own agent, or the one that the command's flags describe."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .._util.jsontext import Json
from ..agent import Agent
from ..entries import TurnLimits
from ..messages import Price
from ..session import Session


@dataclass(frozen=True)
class Base:
    """A session's agent, before the page's choices."""

    agent: Agent
    off: frozenset[str] = frozenset()
    folder: str | None = None
    yes: bool = False
    settings: Json = field(default_factory=dict)  # The provider settings from --set.
    # Blocks. It gets another model that the page chose, and a price that was given there.
    remember: Callable[[str | None, Price | None], None] = lambda model, price: None
    # Gives a run's limits in place of the agent's, which cap every turn. It gets the session if the run has no prompt.
    limits_for: Callable[[Session | None], TurnLimits] | None = None
