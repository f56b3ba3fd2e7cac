"""One call, on its way to a result.

It is validated, passed to `before_tool`, validated again, approved, run, passed to `after_tool` and recorded. It can
wait at two places: for a decision before it runs, and for a result from outside after that.
"""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from .._util import cancellation, jsontext, threads
from .._util.keys import mask
from ..entries import CallDeferred, CallRefused, CallRevised, CallStarted
from ..errors import Deferred, LoginRequired, OutcomeUnknown, SessionError, ToolError
from ..journal.calls import OpenCall
from ..messages import Call, Text, ToolResult
from ..values import describe_error, drained
from . import children
from .asking import Asking, Edited, refuse_if_denied
from .context import Waiting
from .crashes import log_crash
from .hooks import Hooks, ValidCall
from .outside import UNKNOWN, answer_as_result, under_way
from .run_scope import RunScope
from .tool import traits_of

MOST_REVISIONS = 3
INTERRUPTED = "the call was interrupted before it returned"
CANCELLED = "Not run: the user cancelled the turn before it started, and sent a new message."
NOT_APPROVED = "Not run: it had not been approved or started when the user sent a new message."
NEVER_RUN = {
    "cut_off": "Not run: the reply was cut off, so this call may be incomplete. Send it again, shorter.",
    "refused": "Not run: the reply that held this call was refused.",
}

Outcome = ToolResult | CallRevised | CallDeferred


