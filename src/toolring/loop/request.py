"""Station 2: get a reply. recovery.py has what is tried when a request fails."""

import functools
from dataclasses import replace

from ..entries import Cut
from ..errors import ProviderError
from ..journal.tool_choice import with_choice
from ..messages import RESULT_READER, Note, Reply
from ..providers.base import Request
from .compaction import compact_after_overflow
from .paying import OverBudget, paid_reply
from .recovery import Step, appends_tools, reply_for
from .replies import PartialReply
from .run import Run
from .tool_choice import held_to_choice

MOST_COMPACTIONS = 4
GO_ON = Note("Go on from where you stopped.")


async def ask(run: Run) -> Reply | None:
    """From the first model that works, which then keeps the run. None: the budget does not cover that model."""
    step = Step(run.journal, run.models, functools.partial(_compact, run))
    try:
        return await reply_for(step, functools.partial(_ask_this_model, run))
    except OverBudget:
        return None


async def _compact(run: Run, error: ProviderError, tries: int) -> bool:
    if tries < MOST_COMPACTIONS and await compact_after_overflow(run, error, tries):
        return True
    if run.summary_over_budget:
        raise OverBudget
    return False


async def _ask_this_model(run: Run) -> Reply | None:
    if run.conversation.tool_changes and not appends_tools(run.provider, run.journal):
        await run.journal.append(Cut("the tools have changed"))
    last = run.conversation.messages[-1]
    if isinstance(last, Reply) and run.models.has_fallen_back and last.model != run.provider.name:
        await run.journal.append(GO_ON)  # Only its own provider can resume a paused reply.
    return await _send(run)


async def _send(run: Run) -> Reply | None:
    held = run.config.check_output is not None
    request = with_choice(_request(run), run.conversation, run.executor.tools.offered)
    reply = await paid_reply(run, request, run.estimate(), PartialReply(run.emit, held))
    return reply and held_to_choice(run, replace(reply, held=True) if held else reply)


def _request(run: Run) -> Request:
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
    )
    return replace(request, output=output.schema, is_output=output.accepts) if output else request
