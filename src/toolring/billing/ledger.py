"""Work out who caused which part of a session's bill, by replaying its journal."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..entries import (
    SUPPLIED,
    ByHand,
    Charge,
    Cleared,
    Compacted,
    Cut,
    Entry,
    Forked,
    Redone,
    Setup,
    Spent,
    Steered,
    StepClosed,
    Undone,
    Wiped,
)
from ..journal.conversation import Conversation
from ..messages import Note, Price, Prompt, Reply, ToolResult, ToolsChanged, Usage
from .attribution import Account, Segment
from .bill import Bill, RequestCost, ResultCost, Share, Summary, ToolCost, advise, by_tool, known_sum
from .cache_misses import CacheWatcher
from .clearing import ClearingSaving
from .could_save import could_save
from .prices import bands, cost_at, dollars, price_of, total

PARTS = ("tools", "system", "prompts", "replies", "results")
STARTS_TURN = (Prompt, Wiped, ByHand)
# The entries that change what a request holds.
BILLED = (Setup, ToolsChanged, Cut, Cleared, Compacted, Prompt, Steered, Note, Reply, ToolResult, StepClosed)


def bill_of(entries: Sequence[Entry], price: Price | None = None) -> Bill:
    """`price` is for the requests whose price is unknown."""
    return _replay(entries, price).bill()


def summary_of(entries: Sequence[Entry], price: Price | None = None) -> Summary:
    """The same totals as in `bill_of`, for a caller that adds up many sessions."""
    return _replay(entries, price).summary()


def _replay(entries: Sequence[Entry], price: Price | None) -> "Ledger":
    history, ledger = _History(), Ledger({})
    for entry in entries:
        if isinstance(entry, Charge) and entry.source != SUPPLIED:
            ledger.charge(entry, price_of(entry) or price, history.conversation)
        elif isinstance(entry, Forked):  # A fork owes nothing so far, but its messages are not new.
            ledger = Ledger({key: Account(one.part, one.call_id, one.tool) for key, one in ledger.accounts.items()})
        ledger.cache.note(entry)
        if isinstance(entry, Undone):
            history.undo()
            ledger.rewind(history.conversation)
        elif isinstance(entry, Redone):
            history.redo()
        elif isinstance(entry, (*BILLED, *STARTS_TURN)):
            history.add(entry)
    return ledger


class _History:
    """The conversation at each point of a journal. An undo or a redo costs only as much as its own turn."""

    def __init__(self) -> None:
        self.conversation = Conversation()
        # For each turn, the way back to its start and its entries. The first holds what came before any turn.
        self._turns: list[tuple[Callable[[], Conversation], list[Entry]]] = [(Conversation, [])]
        self._undone: list[list[Entry]] = []

    def add(self, entry: Entry) -> None:
        if isinstance(entry, STARTS_TURN):
            self._turns.append((self.conversation.bookmark(), []))
        self._turns[-1][1].append(entry)
        if isinstance(entry, Wiped):
            self.conversation = Conversation()
        else:
            self.conversation.apply(entry)

    def undo(self) -> None:
        go_back, entries = self._turns.pop()
        self._turns = self._turns or [(Conversation, [])]
        self.conversation = go_back()
        self._undone.append(entries)

    def redo(self) -> None:
        for entry in self._undone.pop():
            self.add(entry)


class Ledger:
    def __init__(self, accounts: dict[object, Account]) -> None:
        self.accounts = accounts
        self._others: list[Account] = []  # Output tokens, and requests that are not shared among messages.
        self._requests: list[RequestCost] = []
        self._prices: list[Price | None] = []  # The price of each request.
        self._segment: Segment | None = None
        self._clearing = ClearingSaving()
        self.cache = CacheWatcher()

    def charge(self, charge: Charge, price: Price | None, conversation: Conversation) -> None:
        usage, cost = charge.usage, cost_at(charge.usage, price)
        sent, output = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
        miss = None
        if isinstance(charge, Spent):
            purpose, new = charge.purpose, sent if usage else None
            part = "agents" if charge.call_id else "cancelled" if purpose == "cancelled" else "summaries"
            other = Account(part, tokens=sent + output, dollars=cost or 0)
        else:
            charge = self._without_server_tools(charge, price)
            miss = self.cache.miss_of(charge, price, conversation)
            self._clearing.add_request(charge, price, conversation)
            segment = self._segment_for(charge, conversation)
            purpose, new = "step", segment.add_request(len(self._requests), charge, conversation, price, cost)
            other = Account("replies", tokens=output, dollars=output * price.output / 1e6 if price else 0)
        other.tool, other.unknown = purpose, cost is None
        self._others.append(other)
        resent = None if new is None else sent - new
        self._requests.append(RequestCost(charge.model, purpose, usage, new, resent, total([cost]), charge.at, miss))
        self._prices.append(price)

    def _without_server_tools(self, reply: Reply, price: Price | None) -> Reply:
        """The rounds that the provider's own tools took get an account, so that no message is charged for them."""
        usage, size = reply.usage, reply.context_tokens
        if not (usage and size and size < usage.input_tokens):
            return reply
        own = replace(usage, input_tokens=size)
        extra = dollars(usage, price) - dollars(own, price) if price else 0
        self._others.append(Account("server_tools", tokens=usage.input_tokens - size, dollars=extra, unknown=not price))
        return replace(reply, usage=own)

    def rewind(self, conversation: Conversation) -> None:
        """After an undo, the messages that are left keep their places and their shares."""
        if self._segment:
            self._segment.rewind(conversation)

    def _segment_for(self, reply: Reply, conversation: Conversation) -> Segment:
        if not (self._segment and self._segment.continues_with(reply, conversation)):
            self._settle()
            self._segment = Segment(self.accounts, conversation, reply.model)
        return self._segment

    def _settle(self) -> None:
        if self._segment:
            self._segment.settle()
        self._segment = None

    def summary(self) -> Summary:
        self._settle()
        results = [one for one in self.accounts.values() if one.carried_by]
        tools = [ToolCost(one.tool, 1, one.tokens, _dollars(one), _known(one)) for one in results]
        tools += [
            ToolCost(one.tool, 0, one.tokens, _dollars(one), _known(one))
            for one in self._others
            if one.part == "agents"
        ]
        usage = sum((request.usage for request in self._requests if request.usage), Usage())
        amounts = [request.dollars for request in self._requests]
        return Summary(total(amounts), usage, len(amounts), tools, known_sum(amounts))

    def bill(self) -> Bill:
        summary = self.summary()
        accounts = [*self.accounts.values(), *self._others]
        results = [_result_cost(account) for account in accounts if account.carried_by]
        results.sort(key=lambda result: (-result.known_dollars, -result.billed_tokens))
        parts = {}
        for part in dict.fromkeys((*PARTS, *(account.part for account in self._others))):
            own = [account for account in accounts if account.part == part]
            tokens = sum(account.tokens for account in own)
            parts[part] = Share(tokens, total(list(map(_dollars, own))), known_sum(map(_known, own)))
        return Bill(
            summary.total,
            summary.usage,
            self._requests,
            results,
            by_tool(summary.tools),
            parts,
            total(list(map(_saved_by_caching, self._requests, self._prices))),
            total([None if account.unknown else account.saved for account in accounts if account.trimmed]),
            advise(results, parts),
            self._clearing.net(self.accounts),
            summary.known_total,
            could_save(self._requests, results, self.cache.marks_premium),
        )


def _saved_by_caching(request: RequestCost, price: Price | None) -> float | None:
    if request.usage and price:
        return sum(tokens * (price.input / 1e6 - rate) for tokens, rate in bands(request.usage, price))
    return request.dollars  # Without usage or a price, the saving is unknown, or zero for a free model.


def _dollars(account: Account) -> float | None:
    return None if account.unknown else _known(account)


def _known(account: Account) -> float:
    return round(account.dollars, 12)


def _result_cost(account: Account) -> ResultCost:
    carried = sum(last - first + 1 for first, last in account.carried_by)
    return ResultCost(
        account.call_id,
        account.tool,
        account.first_tokens or 0,
        carried - 1,
        account.tokens,
        _dollars(account),
        account.trimmed,
        account.carried_by,
        account.cleared,
        _known(account),
    )
