"""Station 2: get a reply. recovery.py has what is tried when a request fails."""

import asyncio
import functools
from dataclasses import replace

from ..entries import Cut, Spent
from ..errors import ProviderError
from ..journal.tool_choice import with_choice
from ..messages import RESULT_READER, Note, Reply, Usage
from ..providers.base import Request
from .compaction import compact_after_overflow
from .recovery import Step, appends_tools, reply_for
from .replies import PartialReply
from .run import Run
from .tool_choice import held_to_choice

MOST_COMPACTIONS = 4
GO_ON = Note("Go on from where you stopped.")


class _OverBudget(Exception):
    """The conversation is too long to send, and the budget does not cover a summary."""


async def ask(run: Run) -> Reply | None:
    """From the first model that works, which then keeps the run. None: the budget does not cover that model."""
    step = Step(run.journal, run.models, functools.partial(_compact, run))
    try:
        return await reply_for(step, functools.partial(_ask_this_model, run))
    except _OverBudget:
        return None


async def _compact(run: Run, error: ProviderError, tries: int) -> bool:
    if tries < MOST_COMPACTIONS and await compact_after_overflow(run, error, tries):
        return True
    if run.summary_over_budget:
        raise _OverBudget
    return False


async def _ask_this_model(run: Run) -> Reply | None:
    if run.conversation.tool_changes and not appends_tools(run.provider, run.journal):
        await run.journal.append(Cut("the tools have changed"))
    last = run.conversation.messages[-1]
    if isinstance(last, Reply) and run.models.has_fallen_back and last.model != run.provider.name:
        await run.journal.append(GO_ON)  # Only its own provider can resume a paused reply.
    return await _send(run)


async def _send(run: Run) -> Reply | None:
    """A reply that is cancelled half way is still paid for, so it is journalled as far as it came."""
    held = run.config.check_output is not None
    partial, estimate = PartialReply(run.emit, held), run.estimate()
    try:
        request = with_choice(_request(run, partial), run.conversation, run.executor.tools.offered)
        reply = await run.send(request, partial.emit, estimate)
    except asyncio.CancelledError:
        if partial.has_begun:
            reply = replace(partial.reply(estimate.model, Usage(estimate.tokens, 0, estimate.cached)), price=run.price)
            run.budget.add(reply, estimate.tokens)
            await run.journal.append(reply if reply.parts else Spent.of("cancelled", reply))
        raise
    return reply and held_to_choice(run, replace(reply, held=True) if held else reply)


def _request(run: Run, partial: PartialReply) -> Request:
    conversation, output = run.conversation, run.config.output
    request = Request(
        conversation.setup.system,
        conversation.setup.tools,
        conversation.messages,
        run.journal.call_ids,
        memo=conversation.memo,
        lasting_memo=conversation.lasting_memo,
        tool_changes=conversation.tool_changes,
        stable_prefixes=conversation.cleared.stable_prefixes,
        writing_tools=run.executor.tools.writing,
        result_reader=RESULT_READER,
        on_interrupt=partial.note_usage,
    )
    return replace(request, output=output.schema, is_output=output.accepts) if output else request
