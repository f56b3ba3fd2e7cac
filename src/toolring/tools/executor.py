"""Station 3: give each call of the latest reply its result.

A call is validated, passed to `before_tool`, validated again, approved, run, and passed to
`after_tool`. All progress is in the journal, so this picks up wherever an earlier run ended.
"""

import asyncio
import copy
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from .._util import jsontext, threads
from .._util.keys import mask
from ..entries import ApprovalAsked, CallRevised, CallStarted
from ..errors import OutcomeUnknown, ToolError
from ..journal.conversation import OpenCall
from ..loop.run import Run
from ..messages import Call, Text, ToolResult
from .arguments import Checked, validate
from .context import Context
from .crashes import log_crash
from .outcomes import describe_error, drained, parts_of
from .preview import Preview
from .tool import Tool

MOST_AT_ONCE = 64
MOST_REVISIONS = 3
UNKNOWN = "Outcome unknown: {}. It may or may not have taken effect. Check before you ask for it again."
NEVER_RUN = {
    "cut_off": "Not run: the reply was cut off, so this call may be incomplete. Send it again, shorter.",
    "refused": "Not run: the reply that held this call was refused.",
}


class _Waiting(Exception):
    """The call stays open until someone decides."""


async def run_calls(run: Run, moved_on: bool = False) -> None:
    """Answer every open call that need not wait. Once the user has `moved_on` to a new prompt, none waits."""
    held = False
    room = asyncio.Semaphore(MOST_AT_ONCE)

    async def answer(call_id: str) -> None:
        async with room:
            await _Handling(run, call_id, held, moved_on).answer()

    for batch in _batches(run):
        await _together([answer(call_id) for call_id in batch])
        held = held or any(run.conversation.open[call_id].result is None for call_id in batch)


def _batches(run: Run) -> Iterator[list[str]]:
    """The unanswered calls, in groups that may run at once. A `writes` call is a group of its own."""
    batch: list[str] = []
    for call_id, state in list(run.conversation.open.items()):
        if state.result is None:
            tool = run.tools.get(state.call.name)
            if tool and tool.writes:
                yield from (batch, [call_id])
                batch = []
            else:
                batch.append(call_id)
    yield batch


async def _together(work: list[Any]) -> None:
    if len(work) == 1:
        await work[0]
    elif work:
        try:
            async with asyncio.TaskGroup() as group:
                for coroutine in work:
                    group.create_task(coroutine)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


