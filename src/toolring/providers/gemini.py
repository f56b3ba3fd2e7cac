"""Google's host for Gemini."""

from .._util.jsontext import Json
from ..events import Emit
from ..messages import Reply
from ..wires.failures import Refusal
from ..wires.gemini.encode import GeminiCodec
from ..wires.reader import refused
from .base import ApiKey, Request
from .transport.remote import Remote

MOST_CONTINUATIONS = 8


class Gemini(Remote):
    wire = "gemini"
    default_url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables: tuple[str, ...] = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    own_settings = ("api_version",)
    codec_class = GeminiCodec
    codec: GeminiCodec

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.source += f"/{model}"  # A thought signature is valid only for the model that made it.

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        reader = self.codec.reader(emit)
        try:
            for _ in range(1 + MOST_CONTINUATIONS):
                reader.finished = False
                await self.stream(request, self.codec.encode(request, reader.token), reader)
                if not reader.token:
                    break
        except Refusal as refusal:
            return refused(self.reply_of(reader, request), self.describe(refusal))
        return self.reply_of(reader, request)
