"""Read a provider's error: what it says, and whether waiting can cure it."""

import contextlib
import json
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from .._util.jsontext import shorten
from ..errors import Failure, ProviderError
from .workarounds import Correction

LONGEST_ERROR = 2**16
OVERFLOW = re.compile(
    r"prompt is too long|context_length_exceeded|maximum context length|exceed_context_size"
    r"|exceeds? (the )?(available |model's )?(maximum )?context|exceeds the maximum number of tokens"
    r"|request_too_large|range of input length should be|context length is only|maximum prompt length is"
    r"|(longer|greater|larger) than the (model's |maximum )?(context|model) (length|window|size)"
    r"|exceeds (the )?maximum allowed (input )?length (\(|of )[\d,]+ tokens|exceeded (model token limit|(max )?context)"
    r"|context window exceeds limit|context.(length|window).exceeded|(input|prompt) (is )?too long"
    r"|reduce the length of the messages|prompt token count of \d+ exceeds|the configured context size is"
    r"|tokens \+ .max_new_tokens. must be|prompt exceeds max length|context length of only",
    re.IGNORECASE,
)
STALE_THINKING = re.compile(
    r"bound to a different conversation|invalid .?signature.? in .?thinking|invalid_encrypted_content"
    r"|invalid .?data.? in .?redacted_thinking|assistant message cannot be (modified|.?thinking)"
    r"|provided without its required|Items are not persisted|thought.?signature",
    re.IGNORECASE,
)
# These errors say that the model takes no images, or cannot read one of them.
IMAGES = re.compile(
    r"(not|n't|cannot|unable to|failed to) (support|process|accept|decode|load|read) (the |input |your )?"
    r"(image|vision|multi-?modal)|not a multi-?modal model|no endpoints found that support image"
    r"|image(_url| inputs?| input modality|s)? (is|are) (not|only) (supported|enabled)|unknown variant .image_url"
    r"|(invalid|unsupported)[ _](base64_)?image|image_(parse_error|(file_)?too_|content_policy)|empty_image_file"
    r"|not represent a valid image|required for image input|at most 0 image|\.image\.source|image: unknown format"
    r"|Output of tool call should be 'Input text'",
    re.IGNORECASE,
)
# A content filter stops a request or a reply with one of these codes.
REFUSALS = re.compile(
    r"(image_)?(safety|recitation|prohibited_content)|language|spii|blocklist|content_(blocked|filter)"
    r"|bio_policy|misalignment_policy_violation"
)
# An exhausted credit or quota comes as a 429, like a rate limit, but waiting does not cure it.
OUT_OF_MONEY = re.compile(
    r"spend_limit_(reached|exceeded)|insufficient_quota|credit_balance_exhausted|credit balance is too low"
    r"|billing_hard_limit_reached|organization_usage_limit_exceeded|PerDay|\bquota_exceeded"
    r"|exceeded_current_quota_error|[Ii]nsufficient [Bb]alance"
)
# Some hosts send these faults of the key or the account as a 400. The last two are our own words, and have no status.
ACCOUNT = re.compile(
    r"API key (not valid|expired)|Incorrect API key|API usage limits|needs a key|Check that the server is running",
    re.IGNORECASE,
)
FLAGGED = re.compile(r"\bflagged\b")  # OpenRouter's moderation refuses one input with a 403.
DAILY_QUOTA = re.compile(r"per[ -]day\b|\b[RT]PD\b|\bdaily\b.{0,30}(limit|quota)|per 86400s", re.IGNORECASE)
SHORT_QUOTA = re.compile(r"per[ -]?(min|sec)|\b[RT]PM\b", re.IGNORECASE)
# A request that exceeds a whole minute's token allowance can never succeed. It comes as a 429, or from Groq as a 413.
OVER_ALLOWANCE = re.compile(r"Request too large for .{0,300}\b(tokens per|TP[MD])\b")
# Gemini and Groq report a model's malformed call as an error, but a retry may succeed.
MODELS_SLIP = re.compile(r"malformed_(function|tool)_call|tool_use_failed|output_parse_failed")
UNITS = {"ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
UNITS |= {"h": 3600, "hour": 3600}
AMOUNT = re.compile(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(UNITS)})s?(?![a-z])", re.IGNORECASE)
WAIT = re.compile(
    rf'(?:(?:retry|try again|available|resets?) (?:in|after)|wait(?: for)?|"retryDelay":) (?:about |~|")?'
    rf"((?:{AMOUNT.pattern}(?:,? (?:and )?)?)+)",
    re.IGNORECASE,
)
# An error inside a stream has no HTTP status, so the status is inferred from its type.
TYPES_OF_STATUS = {
    400: ("invalid_request", "invalid_prompt", "parameter_unknown", "failed_precondition", "data_residency_mismatch"),
    401: ("authentication", "invalid_api_key"),
    402: ("billing",),
    403: ("permission", "permission_denied"),
    404: ("not_found", "model_not_found"),
    429: ("rate_limit", "rate_limit_exceeded"),
    501: ("unimplemented",),
    529: ("overloaded",),
}


