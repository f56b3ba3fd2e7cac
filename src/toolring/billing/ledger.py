"""Work out who caused which part of a session's bill, by replaying its journal."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..entries import ByHand, Compacted, Cut, Entry, Forked, Setup, Spent, StepClosed, Undone, Wiped
from ..journal.conversation import Conversation
from ..messages import Note, Price, Prompt, Reply, ToolResult, ToolsChanged, Usage
from .attribution import Account, Segment
from .bill import Bill, RequestCost, ResultCost, Share, ToolCost, advise, by_tool
from .prices import Charge, bands, cost_of, price_of, total

PARTS = ("tools", "system", "prompts", "replies", "results")
# The entries that change what a request holds.
BILLED = (Setup, ToolsChanged, Cut, Compacted, Prompt, Note, Reply, ToolResult, StepClosed)


def bill_of(entries: Sequence[Entry], price: Price | None = None) -> Bill:
    """`price` is for the requests whose price is unknown."""
    conversation, ledger = Conversation(), Ledger({})
    turn_starts: list[Callable[[], Conversation]] = []  # So that an undo need not replay the turns before it.
    for entry in entries:
        if isinstance(entry, Reply | Spent):
            ledger.charge(replace(entry, price=price_of(entry) or price), conversation)
        elif isinstance(entry, Forked):  # Forget what was paid so far, but not what was sent.
            ledger = Ledger({key: Account(one.part, one.call_id, one.tool) for key, one in ledger.accounts.items()})
        elif isinstance(entry, Prompt | Wiped | ByHand):
            turn_starts.append(conversation.bookmark())
        if isinstance(entry, Undone):
            conversation = turn_starts.pop()() if turn_starts else Conversation()
            ledger.rewind(conversation)
        elif isinstance(entry, Wiped):
            conversation = Conversation()
        elif isinstance(entry, BILLED):
            conversation.apply(entry)
    return ledger.bill()


class Ledger:
    def __init__(self, accounts: dict[object, Account]) -> None:
        self.accounts = accounts
        self._others: list[Account] = []  # Output, and what cannot be shared out.
        self._requests: list[RequestCost] = []
        self._cache_saving: list[float | None] = []
        self._segment: Segment | None = None

    def charge(self, charge: Charge, conversation: Conversation) -> None:
        usage, price, cost = charge.usage, charge.price, cost_of(charge)
        sent, output = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
        if isinstance(charge, Spent):
            purpose, new = charge.purpose, sent if usage else None
            part = "agents" if charge.call_id else "cancelled" if purpose == "cancelled" else "summaries"
            other = Account(part, tokens=sent + output, dollars=cost or 0)
        else:
            purpose, new = "step", self._carry(charge, conversation)
            other = Account("replies", tokens=output, dollars=output * price.output / 1e6 if price else 0)
        self._others.append(replace(other, tool=purpose, unknown=cost is None))
        resent = None if new is None else sent - new
        self._requests.append(RequestCost(charge.model, purpose, usage, new, resent, total([cost]), charge.at))
        if usage and price:
            self._cache_saving.append(sum(n * (price.input / 1e6 - rate) for n, rate in bands(usage, price)))
        else:
            self._cache_saving.append(cost)

    def rewind(self, conversation: Conversation) -> None:
        """After an undo, the messages that are left keep their places and their shares."""
        if self._segment:
            self._segment.rewind(conversation)

    def _carry(self, reply: Reply, conversation: Conversation) -> int | None:
        if not (self._segment and self._segment.goes_on_with(reply, conversation)):
            self._settle()
            self._segment = Segment(self.accounts, conversation, reply.model)
        return self._segment.carry(len(self._requests), reply, conversation)

    def _settle(self) -> None:
        if self._segment:
            self._segment.settle()
        self._segment = None

    def bill(self) -> Bill:
        self._settle()
        accounts = [*self.accounts.values(), *self._others]
        results = [_result_cost(account) for account in accounts if account.carried_by]
        results.sort(key=lambda result: (-(result.dollars or 0), -result.billed_tokens))
        parts = {}
        for part in dict.fromkeys((*PARTS, *(account.part for account in self._others))):
            own = [account for account in accounts if account.part == part]
            parts[part] = Share(sum(account.tokens for account in own), total(list(map(_dollars, own))))
        tools = [ToolCost(result.tool, 1, result.billed_tokens, result.dollars) for result in results]
        tools += [ToolCost(one.tool, 0, one.tokens, _dollars(one)) for one in self._others if one.part == "agents"]
        return Bill(
            total([request.dollars for request in self._requests]),
            sum((request.usage for request in self._requests if request.usage), Usage()),
            self._requests,
            results,
            by_tool(tools),
            parts,
            total(self._cache_saving),
            total([None if account.unknown else account.saved for account in accounts if account.trimmed]),
            advise(results, parts),
        )


def _dollars(account: Account) -> float | None:
    return None if account.unknown else round(account.dollars, 12)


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
    )
