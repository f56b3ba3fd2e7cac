"""One run, as the loop's stations see it. Nothing outside this package holds one, except the run's handle."""

from collections import Counter
from dataclasses import replace

from ..billing.budget import Budget, Estimate, expected_hit
from ..entries import Charge
from ..events import Emit
from ..journal.conversation import Conversation
from ..messages import Price, Reply
from ..providers.base import Provider, Request
from ..session import Session, journal_of
from ..tools.executor import Executor, Policy
from ..transcripts.trimming import Limits
from .config import Config, RunOptions
from .models import Models
from .replies import with_unique_ids
from .stuck import Repeats


class Run:
    def __init__(self, config: Config, session: Session, options: RunOptions, emit: Emit) -> None:
        self.config, self.journal, self.emit = config, journal_of(session), emit
        self.models = Models(config.providers, emit)
        self.budget = Budget(config.max_cost, options.budget)
        policy = Policy(config.before_tool, config.after_tool, options.approver, config.secrets())
        self.executor = Executor(session, policy, options.context, emit, self.budget)
        self._choose_tools = config.tools()
        self.steps = 0
        self.calls_by_tool = Counter[str]()
        self.repeats = Repeats()
        self.output: object = None
        self.wrong_outputs = 0
        self.summary_failed = False  # Another is then paid for only once the provider refuses a request.

    @property
    def conversation(self) -> Conversation:
        return self.journal.conversation

    @property
    def provider(self) -> Provider:
        return self.models.current

    @property
    def price(self) -> Price | None:
        return self.config.price_for(self.provider)

    @property
    def window(self) -> int | None:
        """What an error said holds for this session alone, since the provider is shared by all of an Agent's users."""
        return min(filter(None, (self.provider.window, self.journal.windows.get(self.provider.name))), default=None)

    @property
    def limits(self) -> Limits:
        return Limits.for_window(self.window)

    async def choose_tools(self) -> None:
        self.executor.tools = await self._choose_tools(self.executor.context_for())

    async def answer_calls(self, moved_on: bool = False) -> None:
        self.executor.limits = self.limits
        await self.executor.answer_open_calls(moved_on)

    def count_earlier(self, charge: Charge) -> None:
        """Set a request of an earlier attempt against this run's limits."""
        self.budget.add_earlier(charge, self.conversation.next_tokens)
        if isinstance(charge, Reply) and not charge.interrupted:
            self.count_step(charge)

    def count_step(self, reply: Reply) -> None:
        self.steps += 1
        self.calls_by_tool.update(call.name for call in reply.calls)

    def estimate(self, tokens: int | None = None) -> Estimate:
        """Of the conversation's next request, or of another one with this many tokens."""
        provider, cached = self.provider, 0
        if tokens is None:
            tokens = self.conversation.next_tokens
            cached = min(expected_hit(self.conversation, provider.name), tokens)
        return Estimate(provider.name, self.price, tokens, cached, provider.max_output_tokens)

    async def send(self, request: Request, emit: Emit, estimate: Estimate) -> Reply | None:
        """Ask the current model, and count the reply against the budget. None: the budget has no room for it."""

        async def ask() -> Reply:
            reply = with_unique_ids(await self.provider.ask(request, emit), request)
            self.journal.call_ids.update(call.id for call in reply.calls)  # Before a sibling agent can use one.
            return replace(reply, price=estimate.price) if estimate.price else reply

        async with self.budget.reserving(estimate) as allowed:
            if not allowed:
                return None
            reply = await self.executor.tracer.request(self.provider.name, request, ask())
            self.budget.add(reply, estimate.tokens)
            return reply
