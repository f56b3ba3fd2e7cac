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
