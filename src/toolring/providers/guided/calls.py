"""The form in which a guided model writes a call, and which of a reply's calls are made.

Beside its name and arguments, a call has two members. "effect" says whether it reads or changes something, and "times"
how often it is to be made, since a small model can write a number but loses count of copies.
"""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..._util.jsontext import Json, dumps, shorten
from ...messages import Call, ToolSpec
from ...schema.grammar import closed_object, grammar_schema
from ...schema.simplified import simplify
from ...wires.calls import CallReader

READS, CHANGES = "reads", "changes"
MEMBERS = {"name", "arguments", "effect", "times"}
MOST_TIMES = 20


def call_schema(tool: ToolSpec) -> Json:
    arguments = grammar_schema({"type": "object"} | simplify(tool.schema))
    if arguments == {"type": "object"} and not tool.schema.get("additionalProperties"):
        arguments = closed_object({})
    members = {"effect": {"enum": [READS, CHANGES]}, "times": {"type": "integer"}}
    return closed_object({"name": {"const": tool.name}, "arguments": arguments} | members)


def write_calls(calls: Iterable[tuple[str, Json]], reading: Container[str]) -> list[Json]:
    """Write calls, given by name and arguments, as the model does. `reading` names the tools that only read."""
    # They are compared as JSON, because to Python 1 and True are equal.
    runs = (list(run) for _, run in itertools.groupby(calls, dumps))
    return [
        {"name": name, "arguments": arguments, "effect": READS if name in reading else CHANGES, "times": 1 + len(rest)}
        for (name, arguments), *rest in runs
    ]


def calls_in(reply: object, offered: Container[str]) -> list[Json]:
    """Return the calls in a parsed reply. If the server ignores the schema, they may come with no plan around them."""
    if isinstance(reply, dict) and isinstance(reply.get("calls"), list):
        return [call for call in reply["calls"] if isinstance(call, dict)]
    bare: list[Any] = reply if isinstance(reply, list) else [reply]
    are_calls = all(isinstance(call, dict) and call.keys() >= MEMBERS and _name(call) in offered for call in bare)
    return bare if are_calls else []


def ready_calls(written: Sequence[Json], writing: Container[str]) -> Sequence[Json]:
    """Return the calls before the first that is more surely a change than the one before it.

    A small model writes a lookup and, at once, a change that depends on it, with guessed values. Such a change is left
    for the model to write again when it has seen the results. `writing` names the tools that are declared to write.
    """

    def certainty_of_change(call: Json) -> tuple[bool, bool]:
        # The model takes many a read for a change, so a declaration counts for more than its word.
        is_declared = _name(call) in writing
        return is_declared, is_declared or call.get("effect") != READS

    for position, (before, call) in enumerate(itertools.pairwise(written), 1):
        if certainty_of_change(call) > certainty_of_change(before):
            return written[:position]
    return written


def reading_tools(written: Iterable[Json]) -> list[str]:
    """Return the names of the tools that, by the model's word, only read."""
    return sorted({_name(call) for call in written if call.get("effect") == READS})


def read_calls(written: Iterable[Json], reader: CallReader) -> Iterator[Call]:
    """Yield each call as often as it was asked for. One with a count out of range fails, and does not run."""
    for _, run in itertools.groupby(written, lambda call: dumps([_name(call), call.get("arguments")])):
        copies = list(run)
        name, arguments = _name(copies[0]), copies[0].get("arguments")
        counts = [1 if call.get("times") is None else call["times"] for call in copies]
        # A model that both copies a call and counts it says the same thing twice, so the two are not multiplied.
        counts.append(len(copies))
        if wrong := [count for count in counts if type(count) is not int or not 1 <= count <= MOST_TIMES]:
            problem = f"Not run. You asked for it {shorten(dumps(wrong[0]), 20)} times. Ask for 1 to {MOST_TIMES}."
            yield replace(reader.read(None, name, arguments), problem=problem)
        else:
            yield from (reader.read(None, name, arguments) for _ in range(max(counts)))


def _name(call: Json) -> str:
    return str(call.get("name") or "").strip()
