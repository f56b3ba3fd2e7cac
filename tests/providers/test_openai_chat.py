import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Call, Failure, Reply, sse

from toolring import ProviderError, Usage
from toolring.events import ThinkingDelta
from toolring.messages import Thinking, ToolSpec
from toolring.providers.base import Request
from toolring.providers.openai.chat import OpenAIChat
from toolring.wires.failures import reading_reply
from toolring.wires.openai_chat.reply import ChatReader
from toolring.wires.streams import DONE
from toolring.wires.text_calls import HeldText

WIRE = "openai-chat"
REQUEST = Request(None, tuple(ToolSpec(name, "", {}) for name in ("add", "ping", "get_time")), [])
ONE, TWO = '{"a": 1}', '{"a": 2}'
BOTH = [("add", {"a": 1}), ("add", {"a": 2})]


def add(a: int, b: int = 1) -> int:
    """Add two whole numbers."""
    return a + b


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def part(index=None, id=None, name=None, arguments=None, **more):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **more}


def read(*chunks, emit=lambda event: None):
    reader = ChatReader(emit, HeldText(emit))
    with reading_reply():
        for value in chunks:
            reader.feed(value)
    if not reader.is_whole():
        raise ProviderError("the reply broke off", kind="transient")
    return OpenAIChat("model", None, None, {}).reply_of(reader, REQUEST)


def calls_of(*fragments):
    reply = read(*(chunk(tool_calls=[fragment]) for fragment in fragments), DONE)
    return [(call.name, call.problem or call.arguments) for call in reply.calls]


FRAGMENTS = {
    "interleaved": ([(0, "x", "add"), (1, "y", "add"), (1, None, None, TWO), (0, None, None, ONE)], BOTH),
    "interleaved by id": (
        [(None, "x", "add"), (None, "y", "add"), (None, "x", None, ONE), (None, "y", None, TWO)],
        BOTH,
    ),
    "no index": ([(None, "x", "add"), (None, None, None, ONE), (None, "y", "add", TWO)], BOTH),
    "no index or id": ([(None, None, "add", ONE), (None, None, "add", TWO)], BOTH),
    "index only at first": ([(0, "x", "add"), (None, None, None, ONE), (1, "y", "add"), (None, None, None, TWO)], BOTH),
    "index from 1": ([(1, "x", "add", ONE), (2, "y", "add", TWO)], BOTH),
    "index for each fragment": (
        [(0, "x", "add"), (1, None, None, '{"a"'), (2, None, None, ": 1}"), (3, "y", "add", TWO)],
        BOTH,
    ),
    "one index": ([(0, "x", "add"), (0, None, None, ONE), (0, "y", "add"), (0, None, None, TWO)], BOTH),
    "one index, no id": ([(0, "", "add"), (0, "", "", ONE), (0, "", "add"), (0, "", "", TWO)], BOTH),
    "one index and id": ([(0, "x", "add", ONE), (0, "x", "add", TWO)], BOTH),
    "one index, id before name": ([(0, "x"), (0, None, "add", ONE), (0, "y"), (0, None, "add", TWO)], BOTH),
    "one index, no arguments": ([(0, None, "ping"), (0, None, "get_time")], [("ping", {}), ("get_time", {})]),
    "arguments as objects": ([(0, "x", "add", {"a": 1}), (1, "y", "add", {"a": 2})], BOTH),
    "name in pieces": ([(0, "x", "get_"), (0, None, "time", "{}")], [("get_time", {})]),
    "name last": ([(0, "x", None, ONE), (0, None, "add")], BOTH[:1]),
    "name each time": ([(0, "x", "add", '{"a": {}'), (0, "x", "add", "}"), (0, "x", "add", "")], [("add", {"a": {}})]),
    "new id each time": ([(0, "x", "add"), (0, "y", None, '{"a"'), (0, "z", None, ": 1}"), (0, "w")], BOTH[:1]),
    "whole call again": ([(0, "x", "add", '{"a"'), (0, None, None, ": 1}"), (0, "x", "add", '{"a":1}')], BOTH[:1]),
    "whole arguments again": ([(0, "x", "add", '{"a"'), (0, None, None, ": 1}"), (0, None, None, ONE)], BOTH[:1]),
    "growing arguments": ([(0, "x", "add", "{"), (0, None, None, '{"a"'), (0, None, None, ONE)], BOTH[:1]),
    "placeholder first": (
        [(0, "x", "add", "{}"), (0, None, None, ONE), (1, "y", "add", "{}"), (1, "y", "add", TWO)],
        BOTH,
    ),
    "placeholder last": ([(0, "x", "add", ONE), (0, None, None, "{}")], BOTH[:1]),
    "empty fragments": ([(0, "", "", ""), (1, "x", "add", ONE), (2,)], BOTH[:1]),
    "twins by index": ([(0, "x", "add", ONE), (1, "x", "add", ONE)], BOTH[:1] * 2),
    "twins by id": ([(0, "x", "ping"), (0, "y", "ping")], [("ping", {})] * 2),
    "twins with neither": ([(None, None, "add", ONE)] * 2, BOTH[:1] * 2),
    "a brace that is data": (
        [(0, "x", "add", '{"a": '), (0, None, None, "{}"), (0, None, None, "}")],
        [("add", {"a": {}})],
    ),
}


