"""The base class of every adapter that talks to a server. It handles the address, key, retries and advice."""

import math
import os
import re
from abc import abstractmethod
from asyncio import CancelledError, sleep
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from yarl import URL

from ..._util import jsontext
from ..._util.jsontext import Json
from ..._util.keys import mask
from ...errors import ConfigError, ProviderError
from ...events import Emit, Retrying
from ...messages import Reply, ToolSpec
from ...schema.portable import loosened, portable
from ...wires.failures import OUT_OF_MONEY, OVER_ALLOWANCE, reading_reply
from ...wires.reader import Reader
from ...wires.request import is_forcing
from ...wires.tool_choice import REFUSING_MODELS, forced_by, settings_for
from ..base import ApiKey, Provider, Request
from .addresses import keys_in
from .client_options import extra_body_of, proxy_url, refuse_unsupported, tls_of
from .http import SILENCE_SECONDS, Endpoint
from .key_function import KeyFunction, begin_attempt
from .pace import backoff
from .probes import Once
from .throttle import LONGEST_WAIT, Ticket, account_of, is_rate_limit

RETRIES = {"transient": 4, "unreachable": 2}
OUTPUT_CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")  # Each wire uses one of these names.
# A header or query parameter with such a name holds a secret.
PRIVATE = re.compile(r"auth|key|token|secret", re.IGNORECASE)
# This matches the rejection of a tool's schema. The server may give the tool's name, its position or neither.
BAD_SCHEMA = re.compile(
    r"schema for function '(?P<name>[\w-]+)'|JSON schema conversion failed"
    r"|(?:tools|function_declarations)[.\[](?P<place>\d+)\]?\.(?:custom\.|function\.)?(?:input_schema|parameters)"
)


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


