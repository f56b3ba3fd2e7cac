"""`Agent`: a model, its tools and its limits, checked once. handle.py starts its runs."""

import contextlib
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Iterator, Mapping, Sequence
from types import GenericAlias, MappingProxyType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, TypeVar, Unpack, overload

from . import providers
from ._util.blocking import iterate
from ._util.generics import Deps, Output
from ._util.jsontext import Json
from ._util.loops import wait_for
from .child_agents import agent_tool
from .errors import ConfigError, ToolringError
from .events import Event
from .handle import Handle, in_background, run_to_end, start_detached, stream_to_end
from .loop.by_hand import call_by_hand
from .loop.config import Config, require_limits
from .mapping import OnProgress, run_map
from .messages import Price, ToolResult
from .providers.base import ApiKey, CustomModel, Provider
from .providers.model import Model, require_address_and_key
from .providers.setting_names import refuse_misnamed
from .result import Result
from .run_arguments import Asked, RunArguments, checked_run, checked_session
from .session import Session, StoreLike
from .shortening.trimming import Limits
from .tools.added import with_added
from .tools.context import Context, Hook
from .tools.policy import Policy
from .tools.run_scope import RunScope
from .tools.sources import Adjusted, choosers_for
from .tools.tool import Options, Tool, require_sizes, with_changes

Models = str | Model | CustomModel | Sequence[str | Model | CustomModel]
T = TypeVar("T")
Key = TypeVar("Key")
Tools = Iterable[Callable[Concatenate[Context[T], ...], Any] | object] | Callable[[Context[T]], Any]
System = str | Callable[[Context[T]], str | Awaitable[str | None] | None] | None


