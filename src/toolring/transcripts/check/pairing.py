"""Which result answers which call, in any form."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from ..._util.jsontext import Json
from .document import Entry
from .spelling import is_misspelling

MOST_CANDIDATES = 32  # If a reply has more unanswered calls, no id is guessed. That keeps the time linear.


@dataclass(eq=False, slots=True)
class Piece:
    """A call or a result. `reply` numbers the reply that holds the call, or the last one before the result."""

    entry: Entry
    path: str
    node: Json
    id: str
    reply: int
    name: object = None
    in_place: bool = True  # Whether a result stands where the answers to its reply belong.
    partner: "Piece | None" = None
    repeats: "Piece | None" = None  # For a duplicate result, the earlier result of the same call.

    @property
    def position(self) -> str:
        return self.entry.at(self.path)


def pair(calls: list[Piece], results: list[Piece]) -> None:
    """Match results to calls. Certain matches are made first, so that a doubtful one never takes their place."""
    waiting: dict[tuple[int, str], deque[Piece]] = defaultdict(deque)
    for call in calls:
        waiting[call.reply, call.id].append(call)
    for result in results:
        if result.in_place and (queue := waiting.get((result.reply, result.id))):
            _join(queue.popleft(), result)

    # Ids may be reused, so a result belongs to the last call before it with its id, or else to the first after it.
    nearest, ahead = {call.id: call for call in reversed(calls)}, deque(calls)
    unknown = []
    for result in results:
        while ahead and ahead[0].reply <= result.reply:
            passed = ahead.popleft()
            nearest[passed.id] = passed
        if result.partner:
            continue
        if not result.id or not (owner := nearest.get(result.id)):
            unknown.append(result)
        elif queue := waiting[owner.reply, owner.id]:
            _join(queue.popleft(), result)
        else:
            result.repeats = owner.partner
    _pair_misspelt(calls, unknown)


def _pair_misspelt(calls: list[Piece], unknown: list[Piece]) -> None:
    unanswered: dict[int, list[Piece]] = defaultdict(list)
    for call in calls:
        if not call.partner:
            unanswered[call.reply].append(call)
    guesses = [
        (call, result)
        for result in unknown
        if len(unanswered[result.reply]) <= MOST_CANDIDATES
        for call in unanswered[result.reply]
        if _may_answer(result, call)
    ]
    rivals = Counter(piece for guess in guesses for piece in guess)
    for call, result in guesses:
        if rivals[call] == rivals[result] == 1:
            _join(call, result)


def _may_answer(result: Piece, call: Piece) -> bool:
    if result.name and result.name != call.name:
        return False
    # A Responses call has an `id` beside its `call_id`, and programs send back the wrong one.
    return not result.id or not call.id or result.id == call.node.get("id") or is_misspelling(result.id, call.id)


def _join(call: Piece, result: Piece) -> None:
    call.partner, result.partner = result, call
