"""A prompt that was run again in a fork, beside its first run."""

from collections.abc import Sequence

from .._util.jsontext import Json
from ..billing.ledger import bill_of
from ..entries import Accepted, CallStarted, Entry, Failed, Forked, Setup, Stopped, Wiped
from ..entries.shown import shown
from ..messages import Prompt, Reply, ToolResult, ToolsChanged
from ..result import REASONS
from . import view


def parent_of(live: Sequence[Entry]) -> str | None:
    return next((entry.parent for entry in reversed(live) if isinstance(entry, Forked)), None)


def compare(parent: Sequence[Entry], fork: Sequence[Entry]) -> Json | None:
    """None unless the fork's first prompt of its own is the one that its parent has in the same place."""
    forked = max(at for at, entry in enumerate(fork) if isinstance(entry, Forked))
    number = sum(isinstance(entry, Prompt) for entry in fork[:forked])
    first, second = _turn(parent, number), _turn(fork, number)
    if not (first and second) or parent[first.start] != fork[second.start]:
        return None
    if any(isinstance(entry, Wiped) for entry in fork[forked:]):
        return None
    was, now = _descriptions(parent[: first.stop]), _descriptions(fork[: second.stop])
    return {
        "runs": [_run(parent[first]), _run(fork[second])],
        "tools": [
            {"name": name, "descriptions": [was.get(name), now.get(name)]}
            for name in was | now
            if was.get(name) != now.get(name)
        ],
        "is_latest": second.stop == len(fork),
    }


def _turn(live: Sequence[Entry], number: int) -> slice | None:
    starts = [at for at, entry in enumerate(live) if isinstance(entry, Prompt)]
    return slice(starts[number], [*starts, len(live)][number + 1]) if number < len(starts) else None


def _descriptions(entries: Sequence[Entry]) -> dict[str, str]:
    """Those of the tools that the model was last offered."""
    offered: dict[str, str] = {}
    for entry in entries:
        if isinstance(entry, Setup):
            offered = {tool.name: tool.description for tool in entry.tools}
        elif isinstance(entry, ToolsChanged):
            offered = {name: text for name, text in offered.items() if name not in entry.removed}
            offered |= {tool.name: tool.description for tool in entry.added}
    return offered


def _run(turn: Sequence[Entry]) -> Json:
    replies = [entry for entry in turn if isinstance(entry, Reply)]
    started = {entry.call.id: entry.call for entry in turn if isinstance(entry, CallStarted)}
    said = next((entry for entry in map(shown, reversed(turn)) if isinstance(entry, Reply | Accepted)), None)
    results = {entry.call_id: entry for entry in turn if isinstance(entry, ToolResult)}
    bill = bill_of([entry for entry in turn if not isinstance(entry, Forked)])  # A turn costs the same in any copy.
    ending = next((entry for entry in reversed(turn) if isinstance(entry, Stopped | Failed)), None)
    return {
        "model": replies[-1].model if replies else None,
        "calls": [
            view.call(started.get(call.id, call), view.PREVIEW)
            | {"failed": call.id in results and results[call.id].is_error}
            for reply in replies
            for call in reply.calls
        ],
        "answer": said.text[: view.LONG_TEXT] if said and not replies[-1].calls else None,
        "stopped": ending.message if isinstance(ending, Failed) else ending and REASONS.get(ending.stop),
        "steps": len(replies),
        "input_tokens": bill.usage.input_tokens,
        "output_tokens": bill.usage.output_tokens,
        "dollars": bill.total,
    }
