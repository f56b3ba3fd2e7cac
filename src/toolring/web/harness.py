"""What the page controls: its choices, and the turns that run for it."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .._util.jsontext import Json
from .._util.keys import known_keys, mask
from .._util.threads import in_thread
from ..agent import Agent, Asked, config_of, prompt_of
from ..entries import ApprovalAsked, Decided, TurnLimits
from ..errors import ToolringError
from ..events import Event, Progress
from ..handle import run_to_end
from ..journal.inbox import has_unread_text
from ..journal.journal import Journal
from ..journal.stores.base import Store
from ..loop.allowance import NO_LIMITS, with_allowance
from ..loop.config import Config, RunOptions
from ..messages import Prompt, Reply
from ..providers import connect
from ..providers.base import ApiKey, Provider
from ..providers.transport.addresses import keys_in, require_whole, shown_url
from ..providers.transport.recorder import Recorder, current_recorder
from ..providers.transport.remote import Remote
from ..session import Session, journal_of, session_of
from ..tools.context import Context
from ..tools.executor import Executor, Policy
from ..tools.outcomes import describe_error
from ..tools.sources import ToolChooser
from ..tools.tool import Tool, with_changes
from ..tools.toolset import Toolset
from . import view
from .exchanges import Exchanges
from .watched import Live, Watched

MOST_OPEN = 32  # Idle sessions kept in memory.
NO_KEY = " "  # Blank, but given: the environment's key is not looked for.


@dataclass(frozen=True)
class Base:
    """A session's agent, before the page's choices."""

    agent: Agent
    off: frozenset[str] = frozenset()
    folder: str | None = None
    yes: bool = False
    remember: Callable[[str | None], None] = lambda model: None  # Blocks. Given the model that the page chose.
    given: TurnLimits = NO_LIMITS  # By flags. Like the page's own, they replace those of a turn that has begun.


def custom_address(provider: Provider) -> str:
    """Whole, with any key that it holds. Empty: the provider's own."""
    if isinstance(provider, Remote) and (url := _trimmed(str(provider.endpoint.base))) != provider.default_url:
        return url
    return ""


def _trimmed(url: str) -> str:
    return url.strip() if "?" in url else url.strip().rstrip("/")


class Harness:
    def __init__(self, base: Callable[[Session], Base], store: Store, first: str | None = None) -> None:
        self.base = base  # It may block.
        self.store = store
        self.first = first  # The session to open first.
        self.exchanges = Exchanges()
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
        watched = self._watched.pop(id or "", None) or Watched(session_of(Journal(self.store, id)))
        self._watched[watched.session.id] = watched
        for idle in [key for key, one in self._watched.items() if not one.running][:-MOST_OPEN]:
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

    def choose_model(self, model: str, base_url: str, key: str | None, launched: Provider) -> None:
        """`key` None: the one entered for this address before. Empty: forget that one."""
        address = model.partition(":")[0].strip().lower(), self._whole_address(base_url, launched)
        key = self.keys.get(address, "") if key is None else key.strip()
        self._secrets.update(filter(None, (key, *keys_in(address[1]))))
        # A key that was not pasted goes only where it went at the start, or to the provider's own address.
        unpasted: ApiKey = NO_KEY if address[1] else None
        if isinstance(launched, Remote) and address == (launched.prefix, custom_address(launched)) and launched.key:
            unpasted = launched.key
        self.provider = connect(model, address[1] or None, key or unpasted, {})
        self._note_secrets(launched, self.provider)
        self.base_url = self._addresses[shown_url(address[1])] = address[1]
        self.keys = {k: v for k, v in (self.keys | {address: key}).items() if v}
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

    async def tools(self, base: Base, session: Session) -> list[Tool]:
        """The base agent's, as they would be at the next step."""
        toolset = await config_of(base.agent).tools()(Executor(session, Policy()).context_for())
        return [tool for name, tool in toolset.offered.items() if name != "read_result"]

    def is_on(self, base: Base, tool: Tool) -> bool:
        return self.switches.get(tool.name, tool.name not in base.off)

    def config(self, base: Base) -> Config:
        config = config_of(base.agent)
        self._note_secrets(*config.providers)

        def tools() -> ToolChooser:
            choose = config.tools()

            async def as_the_page_has_them(ctx: Context) -> Toolset:
                toolset, edits = await choose(ctx), self.descriptions
                chosen = [t for name, t in toolset.offered.items() if name != "read_result" and self.is_on(base, t)]
                edited = (with_changes(t, description=edits[t.name]) if t.name in edits else t for t in chosen)
                return Toolset(edited, toolset.on_demand)

            return as_the_page_has_them

        providers = (self.provider,) if self.provider else config.providers
        return replace(config, tools=tools, providers=providers, **self.limits)

    def _for_turn(self, base: Base, journal: Journal, prompt: Prompt | None) -> tuple[Config, TurnLimits | None]:
        """It may block."""
        given = base.given
        if self.limits:  # An empty budget field lifts the turn's budget.
            budget = self.limits["max_cost"]
            given = TurnLimits(self.limits["max_steps"], math.inf if budget is None else budget)
        return with_allowance(self.config(base), journal, prompt, given)

    def start(self, watched: Watched, base: Base, prompt: Asked) -> None:
        watched.require_idle()
        require_whole(custom_address(self.config(base).providers[0]), "Enter the whole address under Keys.")
        watched.live = Live(station=1)
        watched.task = asyncio.create_task(self._take_turn(watched, base, prompt))
        watched.notify()

    async def _take_turn(self, watched: Watched, base: Base, prompt: Asked) -> None:
        loop, wire = asyncio.get_running_loop(), Recorder()
        current_recorder.set(wire)

        def emit(event: Event) -> None:
            if isinstance(event, Reply):
                self.exchanges.keep(event, wire.exchanges)
                wire.exchanges = []
            loop.call_soon_threadsafe(watched.show, event)

        async def approve(asked: ApprovalAsked) -> Decided | None:
            return Decided(asked.call.id, True) if base.yes and not asked.repeat else None

        async def run(asked: Prompt | None) -> str:
            config, limits = await in_thread(lambda: self._for_turn(base, journal, asked))
            options = RunOptions(approver=approve, on_event=emit, limits=limits)
            return (await run_to_end(config, watched.session, asked, options)).stop

        error, journal = None, journal_of(watched.session)
        try:
            await in_thread(lambda: base.remember(self.provider.name if self.provider and not self.base_url else None))
            stop = await run(prompt_of(prompt))
            while stop == "done" and await has_unread_text(journal):  # It came during the last reply.
                stop = await run(None)
        except Exception as failure:  # The user's own hook or tools function may raise anything.
            error = mask(str(failure) if isinstance(failure, ToolringError) else describe_error(failure), self.secrets)
        finally:
            watched.task, watched.live, watched.failed = None, Live(error=error), wire.exchanges if error else []
            watched.notify()
