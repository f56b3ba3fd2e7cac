"""A turn's `tool_choice`. Forcing ends once a call is made, and "none" holds to the turn's end.

Both are read from the journal, so they hold across approvals and processes. Some servers ignore a choice, so each
reply is checked against it too.
"""

from collections.abc import Mapping
from dataclasses import replace

from ..entries import ToolLoaded
from ..errors import ConfigError, ToolError
from ..journal.conversation import Conversation
from ..messages import Call, Prompt, Reply
from ..providers.base import Request
from ..tools.tool import Tool
from ..wires.calls import wire_name
from ..wires.request import is_forcing
from ..wires.tool_choice import demand
from .run import Run


def _has_called(conversation: Conversation) -> bool:
    """A call that was unreadable, or was not the chosen one, never ran and does not count."""
    replies = (charge for charge in conversation.turn.charges if isinstance(charge, Reply))
    return any(not call.problem for reply in replies for call in reply.calls)


def _choice_now(conversation: Conversation) -> str | None:
    choice = conversation.turn.limits.tool_choice
    return None if is_forcing(choice) and _has_called(conversation) else choice


def require_willing_models(run: Run, prompt: Prompt | None) -> None:
    """Raise ConfigError, before anything is stored or sent, if the model or a fallback refuses the turn's choice."""
    given = run.new_limits.tool_choice if run.new_limits else None
    if prompt or not _has_called(run.conversation):
        for provider in run.config.providers:
            provider.require_choice(given if prompt else given or run.conversation.turn.limits.tool_choice)


async def offer_chosen_tool(run: Run) -> None:
    """Load the tool that must be called, if it is on demand. Raises ConfigError if there is none to call."""
    if (choice := _choice_now(run.conversation)) is None or not is_forcing(choice):
        return
    if choice in run.executor.tools.on_demand and choice not in run.conversation.loaded:
        await run.journal.append(ToolLoaded(choice))
        await run.choose_tools()
    tools = run.executor.tools
    if not (tools.offered if choice == "required" else tools.get(choice)):
        names = ", ".join(tool.name for tool in tools.given) or "none"
        raise ConfigError(f"tool_choice is {choice!r}, but there is no such tool to call. The tools are: {names}.")


def with_choice(request: Request, conversation: Conversation, offered: Mapping[str, Tool]) -> Request:
    """The conversation's next request with its choice. `offered` has the tools by the names that the model sees."""
    choice = _choice_now(conversation)
    if isinstance(conversation.messages[-1], Reply):  # A paused reply has begun its calls, and must be free to end.
        return replace(request, tool_choice=choice) if choice == "none" else request
    if choice and choice != "required" and is_forcing(choice):
        choice = next((alias for alias, tool in offered.items() if tool.name == choice), wire_name(choice))
    return replace(request, tool_choice=choice, may_force=not _has_called(conversation))


def held_to_choice(run: Run, reply: Reply) -> Reply:
    """Mark the calls that the choice does not allow, so that they get an error and are never run."""
    if (choice := _choice_now(run.conversation)) is None or choice in ("auto", "required"):
        return reply
    tools = run.executor.tools

    def held(call: Call) -> Call:
        is_allowed = choice != "none" and tools.get(call.name) is tools.get(choice)
        return call if is_allowed else replace(call, problem=demand(choice))

    return replace(reply, parts=tuple(held(part) if isinstance(part, Call) else part for part in reply.parts))


def require_call(conversation: Conversation) -> None:
    """Send an answer back if a call must come first."""
    if (choice := _choice_now(conversation)) and is_forcing(choice):
        raise ToolError(demand(choice))
