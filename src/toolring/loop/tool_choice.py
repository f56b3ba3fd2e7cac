"""A turn's `tool_choice`. Forcing ends once a call is made, and "none" holds to the turn's end.

Both are read from the journal, so they hold across approvals and processes. Some servers ignore a choice, so each
reply is checked against it too.
"""

from dataclasses import replace

from ..entries import ToolLoaded
from ..errors import ConfigError, ToolError
from ..journal.conversation import Conversation
from ..journal.tool_choice import choice_now, has_called
from ..messages import Call, Prompt, Reply
from ..wires.request import is_forcing
from ..wires.tool_choice import demand
from .run import Run


def require_willing_models(run: Run, prompt: Prompt | None) -> None:
    """Raise ConfigError, before anything is stored or sent, if the model or a fallback refuses the turn's choice."""
    given = run.new_limits.tool_choice if run.new_limits else None
    if prompt or not has_called(run.conversation):
        for provider in run.config.providers:
            provider.require_choice(given if prompt else given or run.conversation.turn.limits.tool_choice)


async def offer_chosen_tool(run: Run) -> None:
    """Load the tool that must be called, if it is on demand. Raises ConfigError if there is none to call."""
    if (choice := choice_now(run.conversation)) is None or not is_forcing(choice):
        return
    if choice in run.executor.tools.on_demand and choice not in run.conversation.loaded:
        await run.journal.append(ToolLoaded(choice))
        await run.choose_tools()
    tools = run.executor.tools
    if not (tools.offered if choice == "required" else tools.get(choice)):
        names = ", ".join(tool.name for tool in tools.given) or "none"
        raise ConfigError(f"tool_choice is {choice!r}, but there is no such tool to call. The tools are: {names}.")


def held_to_choice(run: Run, reply: Reply) -> Reply:
    """Mark the calls that the choice does not allow, so that they get an error and are never run."""
    if (choice := choice_now(run.conversation)) is None or choice in ("auto", "required"):
        return reply
    tools = run.executor.tools

    def held(call: Call) -> Call:
        is_allowed = choice != "none" and tools.get(call.name) is tools.get(choice)
        return call if is_allowed else replace(call, problem=demand(choice))

    return replace(reply, parts=tuple(held(part) if isinstance(part, Call) else part for part in reply.parts))


def require_call(conversation: Conversation) -> None:
    """Send an answer back if a call must come first."""
    if (choice := choice_now(conversation)) and is_forcing(choice):
        raise ToolError(demand(choice))
