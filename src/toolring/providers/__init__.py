"""From a model's name to its adapter. Each adapter is imported on first use."""

import importlib
from typing import Any

from .._util.jsontext import Json
from ..errors import ConfigError
from .base import Provider
from .custom import CustomProvider

ADAPTERS = {
    "anthropic": ("anthropic", "Anthropic"),
    "openai": ("openai.responses", "Responses"),
    "openai-chat": ("openai.chat", "OpenAIChat"),
    "gemini": ("gemini", "Gemini"),
    "ollama": ("ollama", "Ollama"),
    "local": ("local.provider", "Local"),
}
COMMON_SETTINGS = ("max_tokens", "retries", "timeout")
NEARBY = ("ollama", "local")  # As fallbacks, these are not sent through the first model's proxy.


def connect_all(models: Any, base_url: str | None, api_key: str | None, settings: Json) -> tuple[Provider, ...]:
    """A model and its fallbacks. An address, a key, headers and `verify` belong to the first one's provider alone."""
    listed = models if isinstance(models, list | tuple) else [models]
    if not listed or not all(isinstance(model, str) or hasattr(model, "ask") for model in listed):
        raise ConfigError(f"model must be a name, such as anthropic:claude-sonnet-5-6, or a list, not {models!r}.")
    first = str(listed[0]).partition(":")[0]
    common = {key: value for key, value in settings.items() if key in COMMON_SETTINGS}

    def one(model: Any) -> Provider:
        if not isinstance(model, str):
            return model if isinstance(model, Provider) else CustomProvider(model)
        wire = model.partition(":")[0]
        if wire == first:
            return connect(model, base_url, api_key, settings)
        proxy = None if wire.strip().lower() in NEARBY else settings.get("proxy")
        return connect(model, None, None, common | {"proxy": proxy})

    return tuple(map(one, listed))


def connect(model: str, base_url: str | None, api_key: str | None, settings: Json) -> Provider:
    wire, _, name = model.strip().partition(":")
    if wire.lower() not in ADAPTERS or not name:
        raise ConfigError(
            f"{model!r} is not a model. Write PROVIDER:NAME, such as anthropic:claude-sonnet-5-6. "
            f"The providers are {', '.join(ADAPTERS)}."
        )
    module, adapter = ADAPTERS[wire.lower()]
    provider: Provider = getattr(importlib.import_module(f".{module}", __name__), adapter)(
        name, base_url, api_key, settings
    )
    return provider
