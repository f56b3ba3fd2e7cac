"""The end of a call that child agents worked on: nothing of theirs stays open, and the model learns what ran."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._util import cancellation
from .._util.jsontext import dumps, shorten
from ..entries import ChildEntry
from ..journal.calls import OpenCall
from ..journal.journal import Journal
from ..messages import Call, Text, ToolResult
from .outside import UNKNOWN, under_way

LONGEST_PART = 200  # Characters, of a reported call's arguments and of its result.


async def let_stop(state: OpenCall, cancelled: "asyncio.Task[Any]") -> None:
    """Give a tool's task the time to stop, which is longer if a child agent may be in the middle of a write."""
    if state.children:
        await cancellation.uninterrupted(asyncio.wait([cancelled], timeout=cancellation.WRITE_GRACE_SECONDS + 1))
    else:
        await asyncio.wait([cancelled], timeout=cancellation.TIDY_SECONDS / 2)


async def ended(journal: Journal, state: OpenCall, result: ToolResult) -> ToolResult:
    """End the work of this call's child agents, and tell the model what they did if it cannot know."""
    await close(journal, state)
    return with_report(result, state.ran_in_children)


async def close(journal: Journal, state: OpenCall) -> None:
    """Give a result to each call that a child left open, at any depth, so that none is still pending."""
    for number, child in state.children.items():
        for inner in list(child.open.values()):
            if inner.result is None:
                await close(journal, inner)
                await journal.append(ChildEntry(state.call.id, _last_word(inner), number))


def _last_word(state: OpenCall) -> ToolResult:
    if state.deferred:
        return under_way(state)
    text = UNKNOWN.format("its agent was stopped before it returned") if state.started else "Not run: its agent ended."
    return ToolResult(state.call.id, state.call.name, (Text(text),), is_error=True, unknown=bool(state.started))


def with_report(result: ToolResult, ran: Sequence[tuple[Call, ToolResult]], names_only: bool = False) -> ToolResult:
    """After a failure the model is told of every call that ran. After an answer, only of unknown outcomes."""
    unknown = [pair for pair in ran if pair[1].unknown]
    if not (told := ran if result.is_error else unknown):
        return result
    lines = ["These calls of the agent had already run:" if result.is_error else "Note these calls of the agent:"]
    for call, outcome in told:
        if names_only:
            lines.append(f"- {call.name}{': outcome unknown' * outcome.unknown}")
            continue
        said = shorten(outcome.text, LONGEST_PART)
        failed = "failed: " if outcome.is_error and not outcome.unknown else ""
        lines.append(f"- {call.name}({shorten(dumps(call.arguments), LONGEST_PART)}): {failed}{said}")
    return replace(result, parts=(*result.parts, Text("\n".join(lines))), unknown=result.unknown or bool(unknown))
