"""Recognise a prompt that is delivered again, although its keys were masked before it was stored."""

from .._util.keys import HIDDEN
from ..messages import Prompt, Text


def is_stored_form(stored: Prompt | None, given: Prompt | None) -> bool:
    """Whether `stored` is `given`, but for keys. Another process may have masked keys that this one does not know."""
    if stored is None or given is None or len(stored.parts) != len(given.parts):
        return False
    return all(
        _fits(ours.text, theirs.text) if isinstance(ours, Text) and isinstance(theirs, Text) else ours == theirs
        for ours, theirs in zip(stored.parts, given.parts, strict=True)
    )


def _fits(masked: str, text: str) -> bool:
    if HIDDEN not in masked:
        return masked == text
    first, *middle, last = masked.split(HIDDEN)
    at = len(first)
    for piece in middle:
        if (found := text.find(piece, at + 1)) < 0:
            return False
        at = found + len(piece)
    return text.startswith(first) and text[at + 1 :].endswith(last)
