"""How a session is told from others in a list: by its title, and by the session that it is a fork of.

The title is the first prompt that was not undone or wiped. A fork goes by its own first prompt, and until it has one,
by the title of what it copied. So only an undo, a redo, a wipe or a fork makes a store look back through the journal.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._util.jsontext import clean
from ...entries import Entry, Forked, Redone, Undone, Wiped
from ...messages import Prompt
from ..turns import turn_start
from .base import title_of

# How the stored text of entries begins, as patterns for SQL's LIKE: those that call for a new heading, and all that
# a heading depends on.
CHANGING = [f'{{"kind":"{kind}"%' for kind in ("Undone", "Redone", "Wiped", "Forked")]
DECIDING = [*CHANGING, *(f'{{"kind":"{kind}"%' for kind in ("Prompt", "ByHand"))]


class Title(NamedTuple):
    position: int
    text: str


class Heading(NamedTuple):
    own: Title | None  # None: the next prompt becomes the title.
    inherited: Title | None
    parent: str

    @property
    def title(self) -> str:
        return title.text if (title := self.own or self.inherited) else ""


class _Turn(NamedTuple):
    forks: int  # How many came before it.
    prompt: Title | None = None
    is_wipe: bool = False


def may_change(entries: Sequence[Entry]) -> bool:
    return any(isinstance(entry, Undone | Redone | Wiped | Forked) for entry in entries)


def heading_of(entries: Iterable[tuple[int, Entry]]) -> Heading:
    """From a journal's positions and entries, in order. Those that do not match `DECIDING` may be left out."""
    turns: list[_Turn] = []
    undone: list[_Turn] = []
    forks, parent = 0, ""
    for position, entry in entries:
        if isinstance(entry, Undone):
            undone.append(turns.pop() if turns else _Turn(forks))
        elif isinstance(entry, Redone) and undone:
            turns.append(undone.pop())
        elif isinstance(entry, Forked) and entry.parent:
            forks, parent = forks + 1, clean(entry.parent)
        elif turn_start([entry]) is not None:
            prompt = Title(position, title_of([entry]) or "") if isinstance(entry, Prompt) else None
            turns.append(_Turn(forks, prompt, isinstance(entry, Wiped)))
    since_wipe = itertools.takewhile(lambda turn: not turn.is_wipe, reversed(turns))
    firsts = {turn.forks: turn.prompt for turn in since_wipe if turn.prompt}
    own = firsts.pop(forks, None)
    return Heading(own, firsts[max(firsts)] if firsts and not own else None, parent)
