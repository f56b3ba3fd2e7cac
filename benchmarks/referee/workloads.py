"""Runs to bill and to time. Each offers 21 tools, as a working agent does."""

from collections.abc import Callable

from scripted import Call, Reply

from .case import Case, case
from .recorded import way_in, with_more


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


def reading(sizes: list[int]) -> Case:
    """The model fetches documents of these sizes. It needs one line from the middle of each, and never goes back.

    If the request does not hold that line, the model knows what to search for, and pays one step.
    """

    @case("anthropic", TOOLS, max_steps=2 * len(sizes) + 2)
    def script(request):
        for number, tokens in enumerate(sizes):
            name = f"report-{number}"
            request = yield Reply("Reading the next one.", [Call("fetch", {"name": name, "tokens": tokens})])
            line = f"{name} line {tokens // 32:05d}"
            if f"{line} ~" not in request.results[0].text:
                request = yield Reply(calls=[with_more(way_in(request, request.results[0].id), pattern=line)])
                assert f"{line} ~" in request.results[0].text, "the search did not find the line"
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


best_case = reading([300, 2000, 8000, 150, 600, 1200, 400, 30000, 250, 900, 3000, 200, 500] * 3)
steps_2, steps_20, steps_200 = steps(2), steps(20), steps(200)
