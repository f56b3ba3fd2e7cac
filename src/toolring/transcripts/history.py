"""From another program's conversation, in any form that `check` reads, to the first entries of a session.

Text, calls, results and base64 images and PDFs carry over. Thinking, citations and the blocks of a provider's own tools
do not. A system message that is not the first becomes a note. A log gives the history that its program would send next.
"""

from dataclasses import replace

from .._util.jsontext import shorten
from ..entries import Entry, Setup, StepClosed
from ..errors import ConfigError
from ..messages import Image, Part, Reply, Results, Text
from ..shortening.trimming import Limits, trim
from ..wires.forms import Content, Opaque
from .check.review import cure
from .reader import read
from .steps import Pen, messages_of


def entries_of(saved: object, lines: list[int] | None = None) -> list[Entry]:
    """The conversation is repaired first, which gives each call exactly one result."""
    if not isinstance(saved, list | dict):
        raise ConfigError(f"load takes a list of messages, or an export or its text, not a {type(saved).__name__}.")
    if (given := read(saved, lines)).records:
        given.require_messages()
    document = read(cure(given)[1])
    # The system prompt is recorded, until the next agent to run replaces it with its own. A later one becomes a note.
    leading = set(document.items[: document.start])
    items = [item for item in document.log.current if item not in leading and not item.tools]
    entries: list[Entry] = [Setup(document.system)] if document.system.strip() else []
    pen = Pen()
    for message, _ in messages_of(document.form, items, _sendable):
        if isinstance(message, Results):
            results = [replace(one, call_id=call.id) for call, one in zip(pen.open, message.results, strict=True)]
            entries += [*results, StepClosed(trim(results, Limits()))]
        elif not isinstance(message, Reply) or message.calls or message.text.strip():
            entries += pen.write(message)
    return entries


def _sendable(content: Content) -> Part | None:
    if isinstance(content, Opaque):
        kind = shorten(str(content.block.get("type") or next(iter(content.block), "")), 40)
        raise ConfigError(
            f"A block of type {kind} cannot be loaded. Only text, and PNG, JPEG, GIF, WebP and PDF files in base64 can."
        )
    if isinstance(content, Text):
        return content if content.text.strip() else None
    if content.problem:
        raise ConfigError(
            f"{'An image' if isinstance(content, Image) else 'A document'} in the messages {content.problem}."
        )
    return content
