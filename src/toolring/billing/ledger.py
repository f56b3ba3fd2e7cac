"""Work out who caused which part of a session's bill, by replaying its journal."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._util.jsontext import counted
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
from ..journal.interruptions import lost_requests
from ..messages import Note, Price, Prompt, Reply, ToolResult, ToolsChanged, Usage
from ..pricing.prices import Quote, bands, dollars, quote, total
from .attribution import Account, Segment
from .bill import Bill, RequestCost, ResultCost, Share, ToolCost, by_tool, known_sum
from .cache_misses import CacheWatcher, extra_rates
from .causes import advice_on, causes_of
from .clearing import ClearingSaving
from .could_save import Paid, could_save

PARTS = ("tools", "system", "prompts", "replies", "results")
STARTS_TURN = (Prompt, Wiped, ByHand)
# The entries that change what a request holds.
BILLED = (Setup, ToolsChanged, Cut, Cleared, Compacted, Prompt, Steered, Note, Reply, ToolResult, StepClosed)


def bill_of(entries: Sequence[Entry], price: Price | None = None) -> Bill:
    """`price` is for the requests whose price is unknown."""
    ledger, history = _replay(entries, price)
    bill = ledger.bill(history.live)
    if lost := lost_requests(entries):
        note = f"{counted(lost, 'request')} may have been under way when a run was killed, and may have been billed."
        return replace(bill, left_out=[note])
    return bill


def _replay(entries: Sequence[Entry], price: Price | None) -> tuple["Ledger", "_History"]:
    history, ledger = _History(), Ledger({}, CacheWatcher())
    for entry in entries:
        if isinstance(entry, Charge) and entry.source != SUPPLIED:
            ledger.charge(entry, quote(entry, price), history.conversation)
        elif isinstance(entry, Forked):  # A fork owes nothing so far, but its messages are not new.
            accounts = {
                key: Account(one.part, one.call_id, one.tool, one.label, first_size=one.first_size)
                for key, one in ledger.accounts.items()
            }
            ledger = Ledger(accounts, ledger.cache)
        ledger.cache.note(entry)
        if isinstance(entry, Undone):
            history.undo()
            ledger.rewind(history.conversation)
        elif isinstance(entry, Redone):
            history.redo()
        elif isinstance(entry, (*BILLED, *STARTS_TURN)):
            history.add(entry)
    return ledger, history


class _History:
    """The conversation at each point of a journal. An undo or a redo costs only as much as its own turn."""

    def __init__(self) -> None:
        self.conversation = Conversation()
        # For each turn, the way back to its start and its entries. The first holds what came before any turn.
        self._turns: list[tuple[Callable[[], Conversation], list[Entry]]] = [(Conversation, [])]
        self._undone: list[list[Entry]] = []

    @property
    def live(self) -> list[Entry]:
        return [entry for _, entries in self._turns for entry in entries]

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
    def __init__(self, accounts: dict[object, Account], cache: CacheWatcher) -> None:
        self.accounts = accounts
        self._others: list[Account] = []  # Output tokens, and requests that are not shared among messages.
        self._requests: list[RequestCost] = []
        self._prices: list[Price | None] = []  # The price of each request.
        self._paid: dict[int, Paid] = {}  # By the `id` of the reply.
        self._segment: Segment | None = None
        self._clearing = ClearingSaving()
        self.cache = cache

    def charge(self, charge: Charge, quoted: Quote, conversation: Conversation) -> None:
        usage, price, cost = charge.usage, quoted.price, quoted.for_tokens
        sent, output = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
        miss = None
        if isinstance(charge, Spent):
            purpose, new = charge.purpose, sent if usage else None
            part = "agents" if charge.call_id else "summaries" if purpose == "summary" else purpose
            other = Account(part, tokens=sent + output, dollars=quoted.at_least, unknown=quoted.dollars is None)
        else:
            if quoted.fees or not quoted.fees_are_exact:
                self._others.append(Account("server_tools", dollars=quoted.fees, unknown=not quoted.fees_are_exact))
            key = id(charge)
            if (own := quoted.usage) and own is not usage:  # The rest is other models' work, and is among the fees.
                self._others.append(
                    Account("server_tools", tokens=sent + output - own.input_tokens - own.output_tokens)
                )
                charge, output = replace(charge, usage=own), own.output_tokens
            charge = self._without_server_tools(charge, quoted)
            if price and charge.usage and charge.usage.input_tokens:
                self._paid[key] = Paid(charge.usage, price, conversation.tokens.size)
            miss = self.cache.miss_of(charge, price, conversation.setup)
            self._clearing.add_request(charge, price, conversation)
            segment = self._segment_for(charge, conversation)
            purpose, new = "step", segment.add_request(len(self._requests), charge, conversation, price, cost)
            if miss and own:
                segment.add_miss(own.cache_read_tokens, extra_rates(charge, miss.tokens, price))
            other = Account("replies", tokens=output, dollars=output * price.output / 1e6 if price else 0)
            other.unknown = cost is None
        other.tool = purpose
        self._others.append(other)
        resent = None if new is None else sent - new
        whole, known, tier = total([quoted.dollars]), known_sum([quoted.at_least]), charge.terms.tier
        self._requests.append(
            RequestCost(charge.model, purpose, usage, new, resent, whole, charge.at, miss, known, tier)
        )
        self._prices.append(price if quoted.price_is_exact else None)

    def _without_server_tools(self, reply: Reply, quoted: Quote) -> Reply:
        """The rounds that the provider's own tools took get an account, so that no message is charged for them."""
        usage, size, price = reply.usage, reply.context_tokens, quoted.price
        if not (usage and size and size < usage.input_tokens):
            return reply
        own = replace(usage, input_tokens=size)
        extra = dollars(usage, price) - dollars(own, price) if price else 0
        unknown = quoted.for_tokens is None
        self._others.append(Account("server_tools", tokens=usage.input_tokens - size, dollars=extra, unknown=unknown))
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

    def _tool_costs(self) -> list[ToolCost]:
        """One for each result, and one for each request of a child agent."""
        costs = [(one, 1) for one in self.accounts.values() if one.is_sent_result]
        costs += [(one, 0) for one in self._others if one.part == "agents"]
        return [ToolCost(one.tool, results, one.tokens, _dollars(one), _known(one)) for one, results in costs]

    def bill(self, live: Sequence[Entry]) -> Bill:
        self._settle()
        accounts = [*self.accounts.values(), *self._others]
        results = [_result_cost(account) for account in accounts if account.is_sent_result]
        results.sort(key=lambda result: (-result.known_dollars, -result.billed_tokens))
        parts = {}
        for part in dict.fromkeys((*PARTS, *(account.part for account in accounts))):
            own = [account for account in accounts if account.part == part]
            tokens = sum(account.tokens for account in own)
            parts[part] = Share(tokens, total(list(map(_dollars, own))), known_sum(map(_known, own)))
        causes = causes_of(self._requests, accounts)
        return Bill(
            total([request.dollars for request in self._requests]),
            sum((request.usage for request in self._requests if request.usage), Usage()),
            self._requests,
            results,
            by_tool(self._tool_costs()),
            parts,
            total(list(map(_saved_by_caching, self._requests, self._prices))),
            total([None if account.unknown else account.saved for account in accounts if account.trimmed]),
            advice_on(causes),
            self._clearing.net(self.accounts),
            known_sum(request.known_dollars for request in self._requests),
            could_save(self._requests, self.cache.marks_premium, live, self._paid),
            causes=causes,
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
    return ResultCost(
        account.call_id,
        account.tool,
        account.first_tokens or 0,
        max(account.times_sent - 1, 0),
        account.tokens,
        _dollars(account),
        account.trimmed,
        account.carried_by,
        account.cleared,
        _known(account),
        account.label,
    )
