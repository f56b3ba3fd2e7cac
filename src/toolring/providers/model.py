"""`Model`: a model's name together with its own address, key, price and settings."""

from typing import Any

from ..errors import ConfigError
from ..messages import Price
from .base import ApiKey


class Model:
    """A model with settings of its own, for wherever a model's name can stand.

    Args:
        name: PROVIDER:NAME, such as "groq:openai/gpt-oss-120b".
        base_url: The model's server.
        api_key: The key, or a function, sync or async, that is called for each request and returns it.
        price: The model's price, where the list price is unknown or is not yours.
        settings: Passed to the provider, such as `max_tokens` or `headers`. They override the agent's.

    docs/providers.md has the usual settings. An `Agent` takes these rarer ones too:
        cache_control: For Claude, {"ttl": "1h"} keeps the cache longer, and False turns it off.
        prompt_cache_breakpoint: Whether OpenAI caches the system prompt for other conversations. It is on from GPT-5.6,
            by the model's name, so give True for an Azure deployment with a name of its own. Tools are shared only
            if there is a system prompt.
        appends_tools: Whether a change of tools is appended to the conversation, on `anthropic:` and `openai:`.
            By default it is, at the provider's own host, for the models that take it.
        api_version: For `gemini:`, `azure:` and Gemini on `vertex:`.
        anthropic_version: On `bedrock:`, give "bedrock-2023-05-31" if an ARN hides that it is Claude 4.6 or earlier.

    A setting of None is left out of the body, even one that toolring would send. To keep `output=` from being sent as
    the provider's own format, give `output_config={"format": None}` on `anthropic:`,
    `text={"format": {"type": "text"}}` on `openai:`, or `response_format=None` on `gemini:`.

    `max_tokens` is sent by default only to Anthropic: 64,000 for Claude from 4.5 on (21,000 if not streamed), otherwise
    16,000, or a lower limit that the host states. A proxy's URL may hold a login; SOCKS is not supported. For a client
    certificate, load it into the context given as `verify`. The clouds' credentials are fetched by botocore and
    google-auth, which obey neither setting.

    OpenAI gets OPENAI_ORG_ID and OPENAI_PROJECT_ID. The clouds also read their SDKs' own variables, such as
    OPENAI_API_VERSION, ANTHROPIC_BEDROCK_BASE_URL, CLOUD_ML_REGION and ANTHROPIC_VERTEX_PROJECT_ID.
    """

    __slots__ = ("api_key", "base_url", "name", "price", "settings")

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: ApiKey = None,
        price: Price | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(name, str):
            raise ConfigError(f"A Model's name must be text, such as openai:gpt-6.2-sol, not a {type(name).__name__}.")
        require_address_and_key(base_url, api_key)
        if not isinstance(price, Price | None):
            raise ConfigError(f"price must be a Price, such as Price(input=2, output=10), not {price!r}.")
        self.name, self.base_url, self.api_key, self.price, self.settings = name, base_url, api_key, price, settings

    def __repr__(self) -> str:
        return f"Model({self.name!r})"  # The address and the settings can hold keys too.


def require_address_and_key(base_url: object, api_key: object) -> None:
    if not isinstance(base_url, str | None):
        raise ConfigError(f"base_url must be text, not a {type(base_url).__name__}.")
    if not (isinstance(api_key, str | None) or callable(api_key)):
        raise ConfigError(f"api_key must be text or a function, not a {type(api_key).__name__}.")
