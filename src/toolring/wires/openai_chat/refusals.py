"""Learn a chat server's quirks from the errors with which it refuses a request."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from ...errors import ProviderError
from ..failures import OUT_OF_MONEY, words_of
from .quirks import ChatQuirks

BAD_REQUEST = (400, 415, 422)
# A chat template raises these errors, and some servers pass them on with the status 500.
AFTER_RESULTS = re.compile(r"role\W+user\W+after (role\W+)?tool|invalid_request_message_order", re.IGNORECASE)
ALTERNATING = re.compile(
    r"(must|should) alternate|alternating (user|roles)|successive user|consecutive (user|assistant)"
    r"|role\W+(user|assistant)\W+after role\W+(user|assistant)",
    re.IGNORECASE,
)
NO_SYSTEM = re.compile(r"system (role|messages?) (is |are )?not supported", re.IGNORECASE)
NINE_CHARACTERS = re.compile(r"call.ids?\b.{0,200}length (of )?9\b", re.IGNORECASE)
LONG_ID = re.compile(r"(call.id|tool_calls\W+\d+\W+id)\b.{0,200}(too long|length|at most)", re.IGNORECASE)
NO_FILES = re.compile(r"unsupported content\W*type|unsupported.{0,20}(type|part)\W+file", re.IGNORECASE)
MISSING_REASONING = re.compile(
    r"missing\W+reasoning_content|reasoning_content.{0,40}(is missing|must be passed|is required)", re.IGNORECASE
)
UNKNOWN_FIELD = re.compile(
    r"extra (inputs|fields)|extra_forbidden|additional ?propert|(unknown|unrecognized|unexpected) (field|key|propert)",
    re.IGNORECASE,
)
FORMAT = re.compile(r"response.?format|json.?(schema|mode|validate)|structured.output|grammar|guided", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Sent:
    """What a refused request held."""

    fields: Set[str]  # These are its optional fields.
    has_tools: bool
    has_format: bool
    has_documents: bool


def corrected(quirks: ChatQuirks, error: ProviderError, sent: Sent) -> ChatQuirks | None:
    """Return quirks with which the request may succeed, or None if the error suggests none."""
    words = words_of(error)
    if error.kind == "overflow" or error.status == 429 or OUT_OF_MONEY.search(words):
        return None
    guesses = [*_from_template(quirks, words, sent)]
    if error.status in BAD_REQUEST:
        guesses += _from_validation(quirks, words, sent)
    # Servers share no words for a part that they do not know. An error about an image has its own cure.
    if sent.has_documents and error.status in BAD_REQUEST and error.kind == "final":
        guesses.append(replace(quirks, documents=None))
    return next((guess for guess in guesses if guess != quirks), None)


def _from_template(quirks: ChatQuirks, words: str, sent: Sent) -> Iterator[ChatQuirks]:
    if AFTER_RESULTS.search(words) and quirks.role_order == "any":
        yield replace(quirks, role_order="after_results")
    if ALTERNATING.search(words):
        yield replace(quirks, role_order="alternating")
    if NO_SYSTEM.search(words):
        yield replace(quirks, role_order="alternating", takes_system=False)
    if NINE_CHARACTERS.search(words):
        yield replace(quirks, call_ids="nine")
    elif LONG_ID.search(words) and quirks.call_ids == "own":
        yield replace(quirks, call_ids="short")
    if NO_FILES.search(words) and sent.has_documents:
        yield replace(quirks, documents=None)


def _from_validation(quirks: ChatQuirks, words: str, sent: Sent) -> Iterator[ChatQuirks]:
    if MISSING_REASONING.search(words):
        yield replace(quirks, needs_reasoning=True, refused_fields=quirks.refused_fields - {"reasoning_content"})
        return
    named = {name for name in sent.fields if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words)}
    if named:
        yield replace(quirks, refused_fields=quirks.refused_fields | named)
    if sent.has_format and FORMAT.search(words):
        only_with_tools = sent.has_tools and re.search(r"\b(tool|function)", words, re.IGNORECASE)
        yield replace(quirks, output_schema="without_tools" if only_with_tools else "never")
    if UNKNOWN_FIELD.search(words):
        yield replace(quirks, refused_fields=quirks.refused_fields | sent.fields)
