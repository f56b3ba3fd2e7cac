"""OpenAI's models on Azure, through the Responses API. The model's name is that of its deployment."""

import os

from yarl import URL

from ..._util.jsontext import Json
from ...errors import ConfigError
from ..base import ApiKey
from ..openai.responses import Responses
from ..transport.remote import bearer
from .options import take_option


class Azure(Responses):
    own_prefix = "azure"
    default_url = "https://RESOURCE.openai.azure.com"
    url_variable = "AZURE_OPENAI_ENDPOINT"
    key_variables = ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY")

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        if not (base_url or os.environ.get(self.url_variable)):
            raise ConfigError(f"azure:{model} needs an address like {self.default_url}. Set {self.url_variable}.")
        settings = dict(settings)
        self._version = take_option(settings, "api_version", "OPENAI_API_VERSION")
        self._is_endpoint = not base_url
        super().__init__(model, base_url, api_key, settings)
        if self._is_endpoint:
            self.default_url = str(self.endpoint.base)
        self.lacks_key = self._is_endpoint and not (self.key or self.secrets)

    def parse_url(self, address: str) -> URL:
        """Complete a resource's endpoint. With no API version it leads to the v1 API, which needs none."""
        url = super().parse_url(address)
        path = url.path.rstrip("/")
        if not path or (self._is_endpoint and "/openai/" not in f"{path}/"):
            path += "/openai"
        version = url.query.get("api-version") or self._version
        if path.endswith("/openai") and not version:
            path += "/v1"
        url = url.with_path(path, keep_query=True)
        return url.update_query({"api-version": version}) if version and not path.endswith("/v1") else url

    def headers(self, key: str) -> dict[str, str]:
        is_token = callable(self.key) or key == os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()
        return bearer(key) if is_token or not key else {"api-key": key}

    @property
    def key_hint(self) -> str:
        return "AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN"

    async def probe(self) -> None:
        """There is nothing to ask: even at a private address, the server is not llama.cpp."""
