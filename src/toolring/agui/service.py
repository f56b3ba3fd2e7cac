"""The two requests of a chat page. Each raises what is wrong with it first, and only then returns a stream."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Mapping
from types import MappingProxyType
from typing import Any

from .._util.jsontext import Json
from ..agent import Agent, config_of, prompt_of
from ..errors import ConfigError
from ..journal.journal import Journal
from ..messages import Attachment
from ..session import Session, journal_of
from .approvals import new_decisions
from .cursor import Cursor
from .encoder import Encoder
from .endings import ending_of
from .following import LocalRun, from_handle, from_journal, local_run, watch
from .history import message_id
from .request import Body, RunInput, prompt_parts, read_input

# The last one keeps nginx from holding the events back.
HEADERS: Mapping[str, str] = MappingProxyType(
    {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
)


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

    Args:
        body: The request's JSON. Only its last message, if that is the user's, and its `resume` are believed.
        last_event_id: The Last-Event-ID header. With one, the request is a reconnect, and starts nothing.
        may_approve: False if this user may only refuse calls.

    Raises:
        ConfigError: The request is malformed, or does not fit the session. Answer 400.
        SessionBusy: The session has a run going on. Answer 409.
    """
    request, journal = read_input(body), journal_of(session)
    ids = {"threadId": request.thread_id, "runId": request.run_id}
    if last_event_id:
        return await _follow(journal, ids, Cursor.parse(last_event_id))

    async def begin() -> LocalRun | None:
        async with journal.writing():  # So that the answers are stored for the very questions that were checked.
            prompt = _new_prompt(request, journal)
            decisions = new_decisions(journal, request.resume or [], may_approve)
            if prompt and journal.conversation.pending and not decisions:
                raise ConfigError("A call waits for approval. Answer its interrupt in resume, or cancel it there.")
            if not (prompt or journal.conversation.messages):
                raise ConfigError("The last message must be the user's, since the session has nothing to go on with.")
            if decisions:
                await journal.append(*decisions)
            elif request.resume and not prompt and ending_of(journal) not in ("unfinished", "failed"):
                return None  # These answers were sent before, and their run is over.
            start = len(journal.entries)
        handle = await agent.astart(prompt, session=session, context=context, max_steps=max_steps, max_cost=max_cost)
        keys = tuple(key for provider in config_of(agent).providers for key in provider.secrets)
        watch(run := LocalRun(handle, journal, start), keys)
        return run

    # Some servers cancel the handler of a client that leaves. An approval that is stored must still get its run.
    if (run := await asyncio.shield(begin())) is None:
        return await _follow(journal, ids, None)
    encoder = Encoder(journal, ids, Cursor(run.start))
    if not _has_new_message(request, run.start):  # A new one brings the history with it, once it is stored.
        encoder.snapshot(run.start)
    return from_handle(run, encoder)


async def follow(session: Session, *, last_event_id: str | None = None) -> AsyncGenerator[bytes, None]:
    """The session's history, or what came after `last_event_id`, and then the rest of its run in any process."""
    ids = {"threadId": session.id, "runId": secrets.token_hex(8)}
    return await _follow(journal_of(session), ids, Cursor.parse(last_event_id) if last_event_id else None)


async def _follow(journal: Journal, ids: Json, cursor: Cursor | None) -> AsyncGenerator[bytes, None]:
    if run := local_run(journal):
        return from_handle(run, Encoder(run.journal, ids, cursor))
    reader = Journal(journal.store, journal.id)  # A copy, since a run may be writing through the caller's.
    reader.take_in(journal.entries)
    await reader.catch_up()
    return from_journal(reader, Encoder(reader, ids, cursor))


def _has_new_message(request: RunInput, stored: int) -> bool:
    """A client that tries again after an error ends its history with a prompt that it got from us."""
    if not request.messages or (last := request.messages[-1]).role != "user":
        return False
    return all(last.id != message_id(position) for position in range(stored))


def _new_prompt(request: RunInput, journal: Journal) -> list[str | Attachment] | None:
    if not _has_new_message(request, len(journal.entries)):
        return None
    parts = prompt_parts(request.messages[-1])
    prompt_of(parts)  # Refuses an empty prompt or a broken image before any answer is stored.
    return parts
