"""The two requests of a chat page. Each raises what is wrong with it first, and only then returns a stream."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncGenerator, Mapping
from types import MappingProxyType
from typing import Any

from .._util.jsontext import Json
from ..agent import Agent
from ..errors import ConfigError, DuplicatePrompt, SessionBusy
from ..messages import Prompt
from ..run_arguments import RunArguments, prompt_of
from ..session import Session
from .approvals import answered_at, new_decisions, one_resume_at_a_time, open_questions, store_decisions
from .cursor import Cursor
from .encoder import Encoder
from .endings import ending_of
from .following import LocalRun, from_handle, from_journal, local_run, watch
from .history import current_entries, open_calls
from .repeats import clients_message, delivered_at, end_of_run, has_seen_run, stored_at
from .request import Body, Message, RunInput, prompt_parts, read_input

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
    options = RunArguments[Any](context=context, max_steps=max_steps, max_cost=max_cost)
    # Some servers cancel the handler of a client that leaves. An approval that is stored must still get its run.
    return await asyncio.shield(_respond(agent, read_input(body), session, last_event_id, may_approve, options))


async def _respond(
    agent: Agent,
    request: RunInput,
    session: Session,
    last_event_id: str | None,
    may_approve: bool,
    options: RunArguments[Any],
) -> AsyncGenerator[bytes, None]:
    ids, reader = {"threadId": request.thread_id, "runId": request.run_id}, _reader_of(session)
    try:
        async with one_resume_at_a_time(session) if request.resume else contextlib.nullcontext():
            await reader.arefresh()
            earlier = await delivered_at(request, reader)
            if last_event_id and (earlier is not None or not _asks_something(request, reader)):
                return _follow(reader, ids, Cursor.parse(last_event_id))
            if earlier is not None and (clients_message(request, reader) or not has_seen_run(request, reader, earlier)):
                return _replay(reader, ids, earlier)
            message = await _take_in(request, session, len(reader.entries), may_approve)
            prompt, prompt_id = (prompt_parts(message), message.id) if message else (None, None)
            start = len(session.entries)
            handle = await agent.astart(prompt, **options | {"session": session, "prompt_id": prompt_id})
            watch(run := LocalRun(handle, session, start))
    except (SessionBusy, DuplicatePrompt):
        if not _asks_something(request, reader) or (earlier := await _delivered_meanwhile(request, reader)) is None:
            raise
        return _replay(reader, ids, earlier)
    encoder = Encoder(session, ids, Cursor(start))
    if not message:  # A prompt brings the history with it, once it is stored.
        encoder.snapshot(start)
    return from_handle(run, encoder)


def _asks_something(request: RunInput, session: Session) -> bool:
    return bool(clients_message(request, session) or request.resume)


async def _take_in(request: RunInput, session: Session, known: int, may_approve: bool) -> Message | None:
    """Check the request and store its answers. Returns its message, if that is new.

    Args:
        known: How many entries the session had when the request was found to be new.
    """
    if await session.arefresh():
        raise SessionBusy(f"Session {session.id} has a run going on.")
    message = clients_message(request, session)
    if message and stored_at(message, session) is not None:
        message = None
    if message:  # An empty prompt or a broken image is refused before any answer is stored.
        prompt_of(prompt_parts(message), message.id)
    decisions = new_decisions(session, request.resume or [], may_approve)
    if len(session.entries) > known and _asks_something(request, session) and not (message or decisions):
        raise SessionBusy(f"Session {session.id} has changed since the request came.")
    if message and open_questions(session) and not decisions:
        raise ConfigError("A call waits for approval. Answer its interrupt in resume, or cancel it there.")
    if not (message or session.messages):
        raise ConfigError("The last message must be the user's, since the session has nothing to go on with.")
    await store_decisions(session, decisions)
    return message


async def follow(session: Session, *, last_event_id: str | None = None) -> AsyncGenerator[bytes, None]:
    """The session's history, or what came after `last_event_id`, and then the rest of its run in any process."""
    ids = {"threadId": session.id, "runId": secrets.token_hex(8)}
    cursor = Cursor.parse(last_event_id) if last_event_id else None
    await (reader := _reader_of(session)).arefresh()
    return _follow(reader, ids, cursor)


def _reader_of(session: Session) -> Session:
    """Another object for the session, since a run may be writing through the caller's."""
    return session.as_of(len(session.entries))


def _follow(
    reader: Session, ids: Json, cursor: Cursor | None, history_to: int | None = None
) -> AsyncGenerator[bytes, None]:
    run = local_run(reader)
    encoder = Encoder(run.session if run else reader, ids, cursor)
    if history_to is not None:
        encoder.snapshot(history_to)
    return from_handle(run, encoder) if run else from_journal(reader, encoder)


def _replay(reader: Session, ids: Json, start: int) -> AsyncGenerator[bytes, None]:
    """The events of the run that the prompt or the answer at `start` began."""
    if all(position != start for position, _ in current_entries(reader)):
        return _follow(reader, ids, None)  # What was undone or wiped is not shown again.
    history_to = None if isinstance(reader.entries[start], Prompt) else start
    if (end := end_of_run(reader, start)) is None:
        return _follow(reader, ids, Cursor(start), history_to)
    then = reader.as_of(end)

    async def events() -> AsyncGenerator[bytes, None]:
        encoder = Encoder(then, ids, Cursor(start))
        if history_to is not None:
            encoder.snapshot(history_to)
        encoder.finish(ending_of(then))
        yield encoder.take()

    return events()


async def _delivered_meanwhile(request: RunInput, reader: Session) -> int | None:
    """Whoever took the session first may be another delivery of this request, which has yet to store it."""
    deadline = time.monotonic() + RIVAL_SECONDS
    while time.monotonic() < deadline:
        await reader.arefresh()
        if (earlier := await delivered_at(request, reader)) is not None:
            return earlier
        # A message that came with answers is stored only once their calls have ended.
        is_answered = request.resume and answered_at(reader, request.resume) is not None
        if is_answered and open_calls(reader) and await reader.arefresh():
            deadline = time.monotonic() + RIVAL_SECONDS
        await asyncio.sleep(0.05)
    return None
