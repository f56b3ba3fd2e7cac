"""Share out the provider's counts over a *segment*: a run of requests in which only the conversation's end changes.

The growth from one request to the next belongs to the new pieces, and each piece keeps its place in the
prompt. Its place gives its price in each request, because a cache holds a prefix. A cut or another model
begins a new segment.
"""

import bisect
from dataclasses import dataclass, field

from ..journal.conversation import Conversation
from ..messages import Message, Note, Price, Reply, Results
from ..messages.sizes import message_size, parts_size, share_out, text_size, tool_size
from ..pricing.prices import bands
from .call_labels import label_of
from .unlogged import PartialSetup, unlogged_growth, unlogged_start


@dataclass(slots=True)
class Account:
    """What one message or result has cost so far."""

    part: str
    call_id: str = ""
    tool: str = ""
    label: str = ""
    first_tokens: int | None = None
    first_size: int = 0  # For a result, our estimate of its tokens as it was first sent.
    trimmed: bool = False
    cleared: bool = False
    tokens: int = 0
    dollars: float = 0
    missed_tokens: int = 0  # Those of `tokens` that missed the cache.
    missed_dollars: float = 0  # The part of `dollars` that those misses added.
    saved: float = 0
    unknown: bool = False
    carried_by: list[tuple[int, int]] = field(default_factory=list)  # Those that had only its stub are left out.

    @property
    def is_sent_result(self) -> bool:
        """False for a result that a fork has inherited, and not sent since."""
        return bool(self.call_id) and self.first_tokens is not None

    @property
    def times_sent(self) -> int:
        return sum(last - first + 1 for first, last in self.carried_by)


@dataclass(slots=True)
class Piece:
    """An account's place in the prompts of one segment."""

    account: Account
    size: int  # Our estimate of its tokens, as it is sent.
    whole_size: int  # Our estimate of its tokens before any trimming.
    message: int  # The index of the message that it is part of. The tools and the system prompt have -1.
    first_request: int
    is_new: bool
    written: int | None = None  # For a reply, the tokens that it took to write.
    tokens: int | None = None  # Its share of the provider's count.
    is_stub: bool = False


class Tally:
    """An amount for each piece of a segment, by its index. It is added to without visiting every piece."""

    def __init__(self, ends: list[int]) -> None:
        self._ends = ends
        self._amounts: dict[int, float] = {}  # From the runs that ended inside the piece.
        # For each token. It is owed by all earlier pieces too, and is handed down when this piece is taken.
        self._rates: dict[int, float] = {}

    def add(self, start: int, tokens: int, rate: float) -> None:
        """Add `rate` for each token of a run within the prompt."""
        for end, signed in ((start + tokens, rate), (start, -rate)):
            whole = bisect.bisect_right(self._ends, end) - 1  # The number of pieces that lie wholly within.
            if whole:
                self._rates[whole - 1] = self._rates.get(whole - 1, 0) + signed
            if rest := end - self._ends[whole]:
                self._amounts[whole] = self._amounts.get(whole, 0) + rest * signed

    def take(self, last: int, tokens: int) -> float:
        """Remove the last piece, which has this index and so many tokens, and return its amount."""
        if (rate := self._rates.pop(last, 0)) and last:
            self._rates[last - 1] = self._rates.get(last - 1, 0) + rate
        return max(self._amounts.pop(last, 0) + tokens * rate, 0)


