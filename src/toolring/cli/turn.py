"""One turn in a terminal, for `run` and `chat`."""

import asyncio
import contextlib
import queue
import sys
from collections import defaultdict
from collections.abc import Generator
from concurrent.futures import Future, InvalidStateError
from typing import TYPE_CHECKING, NamedTuple

from .._util.loops import Background
from ..agent import Agent
from ..entries import ApprovalAsked, TurnLimits
from ..entries.pending import Decision, PendingCall
from ..events import Event
from ..result import Result
from ..run_arguments import Asked
from ..session import Session
from .outcome import Outcome
from .questions import Questions
from .terminal import say, show, stdout_kept_clear
from .transcript import Transcript

if TYPE_CHECKING:
    from ..workers.client import Workers


class Asking(NamedTuple):
    """A call of the run's approver, handed to the main thread."""

    call: PendingCall
    answer: Future[Decision | None]


Events = Generator[Event | Result | Asking, None, None]


def take_turn(
    agent: Agent, limits: TurnLimits, session: Session, prompt: Asked, questions: Questions, quiet: bool = False
) -> Outcome:
    """Show the transcript as it happens and then, unless `quiet`, the answer."""
    session.refresh()
    questions.begin_turn()
    begun, transcript = len(session.entries), Transcript(session.live_entries)
    with stdout_kept_clear():
        result = _follow(_stream(agent, limits, session, prompt), transcript, questions)
        while result.stop == "waiting" and questions.ask_for_results():
            result = _follow(_stream(agent, TurnLimits(), session, None), transcript, questions)
    if result.text.strip() and not quiet and not (transcript.streamed and sys.stdout.isatty()):
        show(result.text.rstrip("\n"))
    return Outcome.counting(session.entries[begun:], result.text, result.stop, result.reason)


def _follow(events: Events, transcript: Transcript, questions: Questions) -> Result:
    with contextlib.closing(events):
        try:
            for event in events:
                if isinstance(event, Result):
                    result = event
                elif isinstance(event, Asking):
                    transcript.end_line()
                    decision = questions.decide(event.call, withdrawn=event.answer.cancelled)
                    with contextlib.suppress(InvalidStateError):  # The run was cancelled meanwhile.
                        event.answer.set_result(decision)
                else:
                    transcript.show(event)
        finally:
            transcript.end_line()
    return result


def _stream(agent: Agent, limits: TurnLimits, session: Session, prompt: Asked) -> Events:
    """Like `agent.stream`, with the approver's questions among the events, so that nothing prints over one."""
    ready = queue.SimpleQueue[Event | Result | Asking | None]()
    earlier, announced = {call.id for call in session.pending}, defaultdict[str, asyncio.Event](asyncio.Event)

    async def approver(call: PendingCall) -> Decision | None:
        # The events that led to a new question come first. If another process asked it, there are none.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(announced[call.id].wait(), 0 if call.id in earlier else 1)
        ready.put(asking := Asking(call, Future()))
        return await asyncio.wrap_future(asking.answer)

    async def relay() -> None:
        events = agent.astream(
            prompt,
            session=session,
            approver=approver,
            max_steps=limits.max_steps,
            max_cost=limits.max_cost,
            tool_choice=limits.tool_choice,
        )
        async with contextlib.aclosing(events):
            async for event in events:
                ready.put(event)
                if isinstance(event, ApprovalAsked):
                    announced[event.id].set()

    with Background(relay()) as background:
        background.outcome.add_done_callback(lambda _: ready.put(None))
        yield from iter(ready.get, None)
        background.result()


def hand_over(
    workers: "Workers",
    run_id: str | None,
    limits: TurnLimits,
    session: Session,
    prompt: Asked,
    questions: Questions,
    quiet: bool = False,
) -> Outcome:
    """The same turn, on a worker. None is held while a call waits, so each answer submits the run again."""
    questions.begin_turn()
    transcript = Transcript(session.live_entries)
    job = workers.submit(
        prompt,
        session=session,
        id=run_id,
        max_steps=limits.max_steps,
        max_cost=limits.max_cost,
        tool_choice=limits.tool_choice,
    )
    try:
        while True:
            result = _follow(job.stream(), transcript, questions)
            session.refresh()
            # An old run's calls may have been answered since, and others may be waiting now.
            if result.stop not in ("approval", "waiting") or result.pending != session.pending:
                break
            if not (questions.settle_approvals() if result.stop == "approval" else questions.ask_for_results()):
                break
            job = workers.submit(session=job.session, id=job.id)
    except KeyboardInterrupt:
        say("Cancelling the run…", "dim")
        job.cancel()
        session.refresh()
        raise
    if result.text.strip() and not quiet:
        show(result.text.rstrip("\n"))
    return Outcome.of(result)
