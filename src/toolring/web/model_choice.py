"""The model that is chosen on the page, and the keys that were pasted there.

A pasted key stays in memory, is never sent back to the page, and goes only to the provider and base URL that it was
entered for. Neither a key from the environment nor the machine's AWS or Google login goes to a typed address.
"""

import asyncio
from collections.abc import Callable

from .._util.jsontext import Json
from .._util.keys import hold_keys, known_keys
from ..agent import Agent
from ..errors import ConfigError, ToolringError
from ..events import Event, Progress
from ..messages import Price
from ..providers import COMMON_SETTINGS, WIRES, connect
from ..providers.base import ApiKey, Provider
from ..providers.transport.addresses import keys_in, require_whole, shown_url
from ..providers.transport.remote import Remote
from . import view
from .base import Base

NO_KEY = " "  # Blank, but given: the environment's key is not looked for.
AMBIENT_LOGINS = ("bedrock", "vertex")  # Without a key, these use the credentials that the machine has.


def custom_address(provider: Provider) -> str:
    """Whole, with any key that it holds. Empty: the provider's own."""
    if isinstance(provider, Remote) and (url := _trimmed(str(provider.endpoint.base))) != provider.default_url:
        return url
    return ""


def _address_of(provider: Provider) -> tuple[str, str]:
    return provider.name.partition(":")[0], custom_address(provider)


def _inherited_settings(launched: Base, address: tuple[str, str]) -> Json:
    """A chosen model gets much what a fallback would: all settings on the same server, and a few on another."""
    first, prefix = launched.agent.models[0], address[0]
    settings = (first.network_settings if isinstance(first, Remote) else {}) | launched.settings
    if address == _address_of(first):
        return settings
    is_nearby = prefix != _address_of(first)[0] and prefix in WIRES and WIRES[prefix].is_nearby
    shared = COMMON_SETTINGS if is_nearby else (*COMMON_SETTINGS, "proxy", "verify")
    return {name: value for name, value in settings.items() if name in shared}


def _prices(agent: Agent) -> dict[str, Price]:
    """The user's own, by model. They still hold when the page connects to the same model with another key."""
    price = agent.arguments["price"]
    return {agent.model: price} if isinstance(price, Price) else dict(price or {})


def _trimmed(url: str) -> str:
    return url.strip() if "?" in url else url.strip().rstrip("/")


