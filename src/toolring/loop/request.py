"""Station 2: get a reply, and mend the failures that sending the same request again cannot."""

import asyncio
from dataclasses import replace

from ..billing.budget import expected_hit
from ..entries import Cut, Spent
from ..errors import ProviderError
from ..messages import Note, Reply, Usage
from ..providers.base import Request
from .compaction import compact_after_overflow
from .replies import PartialReply
from .run import Run

MOST_COMPACTIONS = 4
GO_ON = Note("Go on from where you stopped.")


async def ask(run: Run) -> Reply | None:
    """From the first model that works, which then keeps the run. None: the budget does not cover that model."""
    while run.can_afford_request():
        try:
            return await _ask_this_model(run)
        except ProviderError as error:
            run.fall_back(error)
    return None


async def _ask_this_model(run: Run) -> Reply:
    if run.conversation.tool_changes and not run.appends_tools:
        await run.record(Cut("the tools have changed"))
    cut, compactions = False, 0
    while True:
        last = run.conversation.messages[-1]
        if isinstance(last, Reply) and run.provider is not run.config.providers[0] and last.model != run.provider.name:
            await run.record(GO_ON)  # Only its own provider can resume a paused reply.
        try:
            return await _send(run)
        except ProviderError as error:
            if error.kind == "stale_thinking" and not cut:
                cut = True
                await run.record(Cut("the provider rejected it"))
            elif error.kind == "images" and run.conversation.has_images:
                await run.record(Cut("the model cannot read the images", images=True))
            elif error.kind == "overflow" and compactions < MOST_COMPACTIONS:
                if not await compact_after_overflow(run, error, compactions):
                    raise
                compactions += 1
            else:
                raise


async def _send(run: Run) -> Reply:
    """A reply that is cancelled half way is still paid for, so it is journalled as far as it came."""
    partial = PartialReply(run.emit)
    try:
        return await run.send(_request(run, partial), partial.emit)
    except asyncio.CancelledError:
        if partial.has_begun:
            tokens, model = run.conversation.next_tokens, run.provider.name
            reply = partial.reply(model, Usage(tokens, 0, min(expected_hit(run.conversation, model), tokens)))
            kept = replace(reply, price=run.price) if reply.parts else Spent("cancelled", model, reply.usage, run.price)
            await run.spend(kept, tokens)
        raise


def _request(run: Run, partial: PartialReply) -> Request:
    view, output = run.conversation, run.config.output
    request = Request(
        view.setup.system,
        view.setup.tools,
        view.messages,
        run.journal.call_ids,
        memo=view.memo,
        tool_changes=view.tool_changes,
        writing=run.tools.writing,
        on_interrupt=partial.note_usage,
    )
    return replace(request, output=output.schema, is_output=output.accepts) if output else request
