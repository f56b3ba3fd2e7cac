"""Tools about tools. With them, a model can find and load what it is not offered at first."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from .._util import jsontext
from ..entries import ToolLoaded
from ..errors import ToolError
from ..tools.context import Context, record, scope_of
from ..tools.sources import OnDemand
from ..tools.tool import Tool, traits_of, with_changes
from ..wires.calls import wire_name
from .common import built_in

MOST_LISTED, MOST_FOUND = 60, 10
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]")


def reflection_tools(on_demand: Iterable[Any] = ()) -> list[Any]:
    """`list_available_tools` and `get_tool_help`. The tools `on_demand` cost nothing until the model loads one."""
    listing, helping = built_in(list_available_tools), built_in(get_tool_help)
    if not (more := OnDemand(on_demand)).items:
        return [listing, helping]
    return [
        with_changes(listing, description="Search many more tools than you see here, when none of these fits."),
        with_changes(helping, description="Load a tool that list_available_tools found, so that you can call it."),
        more,
    ]


def list_available_tools(ctx: Context, query: str = "") -> str:
    """List the tools that you can use, a line each.

    Args:
        query: Words for what you need, to list only the best matches.

    Help:
        A query gives the 10 best matches. Example: {"query": "send an invoice"}
    """
    offered = scope_of(ctx).tools.offered
    tools = offered | scope_of(ctx).tools.on_demand
    names = _best_matches(query, tools) if query.strip() else list(tools)
    if not names:
        return f"None of the {len(tools)} tools matches. Try other words, or none to list them."
    most = MOST_FOUND if query.strip() else max(MOST_LISTED, len(offered))
    lines = [f"{name}{'' if name in offered else ' (not loaded)'}: {_gist(tools[name])}" for name in names[:most]]
    if len(names) > most:
        lines.append(f"… and {len(names) - most} more. Give a narrower query.")
    if any(name not in offered for name in names[:most]):
        lines.append("To load a tool, call get_tool_help with its name.")
    return "\n".join(lines)


def get_tool_help(ctx: Context, name: str) -> str:
    """Show one tool's parameters, limits and examples.

    Args:
        name: The tool's name.

    Help:
        Example: {"name": "calculator"}
    """
    hidden = scope_of(ctx).tools.on_demand
    tool = scope_of(ctx).tools.get(name) or hidden.get(name) or {wire_name(k): t for k, t in hidden.items()}.get(name)
    if tool is None:
        nearest = _best_matches(name, scope_of(ctx).tools.offered | hidden)[:5]
        guess = f" The nearest are: {', '.join(nearest)}." if nearest else ""
        raise ToolError(f"There is no tool called {name!r:.80}.{guess} list_available_tools names them.")
    loading = hidden.get(tool.name) is tool
    if loading:
        record(ctx, ToolLoaded(tool.name))
    notes = [
        f"{tool.name}: {tool.description}",
        f"Parameters: {jsontext.dumps(tool.schema)}",
        traits_of(tool).help,
        "The user must approve it." * (tool.approval is True),
        "It is loaded now: you can call it in your next reply." * loading,
    ]
    return "\n".join(filter(None, notes))


def _gist(tool: Tool) -> str:
    return jsontext.shorten(re.split(r"(?<=[.。])\s|\n\n", tool.description, maxsplit=1)[0], 120)


def _words(text: str) -> set[str]:
    """Split a text into search words, also at capitals and punctuation, and take off common English endings."""
    return {re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word.lower()) for word in WORD.findall(text)}


def _best_matches(query: str, tools: dict[str, Tool]) -> list[str]:
    """Rank tools by a query. A rare word counts for more than a common one, and a word in the name counts double."""
    wanted = _words(query)
    hits = {name: wanted & _words(f"{name} {tool.description}") for name, tool in tools.items()}
    spread = Counter(word for words in hits.values() for word in words)

    def score(name: str) -> float:
        return sum(math.log(1 + len(tools) / spread[word]) * (1 + (word in _words(name))) for word in hits[name])

    return sorted((name for name in tools if hits[name]), key=score, reverse=True)
