"""What the page controls: its choices, and the turns that run for it.

The choices apply to all sessions until the server ends. During a turn, a change to the tools applies from the next
step. A new model or limit applies from the next prompt, or when the turn goes on after a stop or an approval.
"""

import asyncio
import math
import secrets
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

from .._util.jsontext import Json
from .._util.keys import mask
from .._util.threads import in_thread
from ..agent import Agent
from ..entries import TurnLimits
from ..entries.pending import Decision, PendingCall
from ..errors import ConfigError, SessionBusy, SessionError, ToolringError
from ..events import StepStarted
from ..handle import Handle
from ..messages import Reply
from ..pricing.prices import HOW_TO_GIVE
from ..providers.transport.recorder import current_recorder
from ..result import Result
from ..run_arguments import Asked
from ..session import Session
from ..stores import Listing, Store
from ..tools.tool import Tool
from ..values import describe_error
from .base import Base
from .costs import Costs, StoreCosts
from .exchanges import Exchanges, take_answered
from .logs import Logs
from .model_choice import ModelChoice
from .recording import PREFIX, Recording
from .repeats import Repeats
from .standing import Standing
from .tool_choices import record_choices
from .toolsets import as_chosen
from .watched import Watched

MOST_OPEN = 32  # Idle sessions kept in memory.


async def _approve_unless_repeat(call: PendingCall) -> Decision | None:
    return None if call.repeat else Decision(True, by="--yes")


class Harness:
    def __init__(self, base: Callable[[Session], Base], store: Store, first: str | None = None) -> None:
        self.base = base  # It may block.
        self.store = store
        self.first = first  # The session to open first.
        self.watching_since: float | None = None  # When `toolring watch` began. None: another command serves the page.
        self.costs: Costs = store if isinstance(store, Logs) else StoreCosts(store)
        self.exchanges = Exchanges()
        self.repeats = Repeats()
        self.settings_version = secrets.token_hex(4)  # A page reads the settings again when this changes.
        self.model = ModelChoice(lambda: self._settings_changed("model"))
        self.limits: dict[str, Any] = {}
        self.switches: dict[str, bool] = {}
        self.descriptions: dict[str, str] = {}
        self._recording = Recording()
        self._watched: dict[str, Watched] = {}
        self._waits: dict[str, tuple[float, str | None]] = {}  # By session: as of which update, and for what.

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.model.secrets

    @property
    def mode(self) -> Literal["web", "watch", "logs"]:
        """What the page is for: an agent of the user's, a program behind the proxy, or a folder of logs."""
        return "logs" if isinstance(self.store, Logs) else "watch" if self.watching_since else "web"

    async def watch(self, id: str | None) -> Watched:
        if id and id.startswith(PREFIX):
            return await self._recording.frame(id)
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

    def first_running(self) -> str | None:
        return next((id for id, watched in self._watched.items() if watched.running), None)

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
        self.settings_version = secrets.token_hex(4)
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

    def is_on(self, base: Base, tool: Tool) -> bool:
        return self.switches.get(tool.name, tool.name not in base.off)

    def agent(self, base: Base) -> Agent:
        """The session's agent, with the page's choices."""
        agent = self.model.agent(base).replace(**self.limits)
        return as_chosen(agent, partial(self.is_on, base), self.descriptions)

    def _turn_limits(self, base: Base, going_on_with: Session | None) -> TurnLimits:
        """The page's own replace the limits of a turn that has begun. An empty budget field lifts its budget."""
        usual = base.limits_for(going_on_with) if base.limits_for else TurnLimits()
        budget = self.limits.get("max_cost", usual.max_cost)
        is_lifted = budget is None and "max_cost" in self.limits
        return TurnLimits(self.limits.get("max_steps", usual.max_steps), math.inf if is_lifted else budget)

    def is_ready(self, base: Base) -> bool:
        """Whether a prompt would go to the model at once, with no key missing and nothing to load."""
        provider = self.agent(base).models[0]
        try:
            provider.require_ready()
        except ToolringError:
            return False
        return not provider.needs_loading

    async def require_ready(self, base: Base) -> None:
        """Raise ConfigError if the settings allow no turn."""
        self.model.require_whole_address(base.agent)
        await in_thread(self.agent(base).require_ready)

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
            self.model.require_whole_address(base.agent)
            await in_thread(lambda: self.model.remember(base))
            if prompt is not None:
                is_on = partial(self.is_on, base)
                await record_choices(watched.session, base.agent, is_on, self.switches, self.descriptions)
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
            elif HOW_TO_GIVE in error:
                raise ConfigError(error.replace(HOW_TO_GIVE, "Give one under Keys.")) from failure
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
                if isinstance(event, StepStarted):
                    await watched.replay.send_during(event.step)
            await watched.replay.send_rest()
            return (await handle.aresult()).stop
        finally:
            await handle.acancel()  # The run must not outlive a server that ends.
