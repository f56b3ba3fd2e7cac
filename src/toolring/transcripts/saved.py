"""Any saved conversation that `check` reads, as journal entries from which a bill can be made.

Unlike a history that is loaded, it is never sent, so only its sizes and its usage matter.
"""

import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .._util.jsonfile import BrokenLine
from .._util.jsontext import counted, dumps
from ..billing.bill import Bill
from ..billing.ledger import bill_of
from ..billing.unlogged import PartialSetup
from ..entries import SUPPLIED, Compacted, Entry, Spent, Undone
from ..journal.conversation import Conversation
from ..messages import Image, Message, Part, Price, Prompt, Reply, Results, Text, Usage
from ..messages.sizes import message_size
from ..wires.anthropic.iterations import iterations_in
from ..wires.forms import Content, Item, Opaque, Receipt
from ..wires.miss_reasons import miss_reason_in
from ..wires.terms import asked_terms, terms_in
from .document import Document
from .log import object_in
from .reader import read
from .steps import Pen, as_part, messages_of, text_in

SUB_AGENTS = "sub-agents"  # They have this name among the tools.


def bill_of_saved(saved: object, lines: list[int] | None = None, price: Price | None = None) -> Bill:
    """`price` is for the requests whose price is unknown."""
    document = read(saved, lines, copy=False)
    if not document.is_log:
        document.require_messages()
    entries, is_estimate = entries_for_bill(document)
    left_out = [*broken_lines(document), *short_counts(document.log.receipts)]
    if absent := absent_agents(document):
        left_out.append(f"The work of {counted(len(absent), 'sub-agent')} is in other files. Give their folder.")
    return replace(bill_of(entries, price), is_estimate=is_estimate, left_out=left_out)


def broken_lines(document: Document) -> list[str]:
    broken = sum(isinstance(record.value, BrokenLine) for record in document.records)
    return [f"{counted(broken, 'line')} could not be read."] if broken else []


def short_counts(receipts: Iterable[Receipt]) -> list[str]:
    short = sum(receipt.lacks_output and receipt.is_billed for receipt in receipts)
    return [f"For {counted(short, 'request')} or more, only the start of the output was counted."] if short else []


def absent_agents(document: Document) -> set[str]:
    inline = {receipt.agent for receipt in document.log.side_requests}
    return set() if "sidechain" in inline else document.log.mentioned - inline


def entries_for_bill(
    document: Document, others: Sequence[Spent] = (), at: float | None = None
) -> tuple[list[Entry], bool]:
    """The entries, and whether the usage of any request had to be estimated.

    `others` are requests from other files that belong on this bill. `at` is the time of the requests that have none.
    """
    at, log, wire = at or time.time(), document.log, document.form.wire
    setup = document.setup
    if document.is_log or not setup.tools:
        setup = PartialSetup(setup.system, setup.tools, folder=log.folder)
    # A log that counts its requests leaves out only those that broke off, and what they cost is unknown.
    is_counted = document.is_log and any(receipt.usage for receipt in log.receipts)
    estimator = None if is_counted else _Estimator(document)
    side = [spent(one, wire, at) for one in log.side_requests if one.is_billed]
    waiting = deque(sorted([*side, *others], key=lambda one: one.at))
    entries: list[Entry] = []
    pen = Pen()
    for entry, items in [(setup, []), *_history(document)]:
        if isinstance(entry, Results):  # A result that is missing was never sent.
            entry = Results(tuple(replace(one, parts=()) if one.unknown else one for one in entry.results))
        elif isinstance(entry, Reply):
            receipt = items[0].receipt or _receipt_of(items, document)
            if not items[0].receipt:  # A log has listed these among its side requests.
                entries += [spent(extra, wire, at) for extra in receipt.extras]
            paid = spent(receipt, wire, at)
            entry = Reply(
                (*entry.parts, *_server_work(items)),
                usage=paid.usage,
                model=paid.model,
                source="" if receipt.is_billed else SUPPLIED,
                at=paid.at,
                context_tokens=receipt.context_tokens,
                terms=paid.terms,
                miss_reason=_miss_reason(items),
            )
            entry = estimator.counted(entry) if estimator and receipt.is_billed else entry
            while waiting and waiting[0].at < entry.at:
                entries.append(waiting.popleft())
        for one in pen.write(entry) if isinstance(entry, Message) else [entry]:
            entries.append(one)
            if estimator:
                estimator.conversation.apply(one)
    return [*entries, *waiting], bool(estimator and estimator.has_guessed)


