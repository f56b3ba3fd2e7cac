"""The recorder, given requests in the shapes that Codex 0.177 and Claude Code 2.1 send."""

import json
import time

import pytest

from toolring import Session, check
from toolring.entries import Compacted, Setup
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


async def test_a_reply_keeps_its_commentary_and_the_order_of_its_calls():
    waits = {"type": "function_call", "call_id": "call_2", "name": "wait", "arguments": "{}"}
    waited = {"type": "function_call_output", "call_id": "call_2", "output": "Done"}
    notice = RAN | {"output": "half way"}  # A script's `notify` gives its call a second output.
    ends = [message("assistant", "Nearly there.", phase="commentary"), message("assistant", "It is all a.")]
    steps = (CODEX_START, [*RUNS, waits]), ([RAN, waited, notice], ends), ([message("user", "Thanks")], ends[1:])
    session, _ = await codex(*steps)
    assert [call.id for call in session.messages[1].calls] == ["call_1", "call_2"]
    assert [(one.call_id, one.resends) for one in session.bill().results] == [("call_1", 1), ("call_2", 1)]
    assert "half way" in session.export("journal")
    assert not [entry for entry in session.entries if isinstance(entry, Compacted)]


@pytest.mark.parametrize("host", ["api.anthropic.com", "gateway.example"])
async def test_claude_codes_attribution_block_is_no_part_of_its_system_prompt(host):
    store, messages = MemoryStore(), [{"role": "user", "content": "Go"}, {"role": "system", "content": "It is Monday."}]
    recorder = Recorder(store)
    for number in range(2):
        texts = f"x-anthropic-billing-header: cc_version=2.1.358.8{number}b; cc_entrypoint=cli;", "You write code."
        body = {"model": "claude-opus-5-6", "system": [{"type": "text", "text": text} for text in texts]}
        reply = {"role": "assistant", "content": [{"type": "text", "text": f"Step {number}."}]}
        response = reply | {"type": "message", "stop_reason": "end_turn", "usage": {"input_tokens": 50}}
        sent, got = (json.dumps(one).encode() for one in (body | {"messages": messages}, response))
        recorded = await recorder.record(Exchange("/v1/messages", sent, 200, got, time.time(), host, True, ()))
        messages += [reply, {"role": "user", "content": "More"}]
    assert [entry.system for entry in await store.read(recorded.session_id) if isinstance(entry, Setup)] == [texts[1]]
    assert ("CLAUDE_CODE_ATTRIBUTION_HEADER" in (recorded.miss or "")) == (host == "gateway.example")
