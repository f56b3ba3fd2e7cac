"""Which conversation a request belongs to."""

import itertools
from collections.abc import Sequence

from ..messages import Message, Prompt, Reply
from .differences import Head
from .index import Index, Key, Point, Thread
from .steps import call_ids, digest

TELLING_LENGTH = 32  # A shorter reply, such as "Done.", could be any conversation's.
QUOTED_LENGTH = 200  # A summary is known again by so much of its middle.


class History:
    """A request's messages, with the digests by which they are looked up."""

    def __init__(self, messages: Sequence[Message], is_paired: bool) -> None:
        self.messages = messages
        self.is_paired = is_paired  # Whether the program sent one result for each call, and no other.
        self.digests = list(map(digest, messages))
        self._named = [hash((one, call_ids(message))) for one, message in zip(self.digests, messages, strict=True)]
        # The digest of the first n messages is at n.
        self.prefixes = list(itertools.accumulate(self._named, lambda past, one: hash((past, one)), initial=0))

    def keys(self, at: int, reply: Reply) -> list[Key]:
        """How a reply at this index is known, surest first: with its whole past, with the message before, or alone."""
        named = hash((digest(reply), call_ids(reply)))
        keys: list[Key] = [hash((self.prefixes[at], named)), hash((named, *self.digests[max(at - 1, 0) : at]))]
        return [*keys, named] if reply.calls or len(reply.text) >= TELLING_LENGTH else keys


def quote_of(reply: Reply) -> str:
    """The middle of a reply, since a program may cut tags or a preamble from a summary."""
    text = "" if reply.calls else "".join(reply.text.split())
    start = max(len(text) - QUOTED_LENGTH, 0) // 2
    return text[start : start + QUOTED_LENGTH] if len(text) >= TELLING_LENGTH else ""


def start_of(index: Index, history: History, head: Head) -> Thread | Point | None:
    """The thread that a request continues, the point at which it branches off, or None if it begins anew."""
    if failed := index.unanswered(history.prefixes[-1], head):
        return failed
    for at, message in reversed(list(enumerate(history.messages))):
        for key in history.keys(at, message) if isinstance(message, Reply) else ():
            if point := index.point_at(key, head):
                return point.thread if point.is_tip else _from_earlier(index, point, history, at)
        # The program may have changed the reply, or never have got it.
        if thread := index.before(history.prefixes[at], history.digests[at], isinstance(message, Reply)):
            return thread
    return index.quoted_in(_prompts(history.messages[:2]), head)  # It may begin with a summary.


def _from_earlier(index: Index, point: Point, history: History, at: int) -> Thread | Point:
    if repeated := index.latest_with(history.prefixes[-1]):  # Its new reply takes the place of the last.
        return repeated
    thread = point.thread
    has_tip = thread.tip and thread.tip.reply in history.digests[at + 1 :]
    # A summary stands before the messages that were kept. A quote after them may be a judge's, on a branch.
    return thread if has_tip or (thread.quote and thread.quote in _prompts(history.messages[:at])) else point


def _prompts(messages: Sequence[Message]) -> str:
    return "".join("".join(message.text.split()) for message in messages if isinstance(message, Prompt))
