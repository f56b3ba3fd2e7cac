"""One turn in a terminal, for `run` and `chat`."""

import contextlib
import sys
from typing import TYPE_CHECKING

from .._util.jsontext import counted
from .._util.loops import wait_for
from ..agent import Agent
from ..billing.bill import money
from ..entries import ApprovalAsked, TurnLimits
from ..result import Result
from ..run_arguments import Asked
from ..session import Session, journal_of
from .approvals import Approvals
from .terminal import say, show, stdout_kept_clear
from .transcript import Transcript

if TYPE_CHECKING:
    from ..workers.client import Workers


def take_turn(
    agent: Agent, given: TurnLimits, session: Session, prompt: Asked, approvals: Approvals, quiet: bool = False
) -> Result:
    """Show the transcript as it happens and then, unless `quiet`, the answer."""
    if prompt is None:
        approvals.answer_earlier(session)
    session.refresh()
    transcript = Transcript(journal_of(session).conversation)
    events = agent.stream(
        prompt, session=session, approver=approvals.wait, max_steps=given.max_steps, max_cost=given.max_cost
    )
    with stdout_kept_clear(), contextlib.closing(events):
        try:
            for event in events:
                if isinstance(event, Result):
                    result = event
                elif isinstance(event, ApprovalAsked):
                    transcript.end_line()
                    approvals.answer(event.pending)
                else:
                    transcript.show(event)
        finally:
            transcript.end_line()
    if result.text.strip() and not quiet and not (transcript.streamed and sys.stdout.isatty()):
        show(result.text.rstrip("\n"))
    return result


def hand_over(
    workers: "Workers",
    run_id: str | None,
    given: TurnLimits,
    session: Session,
    prompt: Asked,
    approvals: Approvals,
    quiet: bool = False,
) -> Result:
    """The same turn, on a worker. None is held while a call waits, so each answer submits the run again."""
    if prompt is None:
        approvals.answer_earlier(session)
    job = workers.submit(prompt, session=session, id=run_id, max_steps=given.max_steps, max_cost=given.max_cost)
    transcript = Transcript(journal_of(session).conversation)
    try:
        while True:
            for event in job.stream():
                if isinstance(event, Result):
                    result = event
                else:
                    transcript.show(event)
            # An old run's calls may have been answered since, and others may be waiting now.
            if result.stop != "approval" or result.pending != result.session.pending:
                break
            approvals.answer_earlier(result.session, seen=False)
            if result.pending == result.session.pending:
                break
            job = wait_for(workers.go_on(job))
    except KeyboardInterrupt:
        say("Cancelling the run…", "dim")
        job.cancel()
        wait_for(journal_of(session).catch_up())
        raise
    if result.text.strip() and not quiet:
        show(result.text.rstrip("\n"))
    return result


def summary(result: Result) -> str:
    usage = result.usage
    tokens = f", {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage.input_tokens else ""
    cost = "cost unknown" if result.cost is None else money(result.cost)
    return f"{counted(result.steps, 'step')}{tokens}, {cost}"
