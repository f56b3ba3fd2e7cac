"""Providers send a request to a model and turn its answer into a Reply.

The rest of the library sees only `Provider` and `Request`, in base.py. Each wire, which is one API's protocol, has an
adapter module and a row in `WIRES` below. transport/ holds what the adapters share: HTTP, streams, retries and errors.
local/ runs a model in this process, and guided/ helps small models to call tools.
"""

import importlib
from typing import Any, NamedTuple

from .._util.jsontext import Json
from ..errors import ConfigError
from .base import Provider
from .custom import CustomProvider


class Wire(NamedTuple):
    """Where to find a wire's adapter. The module is imported on first use, to keep the start quick."""

    module: str
    adapter: str
    is_nearby: bool = False  # True if it usually runs on this machine, so that as a fallback it takes no proxy.


WIRES = {
    "anthropic": Wire("anthropic", "Anthropic"),
    "openai": Wire("openai.responses", "Responses"),
    "openai-chat": Wire("openai.chat", "OpenAIChat"),
    "gemini": Wire("gemini", "Gemini"),
    "ollama": Wire("ollama", "Ollama", is_nearby=True),
    "local": Wire("local.provider", "Local", is_nearby=True),
}
COMMON_SETTINGS = ("max_tokens", "retries", "timeout")  # These settings also reach fallbacks on other wires.


def connect_all(models: Any, base_url: str | None, api_key: str | None, settings: Json) -> tuple[Provider, ...]:
    """Make the providers for a model and its fallbacks, each given as a name or as a model object.

    The address, the key, headers and `verify` go only to models on the same wire as the first one.
    """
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
        row = WIRES.get(wire.strip().lower())
        proxy = None if row and row.is_nearby else settings.get("proxy")
        return connect(model, None, None, common | {"proxy": proxy})

    return tuple(map(one, listed))


def connect(model: str, base_url: str | None, api_key: str | None, settings: Json) -> Provider:
    """Make the provider for a name such as "anthropic:claude-sonnet-5-6". Nothing is sent yet."""
    wire, _, name = model.strip().partition(":")
    if wire.lower() not in WIRES or not name:
        raise ConfigError(
            f"{model!r} is not a model. Write PROVIDER:NAME, such as anthropic:claude-sonnet-5-6. "
            f"The providers are {', '.join(WIRES)}."
        )
    row = WIRES[wire.lower()]
    adapter = getattr(importlib.import_module(f".{row.module}", __name__), row.adapter)
    provider: Provider = adapter(name, base_url, api_key, settings)
    return provider
