"""Any saved conversation that `check` reads, as journal entries from which a bill can be made.

Unlike a history that is loaded, it is never sent, so only its sizes and its usage matter.
"""

from dataclasses import replace

from .._util.jsontext import dumps
from ..entries import Entry
from ..journal.conversation import Conversation
from ..messages import Image, Part, Reply, Results, Text, Usage
from ..messages.sizes import message_size
from ..wires.forms import Content, Item, Opaque
from .reader import read
from .steps import Pen, as_part, messages_of


def entries_for_bill(saved: object, lines: list[int] | None = None) -> tuple[list[Entry], bool]:
    """The entries, and whether the usage of any request had to be estimated."""
    document = read(saved, lines)
    document.require_messages()
    wire = document.form.wire
    caches = wire != "anthropic" or '"cache_control"' in dumps(saved)  # Only Anthropic's cache must be asked for.
    entries: list[Entry] = [document.setup]
    conversation, pen, estimated = Conversation(), Pen(), False
    conversation.apply(entries[0])
    sent = 0  # The tokens of the request before.
    messages = list(messages_of(document.form, document.items[document.start :], _sized, join_replies=True))
    if messages and isinstance(last := messages[-1][0], Results) and all(one.unknown for one in last.results):
        messages.pop()  # The calls of the last reply may still be running.
    for message, items in messages:
        if isinstance(message, Results):  # A result that is missing was never sent.
            message = Results(tuple(replace(one, parts=()) if one.unknown else one for one in message.results))
        elif isinstance(message, Reply):
            model = items[-1].record.message.get("model") or document.body.get("model") or "unknown"
            message = replace(message, parts=(*message.parts, *_server_work(items)), model=f"{wire}:{model}")
            if not (usage := next((item.usage for item in reversed(items) if item.usage), None)):
                tokens, estimated = conversation.tokens.next_request, True
                cached = min(sent, tokens) if caches else 0
                usage = Usage(
                    tokens, message_size(message), cached, tokens - cached if caches and wire == "anthropic" else 0
                )
            message, sent = replace(message, usage=usage), usage.input_tokens
        for entry in pen.write(message):
            entries.append(entry)
            conversation.apply(entry)
    return entries, estimated


def _sized(content: Content) -> Part:
    return Image(b"") if isinstance(content, Opaque) and content.is_picture else as_part(content)


def _server_work(items: list[Item]) -> list[Text]:
    """The blocks of a provider's own tools, which are sent again with the reply."""
    blocks = (part for item in items for part in item.parts if isinstance(part, Opaque) and not part.is_picture)
    return [Text(dumps(part.block)) for part in blocks]
