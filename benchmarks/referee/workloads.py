"""Runs to bill and to time. Each offers 21 tools, as a working agent does."""

import json
import re
from collections.abc import Callable

from scripted import Call, Reply

from .case import Case, case


def fetch(name: str, tokens: int) -> str:
    """Return one document in full.

    Args:
        name: The document's name, such as report-3.
        tokens: Its size.
    """
    return "".join(f"{name} line {n:05d} ".ljust(63, "~") + "\n" for n in range(1, tokens // 16 + 1))


def idle_tool(number: int) -> Callable[..., str]:
    def look_up(query: str, limit: int = 10) -> str:
        return ""

    look_up.__name__ = look_up.__qualname__ = f"look_up_{number}"
    look_up.__doc__ = (
        f"Search collection {number} by keyword. Use it when the question is about that collection.\n\n"
        "Args:\n    query: Words that each match must contain.\n    limit: The most matches to return."
    )
    return look_up


TOOLS = [fetch, *map(idle_tool, range(20))]


def way_to_search(result, line: str, tools) -> Call | None:
    """The call that looks for a line in a stored result. None if the client offers no way into this one."""
    if "read_result" in tools:
        return Call("read_result", {"call_id": result.id, "pattern": line})
    if "read_tool_result" in tools and (handle := re.search(r"""handle[= ]+['"](.+?)['"]""", result.text)):
        return Call("read_tool_result", {"handle": handle[1], "pattern": line})
    return None


def reading(sizes: list[int], back: int = 0, every: int = 1) -> Case:
    """The model fetches documents of these sizes, and needs one line from the middle of each.

    With `back`, after one document in `every` it also needs a line of the one that came `back` before it.
    A line that the request does not hold costs a step: a search if the client has one, or else a second fetch.
    """

    def fetching(number: int) -> Reply:
        return Reply("Reading the next one.", [Call("fetch", {"name": f"report-{number}", "tokens": sizes[number]})])

    def needing(request, result, number: int, place: int):
        line = f"report-{number} line {place:05d}"
        for _ in range(2):
            if f"{line} ~" in json.dumps(request.body["messages"]):
                return request
            search = way_to_search(result, line, request.tools)
            request = yield Reply(calls=[search]) if search else fetching(number)
            result = request.results[0]
        assert f"{line} ~" in result.text, "a result was cut, with no way to read the rest"
        return request

    @case("anthropic", TOOLS, max_steps=4 * len(sizes) + 2)
    def script(request):
        results = []
        for number, tokens in enumerate(sizes):
            request = yield fetching(number)
            results.append(request.results[0])
            request = yield from needing(request, results[number], number, tokens // 32)
            if back and number % every == 0 and (old := number - back) >= 0:
                request = yield from needing(request, results[old], old, sizes[old] // 48)
        yield Reply("done")

    return script


def steps(count: int) -> Case:
    @case("anthropic", TOOLS, max_steps=count + 2)
    def script(request):
        for number in range(count - 1):
            request = yield Reply("Next.", [Call("fetch", {"name": f"report-{number}", "tokens": 256})])
            assert f"report-{number} line" in request.results[0].text, "wrong result"
        yield Reply("done")

    return script


MIXED = [300, 2000, 8000, 150, 600, 1200, 400, 30000, 250, 900, 3000, 200, 500]
cost_10_turns = reading([300, 8000, 300, 300, 300, 300, 300, 300, 300])
cost_40_turns = reading(MIXED * 3)
cost_200_turns = reading(MIXED * 15, back=20, every=5)

# These check that the defaults are not fitted to the three above. Do not choose a default by them.
OTHER_MIX = [700, 5000, 250, 1600, 12000, 450, 2800, 100, 1000, 20000]
small = reading([200, 450, 800, 350, 600] * 16)
medium = reading([1500, 3500, 2200, 3900, 2800] * 12)
large = reading([6000, 45000, 12000, 20000] * 8)
back_often = reading(OTHER_MIX * 6, back=13, every=2)
back_always = reading(OTHER_MIX * 6, back=8)

steps_2, steps_20, steps_200 = steps(2), steps(20), steps(200)
