"""The base class of every adapter that talks to a server. It handles the address, the key and advice."""

import copy
import os
import re
from asyncio import CancelledError
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import ClassVar

from yarl import URL

from ..._util import jsontext
from ..._util.jsontext import Json
from ..._util.keys import mask
from ...errors import ConfigError, ProviderError
from ...events import Emit
from ...messages import Reply, Terms
from ...wires import past_calls
from ...wires.codec import Codec, Encoded
from ...wires.failures import MODELS_SLIP, OVER_ALLOWANCE, Discarded, Rejection
from ...wires.reader import Reader
from ...wires.request import is_forcing
from ...wires.settings import take_number
from ...wires.tool_choice import REFUSING_MODELS, forced_by
from ...wires.workarounds import Correction, Workaround
from ..base import ApiKey, Attempts, Provider, Request
from ..batches.base import BatchApi
from .addresses import keys_in
from .attempts import BatchAttempts, RemoteAttempts
from .client_options import extra_body_of, proxy_url, refuse_unsupported, tls_of
from .http import SILENCE_SECONDS, Endpoint
from .key_function import KeyFunction
from .probes import Once
from .throttle import LONGEST_WAIT, account_of

# A header or query parameter with such a name holds a secret.
PRIVATE = re.compile(r"auth|key|token|secret", re.IGNORECASE)


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


