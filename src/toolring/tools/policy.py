"""Who has a say in a call, and what its result may not hold."""

import asyncio
from dataclasses import dataclass, field

from .._util import threads
from .._util.keys import known_keys
from ..entries import Decided
from ..entries.pending import Decision
from ..errors import ConfigError, ToolError
from ..journal.calls import OpenCall
from ..journal.decisions import decided
from ..values import describe_error
from .context import Caller, Hook

HIDDEN = "An internal error occurred. Its details were logged, and cannot be shown."


class Approver:
    """A function that decides on calls while the run goes on. It is asked about one at a time, for all agents."""

    def __init__(self, function: Hook) -> None:
        if not callable(function):
            raise ConfigError(f"approver must be a function, not a {type(function).__name__}.")
        self._function = function
        self.turn = asyncio.Lock()
        self.failure: Exception | None = None  # It is raised once the run has ended, with the call still waiting.

    async def decide(self, state: OpenCall) -> Decided | None:
        if self.failure:
            return None
        try:
            answer = await threads.call(self._function, state.pending)
            if not isinstance(answer, bool | Decision | None):
                raise ConfigError(f"An approver returns True, False, None or a Decision, not {answer!r:.80}.")
            return None if answer is None else decided(state, Decision(answer) if isinstance(answer, bool) else answer)
        except Exception as error:
            self.failure = error
            return None


@dataclass(frozen=True)
class Policy:
    before_tool: Hook | None = None
    after_tool: Hook | None = None
    approver: Approver | None = None
    secrets: tuple[str, ...] = field(default_factory=lambda: tuple(known_keys()))
    hide_errors: bool = False
    callers: tuple[Caller, ...] = ()  # The agents above this one, the nearest first.

    def describe(self, error: BaseException) -> str:
        """What the model is told of an exception. A `ToolError` is always meant for it."""
        return HIDDEN if self.hide_errors and not isinstance(error, ToolError) else describe_error(error)
