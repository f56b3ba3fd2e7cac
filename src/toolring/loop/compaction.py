"""Make room in the model's window, rarely and deeply, since each cut also loses the cache.

Old results give way first, to stubs that `read_result` can open. Only if that is not enough are the
oldest steps replaced by a summary. The user's task stays, and a call stays with its result.
Lindenbauer et al. (arXiv 2508.21433) found such stubs as good as summaries.
"""

from collections.abc import Sequence
from dataclasses import replace

from .._util.threads import in_pool
from ..entries import Compacted
from ..errors import ProviderError
from ..journal.conversation import Conversation
from ..messages import Message, Prompt, Reply, Results, Text
from ..messages.sizes import message_size, parts_size
from ..pricing.price_list import listed_window
from ..providers.windows import stated_window
from ..shortening.previews import stub_for
from ..shortening.trimming import Limits, trim
from .run import Run
from .summary import summarise

NEARLY_FULL = 0.8  # Of the window.
# Of the room that the tools and the system prompt leave:
AIM, ENOUGH, WORTHWHILE = 0.3, 0.55, 0.1
RECENT, PROMPTS, SUMMARY = 0.2, 0.15, 0.1
LOOK_UP_WINDOW_FROM = 100_000  # Tokens. Few hosted models take less, and the list is slow to load.


async def compact_if_nearly_full(run: Run) -> None:
    tokens, window = run.conversation.tokens.next_request, run.window
    if window is None and tokens > LOOK_UP_WINDOW_FROM:
        window = run.provider.window = await in_pool(lambda: listed_window(run.provider.name))
    if window and tokens > (usable := _usable(run, window)) * NEARLY_FULL:
        await _compact(run, usable / tokens, WORTHWHILE, may_summarise=not run.summary_failed)


async def compact_after_overflow(run: Run, error: ProviderError, tries: int) -> bool:
    """Whether anything could be given up. Our estimate was too low, so each further try cuts deeper."""
    if stated := stated_window(error):
        run.journal.windows[run.provider.name] = stated
    fits = min(_usable(run, run.window) / run.conversation.tokens.next_request, 1) if run.window else 1
    return await _compact(run, fits / 2**tries, 0, may_summarise=True)


def _usable(run: Run, window: int) -> float:
    """The window, or a smaller one that is nearly full when only the room for the reply is left."""
    return min(window, (window - run.provider.room_for_reply(window)) / NEARLY_FULL)


async def _compact(run: Run, fits: float, worthwhile: float, may_summarise: bool) -> bool:
    """`fits` is the window's size as a multiple of the conversation's."""
    conversation = run.conversation
    messages, sizes = conversation.messages, list(map(message_size, conversation.messages))
    before = sum(sizes)
    room = max(conversation.tokens.size * fits - (conversation.tokens.size - before), before * fits / 4)
    stubs = _stub_old_results(conversation, sizes, room * AIM)
    entry = Compacted(stubs, held=run.config.check_output is not None)
    if sum(sizes) > room * ENOUGH:
        stubs |= _shorten_latest_results(run, sizes, room * RECENT)
    if may_summarise and sum(sizes) > room * ENOUGH:
        dropped, kept = _old_part(messages, sizes, room)
        freed = sum(sizes[:dropped]) - sum(sizes[at] for at in kept) - room * SUMMARY
        if freed > room * worthwhile:
            if summary := await summarise(run, messages[:dropped], room, room * SUMMARY):
                await run.journal.append(replace(entry, summary=summary, dropped=dropped, kept=kept))
                return True
            run.summary_failed = True
    if before - sum(sizes) <= room * worthwhile:
        return False
    await run.journal.append(entry)
    return True


def _stub_old_results(conversation: Conversation, sizes: list[int], aim: float) -> dict[str, str]:
    """The oldest first, and never those that the model has yet to see. `sizes` is brought up to date."""
    messages, whole, stubs, size = conversation.messages, conversation.calls.results, {}, sum(sizes)
    for at, message in enumerate(messages[: _latest_reply(messages)]):
        if size > aim and isinstance(message, Results):
            for result in message.results:
                stub = stub_for(whole[result.call_id])
                if (gain := parts_size(result.parts) - parts_size([Text(stub)])) > 10:
                    stubs[result.call_id] = stub
                    sizes[at], size = sizes[at] - gain, size - gain
    return stubs


def _shorten_latest_results(run: Run, sizes: list[int], aim: float) -> dict[str, str]:
    at = _latest_reply(run.conversation.messages) + 1
    latest = run.conversation.messages[at] if at < len(sizes) else None
    if not isinstance(latest, Results) or sizes[at] <= aim * 1.5:
        return {}
    characters = int(sum(len(result.text) for result in latest.results) * aim / sizes[at])
    whole = [run.conversation.calls.results[result.call_id] for result in latest.results]
    shorter = trim(whole, Limits(characters, characters, characters, characters))
    texts = {r.call_id: shorter.get(r.call_id, r.text) for r in latest.results}
    texts = {
        r.call_id: texts[r.call_id] for r in latest.results if len(texts[r.call_id]) < len(r.text) or r.attachments
    }
    sizes[at] = sum(parts_size([Text(texts[r.call_id])] if r.call_id in texts else r.parts) for r in latest.results)
    return {call_id: text or "[An image or a document was cleared to save room.]" for call_id, text in texts.items()}


def _latest_reply(messages: Sequence[Message]) -> int:
    return next((at for at in reversed(range(len(messages))) if isinstance(messages[at], Reply)), 0)


def _old_part(messages: Sequence[Message], sizes: list[int], room: float) -> tuple[int, tuple[int, ...]]:
    """How many messages a summary replaces, and which of them are prompts that stay as they are."""
    starts = [at for at, message in enumerate(messages) if isinstance(message, Prompt | Reply)]
    dropped, recent = starts[-1], 0
    for at in reversed(range(len(messages))):
        recent += sizes[at]
        if recent > room * RECENT:
            break
        if isinstance(messages[at], Prompt | Reply):
            dropped = at
    prompts = [at for at in starts if isinstance(messages[at], Prompt)]
    kept, left = {prompts[-1]}, room * PROMPTS
    for at in (prompts[0], *reversed(prompts)):  # The first prompt is usually the task.
        if at < dropped and at not in kept and sizes[at] <= left:
            kept.add(at)
            left -= sizes[at]
    return dropped, tuple(sorted(at for at in kept if at < dropped))
