"""The one way in which a call is run, for the loop, the MCP server and calls by hand.

A call is validated, passed to `before_tool`, validated again, approved, run, passed to `after_tool` and recorded.
All progress is in the journal, so the executor picks up wherever an earlier process ended.
"""

import asyncio
import copy
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from .. import tracing
from .._util import cancellation, jsontext, threads
from .._util.keys import known_keys, mask
from .._util.tasks import run_together
from ..billing.budget import Budget
from ..entries import ApprovalAsked, CallRevised, CallStarted, Entry
from ..errors import OutcomeUnknown, SessionError, ToolError
from ..events import Emit, Event
from ..journal.child import ChildJournal
from ..journal.conversation import OpenCall
from ..messages import Call, Reply, Text, ToolResult
from ..session import Session, journal_of
from ..transcripts.trimming import Limits
from .arguments import Checked, validate
from .children import UNKNOWN, close_children, with_report
from .context import Approver, Caller, Context, Delegation, Waiting
from .context import Hook as Hook
from .crashes import log_crash
from .outcomes import describe_error, drained, parts_of
from .preview import Preview
from .tool import Tool, traits_of
from .toolset import Toolset

MOST_AT_ONCE = 64
MOST_REVISIONS = 3
INTERRUPTED = "the call was interrupted before it returned"
CANCELLED = "Not run: the user cancelled the turn before it started, and sent a new message."
NOT_APPROVED = "Not run: it had not been approved or started when the user sent a new message."
HIDDEN = "An internal error occurred. Its details were logged, and cannot be shown."
NEVER_RUN = {
    "cut_off": "Not run: the reply was cut off, so this call may be incomplete. Send it again, shorter.",
    "refused": "Not run: the reply that held this call was refused.",
}


@dataclass(frozen=True)
class Policy:
    """Who has a say in each call, and what its result may not hold."""

    before_tool: Hook | None = None
    after_tool: Hook | None = None
    approver: Approver | None = None
    secrets: tuple[str, ...] = field(default_factory=lambda: tuple(known_keys()))
    hide_errors: bool = False
    callers: tuple[Caller, ...] = ()  # The agents above this one, the nearest first.

    def describe(self, error: BaseException) -> str:
        """What the model is told of an exception. A `ToolError` is always meant for it."""
        return HIDDEN if self.hide_errors and not isinstance(error, ToolError) else describe_error(error)