@pytest.mark.parametrize(("fragments", "calls"), FRAGMENTS.values(), ids=FRAGMENTS)
def test_fragments_are_joined(fragments, calls):
    assert calls_of(*(part(*fragment) for fragment in fragments)) == calls


def test_two_different_objects_in_one_call_are_not_guessed_at():
    [(_, problem)] = calls_of(part(0, "x", "add", ONE), part(0, arguments=TWO))
    assert "not valid JSON" in problem


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.dictionaries(st.sampled_from("ab"), st.sampled_from([1, "}", "{}", '"{', {}, [{}]])), max_size=3),
    st.integers(1, 9),
    st.sampled_from([lambda n: n, lambda n: 0, lambda n: None]),
    st.booleans(),
    st.booleans(),
)
def test_any_mix_of_habits_gives_the_same_calls(arguments, size, index_of, has_ids, repeats):
    fragments = []
    for number, text in enumerate(map(json.dumps, arguments)):
        head = (index_of(number), f"id{number}" if has_ids else None, "add")
        fragments.append(part(*head))
        for at in range(0, len(text), size):
            fragments.append(part(*(head if repeats else head[:1]), arguments=text[at : at + size]))
    assert not fragments or calls_of(*fragments) == [("add", given) for given in arguments]


KEYS = ["content", "tool_calls", "function", "name", "arguments", "id", "index", "reasoning_details", "refusal"]
ANYTHING = st.recursive(
    st.sampled_from([None, 0, 1, True, "", "add", "{", float("nan"), "\udce9"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.sampled_from(KEYS), ANYTHING, max_size=2), max_size=2))
def test_a_reply_of_any_shape_is_valid_json_or_a_provider_error(deltas):
    with contextlib.suppress(ProviderError):
        reply = read(*({"choices": [{"delta": delta}]} for delta in deltas), DONE)
        assert json.dumps(reply.native, allow_nan=False) and isinstance(reply.text, str)


def test_the_older_form_of_a_call():
    reply = read(chunk(function_call={"name": "add", "arguments": "{"}), chunk(function_call={"arguments": "}"}), DONE)
    assert [call.name for call in reply.calls] == ["add"] and "function_call" not in reply.native


@pytest.mark.parametrize("names", [["reasoning"], ["reasoning_content"], ["reasoning", "reasoning_content"]])
def test_reasoning_is_shown_once_and_goes_back_under_its_own_name(names):
    events = []
    reply = read(*[chunk(**dict.fromkeys(names, "ha"))] * 2, chunk("stop", content="done"), emit=events.append)
    assert reply.native == {"role": "assistant", "content": "done", **dict.fromkeys(names, "haha")}
    assert reply.parts[0] == Thinking("haha") and events[:-1] == [ThinkingDelta("ha")] * 2


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "", "reasoning": "Hmm."},
        {"content": "<think>Hmm.</think>\n"},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]},
    ],
)
def test_other_places_for_reasoning(delta):
    reply = read(chunk(**delta), chunk("stop", content="done"))
    assert (reply.parts[0], reply.text) == (Thinking("Hmm."), "done")


