"""The entries that bring a stored conversation to the history that a program has just sent."""

from collections import defaultdict
from collections.abc import Sequence

from ..entries import Compacted, Entry
from ..messages import Message, Reply, Results, Text
from ..transcripts.steps import Pen, unsent
from .steps import call_ids, digest


def rewrite(pen: Pen, stored: Sequence[Message], sent: Sequence[Message]) -> list[Entry]:
    """Append the messages that the journal lacks, and then put all in their new order with one `Compacted`."""
    old, entries = list(stored), list[Entry]()
    places = _places(old, sent)
    if pen.open:
        at = places.index(len(old) - 1) + 1 if len(old) - 1 in places else None
        results = Results(tuple(map(unsent, pen.open))) if at is None else sent[at]
        entries += pen.write(results)
        old.append(results)
    order: list[int] = []
    stubs: dict[str, str] = {}
    length = len(old)
    for at, (message, place) in enumerate(zip(sent, places, strict=True)):
        if isinstance(message, Results) and (reply := places[at - 1]) is not None:
            place = reply + 1
            stubs |= _stubs(old[place], message)
        if place is None:
            entries += pen.write(message)
            place, length = length, length + 1
        order.append(place)
    dropped = length
    while order and order[-1] == dropped - 1:  # The end that stays as it is need not be listed.
        dropped = order.pop()
    return [*entries, Compacted(stubs, None, dropped, tuple(order))] if dropped or stubs else entries


def _places(old: Sequence[Message], sent: Sequence[Message]) -> list[int | None]:
    """For each prompt, note and reply that was sent, the stored message that says the same, if there is one."""
    free: defaultdict[int, list[int]] = defaultdict(list)
    for at, message in enumerate(old):
        free[digest(message)].append(at)
    last_reply = max((at for at, message in enumerate(sent) if isinstance(message, Reply)), default=len(sent))
    places: list[int | None] = []
    expected = 0
    for at, message in enumerate(sent):
        equal = [] if isinstance(message, Results) else free[digest(message)]
        candidates = [place for place in equal if call_ids(old[place]) == call_ids(message)] or equal
        # A prompt after the last reply is new, even if an earlier one had the same words.
        place = expected if expected in candidates else candidates[0] if candidates and at <= last_reply else None
        if place is not None and call_ids(message) and not _can_stub(old[place + 1 : place + 2], sent[at + 1]):
            place = None
        if place is not None:
            equal.remove(place)
        expected = (expected if place is None else place) + 1
        places.append(place)
    return places


def _can_stub(stored: Sequence[Message], sent: Message) -> bool:
    """A stub is text. If a result has other attachments than before, its whole step is stored again."""
    if not (stored and isinstance(old := stored[0], Results) and isinstance(sent, Results)):
        return True
    pairs = zip(old.results, sent.results, strict=True)
    return all(was.parts == now.parts or (not was.unknown and not now.attachments) for was, now in pairs)


def _stubs(stored: Message, sent: Results) -> dict[str, str]:
    pairs = zip(stored.results if isinstance(stored, Results) else (), sent.results, strict=True)
    return {was.call_id: now.text for was, now in pairs if was.parts not in (now.parts, (Text(now.text),))}
