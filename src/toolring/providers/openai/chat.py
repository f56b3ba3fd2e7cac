"""Any server that speaks Chat Completions. On llama.cpp, a small model gets help to call tools."""

from dataclasses import replace
from functools import partial

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Emit
from ...messages import Reply
from ...wires.failures import MODELS_SLIP, words_of
from ...wires.openai_chat.encode import KEY_HEADER, ChatCodec
from ...wires.openai_chat.quirks import ChatQuirks, quirks_at
from ...wires.reasoning import OPENS_ITSELF
from ...wires.small_models import is_small, needs_guidance
from ...wires.text_calls import HeldText
from ...wires.tool_choice import narrowed
from ..base import ApiKey, Request
from ..guided import reply as guided
from ..transport.probes import Served, guided_setting
from .server import OpenAIServer


class OpenAIChat(OpenAIServer):
    wire = "openai-chat"
    quirks: ChatQuirks | None = None  # A named host sets this. Otherwise the base URL's host decides.
    codec_class = ChatCodec
    codec: ChatCodec

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        quirks = self.quirks or quirks_at(self.endpoint.base.host or "")
        if KEY_HEADER in self.endpoint.headers:  # The user has chosen the key.
            quirks = replace(quirks, cache_key=None)
        self.codec.quirks = replace(quirks, needs_reasoning=True) if "deepseek" in model.lower() else quirks
        self._opens_thinking = bool(OPENS_ITSELF.search(model))
        self.guided = guided_setting(self.settings)

    def adapt_to(self, served: Served) -> None:
        super().adapt_to(served)
        self.codec.quirks = replace(self.codec.quirks, documents=None)  # llama.cpp reads no PDFs.
        self.codec.sees = served.sees
        if self.guided is None:
            self.guided = needs_guidance(served.parameters, served.takes_tools)
            self.codec.is_small = is_small(served.parameters)
        self.codec.is_small |= self.guided

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        if self.guided:
            return await guided.guided_reply(request, emit, partial(self._send, emit), self.settings)
        if self.served:  # llama.cpp ignores a choice that names a tool.
            request = narrowed(request)
        text = HeldText(emit, self._opens_thinking)
        reply = await self._send(emit, request, text)
        if reply.finish == "complete":
            self._opens_thinking = text.splitter.was_open
        return reply

    async def _send(self, emit: Emit, request: Request, text: HeldText) -> Reply:
        reader = self.codec.reader(emit, text)
        try:
            await self.stream(request, self.codec.encode(request), reader)
        except ProviderError as error:
            if MODELS_SLIP.search(words_of(error)):
                self.codec.note_slip(request, self.describe(error))
            raise
        return self.reply_of(reader, request)
