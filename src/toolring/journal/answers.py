"""Results that come from outside, for calls that were deferred.

An answer goes into the journal if the session is free, and otherwise into the inbox, from which the run takes it. A
second claim, on the session's answers, puts those who answer in a row. A run takes that claim too when it ends, so no
answer can arrive between its last look at the inbox and its end.
"""

import contextlib
import json
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from .._util.claims import when_free
from ..entries import Answered
from ..errors import ConfigError, SessionBusy
from ..messages import Part
from . import format
from .decisions import which_do
from .inbox import inbox_of, is_running
from .journal import Journal
from .masking import without_keys
from .stores.base import InboxMessage, busy

PATIENCE_SECONDS = 30  # Longer than a dead writer's claim lasts.
MOST_TRIES = 20


async def answer(journal: Journal, call_id: str, parts: tuple[Part, ...], is_error: bool) -> None:
    entry = Answered(call_id, parts, is_error, time.time())
    if (inbox := inbox_of(journal)) is None:
        await _write(journal, entry)
        return
    async with answering(journal):
        # The inbox is read first, so that an answer which a run takes meanwhile is in the journal.
        if any(one.call_id == call_id for one in _read(await _unread(journal))):
            raise _has_an_answer(call_id)
        # Only a run reads the inbox, so a brief writer that takes the session first, such as `approve`, is waited out.
        for _ in range(MOST_TRIES):
            if await is_running(journal):
                break
            with contextlib.suppress(SessionBusy):
                await _write(journal, entry)
                return
        _require_open(journal, call_id)
        await inbox.post(journal.id, "answer", format.as_text(without_keys(entry)))


async def _write(journal: Journal, entry: Answered) -> None:
    async with journal.writing():
        _require_open(journal, entry.call_id)
        waiting = journal.conversation.calls.shared.waiting
        await journal.append(replace(entry, others_wait=len(waiting) > (entry.call_id in waiting)))


def _require_open(journal: Journal, call_id: str) -> None:
    calls = journal.conversation.calls
    if (state := calls.shared.find(call_id)) and state.takes_an_answer:
        return
    if any(isinstance(earlier, Answered) and earlier.call_id == call_id for earlier in journal.entries):
        raise _has_an_answer(call_id)
    raise ConfigError(f"{call_id!r} does not wait for a result. {which_do(calls, 'result')}")


def _has_an_answer(call_id: str) -> ConfigError:
    return ConfigError(f"The call {call_id!r} already has an answer.")


@contextlib.asynccontextmanager
async def answering(journal: Journal) -> AsyncIterator[None]:
    """Hold the claim on the session's answers. No session has its name, since an id is printable."""
    name = f"{journal.id}\nanswers"
    async with contextlib.AsyncExitStack() as held:
        try:
            await when_free(
                lambda: held.enter_async_context(journal.store.claim(name)), patience=PATIENCE_SECONDS, pause=0.01
            )
        except SessionBusy:
            raise busy(journal.id) from None
        yield


async def deliver_answers(journal: Journal) -> bool:
    """Move the answers in the inbox to the journal, and return whether a call got one."""
    if not ((inbox := inbox_of(journal)) and (messages := await _unread(journal))):
        return False
    shared = journal.conversation.calls.shared
    # An answer is dropped if its tool went on to return a result of its own.
    new = [one for one in _read(messages) if (state := shared.find(one.call_id)) and state.takes_an_answer]
    if new:
        await journal.append(*new)
    await inbox.discard(messages)
    return bool(new)


async def _unread(journal: Journal) -> list[InboxMessage]:
    inbox = inbox_of(journal)
    return [message for message in await inbox.read_inbox(journal.id) if message.kind == "answer"] if inbox else []


def _read(messages: Sequence[InboxMessage]) -> list[Answered]:
    entries = (format.from_fields(json.loads(message.text), "The inbox") for message in messages)
    return [entry for entry in entries if isinstance(entry, Answered)]