class Remote(Provider):
    wire: ClassVar[str]
    codec_class: ClassVar[type[Codec]]
    own_prefix = ""  # A host or a cloud has its own prefix in models' names, in place of the wire's.
    default_url: str
    url_variable: ClassVar[str]  # This is empty if no variable gives the address.
    key_variables: tuple[str, ...]
    needs_key: ClassVar[bool] = True  # True if the service at the default address requires a key.
    # This adapter accepts these settings, although other wires refuse them.
    own_settings: ClassVar[tuple[str, ...]] = ()
    # Models whose names match this pattern accept new tools in mid-conversation.
    appending_models: ClassVar[str | None] = None
    batch_api: ClassVar[type[BatchApi] | None] = None  # That of the wire's own host. A cloud has none.

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        self.model = model
        self.prefix = self.own_prefix or self.wire
        self.name = f"{self.prefix}:{model}"
        self.settings = dict(settings)  # The settings that no code takes out of this dict go into the request's body.
        refuse_unsupported(name for name in settings if name not in self.own_settings)
        if (extra_body := self.settings.pop("extra_body", None)) is not None:
            # `bodies.body` lets these members override the rest of the body.
            self.settings["extra_body"] = extra_body_of(extra_body)
        # These say how this machine reaches servers. The page passes them on when another model is chosen.
        self.network_settings: Json = {name: settings[name] for name in ("proxy", "verify") if name in settings}
        proxy, tls = self.settings.pop("proxy", None), tls_of(self.settings.pop("verify", None))
        self.window = take_number(self.settings, "window", int, 1)
        self.retries: int | None = take_number(self.settings, "retries", int, 0)
        silence = take_number(self.settings, "timeout", float, 0.001) or SILENCE_SECONDS
        extra = self._own_headers()
        if taken := self.settings.keys() & {"messages", "input"}:
            raise ConfigError(f"{taken.pop()} is not a setting. Give the prompt to run(), or use a Session.")
        url = self.parse_url(base_url or os.environ.get(self.url_variable) or self.default_url)
        given = api_key or next(filter(None, map(os.environ.get, self.key_variables)), "")
        key = "" if callable(given) else given.strip()
        self.key = given if callable(given) else key
        self._key_function = KeyFunction(given, silence) if callable(given) else None
        headers = self.headers(key) | extra
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ConfigError(f"The key or a header for {self.name} holds a line break or a non-ASCII sign.")
        if url.user and "authorization" in (self.headers("any key") | extra if self._key_function else headers):
            raise ConfigError(f"{self.name} has both a key and a password in its base URL. Give only one.")
        named = (*extra.items(), *url.query.items())
        private = [word for name, value in named if PRIVATE.search(name) for word in value.split()[-1:]]
        self.secrets = tuple(filter(None, (key, url.password, *private)))
        self.at_home = url.host == URL(self.default_url).host  # This is False for a third party's compatible server.
        self.lacks_key = self.needs_key and not (self.key or self.secrets) and self.at_home
        self.endpoint = Endpoint(url, headers, silence, None if proxy is None else proxy_url(proxy, "proxy"), tls)
        self.secrets = tuple(dict.fromkeys((*self.secrets, *keys_in(str(url)))))
        self.endpoint.authorize = self.authorize
        owner = (self._key_function.identity,) if self._key_function else ()
        self.account = account_of(self.endpoint.address, model, (*self.secrets, *owner))
        if self.endpoint.proxy:
            self.secrets += self.endpoint.proxy.secrets
        self.appends_tools = self._appending()
        self.probed = Once(self.probe)
        self.workarounds: frozenset[Workaround] = frozenset()  # Refusals have shown that the host needs these.
        try:
            jsontext.encode(self.settings)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"A setting for {self.name} is not JSON: {error}.") from None
        self.codec = self.codec_class(model, self.settings)
        self.source = f"{self.wire}@{url.host}"

    @property
    def source(self) -> str:
        return self.codec.source

    @source.setter
    def source(self, source: str) -> None:
        self.codec.source = source

    def _appending(self) -> bool:
        wanted, models = self.settings.pop("appends_tools", None), self.appending_models
        if wanted is None:
            return self.at_home and models is not None and bool(re.match(models, self.model))
        if not isinstance(wanted, bool) or (wanted and models is None):
            raise ConfigError(f"appends_tools must be {'' if models is None else 'True or '}False for {self.name}.")
        return wanted

    def _own_headers(self) -> dict[str, str]:
        given = self.settings.pop("headers", None) or {}
        if not isinstance(given, Mapping) or not all(
            re.fullmatch(r"[\w.-]+", str(name), re.ASCII) and isinstance(value, str) for name, value in given.items()
        ):
            raise ConfigError('headers must map names to text, such as {"x-team": "billing"}.')
        return {str(name).lower(): value for name, value in given.items()}

    def parse_url(self, address: str) -> URL:
        try:
            url = URL(address.strip())
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigError(f"The base URL for {self.name} must look like {self.default_url}.")
        return url

    @property
    def max_output_tokens(self) -> int | None:
        return self.codec.max_output_tokens

    @property
    def terms(self) -> Terms:
        return self.codec.terms

    def headers(self, key: str) -> dict[str, str]:
        return bearer(key)

    async def authorize(self, url: URL, body: list[bytes], is_probe: bool) -> Mapping[str, str]:
        """Return the headers that are made anew for each request. The fixed ones, such as the user's, override them."""
        return self.headers(await self._key_function.get(is_probe)) if self._key_function else {}

    @property
    def key_hint(self) -> str:
        """Where the key comes from, for advice."""
        return "from the api_key function" if self._key_function else self.key_variables[0]

    async def probe(self) -> None:
        """Learn what the server has loaded, before the first request."""

    async def renew_key(self) -> bool:
        """After the server has refused the key, tell whether the next attempt would have another."""
        return self._key_function is not None and await self._key_function.has_new_key()

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        """Send the request once."""
        reader = self.codec.reader(emit)
        await self.stream(request, self.codec.encode(request), reader)
        return self.reply_of(reader, request)

    async def addressed(self, encoded: Encoded) -> Encoded:
        """Return the request as this host takes it. A cloud has paths of its own."""
        return encoded

    async def stream(self, request: Request, encoded: Encoded, reader: Reader) -> None:
        path, body, headers = await self.addressed(encoded)
        try:
            with self.codec.billing_failure(reader, request):
                if request.via_batch:
                    reader.read_batched(await request.via_batch(body, headers))
                else:
                    await self.endpoint.stream(path, body, reader, headers)
        except Rejection as rejection:
            # Once a part of the reply has been shown, only a retry that is announced may replace it.
            if isinstance(rejection, Discarded) or not (reader.has_content or MODELS_SLIP.search(rejection.body)):
                rejection.corrections = list(self.corrections(request, rejection))
            raise
        except CancelledError:
            # With no stream, nothing comes until the reply is written. A batch's reply is billed when it is collected.
            if reader.has_begun or not (self.codec.streams or request.via_batch):
                request.on_unfinished(self.codec.unfinished(reader))
            raise

    def corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        return past_calls.corrections(request, error, self.source, self.codec.corrections(request, error))

    def reply_of(self, reader: Reader, request: Request) -> Reply:
        return replace(self.codec.reply(reader, request), model=self.name)

    def require_ready(self) -> None:
        if self.lacks_key:
            raise ProviderError(f"{self.name} needs a key. Set {self.key_hint}.")

    def require_choice(self, tool_choice: str | None) -> None:
        if is_forcing(tool_choice or forced_by(self.settings)) and REFUSING_MODELS.search(self.model):
            raise ConfigError(
                f"{self.name} cannot be forced to call a tool. Leave tool_choice out and ask for the call in the "
                "prompt, or use a model that can, such as claude-haiku-5-5."
            )

    async def attempts(self, request: Request, emit: Emit) -> Attempts:
        self.require_ready()
        return (BatchAttempts if request.via_batch else RemoteAttempts)(self, request, emit)

    @property
    def batches(self) -> BatchApi | None:
        return self.batch_api(self.endpoint) if self.batch_api and not self.own_prefix else None

    def for_batches(self) -> Provider:
        if not self.batches:
            return super().for_batches()
        if self.terms.tier:
            raise ConfigError(f"{self.name} asks for the {self.terms.tier} tier, which a batch cannot have.")
        if "stream" in self.settings.get("extra_body", {}):
            raise ConfigError(f"{self.name} has stream in its extra_body, which a batch cannot have.")
        twin = copy.copy(self)
        twin.codec = self.codec.for_batches()
        return twin

    async def ask(self, request: Request, emit: Emit) -> Reply:
        with closing(await self.attempts(request, emit)) as attempts:
            try:
                return await attempts.send()
            except ProviderError as error:
                raise attempts.explained(error) from None

    def describe(self, error: ProviderError) -> str:
        status = f" (HTTP {error.status})" if error.status else ""
        said = self.endpoint.proxy.without_login(str(error)) if self.endpoint.proxy else str(error)
        # A server's words reach terminals and logs, so they lose their control characters.
        said = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", jsontext.clean(mask(said, self.secrets)))
        return jsontext.shorten(said, 400).rstrip(".") + status

    def advice(self, error: ProviderError) -> str:
        if error.kind == "unreachable":
            return "Check that the server is running, and the base URL."
        if error.kind == "overflow":
            return "The conversation does not fit in the model's window: shorten it or start a new session."
        if OVER_ALLOWANCE.search(str(error)):
            return "Waiting cannot help: send less, lower max_tokens, or raise the account's limits on tokens."
        if error.kind == "transient":
            wait = error.retry_after or 0
            return f"It asks to wait {wait:.0f} s." if wait > LONGEST_WAIT else "Try again later."
        if error.status in (401, 403) or (error.status == 400 and "API key" in str(error)):
            return f"Check the key ({self.key_hint})."
        if error.status == 407:
            return "Check the user and the password in the proxy's address."
        if error.status in (402, 429):
            return "Check the account's credit and limits."
        if error.status == 404 or 300 <= (error.status or 0) < 400:
            return f"Check the model's name, and the base URL ({self.endpoint.address})."
        return ""
