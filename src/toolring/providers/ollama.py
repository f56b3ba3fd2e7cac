"""Ollama's own chat API, which unlike its compatible ones can be told never to cut a prompt."""

import os
import re
from dataclasses import replace
from functools import partial
from typing import assert_never

from yarl import URL

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import (
    Image,
    Message,
    Note,
    Prompt,
    Reply,
    Results,
    Thinking,
    ToolSpec,
    without_documents,
    without_images,
)
from ..schema.simplified import simplify
from ..wires.bodies import body, encoded_once, members
from ..wires.ollama.reply import OllamaReader
from ..wires.openai_chat.forms import function_form, result_text, system_forms
from ..wires.reasoning import OPENS_ITSELF
from ..wires.text_calls import HeldText
from ..wires.tool_choice import narrowed, settings_for, with_demand
from .base import ApiKey, Request
from .guided import reply as guided
from .small_models import MAX_TOKENS, is_small, needs_guidance
from .transport.probes import guided_setting
from .transport.remote import Remote

DEFAULT_WINDOW = 16384  # Ollama's own default, 4,096 on most machines, is too small for work with tools.
REFUSES_SINCE = (0, 12, 6)  # Servers before this version ignore `truncate` and silently cut a long prompt.
# These settings go at the top of the request's body. All others go under `options`.
BODY_SETTINGS = ("stream", "think", "keep_alive", "format", "logprobs", "top_logprobs", "extra_body")
SMALL_OPTIONS = {"temperature": 0, "repeat_penalty": 1, "num_predict": MAX_TOKENS}
BAD_FORMAT = re.compile(r"invalid format|(in|for) format|ChatRequest\.format|structured outputs", re.IGNORECASE)
TOKEN = re.compile(r"[A-Za-z]{1,6}|\S")  # Counting these matches estimates a text's tokens, and errs on the high side.


class Ollama(Remote):
    wire = "ollama"
    default_url = "http://127.0.0.1:11434"
    url_variable = "OLLAMA_HOST"
    key_variables = ("OLLAMA_API_KEY",)
    needs_key = False

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.guided = guided_setting(self.settings)
        self._may_choose = self.guided is None
        self._has_few_parameters = False
        self.free = not (re.search(r"[:-]cloud$", model) or self.endpoint.base.host == "ollama.com")
        self._options: Json = dict(self.settings.pop("options", None) or {})
        for key in [key for key in self.settings if key not in BODY_SETTINGS]:
            self._options["num_predict" if key == "max_tokens" else key] = self.settings.pop(key)
        self._options |= self.take_from_extra_body("options")
        asked = self._options.pop("num_ctx", None)
        self.window = self._asked_window = self.window if asked is None else asked
        if self.window is not None and not (isinstance(self.window, int) and self.window > 0):
            raise ConfigError(f"The window of {self.name} must be a number of tokens, not {self.window!r}.")
        self._sees = True
        self._takes_format = True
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
        self._sees = "vision" in abilities
        if self._may_choose:
            parameters = info.get("general.parameter_count", 0)
            self.guided = needs_guidance(parameters, "tools" in abilities)
            self._has_few_parameters = is_small(parameters)

    @property
    def _all_settings(self) -> Json:
        return self.settings | {"options": self._options}

    @property
    def _is_small(self) -> bool:
        return bool(self.guided) or self._has_few_parameters

    @property
    def max_output_tokens(self) -> int | None:
        cap = ((SMALL_OPTIONS if self._is_small else {}) | self._options).get("num_predict")
        return cap if type(cap) is int and cap > 0 else None  # To Ollama, a negative number means no cap.

    def tool_form(self, tool: ToolSpec) -> Json:
        return function_form(replace(tool, schema={"type": "object", "properties": {}} | simplify(tool.schema)))

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        # A response format would stop the model from calling tools, so it is sent only when there are none.
        schema = request.output if self._takes_format and not (request.tools or self.guided) else None
        try:
            if self.guided:
                return await guided.guided_reply(request, emit, partial(self._send, emit), self._all_settings)
            text = HeldText(emit, self._opens_thinking)
            # This API has no tool choice, so the model can only be asked.
            reply = await self._send(emit, narrowed(with_demand(request)), schema, text)
            if reply.finish == "complete":
                self._opens_thinking = text.splitter.was_open
            return reply
        except ProviderError as error:
            if schema and error.status in (400, 500) and BAD_FORMAT.search(str(error)):
                self._takes_format = False
                return await self.attempt(request, emit)
            if "does not support tools" in str(error) and self._may_choose and not self.guided:
                self.guided = True
                return await self.attempt(request, emit)
            if re.search(r"requires more .*memory|unable to load model|error loading model", str(error)):
                error.kind = "final"
            raise

    async def _send(self, emit: Emit, request: Request, schema: Json | None, text: HeldText) -> Reply:
        settings = settings_for(request, self._all_settings, bool(request.tools))
        options = (SMALL_OPTIONS if self._is_small else {}) | settings.pop("options", {}) | {"num_ctx": self.window}
        head: Json = {"model": self.model, **({"think": False} if self._is_small else {}), **settings}
        head["stream"] = self.settings.get("stream") is not False
        head |= {"truncate": False, "shift": False, **({"format": schema} if schema else {})}
        head["options"] = {name: value for name, value in options.items() if value is not None}
        messages = [members(system_forms(request.system)), *encoded_once(request, self, self._forms)]
        await self._check_fit(sent := body(request, head, self.encoded_tools(request), "messages", messages))
        await self.stream(request, "api/chat", sent, reader := OllamaReader(emit, text))
        # No native form is kept, because the reply's parts hold all that is sent back.
        reply = replace(self.reply_of(reader, request), native=None)
        if reply.usage and self.window and reply.usage.input_tokens >= self.window:
            raise ProviderError(f"the prompt filled the window of {self.window} tokens", kind="overflow")
        return reply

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

    def _forms(self, message: Message) -> list[Json]:
        return _message_forms(without_documents(message) if self._sees else without_images(message), self.source)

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


def _message_forms(message: Message, source: str) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [_user_form(message.text, [part for part in message.parts if isinstance(part, Image)])]
        case Reply():
            form: Json = {"role": "assistant", "content": message.text}
            thinking = "".join(part.thinking for part in message.parts if isinstance(part, Thinking))
            if thinking and message.source == source and not message.before_cut:
                form["thinking"] = thinking
            if message.calls:
                form["tool_calls"] = [
                    {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.arguments}}
                    for index, call in enumerate(message.calls)
                ]
            return [form] if message.text or message.calls else []
        case Results():
            results = message.results
            forms: list[Json] = [
                {"role": "tool", "content": result_text(r), "tool_name": r.name, "tool_call_id": r.call_id}
                for r in results
            ]
            # Most templates show pictures only in the user's messages.
            return forms + [_user_form(f"From the result of {r.name}:", r.images) for r in results if r.images]
    assert_never(message)


def _user_form(text: str, images: list[Image]) -> Json:
    return {"role": "user", "content": text} | ({"images": [i.base64 for i in images]} if images else {})