class Segment:
    """Requests that share a prefix. `accounts` is shared between segments, so a message is new only once."""

    def __init__(self, accounts: dict[object, Account], conversation: Conversation, model: str) -> None:
        self._accounts, self._messages, self._model = accounts, conversation.messages, model
        self._partial = setup if isinstance(setup := conversation.setup, PartialSetup) else None
        self._pieces: list[Piece] = []
        self._ends = [0]  # The prompt's start, and then where each piece that has its share ends, in tokens.
        self._dollars, self._missed_dollars, self._missed_tokens = (Tally(self._ends) for _ in range(3))
        self._seen = -1  # The number of messages that have their pieces.
        self._indexes: list[int] = []  # The index in the bill of each of this segment's requests.
        self._runs: list[tuple[int, int]] = []  # Those indexes as ranges, each with its first and last.
        # Running totals over the requests: how many reported their usage, and how many had an unknown cost.
        self._counted, self._unpriced = [0], [0]
        if tools := conversation.setup.tools:
            self._add(tuple(tool.name for tool in tools), Account("tools"), sum(map(tool_size, tools)))
        if system := conversation.setup.system:
            self._add(("system", system), Account("system"), text_size(system))
        self._seen = 0

    def continues_with(self, reply: Reply, conversation: Conversation) -> bool:
        shrank = reply.usage is not None and reply.usage.input_tokens < self._ends[-1]
        return conversation.messages is self._messages and reply.model == self._model and not shrank

    def add_request(
        self, index: int, reply: Reply, conversation: Conversation, price: Price | None, cost: float | None
    ) -> int | None:
        """Take in the pieces of the request that brought `reply`, and return how many of its tokens are new."""
        if reply.usage and self._seen == len(conversation.messages) and len(self._ends) > len(self._pieces):
            self._settle_from(self._seen - 1)  # The same prompt again: its last message takes up any difference.
        for message in conversation.messages[self._seen :]:
            self._add_message(message, conversation)
            self._seen += 1
        request = len(self._indexes)
        self._count(index, reply, cost)
        if reply.usage is None:
            return None
        growth = reply.usage.input_tokens - self._ends[-1]
        fresh = self._pieces[len(self._ends) - 1 :]
        unlogged = self._unlogged(growth, fresh, request)
        shares = share_out(growth - (unlogged.size if unlogged else 0), [(one.size, one.written) for one in fresh])
        if unlogged:
            self._pieces.insert(len(self._ends) - 1, unlogged)
            fresh, shares = [unlogged, *fresh], [unlogged.size, *shares]
        for piece, tokens in zip(fresh, shares, strict=True):
            piece.tokens = tokens
            self._ends.append(self._ends[-1] + tokens)
        if price:
            start = 0
            for tokens, rate in bands(reply.usage, price):
                self._dollars.add(start, tokens, rate)
                start += tokens
        return sum(piece.tokens or 0 for piece in fresh if piece.is_new and piece.first_request == request)

    def _unlogged(self, growth: int, fresh: list[Piece], request: int) -> Piece | None:
        """A piece for what another program sent before the fresh ones, and left out of its file."""
        if not self._partial:
            return None
        is_start = len(self._ends) == 1
        account = self._accounts.get(key := ("unlogged", is_start)) or Account("unlogged")
        if is_start:
            expected = sum(one.account.first_tokens or one.written or one.size for one in fresh)
            tokens, message = unlogged_start(growth, expected, account.first_tokens), -1
        else:
            tokens = unlogged_growth(growth, [(one.size, one.written) for one in fresh])
            message = fresh[0].message if fresh else self._seen - 1
        if not tokens:
            return None
        self._accounts[key] = account
        return Piece(account, tokens, tokens, message, request, not is_start or account.first_tokens is None)

    def add_miss(self, start: int, runs: list[tuple[int, float]]) -> None:
        """From `start` on, these runs of the latest request's tokens missed the cache, each at an extra rate."""
        for tokens, rate in runs:
            self._missed_dollars.add(start, tokens, rate)
            self._missed_tokens.add(start, tokens, 1)
            start += tokens

    def rewind(self, conversation: Conversation) -> None:
        """Settle the messages that an undo took back."""
        if conversation.messages is self._messages:
            self._settle_from(len(self._messages))

    def settle(self) -> None:
        """Put what each piece cost on its account."""
        self._settle_from(-1)

    def _count(self, index: int, reply: Reply, cost: float | None) -> None:
        follows_on = self._runs and self._runs[-1][1] == index - 1
        self._runs.append((self._runs.pop()[0] if follows_on else index, index))
        self._indexes.append(index)
        self._counted.append(self._counted[-1] + (reply.usage is not None))
        self._unpriced.append(self._unpriced[-1] + (cost is None))

    def _add_message(self, message: Message, conversation: Conversation) -> None:
        if isinstance(message, Results):
            asked = conversation.messages[self._seen - 1]
            calls = {call.id: call for call in asked.calls} if self._partial and isinstance(asked, Reply) else {}
            for result in message.results:
                whole = conversation.calls.results[result.call_id]
                account = Account("results", result.call_id, result.name)
                piece = self._add(result.call_id, account, parts_size(result.parts))
                if self._partial and (call := calls.get(result.call_id)):
                    account.label = label_of(call, self._partial.folder)
                account = piece.account
                account.first_size = account.first_size or piece.size
                # A compaction, or another program, also replaces results that have been sent.
                piece.is_stub = result.call_id in conversation.cleared.ids or piece.size < account.first_size
                piece.whole_size = piece.size if result is whole or piece.is_stub else parts_size(whole.parts)
                account.trimmed |= result is not whole and not piece.is_stub
                account.cleared |= piece.is_stub
        elif isinstance(message, Reply):
            piece = self._add((message.at, id(message.parts)), Account("replies"), message_size(message))
            piece.written = message.usage.output_tokens if message.usage and not message.before_cut else None
            if self._partial and (piece.written or 0) < piece.size:  # A log may count only a reply's start.
                piece.written = None
        else:
            # An undo builds a summary's note again, but from the same string.
            identity = id(message.text if isinstance(message, Note) else message)
            self._add((message.text, identity), Account("prompts"), message_size(message))

    def _add(self, key: object, account: Account, size: int) -> Piece:
        is_new = key not in self._accounts
        account = self._accounts.setdefault(key, account)
        self._pieces.append(Piece(account, size, size, self._seen, len(self._indexes), is_new))
        return self._pieces[-1]

    def _settle_from(self, message: int) -> None:
        while self._pieces and self._pieces[-1].message >= message:
            self._settle(self._pieces.pop())
        del self._ends[len(self._pieces) + 1 :]
        self._seen = min(self._seen, message)

    def _settle(self, piece: Piece) -> None:
        account, tokens, first = piece.account, piece.tokens or 0, piece.first_request
        last = len(self._pieces)
        cost = self._dollars.take(last, tokens)
        account.missed_dollars += self._missed_dollars.take(last, tokens)
        account.missed_tokens += round(self._missed_tokens.take(last, tokens))
        if account.first_tokens is None:
            account.first_tokens = piece.size if piece.tokens is None else piece.tokens
        account.tokens += tokens * (self._counted[-1] - self._counted[first])
        account.dollars += cost
        account.saved += cost * max(piece.whole_size - piece.size, 0) / piece.size
        account.unknown |= self._unpriced[-1] > self._unpriced[first]
        if account.call_id and not piece.is_stub:
            index = self._indexes[first]
            runs = self._runs[bisect.bisect_left(self._runs, index, key=lambda run: run[1]) :]
            account.carried_by += [(max(start, index), end) for start, end in runs]
