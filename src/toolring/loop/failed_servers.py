"""Telling the model of an MCP server that is down. Otherwise it would answer as if the server had nothing to say."""

from ..entries import ServerFailed
from ..messages import Note, Reply
from .run import Run

DOWN = (
    "The MCP server {name} could not be reached just now{reason}. Its tools may be missing or may fail."
    " If the task needs them, say so, and do not guess what they would have returned."
)


async def tell_of_failed_servers(run: Run) -> None:
    """Once a run for each. It is a note, since a change to the system prompt would lose the cache."""
    if isinstance(run.conversation.messages[-1], Reply):  # Nothing may come between a paused reply and its resumption.
        return
    for name, reason in sorted(run.executor.failed_servers.items()):
        if name not in run.told_of_servers:
            run.told_of_servers.add(name)
            note = DOWN.format(name=name, reason="" if run.config.hide_errors else f" ({reason})")
            await run.journal.append(ServerFailed(name, reason), Note(note))
