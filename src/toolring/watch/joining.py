"""Which conversation a request belongs to. Only digests are kept in memory, and only for recent conversations."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from ..messages import Message, Prompt, Reply
from .differences import Head
from .edits import Pen
from .steps import call_ids, digest

MOST_CONVERSATIONS = 2000
MOST_DIGESTS = 500_000
TELLING_LENGTH = 32  # A shorter reply, such as "Done.", could be any conversation's.
QUOTED_LENGTH = 200  # A summary is known again by so much of its middle.


@dataclass(eq=False, slots=True)
class Thread:
    """One session, as far as it has been written."""

    id: str
    length: int = 0  # Of its journal.
    pen: Pen = field(default_factory=Pen)
    digests: list[int] = field(default_factory=list)  # Of its messages.
    setup: tuple[int, int] | None = None  # The digests of the tools and the system prompt that it has stored.
    blocks: list[int] = field(default_factory=list)  # Of its latest request that was answered.
    tip: "Point | None" = None  # The reply that it has come to.
    request: int = 0  # The digest of the whole history in its latest request.
    is_answered: bool = False  # Whether that request got a reply that a program would keep.
    quote: str = ""  # A part of that reply, if it could be a summary.
    keys: set[Hashable] = field(default_factory=set)  # Those under which its points are indexed.
    weight: int = 0


@dataclass(frozen=True, eq=False, slots=True)
class Point:
    """The place just after a reply, from which a later request may go on."""

    thread: Thread
    length: int  # Of the journal up to here.
    reply: int  # Its digest.
    head: Head  # Of the request that it answered.
    blocks: int  # How many that request had.

    @property
    def is_tip(self) -> bool:
        return self.thread.tip is self


class History:
    """A request's messages, with the digests by which they are looked up."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages
        self.digests = list(map(digest, messages))
        self._named = [hash((one, call_ids(message))) for one, message in zip(self.digests, messages, strict=True)]
        # The digest of the first n messages is at n.
        self.prefixes = list(itertools.accumulate(self._named, lambda past, one: hash((past, one)), initial=0))

    def keys(self, at: int, reply: Reply) -> list[Hashable]:
        """How a reply at this index is known, surest first: with its whole past, with the message before, or alone."""
        named = hash((digest(reply), call_ids(reply)))
        keys: list[Hashable] = [hash((self.prefixes[at], named)), hash((named, *self.digests[max(at - 1, 0) : at]))]
        return [*keys, named] if reply.calls or len(reply.text) >= TELLING_LENGTH else keys


def quote_of(reply: Reply) -> str:
    """The middle of a reply, since a program may cut tags or a preamble from a summary."""
    text = "" if reply.calls else "".join(reply.text.split())
    start = max(len(text) - QUOTED_LENGTH, 0) // 2
    return text[start : start + QUOTED_LENGTH] if len(text) >= TELLING_LENGTH else ""


class Threads:
    def __init__(self) -> None:
        self._recent: dict[Thread, None] = {}  # The one used last is at the end.
        self._points: dict[Hashable, dict[Thread, Point]] = {}
        self._by_request: dict[int, dict[Thread, None]] = {}
        self._weight = 0

    def named(self, id: str) -> Point | None:
        """The reply that the provider gave this id to."""
        return next(reversed(self._points.get(id, {}).values()), None)

    def find(self, history: History, head: Head) -> Thread | Point | None:
        """The thread that a request continues, the point at which it branches off, or None if it begins anew."""
        messages = history.messages
        repeated = list(self._by_request.get(history.prefixes[-1], ()))
        if failed := [thread for thread in repeated if not thread.is_answered]:
            return max(failed, key=lambda thread: thread.setup == (head.tools, head.system))
        for at in reversed(range(len(messages))):
            if isinstance(reply := messages[at], Reply) and (point := self._point(history, at, reply, head)):
                return point.thread if point.is_tip else self._from_earlier(point, history, at, repeated)
            for thread in self._followed(history, at):
                return thread
        return self._summarised(history, head)

    def _point(self, history: History, at: int, reply: Reply, head: Head) -> Point | None:
        for key in history.keys(at, reply):
            if points := self._points.get(key):
                return max(points.values(), key=lambda point: (point.is_tip, point.head == head))
        return None

    def _from_earlier(self, point: Point, history: History, at: int, repeated: list[Thread]) -> Thread | Point:
        if repeated:  # The same request again. Its new reply takes the place of the last.
            return repeated[-1]
        thread = point.thread
        has_tip = thread.tip and thread.tip.reply in history.digests[at + 1 :]
        # A summary stands before the messages that were kept. A quote after them may be a judge's, on a branch.
        return thread if has_tip or (thread.quote and thread.quote in _prompts(history.messages[:at])) else point

    def _followed(self, history: History, at: int) -> list[Thread]:
        """The threads whose latest request ended before this message, and whose reply was changed or never came."""
        is_reply = isinstance(history.messages[at], Reply)
        threads = [one for one in self._by_request.get(history.prefixes[at], ()) if is_reply or not one.is_answered]
        return sorted(threads, key=lambda thread: not (thread.tip and thread.tip.reply == history.digests[at]))

    def _summarised(self, history: History, head: Head) -> Thread | None:
        """The thread whose last reply is the summary that this request begins with."""
        setup = head.tools, head.system
        if threads := [thread for thread in reversed(self._recent) if thread.quote and thread.setup == setup]:
            opening = _prompts(history.messages[:2])
            return next((thread for thread in threads if thread.quote in opening), None)
        return None

    def index(self, point: Point, keys: Iterable[Hashable]) -> None:
        for key in keys:
            self._points.setdefault(key, {})[point.thread] = point
            point.thread.keys.add(key)

    def remember(self, thread: Thread, request: int) -> None:
        """Note a thread's latest request, and forget the threads that have been idle longest if there are too many."""
        self._unlist(thread)
        thread.request, thread.weight = request, len(thread.digests) + len(thread.blocks) + len(thread.keys)
        self._by_request.setdefault(request, {})[thread] = self._recent[thread] = None
        self._weight += thread.weight
        while len(self._recent) > MOST_CONVERSATIONS or (self._weight > MOST_DIGESTS and len(self._recent) > 1):
            self.forget(next(iter(self._recent)))

    def forget(self, thread: Thread) -> None:
        self._unlist(thread)
        for key in thread.keys:
            del self._points[key][thread]
            if not self._points[key]:
                del self._points[key]
        thread.keys, thread.tip = set(), None

    def _unlist(self, thread: Thread) -> None:
        if thread in self._recent:
            del self._recent[thread], self._by_request[thread.request][thread]
            if not self._by_request[thread.request]:
                del self._by_request[thread.request]
            self._weight -= thread.weight


def _prompts(messages: Sequence[Message]) -> str:
    return "".join("".join(message.text.split()) for message in messages if isinstance(message, Prompt))
