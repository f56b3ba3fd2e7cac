"""One turn in a terminal, for `run` and `chat`."""

import contextlib
import sys
from typing import TYPE_CHECKING

from .._util.jsontext import counted
from .._util.threads import wait_for
from ..agent import Agent, Asked
from ..billing.bill import money
from ..entries import ApprovalAsked
from ..loop.result import Result
from ..session import Session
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
    with stdout_kept_clear(), contextlib.closing(agent._stream(prompt, session, None, approvals.wait)) as events:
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
            job = wait_for(workers._submit(None, result.session, job.id, again=True))
    except KeyboardInterrupt:
        say("Cancelling the run…", "dim")
        job.cancel()
        wait_for(session._journal.catch_up())
        raise
    if result.text.strip() and not quiet:
        show(result.text.rstrip("\n"))
    return result


def summary(result: Result) -> str:
    usage = result.usage
    tokens = f", {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage.input_tokens else ""
    cost = "cost unknown" if result.cost is None else money(result.cost)
    return f"{counted(result.steps, 'step')}{tokens}, {cost}"