def test_reasoning_details_go_back_as_whole_blocks():
    def text(index, **fields):
        return {"type": "reasoning.text", "index": index, **fields}

    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "b3Bh"}
    came = [text(0, text="Let", signature=""), text(0, text=" me."), text(0, signature="c2ln"), text(0, text="So")]
    came += [text(1, text="Then"), sealed, sealed]
    reply = read(*(chunk(reasoning_details=[detail]) for detail in came), chunk("stop", content="done"))
    assert reply.native["reasoning_details"] == [text(0, text="Let me.", signature="c2ln"), *came[3:]]
    assert read(chunk("stop", reasoning_details=came)).native["reasoning_details"] == came


def test_unknown_fields_go_back():
    signature = {"google": {"thought_signature": "c2ln"}}
    call = part(0, "x", "add", '{ "a":1 }', type="function", extra_content=signature)
    reply = read(chunk(phase="work", notes=[1]), chunk("stop", phase="work", notes=[2], tool_calls=[call]))
    del call["index"]
    assert reply.native == {
        "role": "assistant",
        "content": None,
        "phase": "work",
        "notes": [1, 2],
        "tool_calls": [call],
    }


@pytest.mark.parametrize(
    ("chunks", "finish"),
    [
        ([chunk("stop")], "complete"),
        ([DONE], "complete"),
        ([{"choices": None}, chunk(""), chunk("eos"), {"choices": []}], "complete"),
        ([chunk("length"), chunk("stop"), DONE], "cut_off"),
        ([chunk("MAX_TOKENS")], "cut_off"),
        ([chunk("content_filter")], "refused"),
        ([chunk(refusal="No."), chunk("stop")], "refused"),
        ([chunk("stop", refusal="")], "complete"),
    ],
)
def test_endings(chunks, finish):
    reply = read(chunk(content="Hi"), *chunks)
    assert (reply.text, reply.finish) == ("Hi", finish)


@pytest.mark.parametrize(
    ("chunks", "kind"),
    [
        ([DONE], "transient"),
        ([chunk(content="Hi")], "transient"),
        ([chunk("error", content="Hi"), DONE], "transient"),
        ([chunk("abort", content="Hi"), DONE], "transient"),
        ([{"choices": [{"error": {"code": 502, "message": "Upstream"}}]}], "transient"),
        ([{"choices": None, "error": {"code": 402, "message": "No credit"}}], "final"),
        ([[{"error": {"code": 400, "message": "Bad"}}]], "final"),
        ([{"object": "error", "code": 400, "message": "The maximum context length is 9"}], "overflow"),
    ],
)
def test_failures_inside_a_200(chunks, kind):
    with pytest.raises(ProviderError) as raised:
        read(*chunks)
    assert raised.value.kind == kind


@pytest.mark.parametrize("beside", [{}, {"delta": {}, "finish_reason": "stop"}])
def test_a_whole_message_in_place_of_deltas(beside):
    message = {"content": "Hi", "tool_calls": [part(0, "x", "add", ONE), part(0, "x", "add", ONE)]}
    reply = read({"choices": [{"message": message, **beside}]})
    assert (reply.text, len(reply.calls)) == ("Hi", 2)


def test_a_summary_after_the_deltas_and_a_second_choice_are_left_out():
    other = {"choices": [{"index": 1, "delta": {"content": "Ho"}, "finish_reason": "length"}]}
    reply = read(chunk(content="Hi"), other, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]})
    assert (reply.text, reply.finish) == ("Hi", "complete")


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        (None, None),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"prompt_tokens": 9, "completion_tokens": None, "prompt_tokens_details": None}, Usage(9)),
        (
            {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 3}},
            Usage(9, 0, 4, 3),
        ),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4}, Usage(9, 2, 4)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 20}, Usage(9, 11)),
    ],
)
def test_usage_is_a_total_even_when_each_chunk_repeats_it(usage, counted):
    assert read(*[chunk("stop") | {"usage": usage}] * 2).usage == counted


