"""One run, as the loop's stations see it. Nothing outside this package holds one, except the run's handle."""

from collections import Counter
from dataclasses import asdict, replace

from ..billing.budget import Budget, Estimate, expected_hit
from ..entries import Charge, TurnLimits
from ..events import Emit
from ..journal import inbox
from ..journal.conversation import Conversation
from ..messages import Price, Prompt, Reply, ToolResult
from ..providers.base import Provider, Request
from ..session import Session, journal_of
from ..tools.executor import Executor, Policy
from ..transcripts.trimming import Limits
from .config import DEFAULT_MAX_STEPS, Config, RunOptions
from .models import Models
from .replies import with_unique_ids
from .stuck import Repeats


class Run:
    def __init__(self, config: Config, session: Session, options: RunOptions, emit: Emit) -> None:
        self.config, self.journal, self.emit = config, journal_of(session), emit
        self.models = Models(config.providers, emit)
        self.budget = Budget(config.max_cost, options.budget)
        policy = Policy(
            config.before_tool,
            config.after_tool,
            options.approver,
            config.secrets(),
            config.hide_errors,
            options.callers,
        )
        self.executor = Executor(session, policy, options.context, emit, self.budget)
        self._choose_tools = config.tools()
        self.new_limits = options.limits
        self.since: int | None = None  # The journal's length when the run began. None: it has no inbox.
        self.system: str | None = None  # The agent's own part of the system prompt, once it is known.
        self.steps = 0
        self.calls_by_tool = Counter[str]()
        self.repeats = Repeats()
        self.output: object = None
        self.wrong_outputs = self.empty_replies = 0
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
        return self.config.limits.for_window(self.window)

    def limits_for(self, result: ToolResult) -> Limits:
        if (tool := self.executor.tools.get(result.name)) is None:
            return self.limits
        return self.config.limits.changed(tool.max_result_chars, tool.preview_chars).for_window(self.window)

    async def choose_tools(self) -> None:
        self.executor.tools = await self._choose_tools(self.executor.context_for())

    async def answer_calls(self, moved_on: bool = False) -> None:
        self.executor.limits = self.limits
        await self.executor.answer_open_calls(moved_on)

    def has_steps_left(self) -> bool:
        for_run, for_turn = self.config.max_steps, self.conversation.turn_limits.max_steps
        if for_turn is None:
            return self.steps < for_run
        return self.conversation.replies_in_turn < for_turn and (for_run is DEFAULT_MAX_STEPS or self.steps < for_run)

    async def begin(self, prompt: Prompt | None) -> None:
        """Record the prompt, if there is one, together with its turn's limits, and hold the budget to them."""
        limits = had = TurnLimits() if prompt else self.conversation.turn_limits
        if self.new_limits:
            limits = replace(had, **{name: most for name, most in asdict(self.new_limits).items() if most is not None})
        if entries := [entry for entry in (prompt, limits if limits != had else None) if entry]:
            await self.journal.append(*entries)
        if limits.max_cost is not None:
            self.budget.restrict(limits.max_cost, self.conversation.turn_charges, self.conversation.next_tokens)

    async def read_inbox(self) -> None:
        if self.since is not None and await inbox.deliver(self.journal, self.since):
            self.executor.request_stop()

    def count_earlier(self, charge: Charge) -> None:
        """Set a request of an earlier attempt against this run's limits."""
        self.budget.add_earlier(charge, self.conversation.next_tokens)
        if isinstance(charge, Reply) and not charge.interrupted:
            self.count_step(charge)

    def count_step(self, reply: Reply) -> None:
        self.steps += 1
        if reply.calls or reply.text.strip():
            self.empty_replies = 0
        self.calls_by_tool.update(call.name for call in reply.calls)

    def estimate(self, tokens: int | None = None) -> Estimate:
        """Of the conversation's next request, or of another one with this many tokens."""
        provider, cached = self.provider, 0
        if tokens is None:
            tokens = self.conversation.next_tokens
            cached = min(expected_hit(self.conversation, provider.name), tokens)
        return Estimate(provider.name, self.price, tokens, cached, provider.max_output_tokens, provider.source)

    async def send(self, request: Request, emit: Emit, estimate: Estimate) -> Reply | None:
        """Ask the current model, and count the reply against the budget. None: the budget has no room for it."""

        async def ask() -> Reply:
            reply = with_unique_ids(await self.provider.ask(request, emit), request)
            self.journal.call_ids.update(call.id for call in reply.calls)  # Before a sibling agent can use one.
            return replace(reply, price=estimate.price) if estimate.price else reply

        if not self.budget.bounded:
            return await self.executor.tracer.request(self.provider.name, request, ask())
        async with self.budget.reserving(estimate) as allowed:
            if not allowed:
                return None
            reply = await self.executor.tracer.request(self.provider.name, request, ask())
            self.budget.add(reply, estimate.tokens)
            return reply
