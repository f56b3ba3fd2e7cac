"""OpenAI's own host, and any server that speaks its Responses API."""

from dataclasses import replace

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Emit
from ...messages import Reply, Usage
from ...wires.failures import Refusal
from ...wires.openai_responses.encode import ResponsesCodec
from ...wires.reader import refused
from ...wires.tool_choice import narrowed
from ..base import ApiKey, Request
from ..batches.openai import OpenAIBatches
from .server import OpenAIServer


class Responses(OpenAIServer):
    wire = "openai"
    appending_models = ""
    codec_class = ResponsesCodec
    batch_api = OpenAIBatches

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.codec.formats_beside_tools |= self.at_home

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        if request.tools and self.served and not self.served.takes_tools:
            raise ProviderError(f"this server's template has no tools. Use openai-chat:{self.model}, which adds them")
        if self.served:  # llama.cpp ignores a choice that names a tool.
            request = narrowed(request)
        reader = self.codec.reader(emit)
        try:
            await self.stream(request, self.codec.encode(request), reader)
        except Refusal as refusal:
            return refused(replace(self.codec.unfinished(reader), model=self.name), self.describe(refusal))
        reply = self.reply_of(reader, request)
        is_cut = reply.finish == "complete" and reply.usage and self._is_at_limit(reply.usage)
        return replace(reply, finish="cut_off") if is_cut else reply

    def _is_at_limit(self, usage: Usage) -> bool:
        """Tell whether the reply hit a token limit. llama.cpp and Ollama report such a reply as completed."""
        room = self.window and self.window - usage.input_tokens - 1
        limits = filter(None, (self.settings["max_output_tokens"], room))
        return not self.at_home and any(usage.output_tokens >= limit for limit in limits)
