"""Which result answers which call, in any form."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from ..wires.forms import Form, Item, Piece, SeenCall, SeenResult
from .spelling import is_misspelling

MOST_CANDIDATES = 32  # If a reply has more unanswered calls, no id is guessed. That keeps the time linear.


def pieces_of(form: Form, items: Sequence[Item]) -> tuple[list[Piece], list[Piece]]:
    """The assistant's calls and all results, each with its reply's number, as the form's API counts replies."""
    calls: list[Piece] = []
    results: list[Piece] = []
    reply, in_reply, is_awaited = 0, False, False
    receipt = None
    for item in items:
        pieces = [part for part in item.parts if isinstance(part, Piece)]
        if item.speaker == "assistant":
            goes_on = in_reply and (form.splits_replies or form.joins_users)
            if not (goes_on or (item.receipt and item.receipt is receipt)):
                reply, is_awaited = reply + 1, False
            asked = [piece for piece in pieces if isinstance(piece, SeenCall)]
            calls += asked
            receipt = item.receipt
            in_reply, is_awaited = True, is_awaited or bool(asked)
        elif item.speaker == "user" or not form.joins_users:
            in_reply, is_awaited = False, is_awaited and (bool(pieces) or item.speaker == "other")
        for piece in pieces:
            piece.reply = reply
            if isinstance(piece, SeenResult):
                piece.in_place = item.speaker == "user" and (is_awaited or form.joins_users)
                results.append(piece)
    return calls, results


def pair(calls: Sequence[Piece], results: Sequence[Piece]) -> None:
    """Match results to calls. Certain matches are made first, so that a doubtful one never takes their place."""
    waiting: dict[tuple[int, str], deque[Piece]] = defaultdict(deque)
    for call in calls:
        if not call.by_name:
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

    # Any other result can only answer the last reply before it that has calls.
    replies = sorted({0, *(call.reply for call in calls)})
    unanswered: dict[int, list[Piece]] = defaultdict(list)
    unclaimed: dict[int, list[Piece]] = defaultdict(list)
    for call in calls:
        if not call.partner:
            unanswered[call.reply].append(call)
    for result in unknown:
        unclaimed[replies[bisect_right(replies, result.reply) - 1]].append(result)
    for reply, candidates in unclaimed.items():
        _pair_by_name(unanswered[reply], candidates)
        _pair_misspelt(*([one for one in pieces if not one.partner] for pieces in (unanswered[reply], candidates)))


def _pair_by_name(calls: Sequence[Piece], results: Sequence[Piece]) -> None:
    """Where the call or the result has no id and needs none, a tool's results answer its calls in order."""
    queues: dict[tuple[str, bool], deque[Piece]] = defaultdict(deque)  # By the name, and the result's `by_name`.
    for call in calls:
        for by_name in (True, False) if call.by_name else (True,):
            queues[str(call.name), by_name].append(call)
    for result in results:
        queue = queues[str(result.name), result.by_name]
        while queue and not result.partner:
            if not (call := queue.popleft()).partner:
                _join(call, result)


def _pair_misspelt(calls: Sequence[Piece], results: Sequence[Piece]) -> None:
    if len(calls) > MOST_CANDIDATES:
        return
    guesses = [(call, result) for result in results for call in calls if _may_answer(result, call)]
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
