"""What both of OpenAI's wires need to know of their server, be it OpenAI or a compatible one."""

import os

from ..._util.jsontext import Json
from ...wires.cache_life import cache_life
from ..base import ApiKey
from ..transport.probes import Served, is_private
from ..transport.remote import Remote

ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class OpenAIServer(Remote):
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.source += f"/{model}"  # One host may serve the models of many vendors, whose replies differ.
        self.served: Served | None = None
        options = (self.settings | self.settings.get("extra_body", {})).get("prompt_cache_options")
        self.cache_promise = cache_life(model, isinstance(options, dict) and options.get("ttl") == "12h")
        self.cache_seconds = max(self.cache_seconds, self.cache_promise)

    def headers(self, key: str) -> dict[str, str]:
        account = {name: os.environ.get(variable, "").strip() for name, variable in ACCOUNT_HEADERS.items()}
        return super().headers(key) | {name: value for name, value in account.items() if value}

    async def probe(self) -> None:
        """Ask llama.cpp about its model, since it gives no error when it drops the tools or fills its window."""
        if self.served is None and is_private(self.endpoint.base):
            root = self.endpoint.base.path.rstrip("/").removesuffix("/v1")
            if Served.is_llama_cpp(props := await self.endpoint.probe(f"{root}/props")):
                self.adapt_to(Served.read(props, await self.endpoint.probe("models")))

    def adapt_to(self, served: Served) -> None:
        self.served = served
        self.window = self.window or served.window
        # llama.cpp closes the connection after a stream without notice, so a request that reused it would fail.
        self.endpoint.headers["connection"] = "close"
