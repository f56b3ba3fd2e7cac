"""The names and ids in a text: what a model must copy exactly, and cannot work out again."""

import re
from collections.abc import Iterator

from ..messages import Message, Reply, Results

LONGEST = 120  # Characters. A longer word is encoded data.
_WORD = re.compile(r"[\w./@-]{5,}")
# As in snake_case, a/path, an@address, camelCase, main.py, B12, PROJ-7, 48213 and QWERTY.
_UNLIKE_PROSE = re.compile(r"\w[_/@]|[_/@]\w|[a-z][A-Z]|[a-z]{2}\.[a-z]|[A-Za-z]-?\d|\d[A-Za-z]|\d{5}|^[A-Z]{5,}$")


def names_in(text: str) -> list[str]:
    """Each once, in the order of the text."""
    words = dict.fromkeys(word.rstrip(".-") for word in dict.fromkeys(_WORD.findall(text)))
    return [word for word in words if len(word) <= LONGEST and _UNLIKE_PROSE.search(word)]


def text_of(message: Message) -> str:
    """All that the model can read in a message, with the arguments of its calls."""
    if isinstance(message, Results):
        return "\n".join(result.text for result in message.results)
    calls = message.calls if isinstance(message, Reply) else ()
    return "\n".join([message.text, *_values([call.arguments for call in calls])])


def _values(arguments: list[object]) -> Iterator[str]:
    while arguments:
        value = arguments.pop()
        if isinstance(value, dict | list):
            arguments += value.values() if isinstance(value, dict) else value
        else:
            yield str(value)
