"""OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it."""

from functools import partial

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Emit
from ...messages import Message, Reply, ToolSpec, without_images
from ..base import Request
from ..guided import reply as guided
from ..text_calls import HeldText
from ..transport.bodies import body, encoded_once, members
from ..transport.probes import Served, guided_setting
from .chat_forms import function_form, message_forms, system_forms
from .chat_quirks import ChatQuirks
from .chat_reader import ChatReader
from .server import OpenAIServer

GUIDED = {"temperature": 0, "max_tokens": guided.MAX_TOKENS, "chat_template_kwargs": {"enable_thinking": False}}


class OpenAIChat(OpenAIServer):
    wire = "openai-chat"
    quirks: ChatQuirks | None = None  # A named host sets this. Otherwise the base URL's host decides.

    def __init__(self, model: str, base_url: str | None, api_key: str | None, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self._wants_reasoning = "deepseek" in self.source.lower()
        self._defaults: Json = {"stream_options": {"include_usage": True}}
        if "openrouter" in self.source and "claude" in model:
            self._defaults["cache_control"] = {"type": "ephemeral"}
        self.guided = guided_setting(self.settings)

    def adapt_to(self, served: Served) -> None:
        super().adapt_to(served)
        if self.guided is None:
            self.guided = not served.takes_tools or 0 < served.parameters < guided.SMALL

    @property
    def max_output_tokens(self) -> int | None:
        return super().max_output_tokens or (guided.MAX_TOKENS if self.guided and self.served else None)

    def tool_form(self, tool: ToolSpec) -> Json:
        return function_form(tool)

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        defaults = self._defaults
        try:
            if self.guided:
                return await guided.guided_reply(request, emit, partial(self._send, emit))
            return await self._send(emit, request, None, HeldText(emit))
        except ProviderError as error:
            refused = [key for key in defaults if error.status in (400, 422) and key in str(error)]
            if not refused:
                raise
            self._defaults = {key: value for key, value in defaults.items() if key not in refused}
            return await self.attempt(request, emit)

    async def _send(self, emit: Emit, request: Request, schema: Json | None, text: HeldText) -> Reply:
        head = {"model": self.model, **self._defaults, **(GUIDED if self.guided and self.served else {})}
        if schema:
            head["response_format"] = {"type": "json_schema", "json_schema": {"name": "turn", "schema": schema}}
        head |= {**self.settings, "stream": True}
        messages = [members(system_forms(request.system)), *encoded_once(request, self, self._forms)]
        reader, tools = ChatReader(emit, text), self.encoded_tools(request)
        await self.stream(request, "chat/completions", body(request, head, tools, "messages", messages), reader)
        return self.reply_of(reader, request)

    def _forms(self, message: Message) -> list[Json]:
        forms = message_forms(without_images(message) if self.served and not self.served.sees else message, self.source)
        if self._wants_reasoning:
            return [{"reasoning_content": ""} | form if "tool_calls" in form else form for form in forms]
        return forms
