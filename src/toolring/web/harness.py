"""What the page controls: its choices, and the turns that run for it."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from .._util.jsontext import Json
from .._util.keys import hold_keys, known_keys, mask
from .._util.threads import in_thread
from ..agent import Agent
from ..entries import TurnLimits
from ..entries.pending import Decision, PendingCall
from ..errors import ConfigError, SessionBusy, SessionError, ToolringError
from ..events import Event, Progress
from ..handle import Handle
from ..messages import Price, Reply
from ..providers import WIRES, connect
from ..providers.base import ApiKey, Provider
from ..providers.transport.addresses import keys_in, require_whole, shown_url
from ..providers.transport.recorder import current_recorder
from ..providers.transport.remote import Remote
from ..result import Result
from ..run_arguments import Asked
from ..session import Session
from ..stores import Listing, Store
from ..tools.tool import Tool
from ..values import describe_error
from . import view
from .exchanges import Exchanges, take_answered
from .repeats import Repeats
from .standing import Standing
from .toolsets import as_chosen
from .watched import Watched

MOST_OPEN = 32  # Idle sessions kept in memory.
NO_KEY = " "  # Blank, but given: the environment's key is not looked for.
AMBIENT_LOGINS = ("bedrock", "vertex")  # Without a key, these use the credentials that the machine has.


@dataclass(frozen=True)
class Base:
    """A session's agent, before the page's choices."""

    agent: Agent
    off: frozenset[str] = frozenset()
    folder: str | None = None
    yes: bool = False
    remember: Callable[[str | None], None] = lambda model: None  # Blocks. Given the model that the page chose.
    # Gives a run's limits in place of the agent's, which cap every turn. It gets the session if the run has no prompt.
    limits_for: Callable[[Session | None], TurnLimits] | None = None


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


async def _approve_unless_repeat(call: PendingCall) -> Decision | None:
    return None if call.repeat else Decision(True, by="--yes")


def _trimmed(url: str) -> str:
    return url.strip() if "?" in url else url.strip().rstrip("/")


class Harness:
    def __init__(self, base: Callable[[Session], Base], store: Store, first: str | None = None) -> None:
        self.base = base  # It may block.
        self.store = store
        self.first = first  # The session to open first.
        self.watching_since: float | None = None  # When `toolring watch` began. None: another command serves the page.
        self.exchanges = Exchanges()
        self.repeats = Repeats()
        self.settings_version = 0  # A page reads the settings again when this changes.
        self.provider: Provider | None = None
        self.base_url = ""
        self.loading: Json | None = None
        self.limits: dict[str, Any] = {}
        self.switches: dict[str, bool] = {}
        self.descriptions: dict[str, str] = {}
        self.keys: dict[tuple[str, str], str] = {}  # By provider and base URL: the address that it was entered for.
        self._secrets: set[str] = set()  # It only grows: old requests still hold a key that was replaced.
        self._addresses: dict[str, str] = {}  # The base URLs that were entered, by the form that the page is shown.
        self._watched: dict[str, Watched] = {}
        self._waits: dict[str, tuple[float, str | None]] = {}  # By session: as of which update, and for what.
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

    async def watch(self, id: str | None) -> Watched:
        known = self._watched.get(id or "") or Watched(await Session.aopen(self.store, id))
        watched = self._watched.pop(known.session.id, known)  # Another request may have opened it meanwhile.
        self._watched[watched.session.id] = watched
        for idle in [key for key, one in self._watched.items() if not one.busy][:-MOST_OPEN]:
            del self._watched[idle]
        try:
            await watched.catch_up()
        except ToolringError:
            self.forget(watched)
            raise
        return watched

    def forget(self, watched: Watched) -> None:
        self._watched.pop(watched.session.id, None)
        watched.notify()

    def is_running(self, id: str) -> bool:
        return id in self._watched and self._watched[id].running

    async def row(self, listing: Listing) -> Json:
        """A session as the list shows it."""
        running = self.is_running(listing.id)
        waits_for = await self._waits_for(listing) if listing.waiting and not running else None
        return asdict(listing) | {"running": running, "waits_for": waits_for}

    async def _waits_for(self, listing: Listing) -> str | None:
        """The store knows only that a session waits, so its journal is read, once for each update."""
        updated, kind = self._waits.get(listing.id, (None, None))
        if updated != listing.updated:
            try:
                kind = Standing(await Session.aopen(self.store, listing.id)).waits_for
            except SessionError:  # Opening the session says what is wrong with it.
                kind = None
            self._waits[listing.id] = listing.updated, kind
        return kind

    def _settings_changed(self, kind: str) -> None:
        self.settings_version += 1
        for watched in self._watched.values():
            if watched.running:
                watched.postponed.add(kind)
            watched.notify()

    def change_limits(self, changes: dict[str, Any]) -> None:
        self.limits = self.limits | changes
        self._settings_changed("limits")

    def note_login(self) -> None:
        self._settings_changed("tools")

    def switch_tool(self, name: str, on: bool) -> None:
        self.switches[name] = on
        self._settings_changed("tools")

    def describe_tool(self, name: str, description: str | None) -> None:
        """`description` None: the tool's own again."""
        if description is None:
            self.descriptions.pop(name, None)
        else:
            self.descriptions[name] = description
        self._settings_changed("tools")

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
        self._settings_changed("model")

    def choose_model(self, model: str, base_url: str, key: str | None, launched: Provider) -> None:
        """`key` None: the one entered for this address before. Empty: forget that one."""
        address = model.partition(":")[0].strip().lower(), self._whole_address(base_url, launched)
        key = self.keys.get(address, "") if key is None else key.strip()
        self._secrets.update(filter(None, (key, *keys_in(address[1]))))
        self.provider = self._connect(model, address, key, launched)
        self._note_secrets(launched, self.provider)
        hold_keys(self, self.provider.secrets)
        self.base_url = self._addresses[shown_url(address[1])] = address[1]
        self.keys = {k: v for k, v in (self.keys | {address: key}).items() if v}
        self._settings_changed("model")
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

    def is_on(self, base: Base, tool: Tool) -> bool:
        return self.switches.get(tool.name, tool.name not in base.off)

    def agent(self, base: Base) -> Agent:
        """The session's agent, with the page's choices."""
        self._note_secrets(*base.agent.models)
        changes = dict(self.limits)
        if self.provider:
            changes |= {"model": self.provider, "price": _prices(base.agent)}
        return as_chosen(base.agent.replace(**changes), partial(self.is_on, base), self.descriptions)

    def _turn_limits(self, base: Base, going_on_with: Session | None) -> TurnLimits:
        """The page's own replace the limits of a turn that has begun. An empty budget field lifts its budget."""
        usual = base.limits_for(going_on_with) if base.limits_for else TurnLimits()
        budget = self.limits.get("max_cost", usual.max_cost)
        is_lifted = budget is None and "max_cost" in self.limits
        return TurnLimits(self.limits.get("max_steps", usual.max_steps), math.inf if is_lifted else budget)

    async def require_ready(self, base: Base) -> None:
        """Raise ConfigError if the settings allow no turn."""
        self._require_whole_address(base)
        await in_thread(self.agent(base).require_ready)

    def _require_whole_address(self, base: Base) -> None:
        require_whole(custom_address(self.provider or base.agent.models[0]), "Enter the whole address under Keys.")

    async def start(self, watched: Watched, base: Base, prompt: Asked) -> None:
        """Return once the turn has begun. Raises what kept it from beginning, so that the page keeps the prompt."""
        watched.require_idle()
        begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        turn = watched.begin(self._take_turn(watched, base, prompt, begun))
        await asyncio.wait([begun, turn], return_when=asyncio.FIRST_COMPLETED)
        if not begun.done():
            turn.result()

    async def _take_turn(self, watched: Watched, base: Base, prompt: Asked, begun: asyncio.Future[None]) -> None:
        current_recorder.set(watched.wire)
        try:
            self._require_whole_address(base)
            await in_thread(lambda: base.remember(self.provider.name if self.provider and not self.base_url else None))
            if watched.is_stopping:
                raise SessionBusy("The turn was stopped before it began.")
            handle = await self._start_run(watched, base, prompt)
            begun.set_result(None)
            # Text may have come during the last reply.
            while await self._show_run(watched, handle) == "done" and await watched.session.aunread():
                handle = await self._start_run(watched, base, None)
        except Exception as failure:  # The user's own hook or tools function may raise anything.
            is_own = isinstance(failure, ToolringError)
            error = mask(str(failure) if is_own else describe_error(failure), self.secrets)
            if begun.done():
                watched.live.error = error
            elif is_own:
                raise
            else:
                raise ConfigError(error) from failure

    async def _start_run(self, watched: Watched, base: Base, prompt: Asked) -> Handle[Any]:
        watched.postponed.clear()
        limits, agent = self._turn_limits(base, watched.session if prompt is None else None), self.agent(base)
        if base.limits_for:
            agent = agent.replace(max_steps=None, max_cost=None)
        return await agent.astart(
            prompt,
            session=watched.session,
            max_steps=limits.max_steps,
            max_cost=limits.max_cost,
            approver=_approve_unless_repeat if base.yes else None,
        )

    async def _show_run(self, watched: Watched, handle: Handle[Any]) -> str:
        """Pass its events on to the page, and return its stop."""
        try:
            if watched.is_stopping:  # Stop was pressed before the run held the session.
                await handle.acancel()
            async for event in handle.astream():
                if isinstance(event, Reply):
                    self.exchanges.keep(event, take_answered(watched.wire))
                if not isinstance(event, Result):
                    watched.show(event)
            return (await handle.aresult()).stop
        finally:
            await handle.acancel()  # The run must not outlive a server that ends.
