"""The one loop.

1 request ──▶ 2 reply ──▶ 3 run the calls ──▶ 4 results ──┐
    ▲              └──▶ no calls: done                    │
    └─────────────────────────────────────────────────────┘
"""

import logging
from collections import Counter

from .._util import threads
from .._util.jsontext import clean
from .._util.keys import mask_logins
from ..entries import Accepted, StepClosed
from ..errors import ConfigError, ToolError
from ..events import StepStarted
from ..journal.answers import deliver_answers
from ..messages import Note, Prompt, Reply, Stop
from ..shortening.trimming import trim
from . import stuck
from .clearing import clear_if_worthwhile
from .compaction import compact_if_nearly_full
from .failed_servers import tell_of_failed_servers
from .request import GO_ON, ask
from .run import Run
from .setup import settle_setup
from .tool_choice import require_call, require_willing_models

log = logging.getLogger("toolring")

MOST_WRONG_OUTPUTS = 3
MOST_EMPTY_REPLIES = 1  # In a row.
ANSWER_NOW = Note("Your reply was empty. Give your answer, or call a tool.")


async def take_turn(run: Run, prompt: Prompt | None) -> Stop:
    require_willing_models(run, prompt)
    if stop := await pick_up(run, prompt):
        return stop
    while run.conversation.turn.counted_steps < run.max_steps:
        # 1. Request.
        if stop := await prepare(run):
            return stop

        # 2. Reply.
        if (reply := await ask(run)) is None:
            return "max_cost"
        run.count_step(reply)
        await run.record(reply)

        if reply.calls:
            # 3. Run the calls.
            if stop := await run.answer_calls():
                return stop

            # 4. Results: all together, in the order of the calls.
            await close_step(run)

        if reply.finish in ("cut_off", "refused"):
            return reply.finish
        if reply.finish == "complete" and not reply.calls and await is_answer(run, reply):
            return "done"
        if run.empty_replies > MOST_EMPTY_REPLIES:
            return "empty"
        if run.repeats.steps >= stuck.STOP_AFTER or run.wrong_outputs > MOST_WRONG_OUTPUTS:
            return "stuck"
    replies = (charge for charge in run.conversation.turn.counted_charges if isinstance(charge, Reply))
    busiest = Counter(call.name for reply in replies for call in reply.calls).most_common(3)
    called = ", ".join(f"{name!r} {count} times" for name, count in busiest) or "none"
    log.warning("Stopped at the cap of %d steps. Tools called most: %s.", run.max_steps, called)
    return "max_steps"


async def pick_up(run: Run, prompt: Prompt | None) -> Stop | None:
    """Finish the step that an earlier run left open, and add the prompt."""
    if prompt is None:
        if not run.conversation.messages:
            await run.read_inbox()
        if not run.conversation.messages:
            raise ConfigError("There is no prompt, and the session has nothing to go on with.")
        await run.begin(None)
    if run.conversation.calls.open:
        await run.choose_tools()
        if run.awaits_answers:
            await deliver_answers(run.journal)
        if stop := await run.answer_calls(superseded=prompt is not None or await run.has_text_after_cancel()):
            return stop
        await close_step(run)
    await run.read_inbox()  # Text that came too late for the last run is older than this prompt.
    if prompt:
        await run.begin(prompt)
    elif isinstance(last := run.conversation.messages[-1], Reply):
        if last.finish == "complete":
            return "done" if await is_answer(run, last) else None
        if last.finish != "paused" or last.source != run.provider.source:
            await run.journal.append(GO_ON)
    return None


async def wind_up(run: Run) -> Stop:
    """Settle the open calls of a turn that is no longer wanted. Those that were approved still run."""
    await run.choose_tools()
    await run.answer_calls(superseded=True)
    return "cancelled"


async def prepare(run: Run) -> Stop | None:
    """Settle what the next request holds. Anything new is appended: what was sent never changes."""
    ctx = run.executor.context_for()
    if not run.steps and run.courier.resumes_step(run.journal, run.models):
        await run.choose_tools()
        run.emit(StepStarted(ctx.step))
        return None
    resumes_reply = isinstance(run.conversation.messages[-1], Reply)
    if run.steps and not resumes_reply:  # Before the first step, `pick_up` has just read it.
        await run.read_inbox()
    if run.config.before_request and not run.executor.must_stop:
        try:
            text = await threads.call(run.config.before_request, ctx)
        except ToolError:
            return "cancelled"
        if not isinstance(text, str | None):
            raise ConfigError(f"before_request must return text or None, not {text!r}. To stop, call ctx.stop().")
        if text and text.strip() and not (resumes_reply or run.executor.must_stop):
            await run.journal.append(Note(clean(text)))
    if run.executor.must_stop:
        return "cancelled"
    if run.repeats.steps == stuck.WARN_AFTER and not resumes_reply:
        await run.journal.append(Note(stuck.WARNING))
    await settle_setup(run)
    await clear_if_worthwhile(run)
    await compact_if_nearly_full(run)
    if run.budget.bounded and not run.budget.allows(run.estimate()):
        return "max_cost"
    run.emit(StepStarted(ctx.step))
    return None


async def is_answer(run: Run, reply: Reply) -> bool:
    """A reply is sent back, with the reason, if it is empty, does not fit `output`, or fails `check_output`."""
    config = run.config
    if not run.conversation.turn.answer.strip():
        run.empty_replies += 1
        if run.empty_replies <= MOST_EMPTY_REPLIES:
            await run.journal.append(ANSWER_NOW)
        return False
    text = reply.text if config.output else run.conversation.turn.answer
    try:
        require_call(run.conversation)
        output = config.output.read(text) if config.output else text
        if config.check_output and await threads.call(config.check_output, output, run.executor.context_for()) is False:
            raise ToolError("That answer was not accepted. Give another.")
    except ToolError as error:
        run.wrong_outputs += 1
        await run.journal.append(Note(mask_logins(clean(str(error))).strip() or "That answer was not accepted."))
        return False
    if run.conversation.turn.answer_is_held:
        await run.journal.append(Accepted(text))
    run.output = output
    return True


async def close_step(run: Run) -> None:
    calls = run.conversation.calls.open.values()
    run.repeats.add_step(calls, run.executor.tools)
    await run.journal.append(StepClosed(trim([state.result for state in calls if state.result], run.limits_for)))
    await tell_of_failed_servers(run)
