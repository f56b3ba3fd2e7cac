"""One turn in a terminal, for `run` and `chat`."""

import contextlib
import sys
from typing import TYPE_CHECKING

from .._util.blocking import iterate
from .._util.jsontext import counted
from .._util.loops import wait_for
from ..agent import Agent, Asked, config_of, prompt_of
from ..billing.bill import money
from ..entries import ApprovalAsked
from ..handle import stream_to_end
from ..loop.config import RunOptions
from ..loop.result import Result
from ..session import Session, journal_of
from .approvals import Approvals
from .terminal import say, show, stdout_kept_clear
from .transcript import Transcript

if TYPE_CHECKING:
    from ..workers import Workers

STOPS = {
    "max_steps": "it reached the cap on steps",
    "max_cost": "the next request would probably pass the budget",
    "stuck": "the model kept repeating the same calls",
    "approval": "a call waits for approval",
    "cut_off": "the reply was cut off",
    "refused": "the model refused",
    "cancelled": "it was interrupted",
}


def take_turn(agent: Agent, session: Session, prompt: Asked, approvals: Approvals, quiet: bool = False) -> Result:
    """Show the transcript as it happens and then, unless `quiet`, the answer."""
    if prompt is None:
        approvals.answer_earlier(session)
    transcript = Transcript()
    events = iterate(stream_to_end(config_of(agent), session, prompt_of(prompt), RunOptions(approver=approvals.wait)))
    with stdout_kept_clear(), contextlib.closing(events):
        try:
            for event in events:
                if isinstance(event, Result):
                    result = event
                elif isinstance(event, ApprovalAsked):
                    transcript.end_line()
                    approvals.answer(event)
                else:
                    transcript.show(event)
        finally:
            transcript.end_line()
    if result.text.strip() and not quiet and not (transcript.streamed and sys.stdout.isatty()):
        show(result.text.rstrip("\n"))
    return result


def hand_over(
    workers: "Workers", run_id: str | None, session: Session, prompt: Asked, approvals: Approvals, quiet: bool = False
) -> Result:
    """The same turn, on a worker. None is held while a call waits, so each answer submits the run again."""
    from ..workers.job import go_on

    if prompt is None:
        approvals.answer_earlier(session)
    job, transcript = workers.submit(prompt, session=session, id=run_id), Transcript()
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
            job = wait_for(go_on(job))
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
