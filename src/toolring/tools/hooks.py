"""Checking one call's arguments, and passing the call and its result through the hooks of each agent above it."""

import asyncio
import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from .._util import jsontext, threads
from .._util.keys import mask
from ..errors import ToolError
from ..messages import Call, Text, ToolResult
from ..values import describe_error, parts_of
from .arguments import Checked, validate
from .context import Context, Hook
from .crashes import log_crash
from .run_scope import RunScope
from .tool import Tool, traits_of


class ValidCall(NamedTuple):
    tool: Tool
    call: Call
    checked: Checked


class Hooks:
    def __init__(self, scope: RunScope, call: Call) -> None:
        self._scope, self._id, self._name = scope, call.id, call.name
        self.ctx = scope.context_for(call.id)

    def check(self, call: Call) -> ValidCall:
        tool = self._scope.tools.find(call.name)
        if call.problem:
            raise ToolError(f"{call.name} was not run. {call.problem}")
        try:
            checked = validate(call.name, traits_of(tool).checker, call.arguments)
        except ToolError:
            raise
        except Exception as error:  # From a user's validator, or a broken schema.
            log_crash(f"The arguments of {call.name} could not be checked.", error, self._scope.secrets)
            raise ToolError(f"{call.name} was not run. {self._scope.policy.describe(error)}") from error
        return ValidCall(tool, Call(self._id, tool.name, checked.arguments), checked)

    async def before(self, valid: ValidCall) -> ValidCall:
        """The outermost agent's hook comes last, so that it sees the arguments that will run."""
        for agent in self._scope.agents:
            if agent.before_tool:
                shown, ctx = copy.deepcopy(valid.call), agent.scope.context_for(self._id)
                changed = await self.guarded("before_tool", agent.before_tool, shown, ctx)
                changed = self._as_call("Not run: before_tool", shown if changed is None else changed)
                if changed != valid.call:
                    valid = self.check(changed)
        return valid

    async def after(self, call: Call, result: ToolResult, may_retry: bool) -> tuple[ToolResult, Call | None]:
        """The result as the hooks leave it, and the call that one of them wants in its place."""
        retry = None
        for agent in self._scope.agents:
            if agent.after_tool:
                outcome = await self._after(agent.after_tool, call, result, agent.scope.context_for(self._id))
                if isinstance(outcome, Call):
                    retry = outcome
                else:
                    result = outcome
        return result, retry if may_retry else None

    async def _after(self, hook: Hook, call: Call, result: ToolResult, ctx: Context) -> ToolResult | Call:
        try:
            changed = await threads.call(hook, copy.deepcopy(call), result, ctx)
            if isinstance(changed, Call):
                return self._as_call("The call ran, but after_tool", changed)
        except BaseException as error:
            # The result is withheld, since the hook may be there to redact it.
            changed = self.result(self._blame("The call ran, but its result is withheld: after_tool", error), True)
        if changed is None:
            return result
        if isinstance(changed, ToolResult):
            changed = self.result(changed.parts if changed.attachments else changed.text, changed.is_error)
        else:
            changed = self.result(changed)
        return replace(changed, name=result.name, unknown=result.unknown, seconds=result.seconds)

    def result(self, value: object, is_error: bool = False) -> ToolResult:
        return self.masked(ToolResult(self._id, self._name, parts_of(value), is_error))

    def masked(self, result: ToolResult) -> ToolResult:
        secrets = self._scope.secrets
        parts = tuple(Text(mask(part.text, secrets)) if isinstance(part, Text) else part for part in result.parts)
        return result if parts == result.parts else replace(result, parts=parts)

    async def guarded(self, what: str, gate: Callable[..., Any], /, *args: Any) -> Any:
        """A gate that fails keeps the call from running."""
        try:
            return await threads.call(gate, *args)
        except BaseException as error:
            raise ToolError(self._blame(f"Not run: {what}", error)) from error

    def _as_call(self, who: str, value: object) -> Call:
        if not isinstance(value, Call):
            raise ToolError(f"{who} returned a {type(value).__name__}, not a Call or None.")
        try:
            return Call(self._id, str(value.name), dict(jsontext.loads(jsontext.dumps(value.arguments))))
        except (TypeError, ValueError, RecursionError) as error:
            raise ToolError(f"{who} gave arguments that are not a JSON object ({error}).") from None

    def _blame(self, who: str, error: BaseException) -> str:
        """What the model is told of a hook's exception. Even SystemExit ends here: it would stop the event loop."""
        if isinstance(error, GeneratorExit) or ((task := asyncio.current_task()) and task.cancelling()):
            raise error
        if isinstance(error, ToolError):
            return describe_error(error)
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self.ctx.stop()
        secrets = self._scope.secrets
        log_crash(mask(f"{who} failed. {describe_error(error)}", secrets), error, secrets)
        return f"{who} failed. {self._scope.policy.describe(error)}"
