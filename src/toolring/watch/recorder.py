"""Turn the requests of another program into stored sessions."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from .._util import jsontext
from .._util.threads import in_thread
from ..billing.bill import CacheMiss
from ..entries import SUPPLIED, Entry, Forked, RequestSeen, Spent, Stopped
from ..errors import SessionBusy
from ..messages import Message, Price, Prompt, Reply, Text
from ..stores import Store
from ..transcripts.recording import Past, Recording
from ..transcripts.steps import Pen
from ..wires.openai_responses.decode import conversation_id
from .differences import Head, first_difference
from .edits import rewrite
from .exchange import Exchange
from .index import Index, Point, Thread
from .joining import History, quote_of, start_of
from .requests import Asked, form_at, read_request
from .responses import Answer, read_response
from .steps import as_seen, call_ids, digest, steps_of

STOPS = {"complete": Stopped("done"), "cut_off": Stopped("cut_off"), "refused": Stopped("refused")}
UNRECORDED_TITLE = "Requests that passed, but could not be recorded"


@dataclass(frozen=True)
class Recorded:
    session_id: str
    is_new: bool  # This request began the session, or branched off into it.
    reply: Reply | None
    miss: str | None  # Where the request first differed from the one before. None: it only grew.
    problem: str | None  # Why there is no reply.
    cache_miss: CacheMiss | None  # It is left out if the request before had the same.


class Recorder:
    """Keeps no journal in memory. It appends to the store, and reads a session back only if its past has changed."""

    def __init__(self, store: Store, prices: Mapping[str | None, Price] | None = None) -> None:
        """`prices` are the user's own, by the model's name. The one under None is for every other model."""
        self._recording = Recording(store)
        self._prices = prices or {}
        self._index = Index()
        self._order = asyncio.Lock()  # A request can be joined only after the one that it follows.
        self._unrecorded: Thread | None = None  # The session that stands for the requests that could not be recorded.

    async def note_unrecorded(self, count: int) -> None:
        """Store requests of unknown cost, so that no total over the store reads as definite without them."""
        async with self._order:
            for _ in range(2):
                thread = self._unrecorded = self._unrecorded or Thread(secrets.token_hex(6))
                entries: list[Entry] = [] if thread.length else [Prompt((Text(UNRECORDED_TITLE),)), RequestSeen()]
                entries += [_unknown_request()] * count
                try:
                    await self._recording.append(thread.id, thread.length, entries)
                except SessionBusy:  # Someone has gone on with the session, or deleted it.
                    self._unrecorded = None
                else:
                    thread.length += len(entries)
                    return

    async def record(self, exchange: Exchange) -> Recorded | None:
        """None: it was not a request for a model's reply."""
        if not (found := form_at(exchange.path)):
            return None
        async with self._order:
            if not (asked := await in_thread(lambda: _read(*found, exchange))):
                return None
            await self._resolve_references(asked)
            point = self._index.named(asked.follows) if asked.follows else None
            kept = (await self._recording.read(point.thread.id, point.length)).messages if point else []
            names = (f"{asked.form.wire}:{asked.model}", asked.model, None)
            price = next((self._prices[name] for name in names if name in self._prices), None)
            history, answer = await in_thread(lambda: _decode(asked, exchange, kept, price))
            if asked.follows:
                start = point.thread if point and point.is_tip else point
            else:
                start = start_of(self._index, history, Head.of(asked))
            try:
                return await self._write(start, asked, history, answer)
            except SessionBusy:
                # Someone has gone on with the session, or deleted it. The program's conversation moves to a new one.
                return await self._write(start.tip if isinstance(start, Thread) else None, asked, history, answer)

    async def _resolve_references(self, asked: Asked) -> None:
        """Fill in the replies that the request names by the ids of their items."""
        journals: dict[str, list[Entry]] = {}
        for _, group in groupby(asked.items, lambda item: item.speaker):
            items = list(group)
            points = (self._index.named(item.reference) for item in items if item.reference)
            if point := next(filter(None, points), None):
                if point.thread.id not in journals:
                    journals[point.thread.id] = (await self._recording.read(point.thread.id)).entries
                entries = reversed(journals[point.thread.id][: point.length])
                if reply := next((entry for entry in entries if isinstance(entry, Reply)), None):
                    for item in items:
                        item.parts = as_seen(reply.parts, item.record) if item is items[0] else []

    async def _write(self, start: Thread | Point | None, asked: Asked, history: History, answer: Answer) -> Recorded:
        head, entries = Head.of(asked), list[Entry]()
        before: Past | None = None
        if isinstance(start, Thread):
            thread = start
            if not _only_grows(thread, history) or thread.setup != (head.tools, head.system):
                before = await self._recording.read_from(thread.id, self._index.checkpoint(thread.id))
                if before.length != thread.length:
                    raise SessionBusy(f"Session {thread.id} was changed by another writer.")
        elif start and (past := await self._recording.read(start.thread.id, start.length)).entries:
            entries, before, thread = [*past.entries, Forked(start.thread.id)], past, _branch(start, past)
        else:
            thread = Thread(secrets.token_hex(6))
        is_new, copied = thread.length == 0, len(entries)
        # The thread changes only once the store has taken the entries.
        pen = Pen(set(thread.pen.used_ids), thread.pen.open)
        # A refused request is stored only as far as it adds to the conversation, since the program will mend it.
        is_taken = bool(answer.reply or not thread.tip)
        has_messages = is_taken or (_only_grows(thread, history) and history.is_paired)
        if is_taken and thread.setup != (head.tools, head.system):
            entries.append(asked.setup)
        if has_messages and before and not _only_grows(thread, history):
            entries += rewrite(pen, before.messages, history.messages)
        elif has_messages:
            entries += [entry for message in history.messages[len(thread.digests) :] for entry in pen.write(message)]
        if self._unrecorded and thread.tip and any(map(_is_supplied, entries[copied:])):
            entries.append(_unknown_request())  # A reply that we did not see may have come from such a request.
        seen = RequestSeen(None, "", asked.has_marks)
        if reply := answer.reply:
            if thread.tip:
                seen = first_difference(thread.tip.head, thread.blocks, before, asked, history.messages)
            entries += [seen, *pen.write(reply)]
            entries += [STOPS[reply.finish]] if reply.finish in STOPS and not reply.calls else []
        elif is_new:  # This entry is what shows a session to be another program's, even one with no reply yet.
            entries.append(RequestSeen())
        entries += filter(None, (answer.spent, answer.failed))
        await self._recording.append(thread.id, thread.length, entries)

        thread.length, thread.pen = thread.length + len(entries), pen
        thread.setup = (head.tools, head.system) if is_taken else thread.setup
        thread.digests = list(history.digests) if has_messages else thread.digests
        if before and not copied:  # A program that edits its history may well do so in each request.
            self._index.set_checkpoint(thread.id, before.checkpoint)
        miss = thread.misses.after(entries)
        miss = thread.misses.if_new(miss) if reply else None
        if copied and thread.tip:  # A branch whose request fails is found again where it began.
            self._index_start(thread.tip, history)
        self._advance(thread, asked, history, answer)
        problem = answer.failed.message if answer.failed else None
        return Recorded(thread.id, is_new, reply, seen.place or None, problem, miss)

    def _index_start(self, point: Point, history: History) -> None:
        for at, message in enumerate(history.messages):
            if isinstance(message, Reply) and history.digests[at] == point.reply:
                self._index.add(point, history.keys(at, message)[:1])

    def _advance(self, thread: Thread, asked: Asked, history: History, answer: Answer) -> None:
        reply = answer.reply
        thread.is_answered = bool(reply and (reply.calls or reply.text.strip()))
        if reply:
            thread.quote = quote_of(reply) if thread.tip else ""  # A first reply has nothing to summarise.
            thread.last_prompt = history.last_prompt
            thread.digests.append(digest(reply))
            thread.blocks = [] if asked.follows else [block for _, block in asked.blocks]
            thread.tip = Point(thread, thread.length, digest(reply), Head.of(asked), len(thread.blocks))
            names = {*answer.ids, str(kept)} if (kept := conversation_id(asked.body)) else answer.ids
            self._index.add(thread.tip, [*history.keys(len(history.messages), reply), *names])
        self._index.remember(thread, history.prefixes[-1])


