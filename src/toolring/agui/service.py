"""The two requests of a chat page. Each raises what is wrong with it first, and only then returns a stream."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from .._util.jsontext import Json
from ..agent import Agent
from ..entries import Failed, Stopped
from ..errors import ConfigError, DuplicatePrompt, SessionBusy
from ..messages import Prompt
from ..run_arguments import RunArguments
from ..session import Session
from ..tools.tool import Tool
from .client_tools import Answer, has_results, new_results, offered_tools
from .cursor import Cursor
from .encoder import Encoder
from .endings import OUTCOMES, ending_of
from .following import LocalRun, from_handle, from_journal, local_run, watch
from .history import current_entries
from .interrupts import new_answers, open_interrupts, store_answers
from .prompts import Asked, asked_in, before_taking_back, effects_since, taken_back
from .repeats import asks_to_go_on, delivered_at, delivered_meanwhile, end_of_run, one_at_a_time
from .request import Body, RunInput, read_input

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
    client_tools: bool = False,
    may_approve: bool = True,
    by: str | None = None,
    max_steps: int | None = None,
    max_cost: float | None = None,
) -> AsyncGenerator[bytes, None]:
    """Start the run that an AG-UI request asks for, and return its events. It goes on if they are not read.

    A message or an answer that was delivered before starts nothing, and gets the events of the run that it started.

    Args:
        body: The request's JSON. Only its last message, if that is the user's, and its answers are believed.
        last_event_id: The Last-Event-ID header. It is ignored if the request has a new message or answer.
        client_tools: Offer the request's `tools` to the model, and take a `tool` message as such a call's result.
            The client then writes descriptions that the model reads.
        may_approve: False if this user may only refuse calls, and neither approve nor edit them.
        by: Who the user is, for `Session.decisions`.

    Raises:
        ConfigError: The request is malformed, or does not fit the session. Answer 400.
        SessionBusy: The session has a run going on. Answer 409.
        LoginRequired: The agent's tools had to be listed first, and an MCP server wants this user's login.
    """
    options = RunArguments[Any](session=session, context=context, max_steps=max_steps, max_cost=max_cost)
    post = _Post(agent, read_input(body), session, options, last_event_id, client_tools, may_approve, by)
    # Some servers cancel the handler of a client that leaves. An approval that is stored must still get its run.
    return await asyncio.shield(post.respond())


@dataclass
class _Post:
    """One delivery of a request."""

    agent: Agent
    request: RunInput
    session: Session
    options: RunArguments[Any]
    last_event_id: str | None
    client_tools: bool
    may_approve: bool
    by: str | None

    def __post_init__(self) -> None:
        self._ids = {"threadId": self.request.thread_id, "runId": self.request.run_id}
        self._reader = _reader_of(self.session)
        self._own_tools: list[Tool] | None = None
        self._has_answers = bool(self.request.resume) or (self.client_tools and has_results(self.request))

    async def respond(self) -> AsyncGenerator[bytes, None]:
        request, reader = self.request, self._reader
        await reader.arefresh()
        asked = asked_in(request, reader)
        if asked and self._only_reconnects(asked):
            asked = None
        writes_first = self._has_answers or (asked and asked.replaces is not None)
        try:
            async with one_at_a_time(self.session) if writes_first else contextlib.nullcontext():
                if writes_first:
                    await reader.arefresh()
                return await self._again(asked) or await self._start(asked)
        except (SessionBusy, DuplicatePrompt):
            if not (asked or self._has_answers) or (at := await delivered_meanwhile(request, asked, reader)) is None:
                raise
            return _replay(reader, self._ids, at)

    def _only_reconnects(self, asked: Asked) -> bool:
        """A history also ends with a prompt from us if the stream broke off before the reply."""
        if not (self.last_event_id and asked.is_unchanged):
            return False
        entries = self._reader.entries
        return Cursor.parse(self.last_event_id).position < len(entries) or not isinstance(entries[-1], Stopped | Failed)

    async def _again(self, asked: Asked | None) -> AsyncGenerator[bytes, None] | None:
        """The stream for a reconnect, or for a request that was delivered before. None: it has a run to start."""
        request, reader = self.request, self._reader
        if await self._new_results(reader):
            return None
        earlier = await delivered_at(request, asked, reader)
        if self.last_event_id and (earlier is not None or not (asked or request.resume)):
            return _follow(reader, self._ids, Cursor.parse(self.last_event_id))
        if earlier is not None and (asked or not await asks_to_go_on(request, reader, earlier)):
            return _replay(reader, self._ids, earlier)
        return None

    async def _start(self, asked: Asked | None) -> AsyncGenerator[bytes, None]:
        agent, session = self.agent, self.session
        if await session.arefresh():
            raise SessionBusy(f"Session {session.id} has a run going on.")
        if asked and asked.stored_at(session) is not None:
            if not self._has_answers:
                raise DuplicatePrompt(f"Session {session.id} already has the prompt {asked.id!r}.")
            asked = None  # Only its answers are new.
        if self.client_tools and self.request.tools:
            agent = agent.add_tools(offered_tools(self.request, {tool.name for tool in await self._tools()}))
        if asked and asked.replaces is not None:
            whole = before_taking_back(session, asked.replaces)
            if effects := effects_since(whole, asked.replaces, await self._tools()):
                if not (asked.is_unchanged and _was_cut_short(session, asked)):
                    return _refusal(self._reader, self._ids, effects)
                asked = None  # The turn goes on from where it stopped, which repeats nothing.
        replaces = asked.replaces if asked else None
        if replaces is None:
            await self._take_answers(asked)
        async with taken_back(session, replaces):
            start = len(session.entries)
            prompt, prompt_id = (asked.parts, asked.id) if asked else (None, None)
            handle = await agent.astart(prompt, **self.options | {"prompt_id": prompt_id})
        watch(run := LocalRun(handle, session, start))
        encoder = Encoder(session, self._ids, Cursor(start))
        if not asked:  # A prompt brings the history with it, once it is stored.
            encoder.snapshot(start)
        return from_handle(run, encoder)

    async def _take_answers(self, asked: Asked | None) -> None:
        """Check them all, and then store those that are new."""
        session, resume = self.session, self.request.resume
        answers = new_answers(session, resume or [], self.may_approve) | await self._new_results(session)
        if len(session.entries) > len(self._reader.entries) and resume and not (asked or answers):
            raise SessionBusy(f"Session {session.id} has changed since the request came.")
        if asked and (left := [call for id, call in open_interrupts(session).items() if id not in answers]):
            wanted = "approval" if left[0].kind == "approval" else "the user's answer"
            raise ConfigError(f"A call waits for {wanted}. Answer its interrupt in resume, or cancel it there.")
        if not (asked or session.messages):
            raise ConfigError("The last message must be the user's, since the session has nothing to go on with.")
        await store_answers(session, answers, self.by)

    async def _new_results(self, session: Session) -> dict[str, Answer]:
        if not (self.client_tools and session.pending and has_results(self.request)):
            return {}
        return new_results(self.request, session, {tool.name for tool in await self._tools()})

    async def _tools(self) -> list[Tool]:
        """The agent's own. They are listed only for a request that needs them, since an MCP server may be asked."""
        if self._own_tools is None:
            self._own_tools = await self.agent.alist_tools(session=self._reader, context=self.options["context"])
        return self._own_tools


def _was_cut_short(session: Session, asked: Asked) -> bool:
    """Whether the message is that of the latest turn, and an error, a limit or a crash ended it."""
    latest = max((at for at, entry in current_entries(session) if isinstance(entry, Prompt)), default=None)
    return latest == asked.replaces and ending_of(session) not in OUTCOMES


async def _refusal(reader: Session, ids: Json, effects: list[str]) -> AsyncGenerator[bytes, None]:
    """A stream and not an error, since its snapshot gives the client back the messages that it has dropped."""
    encoder = Encoder(reader, ids, None)
    happened = ", ".join(effects)
    encoder.refuse("side_effects", f"What came after that message cannot be taken back ({happened}). Send a new one.")
    yield encoder.take()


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
