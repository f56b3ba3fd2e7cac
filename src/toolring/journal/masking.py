"""Keep a key that was pasted by mistake out of the journal, and so out of titles, exports and requests."""

from dataclasses import replace

from .._util.keys import mask_own_keys
from ..entries import Answered, Decided, Entry, Steered, Submitted
from ..messages import Note, Part, Prompt, Text


def without_keys(entry: Entry) -> Entry:
    """The entry as it may be stored. Results and errors are masked where they are made."""
    if isinstance(entry, Prompt):
        return _masked(entry)
    if isinstance(entry, Steered | Submitted) and entry.prompt:
        return replace(entry, prompt=_masked(entry.prompt))
    if isinstance(entry, Decided) and entry.reason:
        return replace(entry, reason=mask_own_keys(entry.reason))
    if isinstance(entry, Answered):
        return replace(entry, parts=_masked_parts(entry.parts))
    if isinstance(entry, Note):
        return replace(entry, text=mask_own_keys(entry.text))
    return entry


def _masked(prompt: Prompt) -> Prompt:
    return replace(prompt, parts=_masked_parts(prompt.parts))


def _masked_parts(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    return tuple(Text(mask_own_keys(part.text)) if isinstance(part, Text) else part for part in parts)
