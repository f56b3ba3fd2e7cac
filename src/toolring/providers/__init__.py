"""Providers send a request to a model and turn its answer into a Reply.

The rest of the library sees only base.py. Each wire, which is one API's protocol, has a codec in wires/, and here an
adapter for its host and a row in `WIRES` below. transport/ holds what the adapters share: HTTP, keys and rate limits.
hosts.py names the hosts of Chat Completions, and clouds/ takes wires to Azure, Bedrock and Vertex AI.
local/ runs a model in this process, and guided/ helps small models to call tools.

To name another host of Chat Completions, add a row to hosts.py and its key's variable to _util/keys.py. For a new wire:

1. Write its codec, as wires/__init__.py says.
2. Subclass `Remote`, and set `wire`, `codec_class`, `default_url`, `url_variable` and `key_variables`. Override
   `headers` if the key is not a bearer token, and set `batch_api` if the host takes batches. It sends a request once:
   all resending is in loop/recovery.py.
3. Add it to `WIRES`, and its key's variable to _util/keys.py.
4. Teach tests/support/scripted/ the wire and what its service rejects, and name it in `EVERY_WIRE` there.
   tests/wires/test_wires.py then runs over it, and needs a row in its table `whole`. Add the address's variable to
   `ADDRESSES` in tests/conftest.py, so that no test reaches a real server.
5. To offer it by default, name it in cli/settings.py and web/static/keys.js.
"""

import importlib
from typing import Any, NamedTuple

from .._util.jsontext import Json
from .._util.keys import hold_keys
from ..errors import ConfigError
from .base import ApiKey, Provider
from .custom import CustomProvider
from .hosts import HOSTS
from .model import Model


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
CLOUDS = {
    "azure": Wire("clouds.azure", "Azure"),
    "bedrock": Wire("clouds.bedrock", "Bedrock"),
    "vertex": Wire("clouds.vertex", "connect"),
}
PREFIXES = (*WIRES, *HOSTS, *CLOUDS)
COMMON_SETTINGS = ("max_tokens", "retries", "timeout")  # These settings also reach fallbacks on other wires.


def connect_all(models: Any, base_url: str | None, api_key: ApiKey, settings: Json) -> tuple[Provider, ...]:
    """Make the providers for a model and its fallbacks, each given as a name, a `Model` or a model object.

    The address, the key and most settings go only to models with the first one's prefix and address.
    """
    listed = models if isinstance(models, list | tuple) else [models]
    if not listed or not all(isinstance(model, str | Model) or hasattr(model, "ask") for model in listed):
        raise ConfigError(f"model must be a name, such as anthropic:claude-sonnet-5-6, or a list, not {models!r}.")
    listed = [Model(model) if isinstance(model, str) else model for model in listed]
    common = {key: value for key, value in settings.items() if key in COMMON_SETTINGS}

    def server_of(model: Any) -> tuple[str, str | None] | None:
        return (_prefix_of(model.name), model.base_url or base_url) if isinstance(model, Model) else None

    def one(model: Any) -> Provider:
        if not isinstance(model, Model):
            return model if isinstance(model, Provider) else CustomProvider(model)
        if server_of(model) == server_of(listed[0]):
            address, key, shared = model.base_url or base_url, model.api_key or api_key, settings
        else:
            row = WIRES.get(_prefix_of(model.name))
            proxy = None if row and row.is_nearby else settings.get("proxy")
            address, key, shared = model.base_url, model.api_key, common | {"proxy": proxy}
        provider = connect(model.name, address, key, shared | model.settings)
        provider.price = model.price
        return provider

    providers = tuple(map(one, listed))
    for provider in providers:
        hold_keys(provider, provider.secrets)
    return providers


def connect(model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> Provider:
    """Make the provider for a name such as "anthropic:claude-sonnet-5-6". Nothing is sent yet."""
    prefix, name = _prefix_of(model), model.strip().partition(":")[2]
    if prefix not in PREFIXES or not name:
        raise ConfigError(
            f"{model!r} is not a model. Write PROVIDER:NAME, such as anthropic:claude-sonnet-5-6. "
            f"The providers are {', '.join(PREFIXES)}."
        )
    if prefix in HOSTS:
        from .named_host import NamedHost

        return NamedHost(prefix, name, base_url, api_key, settings)
    row = (WIRES | CLOUDS)[prefix]
    adapter = getattr(importlib.import_module(f".{row.module}", __name__), row.adapter)
    provider: Provider = adapter(name, base_url, api_key, settings)
    return provider


def _prefix_of(model: str) -> str:
    return model.strip().partition(":")[0].lower()
