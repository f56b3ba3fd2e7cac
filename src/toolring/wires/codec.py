"""`Codec`: all that a transport needs of a wire, whether it sends a request alone or in a batch."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Self

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import Prompt, Reply, Results, Text, ToolSpec
from ..schema.portable import loosened, portable
from .failures import MODELS_SLIP, Discarded, Rejection, is_bad_request, reading_reply, words_of
from .reader import Reader
from .request import Request
from .terms import asked_terms
from .tool_choice import settings_for
from .workarounds import (
    BAD_FORMAT,
    Correction,
    for_host,
    for_session,
    loose_schemas,
    schema_corrections,
    without_format,
)

OUTPUT_CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")  # Each wire uses one of these names.
ABOUT_AN_ATTACHMENT = re.compile(
    r"\bpdfs?\b|\bdocument\b|input_file|file_data|(invalid|unsupported)[ _]file|the file you uploaded"
    r"|image is not valid|unsupported mime",
    re.IGNORECASE,
)


class Encoded(NamedTuple):
    path: str  # This is relative to the base URL.
    body: list[bytes]  # The JSON is in pieces, most of which later requests reuse.
    headers: Mapping[str, str] = {}


class Codec(ABC):
    """One wire, set up for one model. It never changes on an error: what a host refuses comes with each request.

    It takes the settings that it understands out of `settings`. The rest go into each request's body.
    """

    source = ""  # Replies get this mark, and only those that have it go back in their native form.
    formats_beside_tools = False  # Many servers force every reply into an output format, so that no tool is called.

    def __init__(self, model: str, settings: Json) -> None:
        self.model, self.settings = model, settings
        if not isinstance(stream := settings.pop("stream", None), bool | None):
            raise ConfigError(f"stream must be True or False, not {stream!r}.")
        self.streams: bool | None = stream is not False  # None: the body has no such member.
        self._server_tools = settings.pop("server_tools", None) or []
        if not isinstance(self._server_tools, list | tuple) or not all(isinstance(t, dict) for t in self._server_tools):
            raise ConfigError('server_tools must be a list in the provider\'s form, such as [{"type": "web_search"}].')
        self._latest_tools: tuple[object, bytes] = None, b""
        self._formats: dict[str, Json | None] = {}  # Each key is a schema's fingerprint.
        if (settings | settings.get("extra_body", {})).get("background"):
            raise ConfigError("background is not supported: it starts a job, and toolring polls none. Leave it out.")
        self.terms = asked_terms(settings | settings.get("extra_body", {}))

    # A transport uses these.

    @abstractmethod
    def encode(self, request: Request) -> Encoded:
        """Each message is encoded once, and kept in the request's memo for the conversation's later requests."""

    @abstractmethod
    def reader(self, emit: Emit) -> Reader:
        """Return a reader, to be fed with the events of one response and then given to `reply`."""

    def reply(self, reader: Reader, request: Request) -> Reply:
        with self.billing_failure(reader, request), reading_reply():
            reply = reader.reply(request)
            # A reply that cannot be encoded must fail now, and not in every later request.
            jsontext.dumps(reply.native)
        return replace(reply, source=self.source, terms=reader.terms.or_asked(self.terms))

    def for_batches(self) -> Self:
        """Return a codec for requests that go in a batch."""
        codec = copy.copy(self)
        codec.streams, codec.terms = None, replace(self.terms, tier="batch", is_assumed=False)
        return codec

    def unfinished(self, reader: Reader) -> Reply:
        """Return what sets the cost of a reply, and no content. It is `interrupted` if its usage falls short."""
        terms = reader.terms.or_asked(self.terms)
        usage, is_short = reader.usage_so_far(), reader.has_uncounted_output()
        return Reply((), "cut_off", usage, source=self.source, interrupted=is_short, cost=reader.cost, terms=terms)

    @contextmanager
    def billing_failure(self, reader: Reader, request: Request) -> Iterator[None]:
        """Tell the request of a failure that is billed. A server's own error is not, if the model did no work."""
        try:
            yield
        except ProviderError as error:
            has_worked = reader.usage or reader.has_content or reader.has_output or MODELS_SLIP.search(words_of(error))
            if has_worked or (reader.has_begun and not isinstance(error, Rejection)):
                request.on_unfinished(self.unfinished(reader))
            raise

    def corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        """Yield the forms in which a refused request may get through, the likeliest first."""
        if is_bad_request(error) and not request.tool_changes:
            yield from schema_corrections(request.tools, str(error))
        yield from self.format_corrections(request, error)

    def is_about_attachments(self, request: Request, error: ProviderError) -> bool:
        return is_bad_request(error) and bool(ABOUT_AN_ATTACHMENT.search(str(error))) and _has_attachments(request)

    @property
    def max_output_tokens(self) -> int | None:
        sent = self.settings | self.settings.get("extra_body", {})
        return next((sent[name] for name in OUTPUT_CAPS if type(sent.get(name)) is int), None)

    # A wire's own codec fills in or calls these.

    @abstractmethod
    def tool_form(self, tool: ToolSpec) -> Json:
        """Return one tool's declaration in this wire's form."""

    def format_form(self, schema: Json) -> Json | None:
        """Return the answer's schema as this wire's output format, or None if it does not fit."""
        return None

    def output_format(self, request: Request) -> Json | None:
        """The loop asks for the answer in words and validates it either way, so a request works without this too."""
        # A forced reply is no answer, and a server that refused the two together would get the format blamed.
        if request.output is None or request.forces or (request.has_tools and not self.formats_beside_tools):
            return None
        if without_format(request.output, request.has_tools) in request.workarounds:
            return None
        if (key := jsontext.fingerprint(request.output)) not in self._formats:
            self._formats[key] = self.format_form(request.output)
        return self._formats[key]

    def format_corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        if isinstance(error, Discarded) and self.output_format(request):
            yield for_session(without_format(request.output, request.has_tools))
        elif (is_bad_request(error) or error.status == 501) and self.output_format(request):
            # A rejection need not name its cause, so the request is tried without the format either way.
            scope = for_host if BAD_FORMAT.search(words_of(error)) else for_session
            yield scope(without_format(request.output, request.has_tools))

    def declaration(self, tool: ToolSpec, request: Request) -> Json:
        is_loose = request.workarounds and request.workarounds & {loose_schemas(tool), loose_schemas(*request.tools)}
        return self.tool_form(loosened(tool) if is_loose else portable(tool))

    def encoded_tools(self, request: Request) -> bytes:
        """Return the body's `tools` member, with a leading comma. It is encoded once for each tool list."""
        key = (self, "tools", request.workarounds)
        if key not in request.memo:
            made_for, member = self._latest_tools
            # Most conversations offer the same tools, so the last encoding is reused.
            if made_for != (request.workarounds, request.tools):
                forms = [*(self.declaration(tool, request) for tool in request.tools), *self._server_tools]
                member = b',"tools":' + jsontext.encode(forms) if forms else b""
                self._latest_tools = (request.workarounds, request.tools), member
            request.memo[key] = member
        encoded: bytes = request.memo[key]
        return encoded

    def settings_for(self, request: Request) -> Json:
        """Return the settings without a tool choice that does not apply to this request."""
        return settings_for(request, self.settings, bool(request.tools or self._server_tools))


def _has_attachments(request: Request) -> bool:
    return any(
        (isinstance(message, Prompt) and not all(isinstance(part, Text) for part in message.parts))
        or (isinstance(message, Results) and any(result.attachments for result in message.results))
        for message in request.messages
    )
