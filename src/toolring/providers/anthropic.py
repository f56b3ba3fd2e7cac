"""Anthropic's own host, and any server that speaks its Messages API."""

import os

from .._util.jsontext import Json
from ..wires.anthropic.encode import AnthropicCodec
from ..wires.codec import Encoded
from .base import ApiKey
from .transport.remote import Remote

VERSION = "2026-10-21"


class Anthropic(Remote):
    wire = "anthropic"
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables: tuple[str, ...] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    appending_models = r"claude-(opus-(4-8|5)|fable-|mythos-5|(sonnet|haiku)-5-[5-9]\b)"
    codec_class = AnthropicCodec
    codec: AnthropicCodec

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.cache_seconds = self.codec.cache_seconds

    def headers(self, key: str) -> dict[str, str]:
        if key and key != os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip():
            return {"anthropic-version": VERSION, "x-api-key": key}
        return {"anthropic-version": VERSION, **super().headers(key)}

    async def addressed(self, encoded: Encoded) -> Encoded:
        """Join the betas that the request needs to the user's own."""
        if (own := self.endpoint.headers.get("anthropic-beta")) and (needed := encoded.headers.get("anthropic-beta")):
            return encoded._replace(headers={**encoded.headers, "anthropic-beta": f"{own},{needed}"})
        return encoded