class Agent(Generic[Deps, Output]):
    """A model and its tools. It is immutable, and safe to share between threads and tasks.

    A model that takes over from another keeps the rest of the run. `base_url`, `api_key` and provider settings go only
    to the models of the first one's provider; `max_tokens`, `retries` and `timeout` go to all.

    The schema of `output` is added to the system prompt. An answer with an unknown field is sent back, unless that
    class sets pydantic's `extra`. `check_output` may also return False to reject an answer. Until it accepts one,
    streams get each `Reply` without its text or thinking, and with `held` set.

    Hooks never edit history: the model sees its own arguments, and a result that `after_tool` replaces is not stored. A
    value from `after_tool` is read like a tool's return value, and a `Call` is validated and approved anew. A child
    agent's hooks come before its parent's.

    mypy does not infer `Deps` from a tool's parameter, so write `Agent[User, str](...)` for it.

    Args:
        model: PROVIDER:NAME, such as "anthropic:claude-sonnet-5-6", or a `Model`. In a list, the next takes over
            when one fails.
        tools: Functions, `Tool`s, MCP servers and agents, or a function of the `Context` that returns this step's.
        system: Text, or a function of the `Context` that is called once a turn.
        output: A type for the final answer, which is then validated and given as `Result.output`.
        check_output: A function of the answer and the `Context`. It raises `ToolError` to send the answer back.
        max_steps: The most requests for a turn, across its approvals. It is 20 unless this or the run gives one.
        max_cost: The most dollars for a turn. It stops before the request that would probably pass them.
        price: The model's price, where the list price is unknown or is not yours. For a list, a dict by model.
        api_key: The key, or a function, sync or async, that is called for each request and returns it.
        hide_errors: Keep a tool's unexpected exceptions in the log, and tell the model only that the call failed.
        max_result_chars: A longer result is sent as a preview of `preview_chars`. They are 100,000 and 2,000.
        clearing: Replace old results by stubs when that is cheaper. The latest `keep_results` always stay.
        poll_seconds: In `map(batch=True)`, the longest pause between two looks at a batch.
        settings: Passed to the provider, such as `max_tokens`, `thinking` or `headers`.
    """

    __slots__ = ("_arguments", "_config")
    if not TYPE_CHECKING:  # Unlike Generic's own, this lets `Agent[Deps]` leave the output out on Python 3.11.
        __class_getitem__ = classmethod(GenericAlias)

    # For type checkers: the answer is text, or of the given class, or of a form that they cannot follow.
    @overload
    def __init__(
        self: "Agent[Deps, str]",
        model: Models,
        *,
        tools: Tools[Deps] = (),
        system: System[Deps] = None,
        output: None = None,
        check_output: Callable[[str, Context[Deps]], Any] | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        price: Price | Mapping[str, Price] | None = None,
        before_request: Callable[[Context[Deps]], Any] | None = None,
        **settings: Any,
    ) -> None: ...
    @overload
    def __init__(
        self,
        model: Models,
        *,
        tools: Tools[Deps] = (),
        system: System[Deps] = None,
        output: type[Output],
        check_output: Callable[[Output, Context[Deps]], Any] | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        price: Price | Mapping[str, Price] | None = None,
        before_request: Callable[[Context[Deps]], Any] | None = None,
        **settings: Any,
    ) -> None: ...
    @overload
    def __init__(
        self: "Agent[Deps, Any]",
        model: Models,
        *,
        tools: Tools[Deps] = (),
        system: System[Deps] = None,
        output: object,
        check_output: Callable[[Any, Context[Deps]], Any] | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        price: Price | Mapping[str, Price] | None = None,
        before_request: Callable[[Context[Deps]], Any] | None = None,
        **settings: Any,
    ) -> None: ...
    def __init__(
        self,
        model: Models,
        *,
        tools: Tools[Any] = (),
        system: System[Any] = None,
        output: Any = None,
        check_output: Hook | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        price: Price | Mapping[str, Price] | None = None,
        base_url: str | None = None,
        api_key: ApiKey = None,
        before_request: Hook | None = None,
        before_tool: Hook | None = None,
        after_tool: Hook | None = None,
        hide_errors: bool = False,
        max_result_chars: int | None = None,
        preview_chars: int | None = None,
        clearing: bool = True,
        keep_results: int = 5,
        poll_seconds: float = 60,
        **settings: Any,
    ) -> None:
        tools = list(tools) if isinstance(tools, Iterator) else tools  # `replace` reads them again.
        given = locals()
        self._arguments = {name: given[name] for name in _OWN_ARGUMENTS} | settings
        require_provider_settings(settings, "Agent")
        for one in model if isinstance(model, list | tuple) else [model]:
            if isinstance(one, Model):
                require_provider_settings(one.settings, "Model")
        if not (isinstance(system, str | None) or callable(system)):
            raise ConfigError(f"system must be text, not a {type(system).__name__}.")
        require_address_and_key(base_url, api_key)
        hooks = {"before_request": before_request, "before_tool": before_tool, "after_tool": after_tool}
        for name, hook in (hooks | {"check_output": check_output}).items():
            if not (hook is None or callable(hook)):
                raise ConfigError(f"{name} must be a function, not a {type(hook).__name__}.")
        require_sizes("", max_result_chars=max_result_chars, preview_chars=preview_chars)
        if type(keep_results) is not int or keep_results < 0:
            raise ConfigError(f"keep_results must be a whole number of 0 or more, not {keep_results!r}.")
        if isinstance(poll_seconds, bool) or not (isinstance(poll_seconds, int | float) and 0 < poll_seconds <= 86_400):
            raise ConfigError(f"poll_seconds must be a number above 0, and at most a day, not {poll_seconds!r}.")
        require_limits(max_steps, max_cost)
        models = providers.connect_all(model, base_url, api_key, settings)
        prices = dict(price) if isinstance(price, Mapping) else {models[0].name: price} if price is not None else {}
        if not all(isinstance(one, Price) for one in prices.values()):
            raise ConfigError(f"price must be a Price, such as Price(input=2, output=10), not {price!r}.")
        typed = None
        if output not in (None, str):
            from .loop.output import Output as TypedOutput

            typed = TypedOutput(output)
        self._config = Config(
            models,
            choosers_for(tools),
            system,
            typed,
            max_steps,
            max_cost,
            prices,
            before_request,
            before_tool,
            after_tool,
            check_output,
            bool(hide_errors),
            Limits().changed(max_result_chars, preview_chars),
            bool(clearing),
            keep_results,
            poll_seconds,
        )

    @property
    def model(self) -> str:
        return self._config.providers[0].name

    @property
    def models(self) -> tuple[Provider, ...]:
        """The model and its fallbacks, connected.

        Each has `name` and `window`, and can be another agent's `model`.
        """
        return self._config.providers

    @property
    def arguments(self) -> Mapping[str, Any]:
        """What it was made with, except for the model and its address, key and settings."""
        return MappingProxyType({name: value for name, value in self._arguments.items() if name in _APART_FROM_MODEL})

    def __repr__(self) -> str:
        return f"Agent({self.model!r})"

    def require_ready(self) -> None:
        """Raise `ConfigError` now for what would fail every run, such as a missing key or price."""
        for provider in self._config.providers:
            provider.require_ready()
        if self._config.max_cost is not None:
            self._config.require_prices()

    def replace(self, **changes: Any) -> "Agent[Deps, Any]":
        """A new agent with other arguments, such as a scripted model in a test.

        Another `model` comes without this one's `base_url`, `api_key`, `price` and provider settings.
        """
        if "model" in changes:
            return Agent(**{**self.arguments, "price": None, **changes})
        if not changes.keys() <= _APART_FROM_MODEL:
            return Agent(**self._arguments | changes)
        # The two share the connected models, and with them what is known of the host.
        changed: Agent[Deps, Any] = Agent(self.models, **{**self.arguments, **changes})
        changed._arguments = {**self._arguments, **changed.arguments}
        return changed

    def adjust_tools(self, change: Callable[[Tool, Context[Deps]], Tool | None]) -> "Agent[Deps, Output]":
        """A new agent whose tools all go through `change` at every step.

        It returns the tool, another of the same name such as `tool.replace(...)`, or None to leave it out.
        """
        if not callable(change) or inspect.iscoroutinefunction(change):
            raise ConfigError("adjust_tools takes a plain function of a Tool and the Context.")
        return self.replace(tools=Adjusted(self._config.tools, change))

    def add_tools(self, tools: Tools[Deps]) -> "Agent[Deps, Output]":
        """A new agent that has these tools besides its own.

        They are given in any form that `tools=` takes.
        """
        return self.replace(tools=with_added(self._config.tools, tools))

    def list_tools(self, *, session: Session | None = None, context: Deps | None = None) -> list[Tool]:
        """The tools of the session's next step, and then those `on_demand`."""
        return wait_for(self.alist_tools(session=session, context=context))

    async def alist_tools(self, *, session: Session | None = None, context: Deps | None = None) -> list[Tool]:
        """Like `list_tools`."""
        tools = await self._config.tools()(RunScope(session or Session(), Policy(), context).context_for())
        offered = [with_changes(tool, on_demand=False) if tool.on_demand else tool for tool in tools.given]
        return [*offered, *(with_changes(tool, on_demand=True) for tool in tools.on_demand.values())]

    def call(
        self,
        name: str,
        arguments: Json | str | None = None,
        *,
        session: Session | None = None,
        context: Deps | None = None,
    ) -> ToolResult:
        """Call a tool by hand, with a dict or JSON text.

        It is validated, passes the hooks and needs no approval.

        No model is told. The session gets its costs, and its changes to files, which `undo` takes back.
        """
        return wait_for(self.acall(name, arguments, session=session, context=context))

    async def acall(
        self,
        name: str,
        arguments: Json | str | None = None,
        *,
        session: Session | None = None,
        context: Deps | None = None,
    ) -> ToolResult:
        """Like `call`."""
        return await call_by_hand(self._config, checked_session(session), name, arguments, context)

    def run(self, prompt: Asked = None, **options: Unpack[RunArguments[Deps]]) -> Result[Output]:
        """Take a turn. With no prompt, go on where the session stopped. The options are `RunArguments`."""
        return wait_for(self.arun(prompt, **options))

    async def arun(self, prompt: Asked = None, **options: Unpack[RunArguments[Deps]]) -> Result[Output]:
        """Like `run`. If the task is cancelled, the session can still go on."""
        return await run_to_end(self._config, *checked_run(prompt, **options))

    def stream(
        self, prompt: Asked = None, **options: Unpack[RunArguments[Deps]]
    ) -> Generator[Event | Result[Output], None, None]:
        """Like `run`, but yields each event, and last the `Result`. Closing it cancels the run.

        Until it is closed the session is busy, as after a notebook's cell that left it early. A cancelled run gives a
        write that has started 10 seconds to end, and closing waits for that.
        """
        return iterate(self.astream(prompt, **options))

    async def astream(
        self, prompt: Asked = None, **options: Unpack[RunArguments[Deps]]
    ) -> AsyncGenerator[Event | Result[Output], None]:
        """Like `stream`, for `async for`."""
        async with contextlib.aclosing(stream_to_end(self._config, *checked_run(prompt, **options))) as events:
            async for event in events:
                yield event

    def start(self, prompt: Asked = None, **options: Unpack[RunArguments[Deps]]) -> Handle[Output]:
        """Begin a run in the background, and return its `Handle`. A busy session raises here."""
        return in_background(self.astart(prompt, **options))

    async def astart(self, prompt: Asked = None, **options: Unpack[RunArguments[Deps]]) -> Handle[Output]:
        """Like `start`. The run lives on the current event loop, and outlives the task that started it.

        On the main thread, SIGTERM stops such runs and leaves their turns unfinished. The program's own handler gets
        the signal once they have ended, after 15 seconds, or when it comes again. From then on this raises SessionBusy.
        """
        return await start_detached(self._config, *checked_run(prompt, **options))

    def map(
        self,
        prompts: Mapping[Key, Asked],
        *,
        store: StoreLike,
        id: str,
        context: Deps | None = None,
        concurrency: int = 20,
        max_cost: float | None = None,
        batch: bool = False,
        progress: OnProgress | None = None,
    ) -> dict[Key, Result[Output] | ToolringError]:
        """Run one job for each key, as the stored session ID/KEY. Calling it again goes on.

        Returns, in the order of the keys, each job's `Result` or the error that ended it. An error that every job
        would meet, such as a bad key, a spent quota or a server that is down, stops the map and is raised.

        A result's `steps`, `usage` and `cost` are of the whole job. A job that stopped by itself, as with `stuck` or
        `refused`, keeps its result. One that met the agent's own `max_steps` or `max_cost` goes on only once that has
        been raised. Ctrl-C starts nothing new, and gives the calls that are running 8 seconds to end. `max_cost`
        counts every session under ID/, and each process can pass it by one direct request.

        With `batch`, up to 10,000 jobs are open at once, and `concurrency` bounds those that run tools. A round
        leaves without a slow job after 30 seconds. Summaries and child agents are batched too, but a child goes
        directly if it has another host or key, a `timeout`, or is asked from inside a tool. A second process waits
        until the first has ended. Ctrl-C waits 6 seconds for the cancelled batches, and the next call collects the
        rest. Only the batches of the keys that you give are collected. A job that was run directly or undone while
        its request was in a batch pays for that too, as `abandoned`; for a deleted job, that cost is on no bill.

        Args:
            prompts: From a key, such as a row's id, to that job's prompt. A key keeps the prompt that it first had.
            store: A SQLite file or a postgresql:// URL.
            id: The map's name in the store.
            context: Any object, which the tools and hooks of every job find in `ctx.context`.
            concurrency: How many jobs are worked on at once.
            max_cost: The most dollars for all the jobs together, over every call.
            batch: Send each round of requests through the batch API of Anthropic or OpenAI, at half the price.
            progress: A function, sync or async, that is given a `MapProgress` once for each job.
        """
        return wait_for(run_map(self._config, prompts, store, id, context, concurrency, max_cost, batch, progress))

    async def amap(
        self,
        prompts: Mapping[Key, Asked],
        *,
        store: StoreLike,
        id: str,
        context: Deps | None = None,
        concurrency: int = 20,
        max_cost: float | None = None,
        batch: bool = False,
        progress: OnProgress | None = None,
    ) -> dict[Key, Result[Output] | ToolringError]:
        """Like `map`. If the task is cancelled, calling it again goes on."""
        return await run_map(self._config, prompts, store, id, context, concurrency, max_cost, batch, progress)

    def as_tool(self, name: str = "ask_agent", description: str | None = None, **options: Unpack[Options]) -> Tool:  # type: ignore[misc]
        """This agent as another's tool.

        It works in the caller's session, and is paid from the caller's budget.

        A cancelled or killed run goes on inside the child, and a new prompt ends the child instead. In its tools,
        `ctx.stop()` ends only the child, and `ctx.session.cancel()` the whole run. Children ask at the same time only
        while the budget covers the longest reply to each.

        A tool of your own may `await child(ctx, task)`. That child cannot wait for an approval or be resumed, since
        your function would have to run again.
        """
        return agent_tool(self._config, name, description, options)


_OWN_ARGUMENTS = frozenset(inspect.signature(Agent.__init__).parameters) - {"self", "settings"}
_APART_FROM_MODEL = _OWN_ARGUMENTS - {"model", "base_url", "api_key"}


def require_provider_settings(settings: Mapping[str, object], given_to: str) -> None:
    """Refuse names that were meant for the agent itself, and would otherwise go into the request's body."""
    if settings:
        refuse_misnamed(settings, _OWN_ARGUMENTS, given_to)


def config_of(agent: Agent) -> Config:
    """For toolring's own modules. It is a function so that it stays out of `Agent`'s public surface."""
    return agent._config  # noqa: SLF001
