"""Follows a session's run: delta by delta if it was started here, and through the journal if it is elsewhere."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..entries import Entry, Failed
from ..entries.shown import is_held
from ..errors import SessionError, ToolringError
from ..events import Retrying, TextDelta, ThinkingDelta
from ..handle import Handle
from ..result import Result
from ..session import Session
from .encoder import Encoder
from .endings import Ending, ending_of, failure_ending

log = logging.getLogger("toolring")

KEEP_ALIVE_SECONDS = 15.0  # Proxies close a connection that stays silent.
KEEP_ALIVE = b": keep-alive\n\n"


@dataclass(frozen=True)
class LocalRun:
    handle: Handle
    session: Session
    start: int  # None of its entries lies before this position.


_local_runs: dict[tuple[int, str], LocalRun] = {}
_watchers: set[asyncio.Task[None]] = set()  # The event loop keeps only weak references to tasks.


def _key(session: Session) -> tuple[int, str]:
    return id(session.store), session.id


def local_run(session: Session) -> LocalRun | None:
    return _local_runs.get(_key(session))


def watch(run: LocalRun) -> None:
    """Offer a run to later followers until it ends. Its error is logged, since no client is told what it was."""

    async def until_ended() -> None:
        try:
            await run.handle.aresult()
        except Exception as error:
            log.error("The run in session %s failed. %s", run.session.id, _told(run, error))
        finally:
            if local_run(run.session) is run:
                del _local_runs[_key(run.session)]

    _local_runs[_key(run.session)] = run
    _watchers.add(watcher := asyncio.create_task(until_ended()))
    watcher.add_done_callback(_watchers.discard)


def _told(run: LocalRun, error: Exception) -> str:
    """The journal's words, in which keys are masked. It has none if the store failed, or the run never began."""
    stored = (entry.message for entry in run.session.entries[run.start :] if isinstance(entry, Failed))
    return next(stored, str(error) if isinstance(error, ToolringError) else type(error).__name__)


async def from_handle(run: LocalRun, encoder: Encoder) -> AsyncGenerator[bytes, None]:
    with run.handle.client_waiting():
        async with contextlib.aclosing(_chunks(encoder, partial(_encode_events, run))) as chunks:
            async for chunk in chunks:
                yield chunk


def from_journal(session: Session, encoder: Encoder) -> AsyncGenerator[bytes, None]:
    return _chunks(encoder, partial(_encode_entries, session))


async def _chunks(
    encoder: Encoder, encode: Callable[[Encoder, asyncio.Event], Coroutine[Any, Any, Ending]]
) -> AsyncGenerator[bytes, None]:
    """`encode` feeds the encoder, and sets the event whenever it has."""
    news = asyncio.Event()
    encoding = asyncio.create_task(encode(encoder, news))
    encoding.add_done_callback(lambda _: news.set())
    try:
        yield encoder.take()
        while not encoding.done():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    await news.wait()
            was_silent = not news.is_set()
            news.clear()
            if chunk := KEEP_ALIVE if was_silent else encoder.take():
                yield chunk
        encoder.finish(encoding.result())
        yield encoder.take()
    finally:
        encoding.cancel()


async def _encode_events(run: LocalRun, encoder: Encoder, news: asyncio.Event) -> Ending:
    """Encode the run's events as they come, and return its ending."""
    position = run.start
    async with contextlib.aclosing(run.handle.astream()) as events:
        while True:
            try:
                event = await anext(events)
            except Exception as error:  # The run's own, which `watch` logs.
                return failure_ending(type(error).__name__)
            if isinstance(event, Result):
                return "waiting" if event.stop == "waiting" else ending_of(run.session)
            entries = run.session.entries
            if isinstance(event, TextDelta):
                # A held reply's text belongs to the entry that accepts it, and is sent with that.
                if not (position < len(entries) and is_held(entries[position])):
                    encoder.delta(position, "assistant", event.text)
            elif isinstance(event, ThinkingDelta):
                encoder.delta(position, "reasoning", event.thinking)
            elif isinstance(event, Retrying):
                encoder.retrying(position)
            elif isinstance(event, Entry):
                position = next(at for at in range(position, len(entries)) if _stands_for(event, entries[at])) + 1
                encoder.entries(position)
            else:
                continue
            news.set()


def _stands_for(event: Entry, entry: Entry) -> bool:
    """A held entry's event is a copy."""
    return event is entry or (is_held(event) and is_held(entry))


async def _encode_entries(session: Session, encoder: Encoder, news: asyncio.Event) -> Ending:
    """Encode the entries as any process stores them, and return the run's ending."""
    encoder.entries(len(session.entries))
    news.set()
    try:
        async for _ in session.afollow(len(session.entries)):
            encoder.entries(len(session.entries))
            news.set()
    except SessionError as error:
        log.error("Session %s could not be followed. %s", session.id, error)
        return "failed"
    return ending_of(session)
