"""Getting approval for one call: to exactly its arguments, and to what it would change."""

import logging
import time
from dataclasses import replace

from .._util import threads
from .._util.keys import mask
from ..entries import ApprovalAsked
from ..errors import ToolError
from ..journal.calls import OpenCall
from ..journal.decisions import covered_by
from ..messages import Call
from ..values import describe_error
from .context import Waiting
from .hooks import Hooks, ValidCall
from .preview import Preview
from .run_scope import RunScope
from .tool import traits_of

log = logging.getLogger("toolring")

MOST_QUESTIONS = 10  # For one call in one run. An approver that insists on a refused edit would never stop.
REPEAT = "The same call was made before, and its outcome is unknown. It may take effect twice."


class Edited(Exception):
    """An approver gave other arguments, so the call begins again with those."""


class Asking:
    def __init__(self, scope: RunScope, state: OpenCall, hooks: Hooks, held: bool, superseded: bool) -> None:
        self._scope, self._journal, self._state, self._hooks = scope, scope.journal, state, hooks
        self._held, self._superseded = held, superseded

    async def requested_call(self) -> ValidCall:
        """The call with the model's arguments, or with a reviewer's. If those are not valid, it asks again."""
        state = self._state
        if state.asked is None or state.edit is None:
            return self._hooks.check(state.call)
        try:
            return self._hooks.check(Call(state.call.id, state.asked.call.name, state.edit))
        except ToolError as error:
            if self._superseded or not (state.decision and state.decision.arguments is not None):
                raise
            note = mask(f"The edited arguments are not valid. {error}", self._scope.secrets)
        await self._journal.append(replace(state.asked, round=state.rounds + 1, note=note, at=time.time()))
        await self.wait_for_decision()
        raise Edited

    async def get_approval(self, valid: ValidCall, key: str) -> None:
        """Return once the call may run. Raises `Waiting`, or a ToolError if it may not."""
        state, shared = self._state, self._journal.conversation.calls.shared
        repeat = not valid.tool.idempotent and shared.unknown.includes(state.call, key)
        # Once a call was asked about, only a decision on the same arguments lets it through.
        if not (repeat or state.asked or await self._is_gated(valid)):
            return
        while True:
            # An approval can take long, so the preview is made again after it, however it was given.
            preview = await self._preview(valid)
            changed = await self._what_changed(valid, preview) if state.asked else None
            if changed and self._superseded:
                raise ToolError(f"Not run: {changed} changed after it was approved.")
            if changed or not state.asked:
                note = REPEAT if repeat else f"It asks again, because {changed} changed." if changed else ""
                asked = ApprovalAsked(
                    valid.call, preview.text, repeat, preview.basis, state.rounds + 1, note, state.edit, time.time()
                )
                await self._journal.append(replace(asked, folder=traits_of(valid.tool).folder))
            if state.decision:
                return
            await self.wait_for_decision()

    async def wait_for_decision(self) -> None:
        """Put the open question to those who can answer it now: an earlier `always`, or the run's approver."""
        state, approver = self._state, self._scope.policy.approver
        self._scope.questions[state.call.id] += 1
        if self._scope.questions[state.call.id] > MOST_QUESTIONS:
            log.warning("%s was asked about %d times without running, and now waits.", state.call.id, MOST_QUESTIONS)
            raise Waiting
        if not await self._approve_if_covered() and approver:
            async with approver.turn:
                if not await self._approve_if_covered() and (decision := await approver.decide(state)):
                    await self._journal.append(decision)
        if state.decision is None:
            raise Waiting
        refuse_if_denied(state)
        if state.decision.arguments is not None:
            raise Edited

    async def _approve_if_covered(self) -> bool:
        state = self._state
        assert state.asked
        standing = self._journal.conversation.calls.shared.always.get(state.tool_path(state.asked.call.name))
        if standing and not state.asked.repeat:
            await self._journal.append(covered_by(standing, state))
        return state.decision is not None

    async def _what_changed(self, valid: ValidCall, preview: Preview) -> str | None:
        """Since the latest question. None: it was about this very call, acting on the very same things."""
        asked, decision = self._state.asked, self._state.decision
        assert asked
        if decision and decision.arguments is not None:
            if valid.call != self._hooks.check(replace(asked.call, arguments=decision.arguments)).call:
                return "its arguments"
            preview = await self._preview(self._hooks.check(asked.call))  # The one that the reviewer saw.
        elif valid.call != asked.call:
            return "its arguments"
        # A held call is looked at again once those before it have run. A question of format 1 has no basis.
        is_same = self._held or (asked.basis == preview.basis if asked.basis else asked.preview == preview.text)
        return None if is_same else "the files that it acts on"

    async def _is_gated(self, valid: ValidCall) -> bool:
        if (rule := traits_of(valid.tool).rule) is None:
            return bool(valid.tool.approval)
        return bool(await self._hooks.guarded("the approval check", rule.asks, valid.checked.values, self._hooks.ctx))

    async def _preview(self, valid: ValidCall) -> Preview:
        traits = traits_of(valid.tool)
        if traits.preview is None:
            return Preview()
        args, kwargs = traits.checker.bind(valid.checked.values, self._hooks.ctx)
        try:
            made = await threads.call(traits.preview, *args, **kwargs)
        except (ToolError, OSError) as error:
            if self._held:  # The calls before it may yet make it possible.
                return Preview()
            raise ToolError(describe_error(error)) from error
        preview = made if isinstance(made, Preview) else Preview(made)
        return replace(preview, text=mask(preview.text, self._scope.secrets))


def refuse_if_denied(state: OpenCall) -> None:
    if state.decision and not state.decision.approved:
        reason = state.decision.reason
        raise ToolError("Not run: the user denied this call." + (f" Their reason: {reason}" if reason else ""))
