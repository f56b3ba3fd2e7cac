"""An agent as another agent's tool. Its work is journalled inside its parent's, so the same promises hold for it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ._util.jsontext import clean, shorten
from .entries import CallStarted, Charge
from .errors import ProviderError, ToolError
from .events import Event, Progress
from .handle import run_to_end
from .loop.config import Attempt, Config, RunOptions
from .loop.result import Result
from .messages import Prompt, Text
from .session import Session, session_of
from .tools.context import Context, Delegation, Waiting, scope_of
from .tools.tool import Tool, with_changes

MOST_NESTED_AGENTS = 8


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
    prompt = Prompt((Text(clean(task)),))
    if (delegation := scope_of(ctx).delegation(ctx.call_id)) is None:  # `before_request` is asking, and no call.
        result = await run_to_end(
            config, Session(), prompt, RunOptions(ctx.context, callers=scope_of(ctx).callers_of_child(ctx.call_id))
        )
    else:
        result = await _run_child(config, ctx, prompt, delegation)
        if result.stop == "approval" and delegation.can_wait:
            raise Waiting
        if delegation.moved_on:
            raise ToolError("The agent did not finish, because the user sent a new message.")
    if result.stop != "done":
        waiting = "".join(f" {call.name} needs approval, and was not run." for call in result.pending)
        raise ToolError(f"The agent stopped early ({result.stop}).{waiting} {result.text}")
    return result.output


async def _run_child(config: Config, ctx: Context, prompt: Prompt, delegation: Delegation) -> Result:
    """Begin the task, or go on with it if the journal already holds a part."""

    def relay(event: Event) -> None:
        if isinstance(event, CallStarted | Progress):
            ctx.progress(event.call.name if isinstance(event, CallStarted) else event.message)

    journal = delegation.journal
    if len(journal.conversation.callers) > MOST_NESTED_AGENTS:
        raise ToolError(f"Agents may call agents only {MOST_NESTED_AGENTS} deep. Do this task yourself.")
    attempt = Attempt([entry for entry in journal.entries if isinstance(entry, Charge)], wind_up=delegation.moved_on)
    options = RunOptions(
        ctx.context, delegation.approver, relay, delegation.budget, attempt, scope_of(ctx).callers_of_child(ctx.call_id)
    )
    config = replace(
        config, hide_errors=config.hide_errors or delegation.hide_errors, callers_secrets=delegation.secrets
    )
    try:
        return await run_to_end(config, session_of(journal), None if journal.entries else prompt, options)
    except ProviderError as error:
        if config.hide_errors:
            raise
        raise ToolError(f"The agent's model failed. {error}") from error
