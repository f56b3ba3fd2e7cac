"""A recorded conversation as a case: the model makes the recorded calls, and the tools give the recorded results.

Before a reply that quotes something which the client has hidden, the model goes back for it, as one of two readers.
`searches` knows what it needs, and finds it with one search in each result. `rereads` reads every preview to its end
at once, and calls the tool again for a result that was cleared.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from scripted import Call, Reply

from .case import Case

READERS = ("searches", "rereads")
PEERS_PAGE = 50_000  # Bytes. The most that the configured peer reads at once.


def strings_in(value) -> Iterator[str]:
    match value:
        case str():
            yield value
        case dict():
            yield from strings_in(list(value.values()))
        case list():
            for item in value:
                yield from strings_in(item)


def replaying(name: str, calls: list[dict]) -> Callable[..., str]:
    def tool(number: int, input: dict) -> str:
        """Give the result of a recorded call."""
        return calls[number]["result"]

    tool.__name__ = tool.__qualname__ = name
    return tool


def way_in(request, call_id: str) -> Call | None:
    """The start of the call that opens a result. None if the result is whole, or the client has no way into it."""
    blocks = (one for message in request.body["messages"] for one in message["content"] if isinstance(one, dict))
    shown = "\n".join(strings_in([one["content"] for one in blocks if one.get("tool_use_id") == call_id]))
    if "read_result" in request.tools and call_id in shown:
        return Call("read_result", {"call_id": call_id})
    if "read_tool_result" in request.tools and (handle := re.search(r"""handle[= ]+['"](.+?)['"]""", shown)):
        return Call("read_tool_result", {"handle": handle[1]})
    return None


def with_more(call: Call, **arguments) -> Call:
    return Call(call.name, call.args | arguments)


def first_page(way: Call) -> Call:
    return with_more(way, unit="bytes", limit=PEERS_PAGE, offset=0) if "handle" in way.args else way


def next_page(page: Call, text: str, whole: str) -> Call | None:
    if "handle" in page.args:
        offset = page.args["offset"] + PEERS_PAGE
        return with_more(page, offset=offset) if offset < len(whole.encode(errors="replace")) else None
    more = re.search(r"Go on with start_line=(\d+)(?:, offset=(\d+))?\.\]$", text)
    return more and with_more(page, start_line=int(more[1]), offset=int(more[2] or 0))


class Reader:
    """The model's side of one play. Each method yields replies, and returns the latest request."""

    def __init__(self, calls: list[dict], rereads: bool) -> None:
        self.calls, self.rereads = calls, rereads
        self.ids: dict[int, str] = {}  # The latest id of each recorded call.

    def calling(self, text: str, numbers: list[int]):
        made = [Call(self.calls[n]["name"], {"number": n, "input": self.calls[n]["input"]}) for n in numbers]
        request = yield Reply(text, made)
        if not numbers:
            return request
        self.ids |= {number: result.id for number, result in zip(numbers, request.results, strict=True)}
        ways = {number: way_in(request, self.ids[number]) for number in numbers if self.rereads}
        pages = {number: first_page(way) for number, way in ways.items() if way}
        while pages:
            request = yield Reply(calls=list(pages.values()))
            read = zip(pages.items(), request.results, strict=True)
            following = {n: next_page(page, result.text, self.calls[n]["result"]) for (n, page), result in read}
            pages = {number: page for number, page in following.items() if page}
        return request

    def going_back(self, request, quotes: list):
        def hidden() -> dict[int, str]:
            visible = "\n".join(strings_in(request.body["messages"])) if quotes else ""
            return {number: quote for quote, number in quotes if quote not in visible}

        if again := [number for number in hidden() if self.rereads or not way_in(request, self.ids[number])]:
            request = yield from self.calling("", again)
        ways = [] if self.rereads else [(way_in(request, self.ids[n]), quote) for n, quote in hidden().items()]
        if searches := [with_more(way, pattern=quote) for way, quote in ways if way]:
            request = yield Reply(calls=searches)
        return request


def case_of(path: str, reader: str) -> Case:
    turns = json.loads(Path(path).read_text(encoding="utf-8"))
    steps = [step for turn in turns for step in turn["steps"]]
    calls = [call for step in steps for call in step["calls"]]

    def script(request):
        model = Reader(calls, rereads=reader == "rereads")
        for step in steps:
            request = yield from model.going_back(request, step["quotes"])
            request = yield from model.calling(step["text"], [call["number"] for call in step["calls"]])

    tools = [replaying(name, calls) for name in sorted({call["name"] for call in calls})]
    prompts = tuple(turn["prompt"] for turn in turns)
    return Case(script, ("anthropic",), tools, prompts, max_steps=20 * len(steps), answer=steps[-1]["text"])
