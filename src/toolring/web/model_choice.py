"""The model that is chosen on the page, and the keys that were pasted there."""

import asyncio
from collections.abc import Callable
from typing import Any

from .._util.jsontext import Json
from .._util.keys import hold_keys, known_keys
from ..agent import Agent
from ..errors import ConfigError, ToolringError
from ..events import Event, Progress
from ..messages import Price
from ..providers import WIRES, connect
from ..providers.base import ApiKey, Provider
from ..providers.transport.addresses import keys_in, require_whole, shown_url
from ..providers.transport.remote import Remote
from . import view

NO_KEY = " "  # Blank, but given: the environment's key is not looked for.
AMBIENT_LOGINS = ("bedrock", "vertex")  # Without a key, these use the credentials that the machine has.


def custom_address(provider: Provider) -> str:
    """Whole, with any key that it holds. Empty: the provider's own."""
    if isinstance(provider, Remote) and (url := _trimmed(str(provider.endpoint.base))) != provider.default_url:
        return url
    return ""


def _network_settings(launched: Provider, prefix: str) -> Json:
    """The launched agent's proxy and verify. Like a fallback, a model that usually runs nearby takes neither."""
    if not isinstance(launched, Remote):
        return {}
    is_nearby = prefix != launched.prefix and prefix in WIRES and WIRES[prefix].is_nearby
    return {} if is_nearby else launched.network_settings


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

    def _whole_address(self, entered: str, launched: Provider) -> str:
        """The page sends a base URL back as it was shown, with its keys hidden."""
        first = custom_address(launched)
        url = ({shown_url(first): first} | self._addresses).get(_trimmed(entered), _trimmed(entered))
        require_whole(url, "Enter the whole address.")
        return url

    def _connect(self, model: str, address: tuple[str, str], key: str, launched: Provider) -> Provider:
        prefix, url = address
        # A key that was not pasted goes only where it went at the start, or to the provider's own address.
        unpasted: ApiKey = NO_KEY if url else None
        if isinstance(launched, Remote) and address == (launched.prefix, custom_address(launched)):
            unpasted = launched.key or unpasted
        elif url and not key and prefix in AMBIENT_LOGINS:
            raise ConfigError(f"Paste a key for that address. This machine's {prefix} login goes only to its own.")
        return connect(model, url or None, key or unpasted, _network_settings(launched, prefix))

    def forget_key(self, prefix: str, base_url: str, launched: Provider) -> None:
        """The chosen model stays, but no longer uses the key."""
        address = prefix, self._whole_address(base_url, launched)
        self.keys.pop(address, None)
        if self.provider and address == (self.provider.name.partition(":")[0], self.base_url):
            if prefix in AMBIENT_LOGINS and self.base_url:  # It cannot do without the key, so the first model is back.
                self.provider, self.base_url = None, ""
            else:
                self.provider = self._connect(self.provider.name, address, "", launched)
        self._on_change()

    def choose(self, model: str, base_url: str, key: str | None, launched: Provider) -> None:
        """`key` None: the one entered for this address before. Empty: forget that one."""
        address = model.partition(":")[0].strip().lower(), self._whole_address(base_url, launched)
        key = self.keys.get(address, "") if key is None else key.strip()
        self._secrets.update(filter(None, (key, *keys_in(address[1]))))
        self.provider = self._connect(model, address, key, launched)
        self._note_secrets(launched, self.provider)
        hold_keys(self, self.provider.secrets)
        self.base_url = self._addresses[shown_url(address[1])] = address[1]
        self.keys = {k: v for k, v in (self.keys | {address: key}).items() if v}
        self._on_change()
        if self._loader:
            self._loader.cancel()
        self.loading = None
        if self.provider.needs_loading:
            self.loading = {"message": "Looking for the model", "share": None}
            self._loader = asyncio.create_task(self._load(self.provider))

    async def _load(self, provider: Provider) -> None:
        def show(event: Event) -> None:
            if isinstance(event, Progress):
                self.loading = view.progress(event)

        try:
            await provider.load(show)
            self.loading = None
        except ToolringError as error:
            self.loading = {"error": str(error)}

    def changes_to(self, agent: Agent) -> dict[str, Any]:
        """The arguments for `agent.replace` that give it the chosen model."""
        self._note_secrets(*agent.models)
        return {"model": self.provider, "price": _prices(agent)} if self.provider else {}

    @property
    def to_remember(self) -> str | None:
        """A model at a typed address is not remembered, since the environment's key would later go there."""
        return self.provider.name if self.provider and not self.base_url else None

    def require_whole_address(self, agent: Agent) -> None:
        require_whole(custom_address(self.provider or agent.models[0]), "Enter the whole address under Keys.")
