"""Anthropic's own host, and any server that speaks its Messages API."""

import os

from .._util.jsontext import Json
from ..errors import ProviderError
from ..wires.anthropic.encode import AnthropicCodec
from ..wires.codec import Encoded
from .base import ApiKey, Provider
from .batches.anthropic import MessageBatches
from .transport.remote import Remote

VERSION = "2026-10-21"
WORKSPACE_HEADER = "anthropic-workspace-id"


class Anthropic(Remote):
    wire = "anthropic"
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables: tuple[str, ...] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    appending_models = r"claude-(opus-(4-8|5)|fable-|mythos-5|(sonnet|haiku)-5-[5-9]\b)"
    codec_class = AnthropicCodec
    codec: AnthropicCodec
    batch_api = MessageBatches

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.cache_seconds = self.cache_promise = self.codec.cache_seconds

    def for_batches(self) -> Provider:
        twin = super().for_batches()
        twin.cache_seconds = twin.cache_promise = self.codec.for_batches().cache_seconds
        return twin

    def room_for_reply(self, window: int) -> int:
        """A window that is small beside our default cap is a user's own limit, and not the model's."""
        is_own_limit = self.codec.has_default_cap and self.codec.default_cap > window // 3
        return 0 if is_own_limit else super().room_for_reply(window)

    def advice(self, error: ProviderError) -> str:
        if error.status in (400, 401, 403) and WORKSPACE_HEADER in str(error):
            return f'Give headers={{"{WORKSPACE_HEADER}": "wrkspc_..."}}, or use a key that belongs to one workspace.'
        return super().advice(error)

    def headers(self, key: str) -> dict[str, str]:
        if key and key != os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip():
            return {"anthropic-version": VERSION, "x-api-key": key}
        return {"anthropic-version": VERSION, **super().headers(key)}

    async def addressed(self, encoded: Encoded) -> Encoded:
        """Join the betas that the request needs to the user's own."""
        if (own := self.endpoint.headers.get("anthropic-beta")) and (needed := encoded.headers.get("anthropic-beta")):
            return encoded._replace(headers={**encoded.headers, "anthropic-beta": f"{own},{needed}"})
        return encoded
