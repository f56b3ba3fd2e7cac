"""Reach a session's run from any process: stop it, or give it more text.

The sender leaves a message in the store. The run reads its messages before each request, and is told of a cancel in
between by one poller that all runs of an event loop share.
"""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

from .._util.jsontext import clean
from .._util.keys import mask_own_keys
from ..entries import (
    Answered,
    Decided,
    Entry,
    Failed,
    Forked,
    Redone,
    Remembered,
    Steered,
    Stopped,
    Submitted,
    Undone,
    Wiped,
)
from ..errors import ConfigError, SessionBusy, SessionError
from ..messages import Prompt, Text
from .journal import Journal
from .stores.base import Inbox, InboxMessage

log = logging.getLogger("toolring")

POLL_SECONDS = 0.2
SETTLING_SECONDS = 1  # How long a writer may hold its claim after its last entry.
BETWEEN_RUNS = Stopped | Failed | Decided | Answered | Undone | Redone | Wiped | Remembered | Forked
LONGEST_TEXT = 1_000_000  # Characters.


def inbox_of(journal: Journal) -> Inbox | None:
    # Not isinstance, which is slow for a protocol, and this is asked at every step.
    return journal.store if hasattr(journal.store, "read_inbox") else None  # type: ignore[return-value]


async def is_running(journal: Journal) -> bool:
    """Whether a run holds the session, or has been handed to workers and has not ended."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while journal.interrupt is None:
        claimed = await _is_claimed(journal)
        if journal.writer is None:
            await journal.catch_up()
        if _is_submitted(journal) or not claimed:
            return _is_submitted(journal)
        # The holder is then a run that is letting go, a brief writer such as `approve`, or a run that has just begun.
        if not (journal.entries and isinstance(journal.entries[-1], BETWEEN_RUNS)) or time.monotonic() > deadline:
            break
        await asyncio.sleep(0.02)
    return True


async def _is_claimed(journal: Journal) -> bool:
    if inbox := inbox_of(journal):
        return await inbox.is_claimed(journal.id)
    try:
        async with journal.store.claim(journal.id):
            return False
    except SessionBusy:
        return True


def _is_submitted(journal: Journal) -> bool:
    marks = Submitted | Stopped | Failed | Forked | Undone | Wiped
    return isinstance(next((e for e in reversed(journal.entries) if isinstance(e, marks)), None), Submitted)


def _required_inbox(journal: Journal) -> Inbox:
    if inbox := inbox_of(journal):
        return inbox
    raise SessionError(f"The store of session {journal.id} has no inbox, so its runs cannot be reached from outside.")


async def cancel(journal: Journal) -> bool:
    if not await is_running(journal):
        return False
    if interrupt := journal.interrupt:
        interrupt()
    elif inbox_of(journal) is None:
        if journal.writer is None:  # Otherwise it is this object's own run, which is ending anyway.
            log.warning("Session %s was not cancelled: its store has no inbox through which to reach it.", journal.id)
        return False
    else:  # The message says how long the journal was, which tells the run that it is for from those before and after.
        await _required_inbox(journal).post(journal.id, "cancel", str(len(journal.entries)))
    return True


async def send(journal: Journal, text: str) -> bool:
    if not isinstance(text, str) or not text.strip() or len(text) > LONGEST_TEXT:
        raise ConfigError(f"send takes 1 to {LONGEST_TEXT:,} characters of text, not {text!r:.80}.")
    await _required_inbox(journal).post(journal.id, "text", mask_own_keys(clean(text)))
    return await is_running(journal)


def _stops(message: InboxMessage, since: int) -> bool:
    """Whether the message cancels a run that began when its journal had `since` entries."""
    return message.kind == "cancel" and int(message.text) >= since


async def _messages(journal: Journal) -> list[InboxMessage]:
    return await inbox.read_inbox(journal.id) if (inbox := inbox_of(journal)) else []


def _mark(message: InboxMessage) -> str:
    return f"{message.number}@{message.at!r}"


def _unread(messages: Sequence[InboxMessage], entries: Sequence[Entry]) -> dict[str, str]:
    """The texts, by the mark that each gets in the journal."""
    # A crash may come between the append and the discard, so the journal says which messages it already has.
    delivered = {entry.inbox_id for entry in entries if isinstance(entry, Steered)}
    texts = {_mark(message): message.text for message in messages if message.kind == "text"}
    return {mark: text for mark, text in texts.items() if mark not in delivered}


async def unread_text(journal: Journal) -> list[str]:
    messages = await _messages(journal)
    return list(_unread(messages, journal.entries).values()) if messages else []


async def unsend(journal: Journal, text: str) -> bool:
    messages = await _messages(journal)
    unread = _unread(messages, journal.entries)
    if not (latest := [message for message in messages if unread.get(_mark(message)) == text][-1:]):
        return False
    known = len(journal.entries)
    await _required_inbox(journal).discard(latest)
    # A run may have taken the text meanwhile.
    return bool(_unread(latest, [*journal.entries, *await journal.store.read(journal.id, known)]))


async def drop_unread_text(journal: Journal) -> None:
    """For a writer that removes the conversation to which the text was sent."""
    if texts := [message for message in await _messages(journal) if message.kind == "text"]:
        await _required_inbox(journal).discard(texts)


async def copy_session(source: Journal, target: Journal, *after: Entry) -> None:
    """Begin `target` with the stored entries of `source` and then `after`, and give it the unread text too."""
    messages = await _messages(source)  # First, so that text which a run takes meanwhile is among the entries.
    entries = await source.store.read(source.id)
    unread, answers = _unread(messages, entries), [message for message in messages if message.kind == "answer"]
    if (unread or answers) and inbox_of(target) is None:
        what = "text" if unread else "answers"
        raise SessionError(f"Session {source.id} was not copied: that store has no inbox for its unread {what}.")
    await target.begin([*entries, *after])
    for text in unread.values():
        await _required_inbox(target).post(target.id, "text", text)
    for answer in answers:
        await _required_inbox(target).post(target.id, "answer", answer.text)


@contextlib.asynccontextmanager
async def claim_for_new_run(journal: Journal) -> AsyncIterator[None]:
    """Hold the session. A cancel from before that was for an earlier run, which may have died without reading it."""
    earlier = [message for message in await _messages(journal) if message.kind == "cancel"]
    async with journal.writing():
        if earlier:
            sent_at = max(int(message.text) for message in earlier)
            endings = Stopped | Failed | Undone | Wiped
            if journal.entries and not any(isinstance(e, endings) for e in journal.entries[max(sent_at - 1, 0) :]):
                await journal.append(Stopped("cancelled"))
            await _required_inbox(journal).discard(earlier)
        yield


async def is_cancelled(journal: Journal, since: int) -> bool:
    return any(_stops(message, since) for message in await _messages(journal))


async def deliver(journal: Journal, since: int) -> bool:
    """Move the waiting texts into the conversation, each once. Returns whether the run was cancelled instead."""
    if not ((inbox := inbox_of(journal)) and (messages := await inbox.read_inbox(journal.id))):
        return False
    messages = [message for message in messages if message.kind != "answer"]  # answers.py takes those.
    if cancelled := any(_stops(message, since) for message in messages):
        messages = [message for message in messages if message.kind == "cancel"]  # The texts are kept for the next run.
    if new := [Steered(Prompt((Text(text),)), mark) for mark, text in _unread(messages, journal.entries).items()]:
        await journal.append(*new)
    await inbox.discard(messages)
    return cancelled


class _Poller:
    """Looks for cancels on behalf of all runs that one event loop has on one store."""

    def __init__(self, inbox: Inbox) -> None:
        self.runs: dict[str, tuple[int, Callable[[], object]]] = {}  # By session: where it began, and how to stop it.
        self.task = asyncio.create_task(self._poll(inbox), context=contextvars.Context())

    async def _poll(self, inbox: Inbox) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with contextlib.suppress(SessionError):  # The run's own next append says what is wrong.
                for message in await inbox.cancels():
                    if (run := self.runs.get(message.session)) and _stops(message, run[0]):
                        run[1]()


_pollers: dict[tuple[int, asyncio.AbstractEventLoop], _Poller] = {}


@contextlib.contextmanager
def watching_for_cancel(journal: Journal, since: int | None, interrupt: Callable[[], object]) -> Iterator[None]:
    if since is None or (inbox := inbox_of(journal)) is None:
        yield
        return
    key = id(inbox), asyncio.get_running_loop()
    poller = _pollers[key] = _pollers.get(key) or _Poller(inbox)
    poller.runs[journal.id] = since, interrupt
    try:
        yield
    finally:
        del poller.runs[journal.id]
        if not poller.runs:
            _pollers.pop(key).task.cancel()