class Executor:
    """Answers the open calls of a session. Its caller holds the session's claim, and sets `tools`."""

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
        self.tools = Toolset(())
        self.limits = Limits()
        self.tracer = tracing.tracer_for(session.id, policy.secrets)
        self.stop_requested = False
        self.closed = False  # A blocking tool may outlive its run, and must then change nothing.
        self.cache_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # By fingerprint.
        self._session, self._context, self._emit = session, context, emit
        self._budget = budget  # What child agents draw on.
        self._loop = asyncio.get_running_loop()
        self.agents = (Caller(policy.before_tool, policy.after_tool, self), *policy.callers)  # The nearest first.
        self._active: dict[str, _Attempt] = {}

    async def answer_open_calls(self, moved_on: bool = False) -> None:
        """Answer every open call that need not wait. Once the user has `moved_on` to a new prompt, none waits."""
        held = False
        room = asyncio.Semaphore(MOST_AT_ONCE)

        async def answer(call_id: str) -> None:
            async with room:
                self._active[call_id] = attempt = _Attempt(self, call_id, held, moved_on)
                try:
                    await attempt.answer()
                finally:
                    del self._active[call_id]

        for batch in self._batches():
            await run_together([answer(call_id) for call_id in batch])
            held = held or any(self.journal.conversation.open[call_id].result is None for call_id in batch)

    async def run_alone(self, call: Call) -> OpenCall:
        """Run one call that no model made, in a session that exists for it alone."""
        try:
            async with self.journal.writing():
                await self.journal.append(Reply((call,)))
                await self.answer_open_calls()
                state = self.journal.conversation.open[call.id]
                if state.started and not state.result:
                    # A child agent waits for an approval. This session will not go on, so its work ends here.
                    names = ", ".join(asked.name for asked in self.journal.conversation.pending)
                    await close_children(self.journal, state)
                    told = Text(
                        f"The agent stopped: {names} needs approval, which cannot be given here, and was not run."
                    )
                    ended = ToolResult(call.id, call.name, (told,), is_error=True)
                    await self.journal.append(with_report(ended, state.ran_in_children))
        finally:
            self.closed = True
        return state

    def _batches(self) -> Iterator[list[str]]:
        """The unanswered calls, in groups that may run at once. A `writes` call is a group of its own."""
        batch: list[str] = []
        for call_id, state in list(self.journal.conversation.open.items()):
            if state.result is None:
                tool = self.tools.get(state.call.name)
                if tool and tool.writes:
                    yield from (batch, [call_id])
                    batch = []
                else:
                    batch.append(call_id)
        yield batch

    def context_for(self, call_id: str | None = None) -> Context:
        conversation = self.journal.conversation
        # While calls are open, we are still in the step that brought them.
        step = conversation.replies_in_turn + (not conversation.open)
        return Context(step, self._session, self._context, call_id, self)

    # The rest is what a `Context` may ask: see `Scope`.

    @property
    def secrets(self) -> tuple[str, ...]:
        return (*self.policy.secrets, *self.tools.secrets)

    def callers_of_child(self, call_id: str | None) -> tuple[Caller, ...]:
        # A hook that asks an agent is not shown that agent's calls, since it would ask again without end.
        attempt = self._active.get(call_id or "")
        return self.agents if attempt and attempt.in_tool else self.policy.callers

    @property
    def must_stop(self) -> bool:
        """Whether `ctx.stop` was called for this agent, or for one above it."""
        return any(agent.scope.stop_requested for agent in self.agents)

    def emit(self, event: Event) -> None:
        self._emit(event)

    def request_stop(self) -> None:
        self.stop_requested = True

    def record_from_thread(self, call_id: str | None, *entries: Entry) -> None:
        async def record() -> None:
            state = self.journal.conversation.open.get(call_id or "")
            if self.closed or state is None or state.result:
                raise ToolError("The call has timed out or was cancelled, so nothing was changed.")
            await self.journal.append(*entries)

        asyncio.run_coroutine_threadsafe(record(), self._loop).result()

    def delegation(self, call_id: str | None) -> Delegation | None:
        if (attempt := self._active.get(call_id or "")) is None:
            return None
        # Only a call that is the agent itself can be left waiting, because going on with it runs no code of the user's.
        direct, attempt.starts_agent = attempt.starts_agent, False
        number = 0 if direct else max(attempt.state.children, default=0) + 1
        journal = ChildJournal(self.journal, attempt.call_id, number)
        if attempt.holds_write_lock:  # The child works within its caller's write, and would wait for it for ever.
            journal.write_lock = asyncio.Lock()
        return Delegation(
            journal,
            self.policy.approver,
            self._budget,
            self.secrets,
            self.policy.hide_errors,
            direct,
            direct and attempt.moved_on,
        )


