"""An Ollama server: its address, what it says of its model, and the guard against a prompt that it would cut.

The window is the first of these, up to what the model was trained for: the setting `num_ctx` or `window`, the
Modelfile's `num_ctx`, OLLAMA_CONTEXT_LENGTH, and 16,384. The settings `think`, `keep_alive` and `format` go into the
request, and all others into its `options`.
"""

import os
import re
from collections.abc import Iterator
from functools import partial

from yarl import URL

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import (
    Reply,
)
from ..wires.ollama.encode import OllamaCodec
from ..wires.reasoning import OPENS_ITSELF
from ..wires.small_models import is_small, needs_guidance
from ..wires.text_calls import HeldText
from ..wires.tool_choice import narrowed, with_demand
from ..wires.workarounds import Correction, Workaround, for_host
from .base import ApiKey, Request
from .guided import reply as guided
from .transport.probes import guided_setting
from .transport.remote import Remote

DEFAULT_WINDOW = 16384  # Ollama's own default, 4,096 on most machines, is too small for work with tools.
REFUSES_SINCE = (0, 12, 6)  # Servers before this version ignore `truncate` and silently cut a long prompt.
GUIDED = Workaround("guided")
TOKEN = re.compile(r"[A-Za-z]{1,6}|\S")  # Counting these matches estimates a text's tokens, and errs on the high side.


class Ollama(Remote):
    wire = "ollama"
    default_url = "http://127.0.0.1:11434"
    url_variable = "OLLAMA_HOST"
    key_variables = ("OLLAMA_API_KEY",)
    needs_key = False
    codec_class = OllamaCodec
    codec: OllamaCodec

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.guided = guided_setting(self.codec.options)
        self._may_choose = self.guided is None
        self.codec.is_small = bool(self.guided)
        self.free = not (re.search(r"[:-]cloud$", model) or self.endpoint.base.host == "ollama.com")
        asked = self.codec.options.pop("num_ctx", None)
        self.window = self._asked_window = self.window if asked is None else asked
        if self.window is not None and not (isinstance(self.window, int) and self.window > 0):
            raise ConfigError(f"The window of {self.name} must be a number of tokens, not {self.window!r}.")
        self.codec.window = self.window
        self._opens_thinking = bool(OPENS_ITSELF.search(model))

    def parse_url(self, address: str) -> URL:
        """Parse the address as Ollama's own client does: with no scheme, the host and the port are optional."""
        address = address.strip().strip("\"'")
        bare = "://" not in address
        url = super().parse_url(f"http://{'127.0.0.1' * address.startswith(':')}{address}" if bare else address)
        url = url.with_port(11434) if bare and url.explicit_port is None else url
        return url.with_path(re.sub(r"(/v1|/api)?/*$", "", url.path), keep_query=True)

    async def probe(self) -> None:
        shown = await self.endpoint.probe("api/show", jsontext.encode({"model": self.model}))
        shown = shown if isinstance(shown, dict) else {}
        info = shown["model_info"] if isinstance(shown.get("model_info"), dict) else {}
        self.free = self.free and not shown.get("remote_host")
        trained = info.get(f"{info.get('general.architecture')}.context_length")
        own = re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.MULTILINE)
        served = re.fullmatch(r"([1-9]\d*)", os.environ.get("OLLAMA_CONTEXT_LENGTH", ""))
        usual = int(found[1]) if (found := own or served) else DEFAULT_WINDOW if self.free else None
        self.window = min(filter(None, (self._asked_window or usual, trained)), default=None)
        abilities = shown.get("capabilities") or ["tools", "vision"]
        self.codec.sees = "vision" in abilities
        if self._may_choose:
            parameters = info.get("general.parameter_count", 0)
            self.guided = needs_guidance(parameters, "tools" in abilities)
            self.codec.is_small = self.guided or is_small(parameters)
        self.codec.window = self.window

    def corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        if "does not support tools" in str(error) and self._may_choose and not self.guided:
            yield for_host(GUIDED)
        yield from super().corrections(request, error)

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        is_guided = self.guided or GUIDED in request.workarounds
        self.codec.is_small |= is_guided
        if is_guided:
            return await guided.guided_reply(request, emit, partial(self._send, emit), self.codec.all_settings)
        text = HeldText(emit, self._opens_thinking)
        # This API has no tool choice, so the model can only be asked.
        reply = await self._send(emit, narrowed(with_demand(request)), text)
        if reply.finish == "complete":
            self._opens_thinking = text.splitter.was_open
        return reply

    async def _send(self, emit: Emit, request: Request, text: HeldText) -> Reply:
        encoded, reader = self.codec.encode(request), self.codec.reader(emit, text)
        await self._check_fit(encoded.body)
        try:
            await self.stream(request, encoded, reader)
        except ProviderError as error:
            if re.search(r"requires more .*memory|unable to load model|error loading model", str(error)):
                error.kind = "final"
            raise
        return self.reply_of(reader, request)

    async def _check_fit(self, sent: list[bytes]) -> None:
        """Refuse a prompt that may be too long if the server is an old one, which would silently drop messages."""
        if not self.window or not self.free or sum(map(len, sent)) < self.window:
            return
        tokens = len(TOKEN.findall(re.sub(r'"images":\[[^]]*]|\\.|["{}:,]', " ", b"".join(sent).decode())))
        if tokens >= self.window:
            version = re.findall(r"\d+", str(await self.endpoint.probe("api/version")))
            if tuple(map(int, version[:3])) < REFUSES_SINCE:
                message = f"the prompt has about {tokens} tokens, and this server would cut it to {self.window}"
                raise ProviderError(message, kind="overflow")

    def advice(self, error: ProviderError) -> str:
        if error.kind == "unreachable":
            return "Start it with `ollama serve`, or set OLLAMA_HOST."
        if error.kind == "overflow":
            return "Start a new session, or raise num_ctx (or OLLAMA_CONTEXT_LENGTH) if the model allows."
        if error.status == 404 and "model" in str(error):
            return f"Get it with `ollama pull {self.model}`."
        if error.status == 401:
            return "Run `ollama signin`, or set OLLAMA_API_KEY."
        if "memory" in str(error):
            return "Choose a smaller model, or lower num_ctx."
        return super().advice(error)
