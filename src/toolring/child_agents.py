"""An agent as another agent's tool. Its work is journalled inside its parent's, so the same promises hold for it."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ._util.jsontext import clean, shorten
from .entries import CallStarted
from .errors import ProviderError, ToolError
from .events import Event, Progress, Retrying
from .handle import run_to_end
from .journal.child import ChildJournal
from .loop.config import Attempt, Config, RunOptions
from .loop.courier import DIRECT, RunExecutor
from .messages import Prompt, Text
from .result import WAITS, Result
from .session import Session, session_of
from .tools.attempt import CallAttempt
from .tools.context import Context, Waiting, scope_of
from .tools.executor import Executor
from .tools.tool import Tool, with_changes

MOST_NESTED_AGENTS = 8
NOT_WAITED_FOR = {"approval": "needs approval, and was not run", "result": "is still under way"}


def agent_tool(config: Config, name: str, description: str | None, options: Mapping[str, Any]) -> Tool:
    async def delegate(ctx: Context, task: str) -> Any:
        """Hand a task to another agent, and get its answer.

        Args:
            task: All that it needs to know. It sees nothing else of this conversation.
        """
        return await _answer(config, ctx, task)

    if description is None and isinstance(config.system, str) and config.system and not config.output:
        description = f"Hand a task to an agent whose instructions begin: {shorten(config.system, 300)}"
    settings: dict[str, Any] = {"timeout": None, **options}  # The child's own limits bound it.
    tool = Tool(function=delegate, name=name, description=description, **settings)
    return with_changes(tool, is_agent=True, secrets=config.secrets())


async def _answer(config: Config, ctx: Context, task: str) -> Any:
    if not task.strip():
        raise ToolError("The task is empty.")
    prompt, parent = Prompt((Text(clean(task)),)), scope_of(ctx)
    assert isinstance(parent, Executor)
    if (attempt := parent.active.get(ctx.call_id or "")) is None:  # `before_request` is asking, and no call.
        result = await run_to_end(config, Session(), prompt, RunOptions(ctx.context, callers=parent.policy.callers))
    else:
        # Only a call that is the agent itself can be left waiting, because going on with it runs no code of the user's.
        is_the_call, attempt.starts_agent = attempt.starts_agent, False
        result = await _run_child(config, ctx, prompt, attempt, is_the_call)
        if is_the_call and result.stop in WAITS:
            raise Waiting
        if is_the_call and attempt.superseded:
            raise ToolError("The agent did not finish, because the user sent a new message.")
    if result.stop != "done":
        waiting = "".join(f" {call.name} {NOT_WAITED_FOR[call.kind]}." for call in result.pending)
        raise ToolError(f"The agent stopped early ({result.stop}).{waiting} {result.text}")
    return result.output


async def _run_child(config: Config, ctx: Context, prompt: Prompt, attempt: CallAttempt, is_the_call: bool) -> Result:
    """Begin the task, or go on with it if the journal already holds a part."""

    def relay(event: Event) -> None:
        if isinstance(event, CallStarted | Progress):
            ctx.progress(event.call.name if isinstance(event, CallStarted) else event.message)
        elif isinstance(event, Retrying) and (event.model or event.seconds):
            ctx.progress(event.message)

    parent, state = attempt.scope, attempt.state
    if len(state.callers) >= MOST_NESTED_AGENTS:
        raise ToolError(f"Agents may call agents only {MOST_NESTED_AGENTS} deep. Do this task yourself.")
    journal = ChildJournal(parent.journal, state.call.id, 0 if is_the_call else max(state.children, default=0) + 1)
    if attempt.holds_write_lock:  # The child works within its caller's write, and would wait for it for ever.
        journal.write_lock = asyncio.Lock()
    courier, providers, tool = DIRECT, config.providers, parent.tools.get(state.call.name)
    # A batch may take a day. Only a call that has no time limit, and can go on after a crash, can wait for one.
    if is_the_call and tool and tool.timeout is None and isinstance(parent, RunExecutor):
        courier, providers = parent.courier.for_child(state.call.id, providers)
    options = RunOptions(
        ctx.context,
        parent.policy.approver,
        relay,
        parent.budget,
        Attempt(wind_up=is_the_call and attempt.superseded),
        # A hook that asks an agent is not shown that agent's calls, since it would ask again without end.
        parent.agents if attempt.in_tool else parent.policy.callers,
        courier=courier,
    )
    hide_errors = config.hide_errors or parent.policy.hide_errors
    config = replace(config, providers=providers, hide_errors=hide_errors, callers_secrets=parent.secrets)
    try:
        return await run_to_end(config, session_of(journal), None if journal.entries else prompt, options)
    except ProviderError as error:
        await courier.before_work()
        if config.hide_errors:
            raise
        raise ToolError(f"The agent's model failed. {error}") from error