class Remote(Provider):
    wire: ClassVar[str]
    own_prefix = ""  # A host or a cloud has its own prefix in models' names, in place of the wire's.
    default_url: str
    url_variable: ClassVar[str]  # This is empty if no variable gives the address.
    key_variables: tuple[str, ...]
    needs_key: ClassVar[bool] = True  # True if the service at the default address requires a key.
    # This adapter accepts these settings, although other wires refuse them.
    own_settings: ClassVar[tuple[str, ...]] = ()
    # Models whose names match this pattern accept new tools in mid-conversation.
    appending_models: ClassVar[str | None] = None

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
        self.window = self._number("window", int, 1)
        self.retries: int | None = self._number("retries", int, 0)
        silence = self._number("timeout", float, 0.001) or SILENCE_SECONDS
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
        self._account = account_of(self.endpoint.address, (*self.secrets, *owner))
        if self.endpoint.proxy:
            self.secrets += self.endpoint.proxy.secrets
        self.source = f"{self.wire}@{url.host}"
        self.appends_tools = self._appending()
        self._probed = Once(self.probe)
        self._loose: set[str] = set()  # These are the fingerprints of the schemas that the server has rejected.
        self._latest_tools: tuple[object, bytes] = None, b""
        try:
            jsontext.encode(self.settings)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"A setting for {self.name} is not JSON: {error}.") from None
        self._server_tools = self.settings.pop("server_tools", None) or []
        if not isinstance(self._server_tools, list | tuple) or not all(isinstance(t, dict) for t in self._server_tools):
            raise ConfigError('server_tools must be a list in the provider\'s form, such as [{"type": "web_search"}].')

    def _appending(self) -> bool:
        wanted, models = self.settings.pop("appends_tools", None), self.appending_models
        if wanted is None:
            return self.at_home and models is not None and bool(re.match(models, self.model))
        if not isinstance(wanted, bool) or (wanted and models is None):
            raise ConfigError(f"appends_tools must be {'' if models is None else 'True or '}False for {self.name}.")
        return wanted

    def _number(self, setting: str, kind: type, least: float) -> Any:
        value = self.settings.pop(setting, None)
        if value is not None and not (type(value) in (int, kind) and least <= value < math.inf):
            number = "a whole number" if kind is int else "a number"
            raise ConfigError(f"{setting} must be {number} of {least} or more, not {value!r}.")
        return value

    def take_from_extra_body(self, name: str) -> Json:
        """Remove an object from `extra_body` and return it, so that the adapter can merge it with its own values."""
        taken = self.settings.get("extra_body", {}).pop(name, {})
        if not isinstance(taken, dict):
            raise ConfigError(f"{name} in extra_body must be a dict, not a {type(taken).__name__}.")
        return taken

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
        sent = self.settings | self.settings.get("extra_body", {})
        return next((sent[name] for name in OUTPUT_CAPS if type(sent.get(name)) is int), None)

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

    @abstractmethod
    def tool_form(self, tool: ToolSpec) -> Json:
        """Return one tool's declaration in this wire's form."""

    @abstractmethod
    async def attempt(self, request: Request, emit: Emit) -> Reply:
        """Send the request once."""

    def declaration(self, tool: ToolSpec) -> Json:
        is_loose = self._loose and jsontext.fingerprint(tool.schema) in self._loose
        return self.tool_form(loosened(tool) if is_loose else portable(tool))

    def encoded_tools(self, request: Request) -> bytes:
        """Return the body's `tools` member, with a leading comma. It is encoded once for each tool list."""
        key = (self, "tools", len(self._loose))
        if key not in request.memo:
            made_for, member = self._latest_tools
            # Most conversations offer the same tools, so the last encoding is reused.
            if made_for != (len(self._loose), request.tools):
                forms = [*map(self.declaration, request.tools), *self._server_tools]
                member = b',"tools":' + jsontext.encode(forms) if forms else b""
                self._latest_tools = (len(self._loose), request.tools), member
            request.memo[key] = member
        encoded: bytes = request.memo[key]
        return encoded

    def settings_for(self, request: Request) -> Json:
        """Return the settings without a tool choice that does not apply to this request."""
        return settings_for(request, self.settings, bool(request.tools or self._server_tools))

    async def stream(
        self, request: Request, path: str, body: list[bytes], reader: Reader, headers: Mapping[str, str] = {}
    ) -> None:
        try:
            await self.endpoint.stream(path, body, reader, headers)
        except CancelledError:
            if reader.has_begun:
                request.on_interrupt(reader.usage)
            raise

    def reply_of(self, reader: Reader, request: Request) -> Reply:
        with reading_reply():
            reply = reader.reply(request)
            # A reply that cannot be encoded must fail now, and not in every later request.
            jsontext.dumps(reply.native)
        return replace(reply, model=self.name, source=self.source)

    def require_ready(self) -> None:
        if self.lacks_key:
            raise ProviderError(f"{self.name} needs a key. Set {self.key_hint}.")

    def require_choice(self, tool_choice: str | None) -> None:
        if is_forcing(tool_choice or forced_by(self.settings)) and REFUSING_MODELS.search(self.model):
            raise ConfigError(
                f"{self.name} cannot be forced to call a tool. Leave tool_choice out and ask for the call in the "
                "prompt, or use a model that can, such as claude-haiku-5-5."
            )

    async def ask(self, request: Request, emit: Emit) -> Reply:
        self.require_ready()
        failures = 0  # Rate limits are not counted here, but by the ticket.
        with closing(Ticket(self._account, self._retries_for("transient"), emit, self.describe)) as ticket:
            while True:
                begin_attempt()
                try:
                    await self._probed.get()
                    return await ticket.send(lambda: self._attempt_with_tools(request, emit), failures)
                except ProviderError as error:
                    failed = error
                if failed.kind == "unreachable" or failed.status in (404, 503):
                    self._probed.forget()  # The server may yet be started, or the model pulled or loaded.
                if is_rate_limit(failed):
                    wait = ticket.wait
                    if ticket.is_spent(failures):
                        break
                else:
                    wait, failures = failed.retry_after or backoff(failures), failures + 1
                    if failures > self._retries_for(failed.kind) or wait > LONGEST_WAIT:
                        break
                emit(Retrying(self.describe(failed), wait))
                await sleep(wait)
        message = f"{self.name}: {self.describe(failed)}. {self.advice(failed)}".strip()
        raise ProviderError(message, kind=failed.kind, status=failed.status, retry_after=failed.retry_after)

    def _retries_for(self, kind: str) -> int:
        return RETRIES.get(kind, 0) if self.retries is None or kind not in RETRIES else self.retries

    async def _attempt_with_tools(self, request: Request, emit: Emit) -> Reply:
        """Send the request. If the server rejects the way that tools are declared, fall back to a plainer way."""
        while True:
            loose = set(self._loose)
            try:
                return await self.attempt(request, emit)
            except ProviderError as error:
                if error.kind != "final" or error.status not in (400, 422) or OUT_OF_MONEY.search(str(error)):
                    raise
                # Any rejection is blamed on the appended tools, as llama.cpp does not name the cause.
                if request.tool_changes:
                    self.appends_tools, error.kind = False, "stale_thinking"
                    raise
                rejected = {jsontext.fingerprint(tool.schema) for tool in _rejected(request.tools, str(error))}
                if rejected <= loose:
                    raise
                self._loose |= rejected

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


def _rejected(tools: Sequence[ToolSpec], said: str) -> list[ToolSpec]:
    return [
        tool
        for found in BAD_SCHEMA.finditer(said)
        for place, tool in enumerate(tools)
        if found["name"] in (None, tool.name) and found["place"] in (None, str(place))
    ]
