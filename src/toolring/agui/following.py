"""Follows a session's run: delta by delta if it was started here, and through the journal if it is elsewhere."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from ..entries import Entry
from ..errors import SessionError
from ..events import Retrying, TextDelta, ThinkingDelta
from ..handle import Handle, failure_of, read_by_client
from ..journal.inbox import is_running
from ..journal.journal import Journal
from ..journal.shown import is_held
from ..result import Result
from .encoder import Encoder
from .endings import Ending, ending_of

log = logging.getLogger("toolring")

POLL_SECONDS = 0.2
KEEP_ALIVE_SECONDS = 15.0  # Proxies close a connection that stays silent.
KEEP_ALIVE = b": keep-alive\n\n"


@dataclass(frozen=True)
class LocalRun:
    handle: Handle
    journal: Journal
    start: int  # None of its entries lies before this position.


_local_runs: dict[tuple[int, str], LocalRun] = {}
_watchers: set[asyncio.Task[None]] = set()  # The event loop keeps only weak references to tasks.


def _key(journal: Journal) -> tuple[int, str]:
    return id(journal.store), journal.id


def local_run(journal: Journal) -> LocalRun | None:
    return _local_runs.get(_key(journal))


def watch(run: LocalRun, secrets: tuple[str, ...]) -> None:
    """Offer a run to later followers until it ends. Its error is logged, since no client is told what it was."""

    async def until_ended() -> None:
        try:
            await run.handle.aresult()
        except Exception as error:
            log.error("The run in session %s failed. %s", run.journal.id, failure_of(error, secrets).message)
        finally:
            if local_run(run.journal) is run:
                del _local_runs[_key(run.journal)]

    _local_runs[_key(run.journal)] = run
    _watchers.add(watcher := asyncio.create_task(until_ended()))
    watcher.add_done_callback(_watchers.discard)


async def from_handle(run: LocalRun, encoder: Encoder) -> AsyncGenerator[bytes, None]:
    news = asyncio.Event()
    encoding = asyncio.create_task(_encode(run, encoder, news))
    encoding.add_done_callback(lambda _: news.set())
    try:
        with read_by_client(run.handle):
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


async def _encode(run: LocalRun, encoder: Encoder, news: asyncio.Event) -> Ending:
    """Encode the run's events as they come, and return its ending."""
    entries, position = run.journal.entries, run.start
    async with contextlib.aclosing(run.handle.astream()) as events:
        while True:
            try:
                event = await anext(events)
            except Exception:  # The run's own error, which `watch` logs.
                return "failed"
            if isinstance(event, Result):
                return ending_of(run.journal)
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


async def from_journal(journal: Journal, encoder: Encoder) -> AsyncGenerator[bytes, None]:
    yield encoder.take()
    last_sent = time.monotonic()
    try:
        while True:
            running = await is_running(journal)  # Asked first, so that the read after it has a run's last entry.
            await journal.catch_up()
            if not running:
                break
            encoder.entries(len(journal.entries))
            if (chunk := encoder.take()) or time.monotonic() - last_sent >= KEEP_ALIVE_SECONDS:
                yield chunk or KEEP_ALIVE
                last_sent = time.monotonic()
            await asyncio.sleep(POLL_SECONDS)
        encoder.finish(ending_of(journal))
    except SessionError as error:
        log.error("Session %s could not be followed. %s", journal.id, error)
        encoder.finish("failed")
    yield encoder.take()
