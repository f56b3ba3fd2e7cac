"""What a store keeps beside each journal, so that sessions can be listed and searched without reading it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._util.jsontext import clean
from ...entries import (
    Answered,
    ApprovalAsked,
    CallDeferred,
    CallRevised,
    ChildEntry,
    Decided,
    Entry,
    Forked,
    Labelled,
    Redone,
    StepClosed,
    Undone,
    Wiped,
    labels_in,
)
from ...errors import SessionError
from ...messages import Prompt, Reply, ToolResult
from .. import format
from ..turns import turn_start
from .base import title_of

# How the stored text of these entries begins, as patterns for SQL's LIKE.
PROMPTS = '{"kind":"Prompt",%'
APPROVALS = '{"kind":"ApprovalAsked",%'

_STARTS_WAITING = ApprovalAsked | CallDeferred | Forked | Undone | Redone
_ENDS_WAITING = Decided | Answered | ToolResult | CallRevised | StepClosed | Reply | Wiped | ChildEntry


class PromptRow(NamedTuple):
    position: int
    title: str
    words: str  # The prompt's distinct words, case-folded and joined with spaces.


def distinct_words(text: str) -> list[str]:
    """A prompt's words as they are stored, and a search's as they are looked for."""
    return list(dict.fromkeys(clean(text).replace("\0", " ").casefold().split()))


def prompt_rows(entries: Sequence[Entry], start: int) -> Iterator[PromptRow]:
    for position, entry in enumerate(entries, start):
        if isinstance(entry, Prompt):
            yield PromptRow(position, title_of([entry]) or "", " ".join(distinct_words(entry.text)))


def new_labels(entries: Sequence[Entry]) -> dict[str, str] | None:
    """The session's labels after these entries. None: they stay as they are."""
    return labels_in(entries) if any(isinstance(entry, Labelled) for entry in entries) else None


def mentions(entries: Iterable[Entry], words: Sequence[str]) -> bool:
    """Whether the prompts among these entries hold all of the words. Format 1 can be searched only this way."""
    said = " ".join(row.words for row in prompt_rows(list(entries), 0))
    return all(word in said for word in words)


def may_change_waiting(was_waiting: bool, entries: Sequence[Entry]) -> bool:
    kinds = _STARTS_WAITING | _ENDS_WAITING if was_waiting else _STARTS_WAITING
    return any(isinstance(entry, kinds) for entry in entries)


def is_waiting(latest_first: Iterable[Entry]) -> bool | None:
    """Whether a call holds the turn up, read from the end of a journal. None: these entries do not settle it."""
    answered: set[str] = set()
    undone_turns, forked = 0, False
    for entry in latest_first:
        match entry:
            case Undone():
                undone_turns += 1
            case Redone():
                undone_turns -= 1
            case Forked():
                forked = True  # A fork inherits no approval, even after an undo.
            case Answered():  # It outlives an undo.
                answered.add(entry.call_id)
            case _ if undone_turns:
                undone_turns -= turn_start([entry]) is not None
            case ApprovalAsked() | CallDeferred() if entry.call.id not in answered:
                return True
            case Decided() if not (forked and entry.approved):
                answered.add(entry.call_id)
            case ToolResult():
                answered.add(entry.call_id)
            case ChildEntry(entry=ToolResult() as result):
                answered.add(result.call_id)
            case CallRevised(call=call) | ChildEntry(entry=CallRevised(call=call)):
                answered.add(call.id)
            case Reply() | StepClosed() | Wiped():
                return False
    return None


def waits_after(entries: Sequence[Entry], earlier_latest_first: Iterable[Entry]) -> bool:
    if entries and isinstance(entries[-1], Decided | Answered) and entries[-1].others_wait:
        return True
    return bool(is_waiting(itertools.chain(reversed(entries), earlier_latest_first)))


def readable(session: str, rows: Iterable[tuple[int, str, int]]) -> Iterator[Entry]:
    """The entries of rows of position, text and checksum. Damage is passed over, and reported when they are read."""
    return (entry for _, entry in readable_with_positions(session, rows))


def readable_with_positions(session: str, rows: Iterable[tuple[int, str, int]]) -> Iterator[tuple[int, Entry]]:
    for position, text, checksum in rows:
        with suppress(SessionError):
            yield from enumerate(format.from_rows(session, position, [(text, checksum)], session), position)
