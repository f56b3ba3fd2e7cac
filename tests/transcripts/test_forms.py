"""check, load, cost and watch take the same forms, and refuse the others by name."""

import json
import random
import time

import pytest
from cli_driver import toolring
from google.genai import types

from toolring import ConfigError, Session, check, repair
from toolring.stores import MemoryStore
from toolring.watch.exchange import Exchange
from toolring.watch.recorder import Recorder

CITY = {"city": "Oslo"}
RAIN = "Rain. " * 400


def content(role, *parts):
    return {"role": role, "parts": list(parts)}


def call(name="weather", **fields):
    return {"functionCall": {"name": name, "args": CITY, **fields}}


def response(said=RAIN, name="weather", **fields):
    return {"functionResponse": {"name": name, "response": {"output": said}, **fields}}


def step(kind, text):
    return {"type": kind, "content": [{"type": "text", "text": text}]}


def call_step(id):
    return {"type": "function_call", "id": id, "name": "weather", "arguments": CITY}


def result_step(id, said=RAIN):
    return {"type": "function_result", "call_id": id, "name": "weather", "result": said}


GO, WET = {"role": "user", "content": "Go"}, {"role": "assistant", "content": "Wet"}
ASK = content("user", {"text": "Go"})
FUNCTION = {"name": "weather", "arguments": json.dumps(CITY)}
# For each form: its path, its list's key, and a prompt, a call, its result and an answer.
FORMS = {
    "anthropic": (
        "/v1/messages",
        "messages",
        [
            GO,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "weather", "input": CITY}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": RAIN}]},
            WET,
        ],
    ),
    "chat": (
        "/v1/chat/completions",
        "messages",
        [
            GO,
            {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]},
            {"role": "tool", "tool_call_id": "a", "content": RAIN},
            WET,
        ],
    ),
    "responses": (
        "/v1/responses",
        "input",
        [
            GO,
            {"type": "function_call", "call_id": "a", **FUNCTION},
            {"type": "function_call_output", "call_id": "a", "output": RAIN},
            WET,
        ],
    ),
    "interactions": (
        "/v1/interactions",
        "input",
        [step("user_input", "Go"), call_step("a"), result_step("a"), step("model_output", "Wet")],
    ),
    "generate": (
        "/v1/models/gemini-2.5-flash:generateContent",
        "contents",
        [ASK, content("model", call()), content("user", response()), content("model", {"text": "Wet"})],
    ),
}


def assert_is_the_conversation(session):
    prompt, asked, results, answer = session.messages
    assert (prompt.text, answer.text) == ("Go", "Wet")
    assert [(one.name, one.arguments) for one in asked.calls] == [("weather", CITY)]
    assert [(one.call_id, RAIN in one.text) for one in results.results] == [(asked.calls[0].id, True)]


async def record(recorder, path, body, answer, status=200):
    sent, got = json.dumps(body).encode(), json.dumps(answer).encode()
    return await recorder.record(Exchange(path, sent, status, got, time.time(), "llm.example", True, ()))


