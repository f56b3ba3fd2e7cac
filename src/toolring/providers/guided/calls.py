"""The form in which a guided model writes a call, and which of a reply's calls are made.

Beside its name and arguments, a call has two members. "effect" says whether it reads or changes something, and "times"
how often it is to be made, since a small model can write a number but loses count of copies.
"""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from ..._util.jsontext import Json, dumps, shorten
from ...messages import Call, ToolSpec
from ...schema.grammar import closed_object, grammar_schema
from ...schema.simplified import simplify
from ..base import CallReader

READS, CHANGES = "reads", "changes"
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


def ready_calls(written: Sequence[Json], declared: Container[str]) -> Sequence[Json]:
    """Return the calls before the first change that follows a read. `declared` names tools that are known to change.

    A small model writes a lookup and, at once, a change that depends on it, with guessed values. Such a change is left
    for the model to write again when it has seen the results.
    """

    def certainty_of_change(call: Json) -> int:
        # The model takes many a read for a change, so a declaration counts for more than its word.
        if str(call.get("name")) in declared:
            return 2
        return 0 if call.get("effect") == READS else 1

    for position, (before, call) in enumerate(itertools.pairwise(written), 1):
        if certainty_of_change(call) > certainty_of_change(before):
            return written[:position]
    return written


def read_calls(written: Iterable[Json], reader: CallReader) -> Iterator[Call]:
    """Yield each call as often as it was asked for. One with a count out of range fails, and does not run."""
    for call in written:
        name, arguments, times = call.get("name"), call.get("arguments"), call.get("times", 1)
        if type(times) is int and 1 <= times <= MOST_TIMES:
            yield from (reader.read(None, name, arguments) for _ in range(times))
        else:
            problem = f'"times" must be from 1 to {MOST_TIMES}, not {shorten(dumps(times), 20)}.'
            yield replace(reader.read(None, name, {}), problem=problem)
