"""A prompt that was run again in a fork, beside its first run."""

from collections.abc import Sequence

from .._util.jsontext import Json
from ..billing.ledger import bill_of
from ..entries import Accepted, CallStarted, Entry, Failed, Forked, Stopped, ToolLoaded, Wiped
from ..entries.changes import VirtualFiles
from ..entries.shown import shown
from ..messages import Prompt, Reply, ToolResult, ToolSpec
from ..result import REASONS
from ..session import Session
from . import view
from .changes import virtual_files
from .docstrings import docstring_of
from .steering_replay import steering_in
from .tool_choices import offered_in, recorded_choices


def parent_of(live: Sequence[Entry]) -> str | None:
    return next((entry.parent for entry in reversed(live) if isinstance(entry, Forked)), None)


def compare(parent_session: Session, fork_session: Session) -> Json | None:
    """None unless the fork's first prompt of its own is the one that its parent has in the same place."""
    parent, fork = parent_session.live_entries, fork_session.live_entries
    forked = max(at for at, entry in enumerate(fork) if isinstance(entry, Forked))
    number = sum(isinstance(entry, Prompt) for entry in fork[:forked])
    first, second = _turn(parent, number), _turn(fork, number)
    if not (first and second) or parent[first.start] != fork[second.start]:
        return None
    if any(isinstance(entry, Wiped) for entry in fork[forked:]):
        return None
    offered = offered_in(parent, first), offered_in(fork, second)
    choices = recorded_choices(parent_session, parent[first.start]), recorded_choices(fork_session, fork[second.start])
    loaded = {entry.name for entry in (*parent[first], *fork[second]) if isinstance(entry, ToolLoaded)}
    return {
        "runs": [_run(parent[first]), _run(fork[second])],
        "tools": _differing_tools(offered, choices, loaded),
        "files": _differing_files(virtual_files(parent[: first.start]), virtual_files(fork[: second.start])),
        "is_latest": second.stop == len(fork),
    }


def _turn(live: Sequence[Entry], number: int) -> slice | None:
    starts = [at for at, entry in enumerate(live) if isinstance(entry, Prompt)]
    return slice(starts[number], [*starts, len(live)][number + 1]) if number < len(starts) else None


def _differing_tools(
    offered: Sequence[dict[str, ToolSpec]], choices: Sequence[dict[str, Json]], loaded: set[str]
) -> list[Json]:
    """A tool on demand counts whether or not it was loaded, since the model searches by its description."""
    either_offered, either_chosen = offered[0] | offered[1], choices[0] | choices[1]

    def tool_of(name: str, side: int) -> ToolSpec | None:
        if name in offered[side]:
            return offered[side][name]
        if (choice := either_chosen.get(name)) and choice["on_demand"]:
            text = choices[side][name]["used"] if name in choices[side] else choice["own"]
            return None if text is None else ToolSpec(name, text, choice["schema"])
        return either_offered.get(name) if name in loaded else None

    rows = []
    for name in dict.fromkeys([*either_offered, *either_chosen]):
        sides = tool_of(name, 0), tool_of(name, 1)
        was, now = (tool and tool.description for tool in sides)
        if was != now:
            docstrings = [tool and docstring_of(tool) for tool in sides]
            rows.append({"name": name, "descriptions": [was, now], "docstrings": docstrings})
    return rows


def _differing_files(*sides: VirtualFiles) -> list[Json]:
    """The virtual files that were not the same when the two runs began."""
    was, now = sides
    paths = [path for path in sorted({*was, *now}) if was.get(path) != now.get(path)]
    return [{"path": path, "bytes": [len(files[path]) if path in files else None for files in sides]} for path in paths]


def _run(turn: Sequence[Entry]) -> Json:
    replies = [entry for entry in turn if isinstance(entry, Reply)]
    started = {entry.call.id: entry.call for entry in turn if isinstance(entry, CallStarted)}
    said = next((entry for entry in map(shown, reversed(turn)) if isinstance(entry, Reply | Accepted)), None)
    results = {entry.call_id: entry for entry in turn if isinstance(entry, ToolResult)}
    bill = bill_of([entry for entry in turn if not isinstance(entry, Forked)])  # A turn costs the same in any copy.
    ending = next((entry for entry in reversed(turn) if isinstance(entry, Stopped | Failed)), None)
    return {
        "model": replies[-1].model if replies else None,
        "steering": [{"step": step, "text": text[: view.LONG_TEXT]} for step, text in steering_in(turn)],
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