class _Attempt:
    """One call, on its way to a result."""

    def __init__(self, executor: Executor, call_id: str, held: bool, moved_on: bool) -> None:
        self.executor, self.journal, self.policy = executor, executor.journal, executor.policy
        self.call_id = call_id
        self.held = held  # A call before it waits for approval, so it may ask but not start.
        self.moved_on = moved_on
        self.holds_write_lock = self.in_tool = False
        self.starts_agent = False  # The tool is an agent, and is about to ask for its journal.
        self.ctx = executor.context_for(call_id)
        self.locks = AsyncExitStack()

    @property
    def state(self) -> OpenCall:
        return self.journal.conversation.open[self.call_id]

    async def answer(self) -> None:
        executor = self.executor
        while self.state.result is None:
            call = self.state.call
            async with self.locks:
                is_known = executor.tools.get(call.name) is not None
                if (outcome := await executor.tracer.call(call, is_known, self._outcome())) is None:
                    return
                await self.journal.append(outcome)

    async def _outcome(self) -> ToolResult | CallRevised | None:
        """None: the call waits for a decision."""
        try:
            return await self._attempt()
        except ToolError as error:
            refusal = self._result(self._with_earlier_attempts(describe_error(error)), is_error=True)
            return await self._with_children(refusal)
        except Waiting:
            return None

    async def _attempt(self) -> ToolResult | CallRevised:
        state, reply = self.state, self.journal.conversation.last_reply
        if state.started:  # An earlier run ended while it ran.
            earlier = self.executor.tools.get(state.started.call.name)
            if earlier and traits_of(earlier).is_agent and state.started.contained:
                return await self._resume_agent(state.started.call)
            if self.moved_on or not (earlier and earlier.idempotent):
                return await self._with_children(self._unknown(INTERRUPTED))
        if reply and reply.finish in NEVER_RUN:
            raise ToolError(NEVER_RUN[reply.finish])
        if state.decision and not state.decision.approved:
            raise _denied(state.decision.reason)
        if self.moved_on and not state.decision:
            raise ToolError(NOT_APPROVED)
        if self.moved_on and state.cancelled:
            raise ToolError(CANCELLED)
        if self.held and not self.executor.tools.find(state.call.name).approval:
            raise Waiting
        tool, call, checked = await self._before(state.call)
        key = jsontext.fingerprint([tool.name, checked.meaning])
        if tool.cache and (reused := await self._cached(tool.cache, key)):
            return reused
        traits = traits_of(tool)
        if tool.writes and not traits.is_agent:
            await self.locks.enter_async_context(self.journal.write_lock)
            self.holds_write_lock = True
        await self._get_approval(tool, call, checked, key)
        if self.held:
            raise Waiting
        await self.journal.append(CallStarted(call, key, traits.contained or traits.is_agent))
        # An agent is stopped at once, and gives its own writes their time.
        if (tool.writes or self.state.decision) and not traits.is_agent:
            return await self._write(call, tool, checked)
        return await self._run(call, tool, checked)

    async def _resume_agent(self, started: Call) -> ToolResult | CallRevised:
        """A child agent's work is in the journal, so it goes on from where it was, and nothing is repeated."""
        state = self.state
        if state.decision and not state.decision.approved:
            raise _denied(state.decision.reason)
        if state.is_pending:  # This is a fork, which inherits no yes.
            raise ToolError(NOT_APPROVED) if self.moved_on else Waiting
        tool, call, checked = self._check(started)
        return await self._run(call, tool, checked)

    async def _run(self, call: Call, tool: Tool, checked: Checked) -> ToolResult | CallRevised:
        result = await self._with_children(await self._execute(tool, checked))
        outcome = await self._after(call, result)
        if isinstance(outcome, ToolResult) and outcome.text != result.text:
            # The hook may be there to redact, so only the names of a child's calls are put back.
            return with_report(outcome, self.state.ran_in_children, names_only=True)
        return outcome

    async def _write(self, call: Call, tool: Tool, checked: Checked) -> ToolResult | CallRevised:
        """Half a write is worse than a late stop, so a cancelled run lets it end and journals its result."""

        async def let_it_end() -> None:
            with suppress(TimeoutError):
                await self.journal.append(await asyncio.wait_for(task, cancellation.WRITE_GRACE_SECONDS))

        task = asyncio.create_task(self._run(call, tool, checked))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await cancellation.uninterrupted(let_it_end())
            raise

    def _check(self, call: Call) -> tuple[Tool, Call, Checked]:
        tool = self.executor.tools.find(call.name)
        if call.problem:
            raise ToolError(f"{call.name} was not run. {call.problem}")
        try:
            checked = validate(call.name, traits_of(tool).checker, call.arguments)
        except ToolError:
            raise
        except Exception as error:  # From a user's validator, or a broken schema.
            log_crash(f"The arguments of {call.name} could not be checked.", error, self.executor.secrets)
            raise ToolError(f"{call.name} was not run. {self.policy.describe(error)}") from error
        return tool, Call(self.call_id, tool.name, checked.arguments), checked

    async def _before(self, call: Call) -> tuple[Tool, Call, Checked]:
        tool, call, checked = self._check(call)
        # The outermost agent's hook comes last, so that it sees the arguments that will run.
        for agent in self.executor.agents:
            if agent.before_tool:
                shown, ctx = copy.deepcopy(call), agent.scope.context_for(self.call_id)
                changed = await self._guarded("before_tool", agent.before_tool, shown, ctx)
                if (changed := self._as_call("Not run: before_tool", shown if changed is None else changed)) != call:
                    tool, call, checked = self._check(changed)
        return tool, call, checked

    def _as_call(self, who: str, value: object) -> Call:
        if not isinstance(value, Call):
            raise ToolError(f"{who} returned a {type(value).__name__}, not a Call or None.")
        try:
            return Call(self.call_id, str(value.name), dict(jsontext.loads(jsontext.dumps(value.arguments))))
        except (TypeError, ValueError, RecursionError) as error:
            raise ToolError(f"{who} gave arguments that are not a JSON object ({error}).") from None

    async def _cached(self, seconds: float, key: str) -> ToolResult | None:
        # Held until this call has its result, so that an equal call waits and then finds it.
        await self.locks.enter_async_context(self.executor.cache_locks[key])
        at, result = self.journal.conversation.successes.get(key, (0, None))
        fresh = result is not None and not result.unknown and 0 <= time.time() - at < seconds
        return replace(result, call_id=self.call_id, seconds=0) if result and fresh else None

    async def _get_approval(self, tool: Tool, call: Call, checked: Checked, key: str) -> None:
        state = self.state
        repeat = not tool.idempotent and self.journal.conversation.doubts.includes(state.call, key)
        # Once a call was asked about, only a decision on the same arguments lets it through.
        if not (repeat or state.asked or await self._gated(tool, checked)):
            return
        # A yes can take long, so the preview is made again after it, however it was given.
        while not self._was_shown(call, preview := await self._preview(tool, checked)):
            if self.moved_on:
                what = "its arguments" if state.asked and state.asked.call != call else "the files that it acts on"
                raise ToolError(f"Not run: {what} changed after it was approved.")
            await self.journal.append(
                asked := ApprovalAsked(call, preview.text, repeat, preview.basis, state.rounds + 1)
            )
            if self.policy.approver and (decision := await self.policy.approver(asked)):
                await self.journal.append(decision)
            if not (state.decision and state.decision.approved):
                break
        if state.decision is None:
            raise Waiting
        if not state.decision.approved:
            raise _denied(state.decision.reason)

    def _was_shown(self, call: Call, preview: Preview) -> bool:
        """Whether the latest question was about this very call, acting on the very same things."""
        asked = self.state.asked
        if asked is None or asked.call != call:
            return False
        if self.held:  # It is looked at again once the calls before it have run.
            return True
        # A question stored in format 1 has no basis, so its text has to do.
        return asked.basis == preview.basis if asked.basis else asked.preview == preview.text

    async def _gated(self, tool: Tool, checked: Checked) -> bool:
        if (rule := traits_of(tool).rule) is None:
            return bool(tool.approval)
        return bool(await self._guarded("the approval check", rule.asks, checked.values, self.ctx))

    async def _guarded(self, what: str, gate: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """A gate that fails keeps the call from running."""
        try:
            return await threads.call(gate, *args, **kwargs)
        except BaseException as error:
            raise ToolError(self._blame(f"Not run: {what}", error)) from error

    def _blame(self, who: str, error: BaseException) -> str:
        """What the model is told of a hook's exception. Even SystemExit ends here: it would stop the event loop."""
        if isinstance(error, GeneratorExit) or ((task := asyncio.current_task()) and task.cancelling()):
            raise error
        if isinstance(error, ToolError):
            return describe_error(error)
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self.ctx.stop()
        log_crash(mask(f"{who} failed. {describe_error(error)}", self.executor.secrets), error, self.executor.secrets)
        return f"{who} failed. {self.policy.describe(error)}"

    async def _preview(self, tool: Tool, checked: Checked) -> Preview:
        if (make_preview := traits_of(tool).preview) is None:
            return Preview()
        args, kwargs = traits_of(tool).checker.bind(checked.values, self.ctx)
        try:
            made = await threads.call(make_preview, *args, **kwargs)
        except (ToolError, OSError) as error:
            if self.held:  # The calls before it may yet make it possible.
                return Preview()
            raise ToolError(describe_error(error)) from error
        preview = made if isinstance(made, Preview) else Preview(made)
        return replace(preview, text=mask(preview.text, self.executor.secrets))

    async def _execute(self, tool: Tool, checked: Checked) -> ToolResult:
        began = time.monotonic()
        task = asyncio.create_task(self._invoke(tool, checked))
        self.in_tool = True
        try:
            await asyncio.wait([task], timeout=tool.timeout)
        finally:
            self.in_tool = False
            if late := not task.done():
                task.cancel()
                if self.state.children:  # A child agent may be in the middle of a write.
                    await cancellation.uninterrupted(asyncio.wait([task], timeout=cancellation.WRITE_GRACE_SECONDS + 1))
                else:
                    await asyncio.wait([task], timeout=cancellation.TIDY_SECONDS / 2)
        if late and traits_of(tool).is_agent:
            result = self._result(f"The agent was stopped after {tool.timeout:g} seconds.", is_error=True)
        elif late:
            result = self._unknown(f"no result came within {tool.timeout:g} seconds")
        elif isinstance(outcome := task.result(), Exception):
            raise outcome
        else:
            result = outcome
        return replace(result, name=tool.name, seconds=time.monotonic() - began)

    async def _invoke(self, tool: Tool, checked: Checked) -> ToolResult | Exception:
        """An exception is returned, not raised, if it concerns the session and is no failure of the tool."""
        self.starts_agent = is_agent = traits_of(tool).is_agent
        try:
            args, kwargs = traits_of(tool).checker.bind(checked.values, self.ctx)
            return self._result(await drained(await threads.call(tool.function, *args, **kwargs)))
        except KeyboardInterrupt:
            self.ctx.stop()
            return self._unknown(INTERRUPTED)
        except BaseException as error:  # Even SystemExit, which argparse and click raise for bad input.
            if is_agent and isinstance(error, Waiting | SessionError):
                return error
            if not isinstance(error, ToolError | asyncio.CancelledError):
                log_crash(f"The tool {tool.name} crashed in call {self.call_id}.", error, self.executor.secrets)
            if isinstance(error, OutcomeUnknown):
                return self._unknown(describe_error(error))
            return self._result(self.policy.describe(error), is_error=True)

    async def _with_children(self, result: ToolResult) -> ToolResult:
        """End the work of this call's child agents, and tell the model what they did if it cannot know."""
        await close_children(self.journal, self.state)
        return with_report(result, self.state.ran_in_children)

    async def _after(self, call: Call, result: ToolResult) -> ToolResult | CallRevised:
        retry = None
        for agent in self.executor.agents:
            if agent.after_tool:
                outcome = await self._after_hook(agent.after_tool, call, result, agent.scope.context_for(self.call_id))
                if isinstance(outcome, Call):
                    retry = outcome
                else:
                    result = outcome
        return CallRevised(retry, result) if retry else result

    async def _after_hook(self, hook: Hook, call: Call, result: ToolResult, ctx: Context) -> ToolResult | Call:
        try:
            changed = await threads.call(hook, copy.deepcopy(call), result, ctx)
            if isinstance(changed, Call):
                if len(self.state.revisions) < MOST_REVISIONS and not self.moved_on:
                    return self._as_call("The call ran, but after_tool", changed)
                changed = None
        except BaseException as error:
            # The result is withheld, since the hook may be there to redact it.
            changed = self._result(self._blame("The call ran, but its result is withheld: after_tool", error), True)
        if changed is None:
            return result
        if isinstance(changed, ToolResult):
            changed = self._result(changed.parts if changed.attachments else changed.text, changed.is_error)
        else:
            changed = self._result(changed)
        return replace(changed, name=result.name, unknown=result.unknown, seconds=result.seconds)

    def _result(self, value: object, is_error: bool = False) -> ToolResult:
        secrets = self.executor.secrets
        parts = tuple(Text(mask(p.text, secrets)) if isinstance(p, Text) else p for p in parts_of(value))
        return ToolResult(self.call_id, self.state.call.name, parts, is_error)

    def _unknown(self, why: str) -> ToolResult:
        return replace(self._result(UNKNOWN.format(why), is_error=True), unknown=True)

    def _with_earlier_attempts(self, text: str) -> str:
        """A refusal must not read as if nothing had happened, when an earlier attempt did run."""
        if self.state.revisions:
            return f"{text} An earlier attempt ran, and gave: {self.state.revisions[-1].result.text}"
        return f"{text} An earlier attempt was interrupted." if self.state.started else text


def _denied(reason: str) -> ToolError:
    return ToolError("Not run: the user denied this call." + (f" Their reason: {reason}" if reason else ""))