def spent(receipt: Receipt, wire: str, at: float, agent: str = "") -> Spent:
    """The charge for a request. One that a sub-agent made goes under that agent's name."""
    model = f"{receipt.provider or wire}:{receipt.model or 'unknown'}"
    agent = receipt.agent or agent if receipt.purpose == "step" else ""
    purpose = SUB_AGENTS if agent else receipt.purpose
    return Spent(purpose, model, receipt.usage, call_id=agent or None, at=receipt.at or at, terms=receipt.terms)


def _history(document: Document) -> Iterator[tuple[Entry | Results, list[Item]]]:
    """The messages in the order in which they were sent, with an undo for each turn that a rewind took back."""
    log = document.log
    items = log.items[document.start :]
    places = {item: index for index, item in enumerate(log.items)}
    cuts = deque(item for item in items if item in log.rewinds or item in log.compactions)
    turns: list[int] = []  # The index of each prompt that stands.
    for message, run in messages_of(document.form, items, _sized, join_replies=True):
        while cuts and places[cuts[0]] <= places[run[0]]:
            cut = cuts.popleft()
            while turns and turns[-1] > log.rewinds.get(cut, sys.maxsize):
                turns.pop()
                yield Undone(), []
            if cut in log.compactions:
                kept = text_in(part for item in log.compactions[cut] or () for part in _sizable(item))
                yield Compacted({}, kept or None, dropped=sys.maxsize), []
        if isinstance(message, Prompt):
            turns.append(places[run[0]])
        yield message, run


def _receipt_of(items: list[Item], document: Document) -> Receipt:
    """For a message of an API's form, with which a program may have saved the response's fields."""
    message = items[-1].record.message
    usage = next((item.usage for item in reversed(items) if item.usage), None)
    model = message.get("model") or document.body.get("model") or ""
    terms = terms_in(message, message.get("usage")).or_asked(asked_terms(document.body))
    receipt = Receipt(str(model), usage, terms=terms)
    iterations_in(object_in(message, "usage")).note_on(receipt)
    return receipt


def _miss_reason(items: list[Item]) -> str:
    """Any of a reply's lines may have it. LangChain keeps the response's fields in `response_metadata`."""
    messages = [item.record.message for item in items]
    holders = (*messages, *(message.get("response_metadata") for message in messages))
    return next(filter(None, map(miss_reason_in, holders)), "")


class _Estimator:
    """Gives usage to the replies that have none, as if the cache always hit."""

    def __init__(self, document: Document) -> None:
        self.conversation, self.has_guessed = Conversation(), False
        # Only Anthropic's cache must be asked for, and charges for writing.
        self._is_anthropic = document.form.wire == "anthropic"
        self._caches = not self._is_anthropic or '"cache_control"' in dumps(document.rebuilt())
        self._sent = 0  # The tokens of the request before.

    def counted(self, reply: Reply) -> Reply:
        if not (usage := reply.usage):
            tokens, self.has_guessed = self.conversation.tokens.next_request, True
            cached = min(self._sent, tokens) if self._caches else 0
            written = tokens - cached if self._caches and self._is_anthropic else 0
            usage = Usage(tokens, message_size(reply), cached, written)
        self._sent = usage.input_tokens
        return replace(reply, usage=usage)


def _sized(content: Content) -> Part:
    return Image(b"") if isinstance(content, Opaque) and content.is_picture else as_part(content)


def _sizable(item: Item) -> Iterable[Text]:
    return (one for part in item.parts for one in getattr(part, "content", [part]) if isinstance(one, Text))


def _server_work(items: list[Item]) -> list[Text]:
    """The blocks of a provider's own tools, which are sent again with the reply."""
    blocks = (part for item in items for part in item.parts if isinstance(part, Opaque) and not part.is_picture)
    return [Text(dumps(part.block)) for part in blocks]
