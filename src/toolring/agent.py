"""`Agent`: the settings, and the four ways to run."""

import asyncio
import contextlib
import difflib
import inspect
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping, Sequence
from typing import Any, Unpack

from . import providers
from ._util import threads
from ._util.jsontext import clean, shorten
from ._util.keys import mask
from .billing.budget import require_price
from .entries import CallStarted, Failed, Stopped
from .errors import ConfigError, ProviderError, SessionError, ToolError, ToolringError
from .events import Emit, Event, Progress
from .loop.result import Result, result_of
from .loop.run import Approver, Config, Hook, Run
from .loop.turn import take_turn
from .messages import Image, Price, Prompt, Stop, Text
from .providers.base import Provider
from .session import Session
from .tools.context import Context
from .tools.outcomes import describe_error
from .tools.sources import Offer
from .tools.tool import Options, Tool

Asked = str | Image | Sequence[str | Image] | None

MOST_NESTED_AGENTS = 8
# What the providers' SDKs and other loops call our settings. These would go into the request's body.
OTHER_NAMES = {
    "system_prompt": "system",
    "max_retries": "retries",
    **dict.fromkeys(("max_iterations", "max_turns"), "max_steps"),
    **dict.fromkeys(("betas", "default_headers", "extra_headers"), "headers"),
}


