"""The system prompt and the tools of the next request, and what must be journalled if they have changed."""

from .._util import threads
from .._util.jsontext import clean
from .._util.keys import mask_own_keys
from ..entries import Setup
from ..errors import ConfigError
from ..messages import ToolsChanged
from .failed_servers import tell_of_failed_servers
from .recovery import appends_tools
from .run import Run
from .tool_choice import offer_chosen_tool


async def settle_setup(run: Run) -> None:
    if run.system is None:
        run.system = await _own_system(run)
    await run.choose_tools()
    await tell_of_failed_servers(run)
    await offer_chosen_tool(run)
    if change := _change(run, run.system):
        await run.journal.append(change)


async def _own_system(run: Run) -> str:
    """A function is called once a turn, so that the cache holds across the turn's approvals."""
    system = run.config.system
    if callable(system):
        if run.conversation.turn.replies:
            return run.conversation.setup.own_system
        system = await threads.call(system, run.executor.context_for())
        if not isinstance(system, str | None):
            raise ConfigError(f"The system function must return text or None, not a {type(system).__name__}.")
    return mask_own_keys(clean(system or "")).strip()


def _change(run: Run, own_system: str) -> Setup | ToolsChanged | None:
    conversation, tools, output = run.conversation, run.executor.tools, run.config.output
    system = "\n\n".join(filter(None, (own_system, output.instruction if output else None, tools.instructions)))
    same_system = system == (conversation.setup.system or "")
    offered = conversation.offered
    added = tuple(tool for tool in tools.specs if tool is not (known := offered.get(tool.name)) and tool != known)
    removed = tuple(name for name in offered if name not in tools.offered)
    if same_system and not added and not removed:
        return None
    # Only a name that this conversation has not declared in another form can be appended.
    appended = (tool for changes in conversation.tool_changes.values() for change in changes for tool in change.added)
    declared = (*conversation.setup.tools, *appended)
    redefined = any(tool.name == other.name and tool != other for tool in added for other in declared)
    can_append = appends_tools(run.provider, run.journal) and conversation.setup.tools and conversation.last_reply
    if same_system and can_append and not redefined:
        return ToolsChanged(added, removed)
    return Setup(system or None, tools.specs, len(system) - len(own_system))
