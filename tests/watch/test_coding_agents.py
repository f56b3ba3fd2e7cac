"""The recorder, given requests in the shapes that Codex 0.177 and Claude Code 2.1 send."""

import json
import time

import pytest

from toolring import Session, check
from toolring.journal.stores.memory import MemoryStore
from toolring.watch.exchange import Exchange
from toolring.watch.recorder import Recorder

pytestmark = pytest.mark.anyio


def message(role, text, **more):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}], **more}


def declares(*tools):
    namespace = {"type": "namespace", "name": "functions", "description": "", "tools": list(tools)}
    return {"type": "additional_tools", "role": "developer", "tools": [namespace]}


EXEC = {"type": "custom", "name": "exec", "description": "Runs a script. " * 200, "format": {"type": "text"}}
WAIT = {"type": "function", "name": "wait", "description": "Waits.", "parameters": {"type": "object"}}
CODEX_START = [
    declares(EXEC, WAIT),
    message("developer", "You write code."),
    message("user", "Read a.txt"),
    {"type": "configuration_update", "reasoning": {"effort": "low"}},
]
RUNS = [
    message("assistant", "I will read it.", phase="commentary"),
    {"type": "custom_tool_call", "call_id": "call_1", "name": "exec", "input": "text(await read('a.txt'))"},
]
RAN = {"type": "custom_tool_call_output", "call_id": "call_1", "output": [{"type": "input_text", "text": "a " * 4000}]}


async def codex(*steps):
    """Each step is the items that Codex adds to its history, and the items of the reply."""
    store, items = MemoryStore(), []
    recorder = Recorder(store)
    for added, output in steps:
        items += added
        request = json.dumps({"model": "gpt-6.3-astra", "input": items}).encode()
        usage = {"input_tokens": len(request) // 4, "output_tokens": 20}
        response = json.dumps({"status": "completed", "output": output, "usage": usage}).encode()
        recorded = await recorder.record(Exchange("/v1/responses", request, 200, response, time.time(), "x", True, ()))
        assert recorded.miss is None
        items += output
    [listing] = await store.sessions()
    return await Session.aopen(store, listing.id), {"input": items}


async def test_codex_has_its_tools_calls_and_results_on_the_bill():
    session, body = await codex((CODEX_START, RUNS), ([RAN], [message("assistant", "It is all a.")]))
    bill = session.bill()
    assert [(one.tool, one.call_id) for one in bill.results] == [("exec", "call_1")]
    assert list(bill.parts) == ["tools", "system", "prompts", "replies", "results"]
    assert bill.parts["tools"].tokens > 1500 > 100 > bill.parts["system"].tokens
    assert [type(one).__name__ for one in session.messages] == ["Prompt", "Reply", "Results", "Reply"]
    assert session.messages[1].text == "I will read it."
    assert check(body) == []


async def test_a_tool_that_is_declared_later_is_counted_where_it_stands():
    later = [RAN, declares(WAIT | {"name": "sleep"})]
    session, _ = await codex((CODEX_START, RUNS), (later, [message("assistant", "It is all a.")]))
    assert '"sleep"' in session.messages[3].text