@pytest.mark.slow
def test_the_sdk_reads_the_scripted_stream_as_the_scripted_reply(serve):
    import openai

    model = serve([Reply("Adding.", [Call("add", {"a": n, "b": "x" * 40}) for n in (1, 2)])], WIRE)
    with (
        openai.OpenAI(base_url=model.url, api_key=model.key) as client,
        client.chat.completions.stream(model="m", messages=[{"role": "user", "content": "Go."}]) as events,
    ):
        read = events.get_final_completion().model_dump(exclude_none=True, warnings=False)
    for call in read["choices"][0]["message"]["tool_calls"]:
        del call["index"]
    assert read == openai.types.chat.ChatCompletion.model_validate(model.replies[0]).model_dump(exclude_none=True)


@pytest.mark.parametrize("quirk", ["no-index", "same-index", "repeat-id", "whole"])
def test_two_calls_from_a_server_with_habits(serve, quirk):
    model = serve([Reply(calls=[Call("add", {"a": n}) for n in (1, 2)], quirk=quirk), Reply("done")], WIRE)
    model.agent(tools=[add]).run("Go.")
    assert [result.text for result in model.requests[1].results] == ["2", "3"]


def test_a_call_that_the_server_repeats_runs_once(serve):
    call = chunk(tool_calls=[part(0, "x", "add", ONE)])
    model = serve([sse(call, call, DONE), Reply("done")], WIRE)
    model.agent(tools=[add]).run("Go.")
    assert [result.text for result in model.requests[1].results] == ["2"]


def test_a_call_written_as_text_runs_and_goes_back_as_a_call(serve):
    written = '<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>'
    model = serve([Reply(written), Reply(f"Write {written}."), Reply(written, stop="length")], WIRE)
    agent = model.agent(tools=[add])
    assert agent.run("Go.").text == f"Write {written}."
    assert model.requests[1].assistant["content"] is None and model.requests[1].results[0].text == "2"
    assert agent.run("Go.").stop == "cut_off"


def test_a_server_needs_no_key_and_gets_no_default_but_usage(serve):
    model = serve([Reply("done")], WIRE, needs_key=False)
    model.agent().run("Go.")
    assert model.requests[0].body.keys() == {"model", "messages", "stream", "stream_options"}
    assert "authorization" not in model.requests[0].headers


def test_a_server_that_refuses_stream_options_is_asked_without(serve):
    model = serve([Failure(422, message="Extra inputs: stream_options"), Reply("a"), Reply("b")], WIRE)
    agent = model.agent()
    assert [agent.run("Go.").text for _ in "ab"] == ["a", "b"]
    assert ["stream_options" in request.body for request in model.requests] == [True, False, False]


def test_deepseek_gets_reasoning_on_each_calling_turn(serve):
    model = serve([Reply(calls=[Call("add", {"a": 1})]), Reply("done")], WIRE, model="deepseek-flash")
    model.agent(tools=[add]).run("Go.")
    assert model.requests[1].assistant["reasoning_content"] == ""


def test_reasoning_goes_to_no_other_model(serve):
    first, second = serve([Reply("a", thinking="Private.")], WIRE), serve([Reply("b")], WIRE, model="another")
    second.agent().run("Go on.", session=first.agent().run("Go.").session)
    assert second.requests[0].assistant == {"role": "assistant", "content": "a"}


def test_the_account_goes_in_headers_and_a_setting_of_none_is_left_out(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    model = serve([Reply("done")], WIRE)
    model.agent(stream_options=None, temperature=None).run("Go.")
    sent = model.requests[0]
    assert (sent.headers["openai-organization"], sent.headers["openai-project"]) == ("org-1", "proj-1")
    assert sent.body.keys() == {"model", "messages", "stream"}
