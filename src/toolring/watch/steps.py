"""A request's history as a journal's messages, and their digests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._util.jsontext import Json, fingerprint
from ..entries import SUPPLIED
from ..messages import Call, Message, Part, Reply, Results, Text
from ..transcripts.steps import as_part, messages_of
from ..wires.forms import Content, Form, Item, Opaque, Record, SeenCall, SeenResult
from ..wires.reasoning import split_thinking
from .requests import Asked, unmarked


class Steps(NamedTuple):
    messages: list[Message]
    breaks: list[str]  # The calls that have no result and the results that have no call, in words.


def steps_of(asked: Asked, kept: Sequence[Message]) -> Steps:
    """`kept` is the history that the provider keeps. The request may answer the calls at its end."""
    nowhere = Record(-1, "", {})
    open_calls = last.calls if kept and isinstance(last := kept[-1], Reply) else []
    # The second item keeps the request's first messages from joining the kept reply.
    items = [
        Item(nowhere, "assistant", as_seen(open_calls, nowhere)),
        Item(nowhere, "other"),
        *asked.items[asked.start :],
    ]
    _, *sent = (message for message, _ in messages_of(asked.form, items, _unmarked_part))
    messages = [
        _supplied(one) if isinstance(one, Reply) else one for one in sent if not isinstance(one, Reply) or one.parts
    ]
    return Steps([*kept, *messages], list(_breaks(items)))


def reply_in(form: Form, output: Sequence[Json]) -> Reply:
    """The text and calls of a reply that comes as items, read as they will be when the program sends them back."""
    items = [form.decode(Record(at, "", item)) for at, item in enumerate(output)]
    messages = messages_of(form, [item for item in items if item.speaker == "assistant"], _unmarked_part)
    return next((_supplied(message) for message, _ in messages if isinstance(message, Reply)), Reply(()))


def as_seen(parts: Iterable[object], record: Record) -> list[Content | SeenCall | SeenResult]:
    """A stored reply's text and calls, as if the program had sent them."""
    return [
        SeenCall(record, "", {}, part.id, part.name, arguments=part.arguments) if isinstance(part, Call) else part
        for part in parts
        if isinstance(part, Text | Call)
    ]


def _unmarked_part(content: Content) -> Part:
    return as_part(Opaque(unmarked(content.block)) if isinstance(content, Opaque) else content)


def _supplied(reply: Reply) -> Reply:
    """Thinking in tags is taken out, as it was when the reply was recorded."""
    parts = tuple(Text(split_thinking(part.text)[1]) if isinstance(part, Text) else part for part in reply.parts)
    return replace(reply, parts=parts, source=SUPPLIED)


def _breaks(items: Sequence[Item]) -> Iterator[str]:
    for piece in (part for item in items for part in item.parts if isinstance(part, SeenCall | SeenResult)):
        other = piece.partner
        if other and (other.id == piece.id or other.by_name or piece.by_name):
            continue
        if isinstance(piece, SeenCall):
            yield f'The call "{piece.id or piece.name}" has no result. [missing-result]'
        else:
            yield f'The result for "{piece.id or piece.name}" answers no call. [orphaned-result]'


def digest(message: Message) -> int:
    """Equal, within this process, for messages that say the same. Ids, thinking and a reply's spacing do not count."""
    if isinstance(message, Reply):
        calls = [(call.name, fingerprint(call.arguments)) for call in message.calls]
        return hash(("reply", "".join(message.text.split()), *calls))
    if isinstance(message, Results):
        return hash(("results", *(result.parts for result in message.results)))
    return hash(("prompt", message.parts))


def call_ids(message: Message) -> tuple[str, ...]:
    return tuple(call.id for call in message.calls) if isinstance(message, Reply) else ()
