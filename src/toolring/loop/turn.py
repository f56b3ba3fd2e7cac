"""The one loop.

1 request ──▶ 2 reply ──▶ 3 run the calls ──▶ 4 results ──┐
    ▲              └──▶ no calls: done                    │
    └─────────────────────────────────────────────────────┘
"""

import logging
from collections import Counter

from .._util import threads
from .._util.jsontext import clean
from ..entries import Setup, StepClosed
from ..errors import ConfigError, ToolError
from ..events import StepStarted
from ..messages import Note, Prompt, Reply, Stop, ToolsChanged
from ..tools.executor import run_calls
from ..transcripts.trimming import trim
from . import stuck
from .compaction import compact_if_nearly_full
from .request import GO_ON, ask
from .run import Run

log = logging.getLogger("toolring")

MOST_WRONG_OUTPUTS = 3


async def take_turn(run: Run, prompt: Prompt | None) -> Stop:
    if stop := await pick_up(run, prompt):
        return stop
    while len(run.replies) < run.config.max_steps:
        # 1. Request.
        if stop := await prepare(run):
            return stop

        # 2. Reply.
        if (reply := await ask(run)) is None:
            return "max_cost"
        await run.spend(reply, run.conversation.next_tokens)

        if reply.calls:
            # 3. Run the calls.
            await run_calls(run)
            if run.conversation.pending:
                return "approval"

            # 4. Results: all together, in the order of the calls.
            await close_step(run)

        if reply.finish in ("cut_off", "refused"):
            return reply.finish
        if reply.finish == "complete" and not reply.calls and await is_answer(run, reply):
            return "done"
        if run.repeats.steps >= stuck.STOP_AFTER or run.wrong_outputs > MOST_WRONG_OUTPUTS:
            return "stuck"
    busiest = Counter(call.name for reply in run.replies for call in reply.calls).most_common(3)
    called = ", ".join(f"{name!r} {count} times" for name, count in busiest) or "none"
    log.warning("Stopped at the cap of %d steps. Tools called most: %s.", len(run.replies), called)
    return "max_steps"


async def pick_up(run: Run, prompt: Prompt | None) -> Stop | None:
    """Finish the step that an earlier run left open, and add the prompt."""
    if run.conversation.open:
        run.tools = await run.config.offer(run.context_for())
        await run_calls(run, moved_on=prompt is not None)
        if run.conversation.pending:
            return "approval"
        await close_step(run)
    if prompt:
        await run.record(prompt)
    elif not run.conversation.messages:
        raise ConfigError("There is no prompt, and the session has nothing to go on with.")
    elif isinstance(last := run.conversation.messages[-1], Reply):
        if last.finish == "complete":
            return "done" if await is_answer(run, last) else None
        if last.finish != "paused" or last.source != getattr(run.provider, "source", ""):
            await run.record(GO_ON)
    return None


async def prepare(run: Run) -> Stop | None:
    """Settle what the next request holds. Anything new is appended: what was sent never changes."""
    ctx = run.context_for()
    resumes_reply = isinstance(run.conversation.messages[-1], Reply)
    if run.config.before_request and not run.stop_wanted:
        try:
            text = await threads.call(run.config.before_request, ctx)
        except ToolError:
            return "cancelled"
        if not isinstance(text, str | None):
            raise ConfigError(f"before_request must return text or None, not {text!r}. To stop, call ctx.stop().")
        if text and text.strip() and not (resumes_reply or run.stop_wanted):
            await run.record(Note(clean(text)))
    if run.stop_wanted:
        return "cancelled"
    if run.repeats.steps == stuck.WARN_AFTER and not resumes_reply:
        await run.record(Note(stuck.WARNING))
    run.tools = await run.config.offer(ctx)
    if change := setup_change(run):
        await run.record(change)
    await compact_if_nearly_full(run)
    if not run.can_afford_request():
        return "max_cost"
    run.emit(StepStarted(ctx.step))
    return None


def setup_change(run: Run) -> Setup | ToolsChanged | None:
    view, specs = run.conversation, run.tools.specs
    system = "\n\n".join(filter(None, (run.config.system, run.tools.instructions))) or None
    same_system = system == view.setup.system
    added = tuple(tool for tool in specs if tool is not (known := view.offered.get(tool.name)) and tool != known)
    removed = tuple(name for name in view.offered if name not in run.tools.offered)
    if same_system and not added and not removed:
        return None
    # Only a name that this conversation has not declared in another form can be appended.
    declared = (*view.setup.tools, *(t for changes in view.tool_changes.values() for c in changes for t in c.added))
    redefined = any(tool.name == other.name and tool != other for tool in added for other in declared)
    if same_system and run.appends_tools and view.setup.tools and view.last_reply and not redefined:
        return ToolsChanged(added, removed)
    return Setup(system, specs)


async def is_answer(run: Run, reply: Reply) -> bool:
    """With `output=`, a reply that does not validate is sent back with the reason."""
    try:
        run.output = run.config.output.read(reply.text) if run.config.output else run.conversation.answer
    except ValueError as error:
        run.wrong_outputs += 1
        await run.record(Note(str(error)))
        return False
    return True


async def close_step(run: Run) -> None:
    calls = run.conversation.open.values()
    run.repeats.add_step(calls, run.tools)
    await run.record(StepClosed(trim([state.result for state in calls if state.result], run.limits)))
