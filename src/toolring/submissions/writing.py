"""Store a run, attempt it, and end it. Each of these holds the session's claim while it checks and writes."""

import contextlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from .._util.claims import when_free
from ..agent import Agent, config_of
from ..entries import Failed, Stopped, Submitted, TurnLimits
from ..entries.stored_form import is_stored_form
from ..errors import ConfigError, SessionBusy
from ..events import Emit
from ..handle import failure_of, run_to_end
from ..journal import inbox
from ..journal.answers import answering, deliver_answers
from ..journal.journal import LONGEST_ID, Journal, is_valid_id
from ..loop.config import Attempt, RunOptions, turn_limits
from ..mapping.jobs import Standing
from ..mapping.spending import limits_left
from ..run_arguments import Asked, prompt_of
from ..session import Session, journal_of
from .record import Submission, find, under_way

T = TypeVar("T")

PATIENCE_SECONDS = 20  # Longer than a dead writer's claim lasts.
OF_A_MAP = "map:"  # A run whose id begins so is held to the limits of its whole job.


async def submit(session: Session, asked: Asked, id: str | None, **given_limits: Any) -> Submission:
    """Store a run, unless it repeats one that is stored. With no prompt, a run `id` that waited goes on."""
    prompt, limits, journal = prompt_of(asked), turn_limits(**given_limits), journal_of(session)
    if not (id is None or is_valid_id(id)):
        raise ConfigError(f"A run's id is 1 to {LONGEST_ID} printable characters, not {id!r:.80}.")

    def earlier() -> Submission | None:
        found = find(session, id) if id else None
        return found if found and (prompt or not found.can_go_on) else under_way(session)

    async def store() -> Submission:
        await look_up(session)
        if found := earlier():
            return found
        async with journal.writing():
            if found := earlier():
                return found
            if not journal.conversation.calls.open:  # Text that was sent before now goes before the prompt.
                await inbox.deliver(journal, len(journal.entries) + 1)
            if prompt is None and not session.messages:
                raise ConfigError(f"Session {session.id} has nothing to go on with. Give a prompt.")
            token = secrets.token_hex(6)
            await journal.append(Submitted(id or token, f"{session.id}/{token}", prompt, limits))
            stored = find(session)
            assert stored
            return stored

    found = await _when_free(store)
    if id not in (None, found.id) or (prompt and not is_stored_form(found.prompt, prompt)):
        if id == found.id:
            raise ConfigError(f"Run {id} was submitted before, with another prompt. Give this one its own id.")
        raise SessionBusy(f"Run {found.id} of session {session.id} has not ended. Follow or cancel it first.")
    return found


async def submit_job(standing: Standing, max_cost: float | None) -> None:
    """Store the next run of a map's job, unless its session has changed since `standing`. Raises SessionBusy."""
    journal, prompt = journal_of(standing.session), None if standing.has_begun else standing.job.prompt
    async with journal.writing():
        if len(journal.entries) == standing.length:
            token = secrets.token_hex(6)
            await journal.append(
                Submitted(OF_A_MAP + token, f"{journal.id}/{token}", prompt, turn_limits(None, max_cost))
            )


async def look_up(session: Session, id: str | None = None) -> Submission | None:
    """The run `id` as the store has it now. One that was cancelled while no worker holds it is ended first."""
    await session.arefresh()
    if await _is_cancelled(session):
        with contextlib.suppress(SessionBusy):  # A worker that holds it ends it itself.
            async with journal_of(session).writing():
                await _end_if_cancelled(session)
    return find(session, id)


async def attempt(
    agent: Agent, session: Session, id: str, context: Any, default_max_steps: int | None, on_event: Emit
) -> bool:
    """Go on with the run, unless it has ended. Returns whether the session has such a run.

    An error leaves it unfinished, for another attempt or for `end`.
    """
    journal = journal_of(session)

    async def run() -> None:
        async with journal.writing():
            await _end_if_cancelled(session)  # Before the run can start a call that was approved.
            if not (found := under_way(session, id)):
                return
            prompt = found.unsent
            if prompt and not journal.conversation.calls.open:
                # The loop would put the inbox first, but what is in it now was sent after this prompt.
                await journal.append(prompt)
                prompt = None
            limits = found.limits or TurnLimits()
            if not limits.max_steps and (prompt or not journal.conversation.turn.limits.max_steps):
                limits = replace(limits, max_steps=default_max_steps)
            if id.startswith(OF_A_MAP):
                config = config_of(agent)
                left = limits_left(session, config.max_steps or default_max_steps, config.max_cost)
                costs = (most for most in (left.max_cost, limits.max_cost) if most is not None)
                limits = replace(left, max_cost=min(costs))
            options = RunOptions(context, on_event=on_event, attempt=Attempt(since=found.start), limits=limits)
            await run_to_end(config_of(agent), session, prompt, options)

    await _when_free(run)
    return find(session, id) is not None


async def end(session: Session, id: str, ending: Stopped | Failed) -> None:
    """End the run like this, unless it has ended."""

    async def write() -> None:
        await session.arefresh()
        if under_way(session, id):
            async with journal_of(session).writing():
                if under_way(session, id):
                    await _write_ending(journal_of(session), ending)

    await _when_free(write)


def failure(agent: Agent, error: Exception) -> Failed:
    """The ending for an attempt's error, with the agent's keys masked."""
    return failure_of(error, config_of(agent).secrets())


async def _is_cancelled(session: Session) -> bool:
    found = under_way(session)
    return found is not None and await inbox.is_cancelled(journal_of(session), found.start)


async def _end_if_cancelled(session: Session) -> None:
    if await _is_cancelled(session):
        await _write_ending(journal_of(session), Stopped("cancelled"))


async def _write_ending(journal: Journal, ending: Stopped | Failed) -> None:
    """Answers that were left for the run go into the journal first, so that their calls are no longer pending."""
    async with answering(journal):
        await deliver_answers(journal)
        await journal.append(ending)


async def _when_free(work: Callable[[], Awaitable[T]]) -> T:
    """Try again while another writer holds the session, since it may be dead or nearly done."""
    return await when_free(work, patience=PATIENCE_SECONDS, pause=0.25)
