"""The server's part in the page's experiments."""

import copy
from dataclasses import asdict

from .._util.jsontext import Json
from ..messages import Prompt
from ..session import Session
from ..transcripts.check import check
from ..transcripts.spelling import is_misspelling
from .tool_choices import offered_in, recorded_choices

SAMPLE: list[Json] = [
    {"role": "user", "content": "What is 6 times 7?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_01A", "name": "calculator", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_01A", "content": "42"}]},
]


def misspell_an_id(session: Session) -> Json:
    def results(messages: list[Json]) -> list[Json]:
        blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
        return [block for block in blocks if block["type"] == "tool_result"]

    own = session.export("anthropic")["messages"]
    messages = own if results(own) else copy.deepcopy(SAMPLE)
    block = results(messages)[-1]
    right = block["tool_use_id"]
    # In a short or numbered id, a lost character makes another id and not a misspelling.
    block["tool_use_id"] = right[:-1] if is_misspelling(right[:-1], right) else f"{right}_"
    findings = [asdict(finding) for finding in check(messages)]
    return {"sample": messages is not own, "right": right, "wrong": block["tool_use_id"], "findings": findings}


def had_tool(session: Session, name: str) -> bool | None:
    """Whether the latest turn could use this tool. None: it was not offered, but it may have been there on demand."""
    live = session.live_entries
    start = next((at for at in reversed(range(len(live))) if isinstance(live[at], Prompt)), None)
    if start is None:
        return None
    if name in offered_in(live, slice(start, len(live))):
        return True
    choice = recorded_choices(session, live[start]).get(name)
    return None if choice is None else choice["used"] is not None
