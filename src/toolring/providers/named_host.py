"""The adapter for every host in hosts.py."""

from .._util.jsontext import Json
from .base import ApiKey
from .hosts import HOSTS
from .openai.chat import OpenAIChat
from .transport.remote import bearer


class NamedHost(OpenAIChat):
    """Chat Completions with a host's own address and key. It reads none of OpenAI's variables."""

    url_variable = ""

    def __init__(self, host: str, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        self.own_prefix = host
        self.default_url, self.key_variables = HOSTS[host].url, (HOSTS[host].key_variable,)
        self.quirks = HOSTS[host].quirks
        super().__init__(model, base_url, api_key, settings)

    def headers(self, key: str) -> dict[str, str]:
        return bearer(key)

    async def probe(self) -> None:
        """There is nothing to ask: even at a private address, the server is a gateway to the host."""
