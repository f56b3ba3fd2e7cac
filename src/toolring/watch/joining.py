"""Which conversation a request belongs to.

Many users may get the same reply. So unless its whole past is the same too, a reply joins a request to a conversation
only if the messages before it fit that conversation, and no other. Cache marks, thinking, and text given as a string or
as blocks make no difference.

A request that goes on from a conversation's last reply is its next step, even with another model or an edited history.
One that goes on from an earlier reply is a fork, and one that repeats the last request is a retry. Replies that never
passed through the proxy, such as examples, are not billed.
"""

import itertools
from collections.abc import Sequence

from ..messages import Message, Prompt, Reply
from .differences import Head
from .index import Index, Point, Thread
from .steps import call_ids, digest

TELLING_LENGTH = 32  # A shorter reply, such as "Done.", could be any conversation's.
QUOTED_LENGTH = 200  # A summary is known again by so much of its middle.
TELLING_RUN = 4  # So many messages in a row are a conversation's own, whatever stands before them.


class History:
    """A request's messages, with the digests by which they are looked up."""

    def __init__(self, messages: Sequence[Message], is_paired: bool) -> None:
        self.messages = messages
        self.is_paired = is_paired  # Whether the program sent one result for each call, and no other.
        self.digests = list(map(digest, messages))
        self._named = [hash((one, call_ids(message))) for one, message in zip(self.digests, messages, strict=True)]
        # The digest of the first n messages is at n.
        self.prefixes = list(itertools.accumulate(self._named, lambda past, one: hash((past, one)), initial=0))

    def keys(self, at: int, reply: Reply) -> list[int]:
        """How a reply at this index is known, surest first: with its whole past, with the message before, or alone."""
        named = hash((digest(reply), call_ids(reply)))
        keys = [hash((self.prefixes[at], named)), hash((named, *self.digests[max(at - 1, 0) : at]))]
        return [*keys, named] if reply.calls or len(reply.text) >= TELLING_LENGTH else keys

    @property
    def last_prompt(self) -> str:
        return next((_prompts([one]) for one in reversed(self.messages) if isinstance(one, Prompt)), "")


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
        if isinstance(message, Reply) and (point := _point_of(index, history, at, message, head)):
            return point.thread if point.is_tip else _from_earlier(index, point, history, at)
        # The program may have changed the reply, or never have got it.
        if thread := index.before(history.prefixes[at], history.digests[at], isinstance(message, Reply)):
            return thread
    return index.quoted_in(_prompts(history.messages[:2]), head)  # It may begin with a summary.


def _point_of(index: Index, history: History, at: int, reply: Reply, head: Head) -> Point | None:
    with_whole_past, *looser = history.keys(at, reply)
    if point := index.point_at(with_whole_past, head):
        return point
    for key, is_same_step in zip(looser, (True, False), strict=False):
        fitting = [one for one in index.points_at(key, head) if _fits(one, history, at, reply, is_same_step)]
        points = [point for point in fitting if point.is_tip] or fitting
        # Between conversations that are alike word for word, no choice is wrong.
        if points and all(point.thread.digests == points[0].thread.digests for point in points):
            return points[0]
    return None


def _fits(point: Point, history: History, at: int, reply: Reply, is_same_step: bool) -> bool:
    """Whether the messages before a reply could be this point's. `is_same_step`: the last of them is known to be."""
    thread = point.thread
    if any(call.id != call.name for call in reply.calls):  # A call's id is made afresh for each reply.
        return True
    if at == 0:
        return thread.digests.count(history.digests[0]) == 1  # A reply that the thread repeats is a canned one.
    if thread.quote and thread.quote in _prompts(history.messages[:at]):
        return True
    prompts = [one for one in range(max(at + 1 - TELLING_RUN, 0), at) if isinstance(history.messages[one], Prompt)]
    is_other_prompt = at - 1 in prompts and not is_same_step
    if is_other_prompt and not (point.is_tip and _is_edit(history.messages[prompts.pop()], thread.last_prompt)):
        return False
    return all(history.digests[one] in thread.digests for one in prompts)


def _is_edit(prompt: Message, was: str) -> bool:
    """A program may add context to its latest prompt, and take that out again once it is answered."""
    now = _prompts([prompt])
    return bool(now and was) and (now in was or was in now)


def _from_earlier(index: Index, point: Point, history: History, at: int) -> Thread | Point:
    if repeated := index.latest_with(history.prefixes[-1]):  # Its new reply takes the place of the last.
        return repeated
    thread = point.thread
    if thread.tip and thread.tip.reply in history.digests[at + 1 :]:
        tip = history.digests.index(thread.tip.reply, at + 1)
        between = zip(history.messages[at:tip], history.digests[at:tip], strict=True)
        if all(one in thread.digests for message, one in between if isinstance(message, Prompt)):
            return thread
    # A summary stands before the messages that were kept. A quote after them may be a judge's, on a branch.
    return thread if thread.quote and thread.quote in _prompts(history.messages[:at]) else point


def _prompts(messages: Sequence[Message]) -> str:
    return "".join("".join(message.text.split()) for message in messages if isinstance(message, Prompt))
