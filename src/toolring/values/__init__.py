"""Turn whatever a tool returns or raises into something that a model can read."""

import itertools
from collections.abc import AsyncIterator, Iterator
from typing import Any

from .._util.jsontext import clean
from .._util.threads import in_thread
from ..messages import NOTHING, Attachment, Part, Text
from .ordinary import ordinary_json
from .returned import MAX_DEPTH, MAX_ITEMS, Converter, text_of, truncated
from .returned import describe_error as describe_error

MAX_CHARACTERS = 64_000_000


async def drained(value: Any) -> Any:
    """The items of a generator, which may be endless. Any other value as it is."""
    items: list[Any] = []
    if isinstance(value, Iterator):
        items = await in_thread(lambda: list(itertools.islice(value, MAX_ITEMS + 1)))
    elif isinstance(value, AsyncIterator):
        async for item in value:
            items.append(item)
            if len(items) > MAX_ITEMS:
                break
    else:
        return value
    return truncated(items)


def parts_of(value: Any) -> tuple[Part, ...]:
    """The value's text, then the images in it. A plain list of images and other items keeps its order."""
    if value is None or type(value) is str:
        return (_text(value),)
    # A lone value, such as a date, is left to the converter, which sends it without quotes.
    if (written := ordinary_json(value, MAX_DEPTH)) and written[0] in "[{":
        return (_text(written),)
    converter = Converter()
    items = [value] if isinstance(value, Attachment) else value
    is_list = isinstance(items, list | tuple) and not hasattr(items, "_fields")
    if not (is_list and any(isinstance(item, Attachment) for item in items)):
        return (_text(converter.convert(value)), *converter.attachments)
    shown, has_nested_image = [], False
    for item in items:
        before = converter.placeholders
        shown.append(converter.convert(item))
        has_nested_image |= converter.placeholders > before and not isinstance(item, Attachment)
    if has_nested_image:
        return (_text(shown), *converter.attachments)
    pairs = zip(items, shown, strict=True)
    return tuple(item if isinstance(item, Attachment) and not item.problem else _text(data) for item, data in pairs)


def _text(data: object) -> Text:
    text = "" if data is None else clean(text_of(data))
    if len(text) > MAX_CHARACTERS:
        text = f"{text[:MAX_CHARACTERS]}\n[The rest of its {len(text):,} characters was not kept.]"
    return Text(text if text and not text.isspace() else NOTHING)