class Agent:
    """A model and its tools. It cannot be changed, and is safe to share between threads and tasks.

    Args:
        model: PROVIDER:NAME, such as "anthropic:claude-sonnet-5-6". In a list, the next takes over when one fails.
        tools: Functions, `Tool`s, MCP servers and agents, or a function of the `Context` that returns this step's.
        output: A type for the final answer, which is then validated and given as `Result.output`.
        max_steps: The most requests in one run.
        max_cost: The most dollars for one run. It stops before the request that would probably pass them.
        price: The model's price, where the list price is unknown or is not yours. For a list, a dict by model.
        settings: Passed to the provider, such as `max_tokens`, `thinking` or `headers`.
    """

    __slots__ = ("_config",)

    def __init__(
        self,
        model: str | Sequence[str] | Provider,
        *,
        tools: Iterable[Any] | Callable[[Context], Any] = (),
        system: str | None = None,
        output: Any = None,
        max_steps: int = 20,
        max_cost: float | None = None,
        price: Price | Mapping[str, Price] | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        before_request: Hook | None = None,
        before_tool: Hook | None = None,
        after_tool: Hook | None = None,
        **settings: Any,
    ) -> None:
        for name in settings:
            near = difflib.get_close_matches(name, inspect.signature(Agent).parameters, 1, 0.85)
            if near == ["settings"]:
                raise ConfigError("Give each setting as an argument of its own, such as Agent(..., temperature=0).")
            if meant := OTHER_NAMES.get(name) or "".join(near):
                raise ConfigError(f"Agent has no setting {name}. Did you mean {meant}?")
        for name, text in {"system": system, "base_url": base_url, "api_key": api_key}.items():
            if not isinstance(text, str | None):
                raise ConfigError(f"{name} must be text, not a {type(text).__name__}.")
        hooks = {"before_request": before_request, "before_tool": before_tool, "after_tool": after_tool}
        for name, hook in hooks.items():
            if not (hook is None or callable(hook)):
                raise ConfigError(f"{name} must be a function, not a {type(hook).__name__}.")
        if type(max_steps) is not int or max_steps < 1:
            raise ConfigError(f"max_steps must be a whole number of 1 or more, not {max_steps!r}.")
        if max_cost is not None and not (isinstance(max_cost, int | float) and max_cost >= 0):
            raise ConfigError(f"max_cost must be a number of dollars from 0 up, not {max_cost!r}.")
        models = providers.connect_all(model, base_url, api_key, settings)
        prices = dict(price) if isinstance(price, Mapping) else {models[0].name: price} if price is not None else {}
        if not all(isinstance(one, Price) for one in prices.values()):
            raise ConfigError(f"price must be a Price, such as Price(input=2, output=10), not {price!r}.")
        typed = None
        if output not in (None, str):
            from .loop.output import Output

            typed = Output(output)
        instructions = [clean(system or "").strip(), typed.instruction if typed else ""]
        self._config = Config(
            models,
            Offer(tools),
            "\n\n".join(filter(None, instructions)) or None,
            typed,
            max_steps,
            max_cost,
            prices,
            before_request,
            before_tool,
            after_tool,
        )

    @classmethod
    def _of(cls, config: Config) -> "Agent":
        agent = object.__new__(cls)
        agent._config = config
        return agent

    @property
    def model(self) -> str:
        return self._config.providers[0].name

    def __repr__(self) -> str:
        return f"Agent({self.model!r})"

    def run(self, prompt: Asked = None, *, session: Session | None = None, context: Any = None) -> Result:
        """Take a turn. With no prompt, go on where the session stopped."""
        return threads.wait_for(self.arun(prompt, session=session, context=context))

    async def arun(self, prompt: Asked = None, *, session: Session | None = None, context: Any = None) -> Result:
        """Like `run`. If the task is cancelled, the session can still go on."""
        return await self._drive(prompt, session, context, lambda event: None)

    def stream(
        self, prompt: Asked = None, *, session: Session | None = None, context: Any = None
    ) -> Generator[Event | Result, None, None]:
        """Like `run`, but yields each event, and last the `Result`. Closing it cancels the run."""
        return self._stream(prompt, session, context)

    async def astream(
        self, prompt: Asked = None, *, session: Session | None = None, context: Any = None
    ) -> AsyncGenerator[Event | Result, None]:
        """Like `stream`, for `async for`."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        loop, home = asyncio.get_running_loop(), threading.get_ident()

        def emit(event: Event) -> None:
            if threading.get_ident() == home:
                events.put_nowait(event)
            else:
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(events.put_nowait, event)

        task = asyncio.create_task(self._drive(prompt, session, context, emit))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
            yield task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def as_tool(self, name: str = "ask_agent", description: str | None = None, **options: Unpack[Options]) -> Tool:  # type: ignore[misc]
        """This agent as another's tool. Each call is a new session, paid from the caller's bill and budget."""

        async def delegate(ctx: Context, task: str) -> Any:
            """Hand a task to another agent, and get its answer.

            Args:
                task: All that it needs to know. It sees nothing else of this conversation.
            """
            return await self._answer(ctx, task)

        if description is None and self._config.system and not self._config.output:
            description = f"Hand a task to an agent whose instructions begin: {shorten(self._config.system, 300)}"
        settings: dict[str, Any] = {"timeout": None, **options}  # Its own limits bound it.
        return Tool(function=delegate, name=name, description=description, **settings)

    async def _answer(self, caller: Context, task: str) -> Any:
        def relay(event: Event) -> None:
            if isinstance(event, CallStarted | Progress):
                caller.progress(event.call.name if isinstance(event, CallStarted) else event.message)

        depth, above = 1, caller._run.caller
        while above:
            depth, above = depth + 1, above._run.caller
        if depth > MOST_NESTED_AGENTS:
            raise ToolError(f"Agents may call agents only {MOST_NESTED_AGENTS} deep. Do this task yourself.")
        result = await self._drive(task, None, caller.context, relay, caller=caller)
        if result.stop != "done":
            waiting = "".join(f" {call.name} needs approval, and was not run." for call in result.pending)
            raise ToolError(f"The agent stopped early ({result.stop}).{waiting} {result.text}")
        return result.output

    def _stream(
        self, prompt: Asked, session: Session | None, context: Any, approver: Approver | None = None
    ) -> Generator[Event | Result, None, None]:
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        with threads.Background(self._drive(prompt, session, context, events.put, approver)) as background:
            background.outcome.add_done_callback(lambda _: events.put(None))
            while (event := events.get()) is not None:
                yield event
            yield background.result()

    async def _drive(
        self,
        asked: Asked,
        session: Session | None,
        context: Any,
        emit: Emit,
        approver: Approver | None = None,
        caller: Context | None = None,
        take_over: Callable[[Run], Prompt | None] | None = None,  # A worker's: gives the prompt, under the claim.
    ) -> Result:
        prompt = _prompt(asked)
        if not isinstance(session, Session | None):
            ways = "Session.open(store, id) or Session().load(messages)"
            raise ConfigError(f"session must be a Session, such as {ways}, not a {type(session).__name__}.")
        run = Run(self._config, session or Session(), context, emit, approver, caller)
        if run.budget.bounded:
            await threads.in_thread(
                lambda: [require_price(one.name, run.price_for(one)) for one in run.config.providers]
            )

        async def as_the_one_writer() -> Result:
            async with run.journal.writing():
                try:
                    stop = await _until_interrupted(run, take_over(run) if take_over else prompt)
                except (Exception, asyncio.CancelledError) as error:
                    if not take_over:  # A worker's run is not over: another attempt takes it up.
                        await _record_ending(run, error)
                    raise
                await run.record(Stopped(stop))
                return result_of(run.session, stop, run.charges, run.output)

        return await run.tracing.run(run, as_the_one_writer())


async def _record_ending(run: Run, error: BaseException) -> None:
    if isinstance(error, SessionError) or not run.conversation.messages:
        return  # The store cannot be written, or the run never began.
    ending = Stopped("cancelled") if isinstance(error, asyncio.CancelledError) else failure_of(error, run.secrets)
    with contextlib.suppress(SessionError):  # The first error is the one to report.
        await run.record(ending)


def failure_of(error: BaseException, secrets: tuple[str, ...]) -> Failed:
    told = str(error) if isinstance(error, ToolringError) else describe_error(error)
    status = error.status if isinstance(error, ProviderError) else None
    return Failed(type(error).__name__, shorten(mask(told, secrets), 2000), status)


async def _until_interrupted(run: Run, prompt: Prompt | None) -> Stop:
    """Take the turn, unless `Session.cancel` ends it first."""
    scope = asyncio.timeout(None)

    def expire() -> None:
        if not (run.ended or scope.expired()):
            scope.reschedule(0)

    try:
        async with scope:
            run.journal.interrupt = lambda: run.loop.call_soon_threadsafe(expire)
            return await take_turn(run, prompt)
    except TimeoutError:
        if scope.expired():
            return "cancelled"
        raise
    finally:
        run.ended, run.journal.interrupt = True, None


def _prompt(asked: Asked) -> Prompt | None:
    if asked is None:
        return None
    items: Sequence[Any] = asked if isinstance(asked, list | tuple) else [asked]
    for item in items:
        if not isinstance(item, str | Image):
            hint = " For a history, give session=Session().load(messages)." if isinstance(item, dict) else ""
            raise ConfigError(f"A prompt is text, an Image or a list of those, not a {type(item).__name__}.{hint}")
        if isinstance(item, Image) and item.problem:
            raise ConfigError(f"An image in the prompt {item.problem}.")
    parts = tuple(Text(clean(i)) if isinstance(i, str) else i for i in items if not isinstance(i, str) or i.strip())
    if not parts:
        raise ConfigError("The prompt is empty.")
    return Prompt(parts)
