"""`Agent`: a model, its tools and its limits, checked once. handle.py starts its runs."""

import contextlib
import difflib
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping, Sequence
from typing import Any, Unpack

from . import providers
from ._util.blocking import iterate
from ._util.jsontext import clean
from ._util.loops import wait_for
from .child_agents import agent_tool
from .errors import ConfigError
from .events import Event
from .handle import run_to_end, stream_to_end
from .loop.config import Config, RunOptions
from .loop.result import Result
from .messages import Image, Price, Prompt, Text
from .providers.base import CustomModel
from .session import Session
from .tools.context import Context
from .tools.executor import Hook
from .tools.sources import AgentTools
from .tools.tool import Options, Tool

Asked = str | Image | Sequence[str | Image] | None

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
        model: str | Sequence[str] | CustomModel,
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
            AgentTools(tools).for_run,
            "\n\n".join(filter(None, instructions)) or None,
            typed,
            max_steps,
            max_cost,
            prices,
            before_request,
            before_tool,
            after_tool,
        )

    @property
    def model(self) -> str:
        return self._config.providers[0].name

    def __repr__(self) -> str:
        return f"Agent({self.model!r})"

    def run(self, prompt: Asked = None, *, session: Session | None = None, context: Any = None) -> Result:
        """Take a turn. With no prompt, go on where the session stopped."""
        return wait_for(self.arun(prompt, session=session, context=context))

    async def arun(self, prompt: Asked = None, *, session: Session | None = None, context: Any = None) -> Result:
        """Like `run`. If the task is cancelled, the session can still go on."""
        return await run_to_end(self._config, _session(session), prompt_of(prompt), RunOptions(context))

    def stream(
        self, prompt: Asked = None, *, session: Session | None = None, context: Any = None
    ) -> Generator[Event | Result, None, None]:
        """Like `run`, but yields each event, and last the `Result`. Closing it cancels the run."""
        return iterate(self.astream(prompt, session=session, context=context))

    async def astream(
        self, prompt: Asked = None, *, session: Session | None = None, context: Any = None
    ) -> AsyncGenerator[Event | Result, None]:
        """Like `stream`, for `async for`."""
        events = stream_to_end(self._config, _session(session), prompt_of(prompt), RunOptions(context))
        async with contextlib.aclosing(events):
            async for event in events:
                yield event

    def as_tool(self, name: str = "ask_agent", description: str | None = None, **options: Unpack[Options]) -> Tool:  # type: ignore[misc]
        """This agent as another's tool. It works in the caller's session, and is paid from the caller's budget."""
        return agent_tool(self._config, name, description, options)


def config_of(agent: Agent) -> Config:
    """For toolring's own modules. It is a function so that it stays out of `Agent`'s public surface."""
    return agent._config  # noqa: SLF001


def _session(given: Session | None) -> Session:
    if not isinstance(given, Session | None):
        ways = "Session.open(store, id) or Session().load(messages)"
        raise ConfigError(f"session must be a Session, such as {ways}, not a {type(given).__name__}.")
    return given or Session()


def prompt_of(asked: Asked) -> Prompt | None:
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
