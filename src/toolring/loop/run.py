"""The state of one run, which the loop and the calls share."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from .. import tracing
from .._util.keys import known_keys
from ..billing.budget import Budget, expected_hit
from ..billing.prices import Charge
from ..entries import ApprovalAsked, Decided, Entry, Spent
from ..errors import ProviderError
from ..events import Emit, Retrying
from ..journal.conversation import Conversation
from ..messages import Price, Reply
from ..providers.base import Provider, Request
from ..session import Session
from ..tools.context import Context
from ..tools.tool import Tool
from ..tools.toolset import Toolset
from ..transcripts.trimming import Limits
from .replies import with_unique_ids
from .stuck import Repeats

if TYPE_CHECKING:
    from .output import Output

log = logging.getLogger("toolring")

FREE = Price(0, 0)

Hook = Callable[..., Any]
# Answers approvals while the run goes on. None leaves the call pending.
Approver = Callable[[ApprovalAsked], Awaitable[Decided | None]]


@dataclass(frozen=True)
class Config:
    """An Agent's settings, checked."""

    providers: tuple[Provider, ...]  # The first, and its fallbacks.
    offer: Callable[[Context], Awaitable[Toolset]]
    system: str | None
    output: "Output | None"
    max_steps: int
    max_cost: float | None
    prices: Mapping[str, Price]  # The user's own, by model.
    before_request: Hook | None
    before_tool: Hook | None
    after_tool: Hook | None


class Run:
    def __init__(
        self,
        config: Config,
        session: Session,
        context: Any,
        emit: Emit,
        approver: Approver | None = None,
        caller: Context | None = None,
    ) -> None:
        self.config = config
        self.caller = caller  # The call of another agent that this run answers.
        self.provider, *self.fallbacks = config.providers
        self.session = session
        self.journal = session._journal
        self.emit = emit
        self.approver = approver
        self.tracing = tracing.current()
        self.loop = asyncio.get_running_loop()
        self.secrets = (*(key for provider in config.providers for key in provider.secrets), *known_keys())
        self.tools = Toolset(())
        self.on_demand: dict[str, Tool] = {}
        self.made_tools: dict[int, Any] = {}  # See tools/offer.py.
        self.output: Any = None
        self.wrong_outputs = 0
        self.replies: list[Reply] = []
        self.charges: list[Charge] = []
        self.budget: Budget = Budget(config.max_cost, caller._run.budget if caller else None)
        self.repeats = Repeats()
        self.in_flight: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # Cached calls, by fingerprint.
        self.summary_failed = False  # Another is then paid for only once the provider refuses a request.
        self.stop_wanted = False
        self.ended = False
        self._context = context
        self._failures: list[str] = []
        self._last_error: ProviderError | None = None

    @property
    def conversation(self) -> Conversation:
        return self.journal.conversation

    @property
    def limits(self) -> Limits:
        return Limits.for_window(self.window)

    @property
    def window(self) -> int | None:
        """What an error said holds for this session alone, since the provider is shared by all of an Agent's users."""
        return min(filter(None, (self.provider.window, self.journal.windows.get(self.provider.name))), default=None)

    @property
    def appends_tools(self) -> bool:
        return bool(getattr(self.provider, "appends_tools", False))

    @property
    def price(self) -> Price | None:
        return self.price_for(self.provider)

    def price_for(self, provider: Provider) -> Price | None:
        """None: the list price applies."""
        return self.config.prices.get(provider.name) or (FREE if getattr(provider, "free", False) else None)

    def can_afford_request(self) -> bool:
        view, model = self.conversation, self.provider.name
        return self.budget.allows_request(model, self.price, view.next_tokens, expected_hit(view, model))

    def context_for(self, call_id: str | None = None) -> Context:
        # With open calls we are still in the step that brought them.
        step = self.conversation.replies_in_turn + (not self.conversation.open)
        return Context(step, self.session, self._context, call_id, self)

    def fall_back(self, error: ProviderError) -> None:
        """Go on with the next model, which then keeps the run. With none left, raise what each one said."""
        if self._last_error:  # A summary has already used up the models.
            raise self._last_error
        self._failures.append(str(error))
        if not self.fallbacks:
            told = ProviderError(" Then ".join(self._failures), kind=error.kind, status=error.status)
            self._last_error = error if len(self._failures) == 1 else told
            raise self._last_error from None
        self.provider = self.fallbacks.pop(0)
        log.info("%s Falling back to %s.", error, self.provider.name)
        self.emit(Retrying(str(error).rstrip("."), 0, self.provider.name))

    def send(self, request: Request, emit: Emit) -> Awaitable[Reply]:
        async def priced() -> Reply:
            with self.budget.under_way():
                reply = with_unique_ids(await self.provider.ask(request, emit), request)
            return replace(reply, price=price) if (price := self.price) else reply

        return self.tracing.request(self, request, priced())

    async def record(self, *entries: Entry) -> None:
        await self.journal.append(*entries)
        for entry in entries:
            self.emit(entry)

    def count(self, charge: Charge, prompt_tokens: int) -> None:
        """Set a request against the run's limits. `prompt_tokens` stands in if it came with no usage."""
        self.charges.append(charge)
        self.budget.add(charge, prompt_tokens)
        if isinstance(charge, Reply):
            self.replies.append(charge)

    async def spend(self, charge: Charge, prompt_tokens: int) -> None:
        """Record a request that was paid for."""
        self.count(charge, prompt_tokens)
        await self.record(charge)
        if self.caller and (call_id := self.caller.call_id) and not (parent := self.caller._run).ended:
            state = parent.conversation.open.get(call_id)
            purpose = state.call.name if state else "agent"
            await parent.spend(Spent(purpose, charge.model, charge.usage, charge.price, call_id), prompt_tokens)