class Refusal(ProviderError):
    """A refusal that came as an error. An adapter may turn it into a refused reply."""


class Rejection(ProviderError):
    """An error that a server sent. Its `body` may hold keys, so it is for matching and is never shown."""

    body = ""
    corrections: Sequence[Correction] = ()  # The request may get through with one of these. The likeliest is first.


class Discarded(Rejection):
    """The server threw its reply away, because that did not fit a schema."""


def is_bad_request(error: ProviderError) -> bool:
    """Whether the server found fault with the request, in a way that has no cure of its own kind."""
    return error.kind == "final" and error.status in (400, 415, 422) and not OUT_OF_MONEY.search(words_of(error))


def would_fail_any_request(error: ProviderError) -> bool:
    """Whether the fault is in the key, the account, the address or the model's name, and not in what was asked."""
    words = words_of(error)
    if error.kind != "final" or OVER_ALLOWANCE.search(words) or FLAGGED.search(words):
        return error.kind == "unreachable"
    is_refused = error.status in (401, 402, 403, 404, 407, 429)
    return is_refused or bool(OUT_OF_MONEY.search(words) or ACCOUNT.search(words))


def words_of(error: ProviderError) -> str:
    """Return all that the server said. A code or a field's name may stand outside the error's message."""
    return f"{error} {error.body}" if isinstance(error, Rejection) else str(error)


def failure(body: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> ProviderError:
    """Build the error for a failed response or, with no `status`, for an error inside a stream."""
    headers = headers or {}
    error = _innermost(body)
    whole = (body if isinstance(body, str) else json.dumps(body))[:LONGEST_ERROR]
    said = shorten(_said(error), 2000)
    codes = [str(error.get("code")), str(error.get("type"))] if isinstance(error, dict) else []
    if code := next(filter(REFUSALS.fullmatch, codes), None):
        return Refusal(said or code, status=status)
    status = status or next(filter(None, map(_status_of, codes)), 500)
    kind: Failure = "final"
    if MODELS_SLIP.search(whole):  # This comes first, since the error quotes whatever the model wrote.
        kind = "transient"
    elif OVER_ALLOWANCE.search(whole) or (status == 429 and _is_daily(whole)):
        kind = "final"
    elif STALE_THINKING.search(whole):
        kind = "stale_thinking"
    elif status == 413 or (status != 429 and OVERFLOW.search(whole)):
        kind = "overflow"
    elif status != 429 and IMAGES.search(whole):
        kind = "images"
    elif OUT_OF_MONEY.search(whole):
        status = status if status != 500 else 402
    elif headers.get("x-should-retry") in ("true", "false"):
        kind = "transient" if headers["x-should-retry"] == "true" else "final"
    elif status in (408, 409, 429) or (status >= 500 and status not in (501, 505)):
        kind = "transient"
    message = said or shorten(whole, 2000)
    rejection = Rejection(message, kind=kind, status=status, retry_after=_retry_after(headers, whole))
    rejection.body = whole
    return rejection


@contextlib.contextmanager
def reading_reply() -> Iterator[None]:
    """Turn the errors caused by a malformed reply into a ProviderError that is retried."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ProviderError(f"the reply cannot be read: {error}", kind="transient") from error


def _is_daily(words: str) -> bool:
    """Tell whether a daily quota is spent. An error about a minute's limit may go on to describe the plan."""
    daily, short = DAILY_QUOTA.search(words), SHORT_QUOTA.search(words)
    return bool(daily and (not short or daily.start() < short.start()))


def _innermost(body: Any) -> Any:
    if isinstance(body, list) and body:
        body = body[0]
    inner = body.get("error") if isinstance(body, dict) else None
    return inner if inner and (isinstance(inner, dict) or not body.get("message")) else body


def _said(error: Any) -> str:
    if not isinstance(error, dict):
        text = str(error)
        return re.sub(r"<[^<>]{1,200}>", " ", text) if text.startswith("<") else text
    # A gateway's own message says little. The real reason is in the error of the provider behind it.
    behind = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
    return ": ".join(str(part) for part in (error.get("message") or error.get("detail"), behind) if part)


def _status_of(code: str) -> int | None:
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return next((status for status, types in TYPES_OF_STATUS.items() if code.removesuffix("_error") in types), None)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for read in (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: _seconds_until(headers["retry-after"]),
        lambda: _wait_in(body),
    ):
        try:
            seconds: float = read()  # type: ignore[no-untyped-call]
        except (KeyError, ValueError, OverflowError):
            continue
        if 0 < seconds < math.inf:  # A time that has passed is no reason to retry without a pause.
            return seconds
    return None


def _wait_in(words: str) -> float:
    """Return the longest wait that the words ask for, such as "try again in 1m2s", or else 0."""
    waits = (AMOUNT.findall(found[1]) for found in WAIT.finditer(words))
    return max((sum(float(number) * UNITS[unit.lower()] for number, unit in wait) for wait in waits), default=0)


def _seconds_until(date: str) -> float:
    moment = parsedate_to_datetime(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
