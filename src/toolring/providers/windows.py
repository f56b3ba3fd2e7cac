"""Read the size of a model's context window from the words of its overflow error."""

import re

from ..errors import ProviderError

# This matches a window that such an error states. It is a number of tokens, so no unit of size follows it.
WINDOW = re.compile(
    r"(?:> |must be <= |context (?:length|size) (?:is |of |\()(?:only )?|tokens allowed \(|window of |cut it to "
    r"|input length should be \[\d+, ?|(?:prompt|model|allowed|allowed input) length (?:is |of |\()|token limit: "
    r"|while limit is |exceeds the limit of |for model with )(\d{1,3}(?:,\d{3}){1,2}|\d{3,8})\b"
    r"(?![.,]\d|\s*(?:[kmg]i?b?|b|\w*bytes?|char\w*)\b)",
    re.IGNORECASE,
)


def stated_window(error: ProviderError) -> int | None:
    found = WINDOW.search(str(error))
    return int(found[1].replace(",", "")) if found else None