class CallAttempt:
    def __init__(self, scope: RunScope, state: OpenCall, held: bool, superseded: bool) -> None:
        self.scope, self.journal, self.state = scope, scope.journal, state
        self.held = held  # A call before it waits, so it may ask but not start.
        self.superseded = superseded  # The user has sent a new prompt.
        self.holds_write_lock = self.in_tool = False
        self.starts_agent = False  # The tool is an agent, and is about to ask for its journal.
        self._hooks = Hooks(scope, state.call)
        self._asking = Asking(scope, state, self._hooks, held, superseded)
        self._locks = AsyncExitStack()
        self._was_edited = False

    async def advance(self) -> bool:
        """Journal the call's next outcome. False: it waits."""
        call, state = self.state.call, self.state
        if state.deferred and not (state.answer or self.superseded):
            return False
        async with self._locks:
            is_known = self.scope.tools.get(call.name) is not None
            if outcome := await self.scope.tracer.call(call, is_known, self._outcome()):
                await self.journal.append(outcome)
        return outcome is not None or self._was_edited

    async def _outcome(self) -> Outcome | None:
        try:
            return await self._attempt()
        except ToolError as error:
            refusal = self._hooks.result(self._with_earlier_attempts(describe_error(error)), is_error=True)
            return self._with_edit(await children.ended(self.journal, self.state, refusal))
        except Edited:
            self._was_edited = True
        except Waiting:
            pass
        return None

    async def _attempt(self) -> Outcome:
        state, reply = self.state, self.journal.conversation.last_reply
        if state.started and (outcome := await self._pick_up(state.started)):
            return outcome
        if reply and reply.finish in NEVER_RUN:
            raise ToolError(NEVER_RUN[reply.finish])
        refuse_if_denied(state)
        if self.superseded and not state.decision:
            raise ToolError(NOT_APPROVED)
        if self.superseded and state.cancelled:
            raise ToolError(CANCELLED)
        if self.held and not self.scope.tools.find(state.call.name).approval:
            raise Waiting
        valid = await self._hooks.before(await self._asking.requested_call())
        tool, traits = valid.tool, traits_of(valid.tool)
        key = jsontext.fingerprint([tool.name, valid.checked.meaning])
        if tool.cache and (reused := await self._cached(tool.cache, key)):
            return self._with_edit(reused)
        if tool.writes and not traits.is_agent:
            await self._locks.enter_async_context(self.journal.write_lock)
            self.holds_write_lock = True
        await self._asking.get_approval(valid, key)
        if self.held:
            raise Waiting
        await self.journal.append(CallStarted(valid.call, key, traits.undoable or traits.is_agent))
        # An agent is stopped at once, and gives its own writes their time.
        if (tool.writes or state.decision) and not traits.is_agent:
            return await self._write(valid)
        return await self._run(valid)

    async def _pick_up(self, started: CallStarted) -> Outcome | None:
        """Go on with a call that has begun. None: it may run again."""
        state, tool = self.state, self.scope.tools.get(started.call.name)
        if state.answer:
            return await self._finished(started.call, self._hooks.masked(answer_as_result(state)))
        if state.deferred:
            return self._with_edit(under_way(state))
        if tool and traits_of(tool).is_agent and started.undoable:
            # A child agent's work is in the journal, so it goes on from where it was, and nothing is repeated.
            refuse_if_denied(state)
            if state.pending and self.superseded:  # A forked session needs its own approval.
                raise ToolError(NOT_APPROVED)
            if state.pending:
                await self._asking.wait_for_decision()
            return await self._run(self._hooks.check(started.call))
        if self.superseded or not (tool and tool.idempotent):
            return self._with_edit(await children.ended(self.journal, state, self._unknown(INTERRUPTED)))
        return None

    async def _run(self, valid: ValidCall) -> Outcome:
        if isinstance(outcome := await self._execute(valid), ToolResult):
            return await self._finished(valid.call, outcome)
        await children.close(self.journal, self.state)
        return outcome

    async def _finished(self, call: Call, result: ToolResult) -> Outcome:
        state = self.state
        result = await children.ended(self.journal, state, result)
        may_retry = len(state.revisions) < MOST_REVISIONS and not self.superseded
        changed, retry = await self._hooks.after(call, result, may_retry)
        if retry:
            return CallRevised(retry, changed)
        if changed is not result and changed.text != result.text:
            # The hook may be there to redact, so only the names of a child's calls are put back.
            changed = children.with_report(changed, state.ran_in_children, names_only=True)
        return self._with_edit(changed)

    async def _write(self, valid: ValidCall) -> Outcome:
        """Half a write is worse than a late stop, so a cancelled run lets it end and journals its result."""

        async def let_it_end() -> None:
            with suppress(TimeoutError, LoginRequired):
                await self.journal.append(await asyncio.wait_for(task, cancellation.WRITE_GRACE_SECONDS))

        task = asyncio.create_task(self._run(valid))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await cancellation.uninterrupted(let_it_end())
            raise

    async def _cached(self, seconds: float, key: str) -> ToolResult | None:
        # Held until this call has its result, so that an equal call waits and then finds it.
        await self._locks.enter_async_context(self.scope.cache_locks[key])
        at, result = self.journal.conversation.calls.successes.get(key, (0, None))
        fresh = result is not None and not result.unknown and 0 <= time.time() - at < seconds
        return replace(result, call_id=self.state.call.id, seconds=0) if result and fresh else None

    async def _execute(self, valid: ValidCall) -> ToolResult | CallDeferred:
        tool, began = valid.tool, time.monotonic()
        task = asyncio.create_task(self._invoke(valid))
        self.in_tool = True
        try:
            await asyncio.wait([task], timeout=tool.timeout)
        finally:
            self.in_tool = False
            if late := not task.done():
                task.cancel()
                await children.let_stop(self.state, task)
        if late and traits_of(tool).is_agent:
            result = self._hooks.result(f"The agent was stopped after {tool.timeout:g} seconds.", is_error=True)
        elif late:
            result = self._unknown(f"no result came within {tool.timeout:g} seconds")
        elif isinstance(outcome := task.result(), Deferred):
            return self._deferred(valid.call, outcome)
        elif isinstance(outcome, Exception):
            if isinstance(outcome, LoginRequired) and traits_of(tool).is_remote:
                await self.journal.append(CallRefused(self.state.call.id))
            raise outcome
        else:
            result = outcome
        return replace(result, name=tool.name, seconds=time.monotonic() - began)

    async def _invoke(self, valid: ValidCall) -> ToolResult | Exception:
        """An exception is returned, not raised, if it concerns the session and is no failure of the tool."""
        tool, ctx, scope = valid.tool, self._hooks.ctx, self.scope
        self.starts_agent = is_agent = traits_of(tool).is_agent
        try:
            args, kwargs = traits_of(tool).checker.bind(valid.checked.values, ctx)
            return self._hooks.result(await drained(await threads.call(tool.function, *args, **kwargs)))
        except KeyboardInterrupt:
            ctx.stop()
            return self._unknown(INTERRUPTED)
        except BaseException as error:  # Even SystemExit, which argparse and click raise for bad input.
            if isinstance(error, Deferred) or (is_agent and isinstance(error, Waiting | SessionError)):
                return error
            # Any other tool may have done something before it met the refusal, so it must not run again.
            if isinstance(error, LoginRequired) and (is_agent or traits_of(tool).is_remote) and not self.superseded:
                return error
            if not isinstance(error, ToolError | LoginRequired | asyncio.CancelledError):
                log_crash(f"The tool {tool.name} crashed in call {valid.call.id}.", error, scope.secrets)
            if isinstance(error, OutcomeUnknown):
                return self._unknown(describe_error(error))
            return self._hooks.result(scope.policy.describe(error), is_error=True)

    def _deferred(self, call: Call, raised: Deferred) -> CallDeferred:
        note = mask(jsontext.clean(raised.note), self.scope.secrets)
        has_own_hook = any(agent.after_tool for agent in self.scope.agents[:-1])
        return CallDeferred(call, note, has_own_hook, time.time())

    def _unknown(self, why: str) -> ToolResult:
        return replace(self._hooks.result(UNKNOWN.format(why), is_error=True), unknown=True)

    def _with_edit(self, result: ToolResult) -> ToolResult:
        """The model's history keeps its own arguments, so the result has to say that a reviewer changed them."""
        state = self.state
        if state.edit is None or not (state.decision and state.decision.approved):
            return result
        told = Text(f"[The user approved this call with other arguments: {jsontext.dumps(state.edit)}]")
        return self._hooks.masked(replace(result, parts=(told, *result.parts)))

    def _with_earlier_attempts(self, text: str) -> str:
        """A refusal must not read as if nothing had happened, when an earlier attempt did run."""
        if self.state.revisions:
            return f"{text} An earlier attempt ran, and gave: {self.state.revisions[-1].result.text}"
        return f"{text} An earlier attempt was interrupted." if self.state.started else text
