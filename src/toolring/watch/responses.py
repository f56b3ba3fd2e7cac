"""Read what the provider answered another program: a reply, a stream that broke off, or a refusal."""

import contextlib
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json, shorten
from .._util.keys import mask
from ..entries import Failed, Spent
from ..errors import ConfigError, ProviderError
from ..events import Emit, Event
from ..messages import Price, Reply, Thinking
from ..providers.base import Request
from ..transcripts.check import check
from ..wires.anthropic.reply import MessageReader
from ..wires.failures import failure, reading_reply
from ..wires.gemini.generate_reply import GenerateReader
from ..wires.gemini.reply import InteractionReader
from ..wires.openai_chat.reply import ChatReader
from ..wires.openai_responses.reply import ResponseReader
from ..wires.reader import Reader
from ..wires.streams import StreamParser
from ..wires.terms import asked_terms
from ..wires.text_calls import HeldText
from .exchange import Exchange
from .requests import Asked
from .steps import Steps, reply_in

MOST_BREAKS = 3  # Named in one problem.


@dataclass
class Answer:
    reply: Reply | None = None
    spent: Spent | None = None  # For a reply that broke off, which is billed all the same.
    failed: Failed | None = None
    ids: set[str] = field(default_factory=set)  # Those by which a later request may refer to the reply.


def read_response(asked: Asked, exchange: Exchange, steps: Steps, has_kept: bool, price: Price | None) -> Answer:
    """`has_kept` says whether `steps` begins with a history that the provider keeps. `price` is the user's own."""
    if exchange.status and not 200 <= exchange.status < 300:
        return Answer(failed=_failed(_refusal(asked, exchange, steps, has_kept), exchange))
    answer, reader = Answer(), READERS[asked.form.name](_ignore)
    output: dict[object, Json] = {}  # The items of a reply of the Responses API, by their index.
    model, source = f"{asked.form.wire}:{asked.model}", f"{asked.form.wire}@{exchange.host}"
    asked_for = asked_terms(asked.body)

    def feed(event: Any) -> None:
        if asked.form.key == "input":
            answer.ids.update(item["id"] for item in _items_in(event) if isinstance(item.get("id"), str))
        if isinstance(reader, ResponseReader):
            _collect(event, output)
        reader.feed(event)

    try:
        with reading_reply():
            parser = StreamParser(feed)
            parser.feed(exchange.response)
            # A stream that was cut may end within an event, after all that matters has come.
            with contextlib.suppress(*() if exchange.is_whole else (ValueError,)):
                parser.close()
            if reader.is_whole():
                # With no tools in the request, the reader takes no text for a call. The program did not either.
                reply = reader.reply(Request(asked.system or None, (), steps.messages))
                if output:
                    reply = _as_resent(reply, reply_in(asked.form, list(output.values())))
                terms = reader.terms.or_asked(asked_for)
                reply = replace(reply, model=model, source=source, at=exchange.at, price=price, terms=terms)
                answer.reply = _masked(reply, exchange.secrets)
                return answer
        why = f"There is no reply: {exchange.problem}." if exchange.problem else "The reply broke off before its end."
        answer.failed = _failed(why, exchange)
    except ProviderError as error:
        answer.failed = _failed(f"The reply failed: {error}", exchange)
        if not reader.usage and exchange.is_whole:
            return answer
    terms = reader.terms.or_asked(asked_for)
    purpose = "failed" if exchange.is_whole else "cancelled"
    is_partial = not (reader.finished or isinstance(reader, ResponseReader))  # That API counts only once, at the end.
    answer.spent = Spent(purpose, model, reader.usage, price, None, exchange.at, source, reader.cost, terms, is_partial)
    return answer


def _collect(event: Any, output: dict[object, Json]) -> None:
    """The items are copied, since the reader repairs them in place and the program got them as they are."""
    match event:
        case {"type": "response.output_item.done", "item": dict(item)}:
            output[event.get("output_index", len(output))] = dict(item)
        case {"response": {"output": list(items)}} | {"output": list(items)} if len(items) > len(output):
            output.clear()
            output.update(enumerate(map(dict, items)))


def _as_resent(reply: Reply, resent: Reply) -> Reply:
    """Our reader passes over custom tools' calls, and takes some commentary for thinking. A program keeps both."""
    thinking = [part for part in reply.parts if isinstance(part, Thinking) and part.thinking not in resent.text]
    return replace(reply, parts=(*thinking, *resent.parts))


def _ignore(event: Event) -> None:
    """The readers show a reply as it streams, but this one has already ended."""


READERS: dict[str, Callable[[Emit], Reader]] = {
    "anthropic": MessageReader,
    "openai-chat": lambda emit: ChatReader(emit, HeldText(emit)),
    "openai-responses": ResponseReader,
    "gemini": InteractionReader,
    "gemini-generate": GenerateReader,
}


def _items_in(event: Any) -> list[Json]:
    """A response or an interaction, and its items."""
    if not isinstance(event, dict):
        return []
    whole = event.get("response") or event.get("interaction") or event
    return [one for one in (whole, event.get("item"), *(whole.get("output") or ())) if isinstance(one, dict)]


def _masked(value: Any, secrets: tuple[str, ...]) -> Any:
    """A stream may split a key between two events, so keys are masked in the finished reply."""
    if isinstance(value, str):
        return mask(value, secrets)
    if isinstance(value, dict):
        return {mask(key, secrets): _masked(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_masked(inner, secrets) for inner in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _masked(getattr(value, f.name), secrets) for f in dataclasses.fields(value)})
    return value


def _failed(message: str, exchange: Exchange) -> Failed:
    status = None if exchange.status and 200 <= exchange.status < 300 else exchange.status
    return Failed(ProviderError.__name__, mask(message, exchange.secrets), status)


def _refusal(asked: Asked, exchange: Exchange, steps: Steps, has_kept: bool) -> str:
    body: Any = mask(exchange.response.decode(errors="replace"), exchange.secrets)
    with contextlib.suppress(ValueError):
        body = jsontext.loads(body)
    said = f"The provider answered {exchange.status}: {shorten(str(failure(body, exchange.status)), 500)}"
    breaks = _broken_rules(asked, steps, has_kept) if exchange.status in (400, 422) else []
    more = [f"There are {len(breaks) - MOST_BREAKS} more."] if len(breaks) > MOST_BREAKS else []
    return " ".join([*breaks[:MOST_BREAKS], *more, said])


def _broken_rules(asked: Asked, steps: Steps, has_kept: bool) -> list[str]:
    if asked.follows:  # `check` sees only the request, and not the history that the provider keeps.
        return steps.breaks if has_kept else []
    try:
        errors = [finding for finding in check(asked.body) if finding.severity == "error"]
    except ConfigError as error:
        return [str(error)]
    return [f"{error.position}: {error.message} [{error.rule}] {error.cure}" for error in errors]
