"""The one way in which calls are run, for the loop, the MCP server and calls by hand.

All progress is in the journal, so the executor picks up wherever an earlier process ended. attempt.py has the steps of
one call.
"""

import asyncio
from collections.abc import Iterator
from functools import cached_property

from .._util.tasks import run_together
from ..errors import LoginRequired
from ..journal.calls import OpenCall
from ..messages import Call, Reply, Text, ToolResult
from . import children
from .attempt import CallAttempt
from .hooks import Hooks
from .outside import answer_as_result, withheld
from .run_scope import RunScope

MOST_AT_ONCE = 64


class Executor(RunScope):
    """Answers the open calls of a session. Its caller holds the session's claim, and sets `tools`."""

    @cached_property
    def active(self) -> dict[str, CallAttempt]:
        """The calls that are being worked on now, by id."""
        return {}

    async def answer_open_calls(self, superseded: bool = False) -> None:
        """Answer every open call that need not wait. Once a new prompt has `superseded` them, none waits.

        If a call needs a login it stays open, and LoginRequired is raised once those beside it have ended.
        """
        refusals: list[LoginRequired] = []
        calls, held = self.journal.conversation.calls, False
        room = asyncio.Semaphore(MOST_AT_ONCE)

        async def answer(call_id: str) -> None:
            async with room:
                try:
                    while (state := calls.open[call_id]).result is None:
                        self.active[call_id] = attempt = CallAttempt(self, state, held, superseded)
                        if not await attempt.advance():
                            break
                except LoginRequired as refusal:
                    refusals.append(refusal)
                finally:
                    self.active.pop(call_id, None)

        for batch in self._batches():
            await run_together([answer(call_id) for call_id in batch])
            if refusals:
                raise refusals[0]
            held = held or any(calls.open[call_id].result is None for call_id in batch)

    async def late_result(self, state: OpenCall) -> ToolResult:
        """The result of a call that was answered after its step had closed."""
        assert state.started
        hooks = Hooks(self, state.call)
        # Only a deferral records whether a child agent has a hook, so without one it is taken to have.
        has_own_hook = state.deferred.has_own_hook if state.deferred else bool(state.callers)
        result = withheld(state) if has_own_hook else hooks.masked(answer_as_result(state))
        return (await hooks.after(state.started.call, result, may_retry=False))[0]

    async def run_alone(self, call: Call) -> OpenCall:
        """Run one call that no model made, in a session that exists for it alone and will not go on."""
        try:
            async with self.journal.writing():
                await self.journal.append(Reply((call,)))
                await self.answer_open_calls()
                calls = self.journal.conversation.calls
                if (state := calls.open[call.id]).started and not state.result:
                    ended = ToolResult(call.id, call.name, (Text(_cannot_wait(state, self)),), is_error=True)
                    await self.journal.append(await children.ended(self.journal, state, ended))
        finally:
            self.closed = True
        return state

    def _batches(self) -> Iterator[list[str]]:
        """The unanswered calls, in groups that may run at once. A `writes` call is a group of its own."""
        batch: list[str] = []
        for call_id, state in list(self.journal.conversation.calls.open.items()):
            if state.result is None:
                tool = self.tools.get(state.call.name)
                if tool and tool.writes:
                    yield from (batch, [call_id])
                    batch = []
                else:
                    batch.append(call_id)
        yield batch


def _cannot_wait(state: OpenCall, executor: Executor) -> str:
    if state.deferred:
        return f"The call has begun, but its result comes later and cannot be waited for here. {state.deferred.note}"
    waiting = executor.journal.conversation.calls.blocking
    if names := ", ".join(call.name for call in waiting if call.kind == "approval"):
        return f"The agent stopped: {names} needs approval, which cannot be given here, and was not run."
    names = ", ".join(call.name for call in waiting)
    return f"The agent stopped: the result of {names} comes later, and cannot be waited for here."