class ModelChoice:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.provider: Provider | None = None
        self.base_url = ""
        self.loading: Json | None = None
        self.keys: dict[tuple[str, str], str] = {}  # By provider and base URL: the address that it was entered for.
        self._prices: dict[str, Price] = {}  # By model.
        self._launched: Base | None = None  # That of a new session, when the model was chosen.
        self._with_key: dict[Agent, Agent] = {}  # Kept, since a connected model learns about its host.
        self._fallbacks: dict[tuple[str, str], Provider] = {}  # Those that took a pasted key, by name and base URL.
        self._secrets: set[str] = set()  # It only grows: old requests still hold a key that was replaced.
        self._addresses: dict[str, str] = {}  # The base URLs that were entered, by the form that the page is shown.
        self._loader: asyncio.Task[None] | None = None

    @property
    def secrets(self) -> tuple[str, ...]:
        """Every key that this server has met. The longest come first, since one may hold another."""
        self._secrets.update(known_keys())
        return tuple(sorted(self._secrets, key=len, reverse=True))

    def _note_secrets(self, *providers: Provider) -> None:
        for provider in providers:
            self._secrets.update(provider.secrets)

    def _whole_address(self, entered: str, launched: Base) -> str:
        """The page sends a base URL back as it was shown, with its keys hidden."""
        first = custom_address(launched.agent.models[0])
        url = ({shown_url(first): first} | self._addresses).get(_trimmed(entered), _trimmed(entered))
        require_whole(url, "Enter the whole address.")
        return url

    def _connect(self, model: str, address: tuple[str, str], key: str, launched: Base) -> Provider:
        (prefix, url), first = address, launched.agent.models[0]
        # A key that was not pasted goes only where it went at the start, or to the provider's own address.
        unpasted: ApiKey = NO_KEY if url else None
        if isinstance(first, Remote) and address == _address_of(first):
            unpasted = first.key or unpasted
        elif url and not key and prefix in AMBIENT_LOGINS:
            raise ConfigError(f"Paste a key for that address. This machine's {prefix} login goes only to its own.")
        return connect(model, url or None, key or unpasted, _inherited_settings(launched, address))

    def forget_key(self, prefix: str, base_url: str, launched: Base) -> None:
        """The chosen model stays, but no longer uses the key."""
        address = prefix, self._whole_address(base_url, launched)
        self.keys.pop(address, None)
        self._fallbacks = {}
        if self.provider and address == (self.provider.name.partition(":")[0], self.base_url):
            if prefix in AMBIENT_LOGINS and self.base_url:  # It cannot do without the key, so the first model is back.
                self.provider, self.base_url = None, ""
            else:
                self.provider = self._connect(self.provider.name, address, "", launched)
        self._on_change()

    def choose(self, model: str, base_url: str, key: str | None, price: Price | None, launched: Base) -> None:
        """`key` None: the one entered for this address before. Empty: forget that one."""
        address = model.partition(":")[0].strip().lower(), self._whole_address(base_url, launched)
        key = self.keys.get(address, "") if key is None else key.strip()
        self._secrets.update(filter(None, (key, *keys_in(address[1]))))
        self.provider = self._connect(model, address, key, launched)
        self._note_secrets(*launched.agent.models, self.provider)
        hold_keys(self, self.provider.secrets)
        self.base_url = self._addresses[shown_url(address[1])] = address[1]
        self.keys = {k: v for k, v in (self.keys | {address: key}).items() if v}
        self._prices = {k: v for k, v in (self._prices | {self.provider.name: price}).items() if v}
        self._launched, self._with_key, self._fallbacks = launched, {}, {}
        self._on_change()
        if self._loader:
            self._loader.cancel()
        self.loading = None
        if self.provider.needs_loading:
            self.loading = {"message": "Looking for the model", "share": None}
            self._loader = asyncio.create_task(self._load(self.agent(launched).models[0]))

    async def _load(self, provider: Provider) -> None:
        def show(event: Event) -> None:
            if isinstance(event, Progress):
                self.loading = view.progress(event)

        try:
            await provider.load(show)
            self.loading = None
        except ToolringError as error:
            self.loading = {"error": str(error)}

    def agent(self, base: Base) -> Agent:
        """The session's agent, with the chosen model, its key and its price."""
        self._note_secrets(*base.agent.models)
        if not self.provider:
            return base.agent
        prices = self.prices_for(base.agent)
        if own := self._own_agent(base):
            fallbacks = filter(None, (self._usable(model, base) for model in own.models[1:]))
            return own.replace(model=[own.models[0], *fallbacks], price=prices)
        return base.agent.replace(model=self.provider, price=prices)

    def _usable(self, fallback: Provider, base: Base) -> Provider | None:
        """A fallback with no key would block every turn, so it takes a pasted one or else is left out."""
        if not (isinstance(fallback, Remote) and fallback.lacks_key):
            return fallback
        address = _address_of(fallback)
        if not (key := self.keys.get(address)):
            return None
        if (known := (fallback.name, address[1])) not in self._fallbacks:
            self._fallbacks[known] = self._connect(fallback.name, address, key, base)
            self._fallbacks[known].price = fallback.price
        return self._fallbacks[known]

    def left_out(self, base: Base) -> list[str]:
        """The chosen model's fallbacks that have no key."""
        own = self._own_agent(base)
        return [model.name for model in own.models[1:] if not self._usable(model, base)] if own else []

    def prices_for(self, agent: Agent) -> dict[str, Price]:
        return _prices(agent) | self._prices

    def _is_chosen(self, agent: Agent) -> bool:
        first = agent.models[0]
        return self.provider is not None and (first.name, custom_address(first)) == (self.provider.name, self.base_url)

    def _own_agent(self, base: Base) -> Agent | None:
        """An agent that has the chosen model already takes only the key, and so keeps its settings and fallbacks."""
        agent, launched = base.agent, self._launched
        if not (launched and self._is_chosen(agent)):
            return None
        if not self._is_chosen(launched.agent) and base.settings == launched.settings:
            return None  # It has no settings of its own, and those of the flags were given for another model.
        if not (key := self.keys.get(_address_of(agent.models[0]))):
            return agent
        if agent not in self._with_key:
            self._with_key[agent] = agent.replace(api_key=key)
        # `api_key` does not reach a model that was given with a key of its own, or as an object.
        return self._with_key[agent] if key in self._with_key[agent].models[0].secrets else None

    def remember(self, base: Base) -> None:
        """This blocks. A typed address is not remembered, since the environment's key would later go there."""
        name = self.provider.name if self.provider else ""
        if self._is_chosen(base.agent):
            base.remember(None, self._prices.get(name))
        elif name and not self.base_url:
            base.remember(name, self._prices.get(name))
        else:
            base.remember(None, None)

    def require_whole_address(self, agent: Agent) -> None:
        require_whole(custom_address(self.provider or agent.models[0]), "Enter the whole address under Keys.")
