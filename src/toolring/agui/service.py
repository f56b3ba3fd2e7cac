"""The two requests of a chat page. Each raises what is wrong with it first, and only then returns a stream."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Mapping
from types import MappingProxyType
from typing import Any

from .._util.jsontext import Json
from ..agent import Agent, config_of
from ..errors import ConfigError, DuplicatePrompt, SessionBusy
from ..journal.inbox import is_running
from ..journal.journal import Journal
from ..messages import Prompt
from ..run_arguments import prompt_of
from ..session import Session, journal_of
from .approvals import answered_at, new_decisions
from .cursor import Cursor
from .encoder import Encoder
from .endings import ending_of
from .following import LocalRun, from_handle, from_journal, local_run, watch
from .history import current_entries
from .repeats import clients_message, delivered_at, end_of_run, has_seen_run, stored_at
from .request import Body, RunInput, prompt_parts, read_input

# The last one keeps nginx from holding the events back.
HEADERS: Mapping[str, str] = MappingProxyType(
    {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
)
RIVAL_SECONDS = 1  # How long a request that holds the session may take to show that it is the same as this one.


async def respond(
    agent: Agent,
    body: Body,
    *,
    session: Session,
    context: Any = None,
    last_event_id: str | None = None,
    may_approve: bool = True,
    max_steps: int | None = None,
    max_cost: float | None = None,
) -> AsyncGenerator[bytes, None]:
    """Start the run that an AG-UI request asks for, and return its events. It goes on if they are not read.

    A message or an answer that was delivered before starts nothing, and gets the events of the run that it started.

    Args:
        body: The request's JSON. Only its last message, if that is the user's, and its `resume` are believed.
        last_event_id: The Last-Event-ID header. It is ignored if the request has a new message or answer.
        may_approve: False if this user may only refuse calls.

    Raises:
        ConfigError: The request is malformed, or does not fit the session. Answer 400.
        SessionBusy: The session has a run going on. Answer 409.
    """
    request, journal = read_input(body), journal_of(session)
    ids = {"threadId": request.thread_id, "runId": request.run_id}
    reader = await _copy_of(journal)
    asks_something = bool(clients_message(request, reader) or request.resume)

    async def begin() -> tuple[LocalRun, bool]:
        async with journal.writing():  # So that the answers are stored for the very questions that were checked.
            message = clients_message(request, journal)
            if message and stored_at(message, journal) is not None:
                message = None
            prompt, prompt_id = (prompt_parts(message), message.id) if message else (None, None)
            prompt_of(prompt, prompt_id)  # Refuses an empty prompt or a broken image before any answer is stored.
            decisions = new_decisions(journal, request.resume or [], may_approve)
            if len(journal.entries) > len(reader.entries) and asks_something and not (prompt or decisions):
                raise SessionBusy(f"Session {journal.id} has changed since the request came.")
            if prompt and journal.conversation.calls.blocking and not decisions:
                raise ConfigError("A call waits for approval. Answer its interrupt in resume, or cancel it there.")
            if not (prompt or journal.conversation.messages):
                raise ConfigError("The last message must be the user's, since the session has nothing to go on with.")
            if decisions:
                await journal.append(*decisions)
            start = len(journal.entries)
        handle = await agent.astart(
            prompt, session=session, context=context, max_steps=max_steps, max_cost=max_cost, prompt_id=prompt_id
        )
        watch(run := LocalRun(handle, journal, start), config_of(agent).secrets())
        return run, prompt is not None

    earlier = await delivered_at(request, reader)
    if last_event_id and (earlier is not None or not asks_something):
        return _follow(reader, ids, Cursor.parse(last_event_id))
    if earlier is not None and (clients_message(request, reader) or not has_seen_run(request, reader, earlier)):
        return _replay(reader, ids, earlier)
    try:
        # Some servers cancel the handler of a client that leaves. An approval that is stored must still get its run.
        run, has_prompt = await asyncio.shield(begin())
    except (SessionBusy, DuplicatePrompt):
        if not asks_something or (earlier := await _delivered_meanwhile(request, reader)) is None:
            raise
        return _replay(reader, ids, earlier)
    encoder = Encoder(journal, ids, Cursor(run.start))
    if not has_prompt:  # A prompt brings the history with it, once it is stored.
        encoder.snapshot(run.start)
    return from_handle(run, encoder)


async def follow(session: Session, *, last_event_id: str | None = None) -> AsyncGenerator[bytes, None]:
    """The session's history, or what came after `last_event_id`, and then the rest of its run in any process."""
    ids = {"threadId": session.id, "runId": secrets.token_hex(8)}
    cursor = Cursor.parse(last_event_id) if last_event_id else None
    return _follow(await _copy_of(journal_of(session)), ids, cursor)


async def _copy_of(journal: Journal) -> Journal:
    """An up-to-date copy, since a run may be writing through the caller's."""
    reader = Journal(journal.store, journal.id)
    reader.take_in(journal.entries)
    await reader.catch_up()
    return reader


def _follow(
    reader: Journal, ids: Json, cursor: Cursor | None, history_to: int | None = None
) -> AsyncGenerator[bytes, None]:
    run = local_run(reader)
    encoder = Encoder(run.journal if run else reader, ids, cursor)
    if history_to is not None:
        encoder.snapshot(history_to)
    return from_handle(run, encoder) if run else from_journal(reader, encoder)


def _replay(reader: Journal, ids: Json, start: int) -> AsyncGenerator[bytes, None]:
    """The events of the run that the prompt or the answer at `start` began."""
    if all(position != start for position, _ in current_entries(reader)):
        return _follow(reader, ids, None)  # What was undone or wiped is not shown again.
    history_to = None if isinstance(reader.entries[start], Prompt) else start
    if (end := end_of_run(reader, start)) is None:
        return _follow(reader, ids, Cursor(start), history_to)
    then = Journal(reader.store, reader.id)
    then.take_in(reader.entries[:end])

    async def events() -> AsyncGenerator[bytes, None]:
        encoder = Encoder(then, ids, Cursor(start))
        if history_to is not None:
            encoder.snapshot(history_to)
        encoder.finish(ending_of(then))
        yield encoder.take()

    return events()


async def _delivered_meanwhile(request: RunInput, reader: Journal) -> int | None:
    """Whoever took the session first may be another delivery of this request, which has yet to store it."""
    deadline = time.monotonic() + RIVAL_SECONDS
    while time.monotonic() < deadline:
        await reader.catch_up()
        if (earlier := await delivered_at(request, reader)) is not None:
            return earlier
        # A message that came with answers is stored only once their calls have ended.
        is_answered = request.resume and answered_at(reader, request.resume) is not None
        if is_answered and reader.conversation.calls.open and await is_running(reader):
            deadline = time.monotonic() + RIVAL_SECONDS
        await asyncio.sleep(0.05)
    return None