class _Handling:
    """One call, on its way to a result."""

    def __init__(self, run: Run, call_id: str, held: bool, moved_on: bool) -> None:
        self.run, self.call_id = run, call_id
        self.held = held  # A call before it waits for approval, so it may ask but not start.
        self.moved_on = moved_on
        self.ctx: Context = run.context_for(call_id)
        self.locks = AsyncExitStack()

    @property
    def state(self) -> OpenCall:
        return self.run.conversation.open[self.call_id]

    async def answer(self) -> None:
        while self.state.result is None:
            async with self.locks:
                if (outcome := await self.run.tracing.call(self.run, self.state.call, self._outcome())) is None:
                    return
                await self.run.record(outcome)

    async def _outcome(self) -> ToolResult | CallRevised | None:
        try:
            return await self._attempt()
        except ToolError as error:
            return self._result(self._with_earlier_attempts(describe_error(error)), is_error=True)
        except _Waiting:
            return None

    async def _attempt(self) -> ToolResult | CallRevised:
        state, reply = self.state, self.run.conversation.last_reply
        if state.started:  # An earlier run ended while it ran.
            earlier = self.run.tools.get(state.started.call.name)
            if self.moved_on or not (earlier and earlier.idempotent):
                return self._unknown("the call was interrupted before it returned")
        if reply and reply.finish in NEVER_RUN:
            raise ToolError(NEVER_RUN[reply.finish])
        if state.decision and not state.decision.approved:
            raise _denied(state.decision.reason)
        if self.moved_on and not state.decision:
            raise ToolError("Not run: it had not been approved or started when the user sent a new message.")
        if self.held and not self.run.tools.find(state.call.name).approval:
            raise _Waiting
        tool, call, checked = await self._before(state.call)
        key = jsontext.fingerprint([tool.name, checked.meaning])
        if tool.cache and (reused := await self._cached(tool.cache, key)):
            return reused
        await self._get_approval(tool, call, checked, key)
        if self.held:
            raise _Waiting
        await self.run.record(CallStarted(call, key, tool._contained))
        if tool.writes or self.state.decision:
            return await self._write(call, tool, checked)
        return await self._run(call, tool, checked)

    async def _run(self, call: Call, tool: Tool, checked: Checked) -> ToolResult | CallRevised:
        return await self._after(call, await self._execute(tool, checked))

    async def _write(self, call: Call, tool: Tool, checked: Checked) -> ToolResult | CallRevised:
        """Half a write is worse than a late stop, so a cancelled run lets it end and journals its result."""

        async def let_it_end() -> None:
            with suppress(TimeoutError):
                await self.run.record(await asyncio.wait_for(task, threads.WRITE_GRACE_SECONDS))

        task = asyncio.create_task(self._run(call, tool, checked))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await threads.uninterrupted(let_it_end())
            raise

    def _check(self, call: Call) -> tuple[Tool, Call, Checked]:
        tool = self.run.tools.find(call.name)
        if call.problem:
            raise ToolError(f"{call.name} was not run. {call.problem}")
        try:
            checked = validate(call.name, tool._checker, call.arguments)
        except ToolError:
            raise
        except Exception as error:  # From a user's validator, or a broken schema.
            raise ToolError(f"{call.name} was not run. {describe_error(error)}") from error
        return tool, Call(self.call_id, tool.name, checked.arguments), checked

    async def _before(self, call: Call) -> tuple[Tool, Call, Checked]:
        tool, call, checked = self._check(call)
        if hook := self.run.config.before_tool:
            shown = copy.deepcopy(call)
            changed = await self._guarded("before_tool", hook, shown, self.ctx)
            if (changed := self._as_call("Not run: before_tool", shown if changed is None else changed)) != call:
                return self._check(changed)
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
        await self.locks.enter_async_context(self.run.in_flight[key])
        at, result = self.run.conversation.successes.get(key, (0, None))
        fresh = result is not None and not result.unknown and 0 <= time.time() - at < seconds
        return replace(result, call_id=self.call_id, seconds=0) if result and fresh else None

    async def _get_approval(self, tool: Tool, call: Call, checked: Checked, key: str) -> None:
        state = self.state
        repeat = not tool.idempotent and self.run.conversation.is_in_doubt(state.call, key)
        # Once a call was asked about, only a decision on the same arguments lets it through.
        if not (repeat or state.asked or await self._gated(tool, checked)):
            return
        # A yes can take long, so the preview is made again after it, however it was given.
        while not self._was_shown(call, preview := await self._preview(tool, checked)):
            if self.moved_on:
                what = "its arguments" if state.asked and state.asked.call != call else "the files that it acts on"
                raise ToolError(f"Not run: {what} changed after it was approved.")
            await self.run.record(asked := ApprovalAsked(call, preview.text, repeat, preview.basis))
            if self.run.approver and (decision := await self.run.approver(asked)):
                await self.run.record(decision)
            if not (state.decision and state.decision.approved):
                break
        if state.decision is None:
            raise _Waiting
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
        if tool._rule is None:
            return bool(tool.approval)
        return bool(await self._guarded("the approval check", tool._rule.asks, checked.values))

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
        reason = mask(f"{who} failed. {describe_error(error)}", self.run.secrets)
        log_crash(reason, error, self.run.secrets)
        return reason

    async def _preview(self, tool: Tool, checked: Checked) -> Preview:
        if tool._preview is None:
            return Preview()
        args, kwargs = tool._checker.bind(checked.values, self.ctx)
        try:
            made = await threads.call(tool._preview, *args, **kwargs)
        except (ToolError, OSError) as error:
            if self.held:  # The calls before it may yet make it possible.
                return Preview()
            raise ToolError(describe_error(error)) from error
        preview = made if isinstance(made, Preview) else Preview(made)
        return replace(preview, text=mask(preview.text, self.run.secrets))

    async def _execute(self, tool: Tool, checked: Checked) -> ToolResult:
        began = time.monotonic()
        task = asyncio.create_task(self._invoke(tool, checked))
        try:
            await asyncio.wait([task], timeout=tool.timeout)
        finally:
            if late := not task.done():
                task.cancel()
                await asyncio.wait([task], timeout=threads.TIDY_SECONDS / 2)
        result = self._unknown(f"no result came within {tool.timeout:g} seconds") if late else task.result()
        return replace(result, name=tool.name, seconds=time.monotonic() - began)

    async def _invoke(self, tool: Tool, checked: Checked) -> ToolResult:
        try:
            args, kwargs = tool._checker.bind(checked.values, self.ctx)
            return self._result(await drained(await threads.call(tool.function, *args, **kwargs)))
        except KeyboardInterrupt:
            self.ctx.stop()
            return self._unknown("the call was interrupted before it returned")
        except BaseException as error:  # Even SystemExit, which argparse and click raise for bad input.
            if not isinstance(error, ToolError | asyncio.CancelledError):
                log_crash(f"The tool {tool.name} crashed in call {self.call_id}.", error, self.run.secrets)
            if isinstance(error, OutcomeUnknown):
                return self._unknown(str(error))
            return self._result(describe_error(error), is_error=True)

    async def _after(self, call: Call, result: ToolResult) -> ToolResult | CallRevised:
        if (hook := self.run.config.after_tool) is None:
            return result
        try:
            changed = await threads.call(hook, copy.deepcopy(call), result, self.ctx)
            if isinstance(changed, Call):
                if len(self.state.revisions) < MOST_REVISIONS and not self.moved_on:
                    return CallRevised(self._as_call("The call ran, but after_tool", changed), result)
                changed = None
        except BaseException as error:
            # The result is withheld, since the hook may be there to redact it.
            changed = self._result(self._blame("The call ran, but its result is withheld: after_tool", error), True)
        if changed is None:
            return result
        if isinstance(changed, ToolResult):
            changed = self._result(changed.parts if changed.images else changed.text, changed.is_error)
        else:
            changed = self._result(changed)
        return replace(changed, name=result.name, unknown=result.unknown, seconds=result.seconds)

    def _result(self, value: object, is_error: bool = False) -> ToolResult:
        secrets = self.run.secrets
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