@pytest.mark.parametrize("as_body", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_checked_loaded_and_billed(form, as_body, tmp_path):
    _, key, messages = FORMS[form]
    whole, broken = ({key: one} if as_body else one for one in (messages, messages[:2] + messages[:1]))
    assert check(whole) == []
    assert_is_the_conversation(Session().load(whole))
    assert [(finding.rule, finding.index) for finding in check(broken)] == [("missing-result", 1)]
    assert check(repair(broken)) == []
    assert "Outcome unknown" in Session().load(broken).messages[2].results[0].text
    (file := tmp_path / "chat.json").write_text(json.dumps(whole))
    bill = toolring("cost", file, "--json").json
    assert len(bill["requests"]) == 2
    assert [(one["tool"], one["tokens"]) for one in bill["results"]] == [("weather", pytest.approx(600, rel=0.05))]


@pytest.mark.anyio
@pytest.mark.parametrize("form", FORMS)
async def test_each_form_is_watched_and_its_refusal_is_explained(form):
    (path, key, messages), recorder = FORMS[form], Recorder(store := MemoryStore())
    recorded = await record(recorder, path, {key: messages}, {"error": "Busy"}, 529)
    assert_is_the_conversation(await Session.aopen(store, recorded.session_id))
    refused = await record(recorder, path, {key: messages[:2] + messages[:1]}, {"error": "No"}, 400)
    assert refused.problem.startswith(f"{key}[1]") and "missing-result" in refused.problem


@pytest.mark.anyio
async def test_a_custom_tools_call_and_its_output_are_a_step():
    recorder = Recorder(store := MemoryStore())
    asked = {"type": "custom_tool_call", "id": "ct_1", "call_id": "a", "name": "patch", "input": "+ a line"}
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    output = {"type": "custom_tool_call_output", "call_id": "a", "output": "Patched"}
    for items, reply in ([GO], asked), ([GO, asked, output], said):
        recorded = await record(recorder, "/v1/responses", {"input": items}, {"status": "completed", "output": [reply]})
    session = await Session.aopen(store, recorded.session_id)
    _, reply, results, _ = session.messages
    assert (reply.calls[0].arguments, results.results[0].text) == ({"input": "+ a line"}, "Patched")
    assert not recorded.is_new and "Compacted" not in session.export("journal")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pi", {"role": "assistant", "content": [{"type": "toolCall", "id": "a", "name": "read"}]}),
        ("AG-UI", {"id": "1", "role": "assistant", "content": "Wait", "toolCalls": [{"id": "a"}]}),
        ("LlamaIndex", {"role": "user", "blocks": [{"block_type": "text", "text": "Go"}]}),
        ("AutoGen", {"type": "TextMessage", "source": "user", "content": "Go"}),
        ("Gemini CLI", {"type": "gemini", "content": "Wait", "toolCalls": []}),
        ("OpenTelemetry", {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "read"}]}),
        ("codex exec", {"type": "thread.started", "thread_id": "a"}),
        ("'tool_invocation'", {"role": "assistant", "content": [{"type": "tool_invocation", "id": "a"}]}),
        ("Converse", {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a"}}]}),
    ],
)
def test_a_form_with_no_decoder_is_refused_by_name(name, message, tmp_path):
    for take in check, repair, Session().load:
        with pytest.raises(ConfigError, match=rf"messages\[0\]: .*{name}"):
            take([message])
    (file := tmp_path / "chat.json").write_text(json.dumps([message]))
    assert name in toolring("cost", file).err


@pytest.mark.parametrize(
    "messages",
    [
        [ASK, content("model", call(), call("time")), content("user", response(name="time"), response())],
        [ASK, content("model", call()), content("model", call()), content("user", response(), response())],
        [ASK, content("model", call(id="a"), call(id="b")), content("user", response(), response())],
        [ASK, content("model", call()), content("function", response(id="made-up"))],
        {"contents": "Go"},
        {"previous_interaction_id": "v1_1", "input": [result_step("a")]},
        [{"type": "thought"}, call_step("a"), result_step("a", {"sky": "grey"})],
    ],
)
def test_what_gemini_takes_has_no_finding(messages):
    assert (check(messages), repair(messages)) == ([], messages)


def test_geminis_results_with_no_ids_are_gathered_in_the_order_of_their_calls():
    asked = content("model", call(), call("time"), call())
    broken = [ASK, asked, content("user", response("first")), content("user", response("second"), {"text": "Hm"})]
    assert [finding.rule for finding in check(broken)] == ["missing-result", "misplaced-result"]
    _, _, answers, rest = repair(broken)
    first, stand_in, second = answers["parts"]
    assert (first, second, rest) == (response("first"), response("second"), content("user", {"text": "Hm"}))
    assert stand_in["functionResponse"]["response"]["error"].startswith("Outcome unknown")


def test_googles_own_objects_are_read_and_a_repair_is_theirs_too():
    asked = types.Content(role="model", parts=[types.Part.from_function_call(name="weather", args=CITY)])
    *_, answer = map(types.Content.model_validate, repair([types.UserContent("Go"), asked]))
    assert answer.parts[0].function_response.name == "weather"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["interactions", "generate"])
def test_any_order_of_geminis_messages_is_repaired_once_and_loses_no_text(form, seed):
    chance = random.Random(seed)
    for _ in range(100):
        messages, words = [], []
        for number in range(chance.randint(1, 7)):
            id, name, said = chance.choice("ab"), chance.choice(["weather", "time"]), f"<{number}>"
            ids = chance.choice([{}, {"id": id}])
            choices = [step("user_input", said), step("model_output", said), call_step(id), result_step(id, said)]
            if form == "generate":
                choices = [content(role, {"text": said}) for role in ("user", "model")]
                choices += [content("model", call(name, **ids), call()), content("user", response(said, name, **ids))]
            messages.append(chance.choice(choices))
            words += [said] * (said in json.dumps(messages[-1]))
        repaired = repair(messages)
        assert check(repaired) == [], messages
        assert all(word in json.dumps(repaired) for word in words)
        assert check(Session().load(messages).export()) == []
