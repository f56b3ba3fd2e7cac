"""What the calls of one run share: the journal, the tools, the policy, and all that stands behind a `Context`."""

import asyncio
from collections import Counter, defaultdict
from typing import Any

from .. import tracing
from ..billing.budget import Budget
from ..entries import Entry
from ..errors import ToolError
from ..events import Emit, Event
from ..session import Session, journal_of
from ..shortening.trimming import Limits
from .context import Caller, Context
from .policy import Policy
from .toolset import Toolset


class RunScope:
    def __init__(
        self,
        session: Session,
        policy: Policy,
        context: Any = None,
        emit: Emit = lambda event: None,
        budget: Budget | None = None,
    ) -> None:
        self.journal = journal_of(session)
        self.policy = policy
        self.budget = budget  # What child agents draw on.
        self.tools = Toolset(())
        self.limits = Limits()
        self.tracer = tracing.tracer_for(session.id, policy.secrets)
        self.stop_requested = False
        self.failed_servers: dict[str, str] = {}
        self.closed = False  # A blocking tool may outlive its run, and must then change nothing.
        self.cache_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # By fingerprint.
        self.questions = Counter[str]()  # How often this run has asked for approval, by call id.
        self.agents = (Caller(policy.before_tool, policy.after_tool, self), *policy.callers)  # The nearest first.
        self._session, self._context, self._emit = session, context, emit
        self._loop = asyncio.get_running_loop()

    def context_for(self, call_id: str | None = None) -> Context:
        conversation = self.journal.conversation
        # While calls are open, we are still in the step that brought them.
        step = conversation.turn.replies + (not conversation.calls.open)
        return Context(step, self._session, self._context, call_id, self)

    @property
    def must_stop(self) -> bool:
        """Whether `ctx.stop` was called for this agent, or for one above it."""
        return any(agent.scope.stop_requested for agent in self.agents)

    # The rest is what a `Context` may ask: see `Scope`.

    @property
    def secrets(self) -> tuple[str, ...]:
        return (*self.policy.secrets, *self.tools.secrets)

    def emit(self, event: Event) -> None:
        self._emit(event)

    def request_stop(self) -> None:
        self.stop_requested = True

    def record_from_thread(self, call_id: str | None, *entries: Entry) -> None:
        async def record() -> None:
            state = self.journal.conversation.calls.open.get(call_id or "")
            if self.closed or state is None or state.result:
                raise ToolError("The call has timed out or was cancelled, so nothing was changed.")
            await self.journal.append(*entries)

        asyncio.run_coroutine_threadsafe(record(), self._loop).result()