def _unknown_request() -> Spent:
    return Spent("unrecorded", "unknown", None)


def _is_supplied(entry: Entry) -> bool:
    return isinstance(entry, Reply) and entry.source == SUPPLIED


def _decode(asked: Asked, exchange: Exchange, kept: Sequence[Message], price: Price | None) -> tuple[History, Answer]:
    steps = steps_of(asked, kept)
    return History(steps.messages, not steps.breaks), read_response(asked, exchange, steps, bool(kept), price)


def _read(form: str, model: str, exchange: Exchange) -> Asked | None:
    try:
        body = jsontext.loads(exchange.masked(exchange.request))
    except ValueError:
        return None
    return read_request(form, model, body, exchange.host)


def _only_grows(thread: Thread, history: History) -> bool:
    return history.digests[: len(thread.digests)] == thread.digests


def _branch(point: Point, past: Past) -> Thread:
    used_ids = {id for entry in past.entries if isinstance(entry, Reply) for id in call_ids(entry)}
    thread = Thread(
        secrets.token_hex(6),
        pen=Pen(used_ids, past.open_calls),
        digests=list(map(digest, past.messages)),
        setup=(point.head.tools, point.head.system),
        blocks=point.thread.blocks[: point.blocks],
    )
    thread.tip = replace(point, thread=thread)
    return thread
