"""One run, as the loop's stations see it. Nothing outside this package holds one, except the run's handle."""

from dataclasses import asdict, replace
from typing import Any

from .._util.threads import in_pool
from ..billing.budget import LONG_CACHE_SECONDS, Budget, Estimate, expected_hit, expected_terms
from ..entries import DEFAULT_MAX_STEPS, CallRefused, Charge, LateResult, TurnLimits
from ..errors import ConfigError, LoginRequired
from ..events import Emit
from ..journal import inbox
from ..journal.answers import deliver_answers
from ..journal.conversation import Conversation
from ..messages import Price, Prompt, Reply, Stop, ToolResult
from ..providers.base import Provider
from ..session import Session, journal_of
from ..shortening.trimming import Limits, trim
from ..tools.outside import marked_late
from ..tools.policy import Policy
from .config import NO_BUDGET, Config, RunOptions
from .courier import RunExecutor
from .models import Models
from .stuck import Repeats


class Run:
    def __init__(self, config: Config, session: Session, options: RunOptions, emit: Emit) -> None:
        self.config, self.journal, self.emit = config, journal_of(session), emit
        self.models = Models(config.providers, emit)
        self.budget = Budget(self._max_cost(TurnLimits()), options.budget)
        policy = Policy(
            config.before_tool,
            config.after_tool,
            options.approver,
            config.secrets(),
            config.hide_errors,
            options.callers,
        )
        self.executor = RunExecutor(session, policy, options.context, emit, self.budget)
        self.courier = self.executor.courier = options.courier
        self.courier.serve(self.executor)
        self._choose_tools = config.tools()
        self.new_limits = options.limits
        self._has_context = options.context is not None and not options.is_child
        self.since: int | None = None  # The journal's length when the run began. None: it has no inbox.
        self.system: str | None = None  # The agent's own part of the system prompt, once it is known.
        self.steps = 0
        self.repeats = Repeats()
        self.told_of_servers: set[str] = set()  # The MCP servers that the model knows to be down.
        self.output: object = None
        self.wrong_outputs = self.empty_replies = 0
        self.summary_failed = False  # Another is then paid for only once the provider refuses a request.
        self.summary_over_budget = False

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

    async def answer_calls(self, superseded: bool = False) -> Stop | None:
        """Returns what the step waits for, if any of its calls still has no result."""
        self.executor.limits = self.limits
        begun = len(self.journal.entries)
        try:
            await self.executor.answer_open_calls(superseded)
        except LoginRequired:
            if not any(isinstance(entry, CallRefused) for entry in self.journal.entries[begun:]):
                raise  # It is a child agent's, which has had its second try.
            await self.choose_tools()  # This renews the login if that can be done, and otherwise raises.
            await self.executor.answer_open_calls(superseded)
        calls = self.conversation.calls
        if all(state.result for state in calls.open.values()):
            return None
        return "approval" if any(call.kind == "approval" for call in calls.blocking) else "waiting"

    @property
    def max_steps(self) -> int:
        return min(
            filter(None, (self.config.max_steps, self.conversation.turn.limits.max_steps)), default=DEFAULT_MAX_STEPS
        )

    def _limits_after(self, prompt: Prompt | None) -> TurnLimits:
        """Those that the turn has, with the ones that this run was given in their place."""
        had = TurnLimits() if prompt else self.conversation.turn.limits
        given: dict[str, Any] = asdict(self.new_limits or TurnLimits()) | {"has_context": self._has_context or None}
        return replace(had, **{name: value for name, value in given.items() if value is not None})

    def _max_cost(self, limits: TurnLimits) -> float | None:
        given = (most for most in (self.config.max_cost, limits.max_cost) if most is not None and most < NO_BUDGET)
        return min(given, default=None)

    async def require_ready(self, prompt: Prompt | None) -> None:
        """Raise ConfigError, before anything is stored or run, if the turn cannot go on as it was begun."""
        unfinished = self.conversation.calls.unfinished()
        goes_on = prompt is None or any(
            state.answer or (state.decision and state.decision.approved) for state in unfinished
        )
        if goes_on and self.conversation.turn.limits.has_context and not self._has_context:
            raise ConfigError("This turn was begun with a context, which is not stored. Give it again, as context=.")
        if self.budget.bounded or self._max_cost(self._limits_after(prompt)) is not None:
            await in_pool(self.config.require_prices)

    async def begin(self, prompt: Prompt | None) -> None:
        """Record the prompt, if there is one, together with its turn's limits, and hold the budget to them."""
        had, limits = TurnLimits() if prompt else self.conversation.turn.limits, self._limits_after(prompt)
        if entries := [entry for entry in (prompt, limits if limits != had else None) if entry]:
            await self.journal.append(*entries)
        conversation = self.conversation
        self.budget.restart(self._max_cost(limits), conversation.turn.counted_charges, conversation.tokens.next_request)

    @property
    def awaits_answers(self) -> bool:
        """Whether a result may come through the inbox. A child agent's come to the session's own agent."""
        calls = self.conversation.calls
        return self.since is not None and bool(calls.open or calls.shared.late) and bool(inbox.inbox_of(self.journal))

    async def has_text_after_cancel(self) -> bool:
        """Whether the user cancelled the open calls, and sent text that may say why. It then counts as a new prompt."""
        was_cancelled = any(state.cancelled for state in self.conversation.calls.unfinished())
        return was_cancelled and self.since is not None and bool(await inbox.unread_text(self.journal))

    async def read_inbox(self) -> None:
        """Tell the model what has come from outside. No step may be open."""
        if self.since is None:
            return
        if late := self.conversation.calls.shared.late:
            await deliver_answers(self.journal)
            for state in [state for state in late.values() if state.answer]:
                result = await self.executor.late_result(state)
                text = trim([result], self.limits_for).get(result.call_id, result.text)
                await self.journal.append(LateResult(result, marked_late(state, result, text)))
        if await inbox.deliver(self.journal, self.since):
            self.executor.request_stop()

    async def record(self, charge: Charge) -> None:
        """Store a request that was paid for."""
        self.courier.note_cost(charge)
        await self.journal.append(*self.courier.settled(), charge)
        await self.courier.before_work()

    def count_step(self, reply: Reply) -> None:
        self.steps += 1
        if reply.calls or reply.text.strip():
            self.empty_replies = 0

    def estimate(self, tokens: int | None = None) -> Estimate:
        """Of the conversation's next request, or of another one with this many tokens."""
        provider, cached = self.provider, 0
        if tokens is None:
            tokens = self.conversation.tokens.next_request
            cached = min(expected_hit(self.conversation, provider.name, provider.cache_promise), tokens)
        terms, longest = expected_terms(self.conversation, provider.name, provider.terms), provider.max_output_tokens
        writes_long = provider.cache_promise >= LONG_CACHE_SECONDS
        return Estimate(provider.name, self.price, tokens, cached, longest, provider.source, terms, writes_long)
