"""Read a chat server's quirks in the errors with which it refuses a request."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

from ...errors import ProviderError
from ..failures import OUT_OF_MONEY, words_of
from ..workarounds import Correction, Workaround, for_host, for_session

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
# Behind a gateway, Claude, Bedrock and OpenAI's Responses API each refuse some characters in an id.
ODD_ID = re.compile(
    r"(tool.?use.?id|call.id|input\[\d+\]\.id)\b.{0,200}(pattern|letters, numbers)|invalid.tool.call.id", re.IGNORECASE
)
NO_FILES = re.compile(r"unsupported content\W*type|unsupported.{0,20}(type|part)\W+file", re.IGNORECASE)
MISSING_REASONING = re.compile(
    r"missing\W+reasoning_content|reasoning_content.{0,40}(is missing|must be passed|is required)", re.IGNORECASE
)
UNKNOWN_FIELD = re.compile(
    r"extra (inputs|fields)|extra_forbidden|additional ?propert|(unknown|unrecognized|unexpected) (field|key|propert)",
    re.IGNORECASE,
)
UNSUPPORTED = re.compile(
    r"unsupported|not (supported|permitted|allowed)|(unknown|unrecognized) (request )?(param|argument)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Sent:
    """What a refused request held that it can do without."""

    members: Set[str]  # These are at the top of the body, and the same in every conversation.
    fields: Set[str]  # These are in replies and calls.
    has_documents: bool


def corrections_for(error: ProviderError, sent: Sent) -> Iterator[Correction]:
    words = words_of(error)
    if error.kind == "overflow" or error.status == 429 or OUT_OF_MONEY.search(words):
        return
    yield from _from_template(words)
    if sent.has_documents and NO_FILES.search(words):
        yield for_session(Workaround("no_documents"))  # The fault may lie in this conversation's document.
    if error.status in BAD_REQUEST:
        yield from _from_validation(words, sent)
    # Servers share no words for a part that they do not know. An error about an image has its own cure.
    if sent.has_documents and error.status in BAD_REQUEST and error.kind == "final":
        yield for_session(Workaround("no_documents"))


def _from_template(words: str) -> Iterator[Correction]:
    if AFTER_RESULTS.search(words):
        yield for_host(Workaround("role_order", "after_results"))
    if ALTERNATING.search(words):
        yield for_host(Workaround("role_order", "alternating"))
    if NO_SYSTEM.search(words):
        yield for_host(Workaround("role_order", "alternating"), Workaround("no_system"))
    if NINE_CHARACTERS.search(words):
        yield for_host(Workaround("call_ids", "nine"))
    elif LONG_ID.search(words):
        yield for_host(Workaround("call_ids", "short"))
    if ODD_ID.search(words):
        yield for_session(Workaround("call_ids", "nine"))  # Every host takes this form.


def _from_validation(words: str, sent: Sent) -> Iterator[Correction]:
    if MISSING_REASONING.search(words):
        yield for_host(Workaround("needs_reasoning"))
        return
    optional = {*sent.members, *sent.fields}
    if named := {name for name in optional if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words)}:
        # A server may refuse only what one conversation has in a field, such as a signature that is not valid.
        is_unknown = named.isdisjoint(sent.fields) or UNKNOWN_FIELD.search(words) or UNSUPPORTED.search(words)
        yield (for_host if is_unknown else for_session)(*(Workaround("refused_field", name) for name in named))
    if UNKNOWN_FIELD.search(words):
        yield for_session(*(Workaround("refused_field", name) for name in optional))
