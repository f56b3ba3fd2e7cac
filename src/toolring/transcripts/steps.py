"""Decoded items as a journal's messages, in which each call has one result, and those messages as entries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from .._util import jsontext
from ..entries import Entry, StepClosed
from ..messages import NOTHING, Call, Message, Note, Part, Prompt, Reply, Results, Text, ToolResult, text_of
from ..wires.content import as_text, call_as_given
from ..wires.forms import Content, Form, Item, Opaque, Piece, SeenCall, SeenResult
from .pairing import pair, pieces_of

# What to make of a part of a prompt or a result, and whether to keep it at all.
Convert = Callable[[Content], Part | None]


def as_part(content: Content) -> Part:
    """A block that is neither text, a picture nor a PDF is kept as its JSON, so that it is seen and counted."""
    return Text(jsontext.dumps(content.block)) if isinstance(content, Opaque) else content


def text_in(parts: Iterable[Content | Piece]) -> str:
    return text_of(as_part(part) for part in parts if not isinstance(part, Piece))


def unsent(call: Call) -> ToolResult:
    return ToolResult(call.id, call.name, (Text("The program sent no result for this call."),), True, unknown=True)


def call_of(seen: SeenCall) -> Call:
    return call_as_given(seen.id or seen.node.get("id"), seen.name, seen.arguments)


def messages_of(
    form: Form, items: Sequence[Item], convert: Convert, join_replies: bool = False
) -> Iterator[tuple[Message, list[Item]]]:
    """Each message, with the items that it was made of. A result that answers no call becomes a note.

    With `join_replies`, neighbouring messages of the assistant are one reply in any form, as the lines of a log are.
    """
    calls, results = pieces_of(form, items)
    for piece in results:
        piece.by_name |= not piece.id  # Some servers take a result that names only its tool.
    pair(calls, results)
    for run in _runs(items, join_replies or form.splits_replies):
        if run[0].speaker == "assistant":
            yield from _step(run, convert)
        for item in run:
            for result in item.parts:
                if isinstance(result, SeenResult) and not result.partner:
                    yield Note(f"The result of {result.id or as_text(result.name)}: {text_in(result.content)}"), run
        said = [Opaque(p.node) if isinstance(p, SeenCall) else p for p in run[0].parts if not isinstance(p, SeenResult)]
        if run[0].speaker != "assistant" and (parts := _converted(said, convert)):
            yield Prompt(parts) if run[0].speaker == "user" else Note(text_of(parts)), run


def _runs(items: Sequence[Item], join_replies: bool) -> list[list[Item]]:
    """The items of each reply together, and each other item alone."""
    runs: list[list[Item]] = []
    has_calls = False  # No new reply can begin before their results.
    latest: list[Item] = []  # The latest reply that has a receipt. Other items may stand between its own.
    for item in items:
        if item.receipt and latest and item.receipt is latest[0].receipt:
            latest.append(item)
            continue
        follows_reply = runs and runs[-1][-1].speaker == item.speaker == "assistant"
        if follows_reply and not item.receipt and (join_replies or has_calls):
            runs[-1].append(item)
        else:
            runs.append([item])
            has_calls, latest = False, runs[-1] if item.receipt else latest
        has_calls |= any(isinstance(part, SeenCall) for part in item.parts)
    return runs


def _step(run: list[Item], convert: Convert) -> Iterator[tuple[Message, list[Item]]]:
    """A reply, which keeps only its text and its calls, and then their results."""
    parts: list[Text | Call] = []
    results: list[ToolResult] = []
    for part in (part for item in run for part in item.parts):
        if isinstance(part, Text):
            parts.append(part)
        elif isinstance(part, SeenCall):
            parts.append(call := call_of(part))
            if isinstance(seen := part.partner, SeenResult):
                content = _converted(seen.content, convert) or (Text(NOTHING),)
                results.append(ToolResult(call.id, call.name, content, seen.is_error))
            else:
                results.append(unsent(call))
    yield Reply(tuple(parts)), run
    if results:
        yield Results(tuple(results)), run


def _converted(content: Iterable[Content], convert: Convert) -> tuple[Part, ...]:
    return tuple(part for part in map(convert, content) if part is not None)


@dataclass(slots=True)
class Pen:
    """Turns messages into entries at the end of one journal, where no two calls may share an id."""

    used_ids: set[str] = field(default_factory=set)
    open: list[Call] = field(default_factory=list)  # The calls that wait for results, without their arguments.

    def write(self, message: Message) -> list[Entry]:
        if isinstance(message, Results):
            pairs = zip(self.open, message.results, strict=True)
            self.open = []
            return [*(replace(result, call_id=call.id) for call, result in pairs), StepClosed()]
        if isinstance(message, Reply):
            parts = tuple(self._unique(part) if isinstance(part, Call) else part for part in message.parts)
            message = message if parts == message.parts else replace(message, parts=parts, native=None)
            self.open = [Call(call.id, call.name, {}) for call in message.calls]
        return [message]

    def _unique(self, call: Call) -> Call:
        id, number = call.id, len(self.used_ids)
        while not id or id in self.used_ids:
            id = f"{call.id}_{(number := number + 1)}"
        self.used_ids.add(id)
        return replace(call, id=id)
