"""What toolring knows and learns of the servers that speak Chat Completions."""

import re
from itertools import pairwise

import pytest
from pydantic import BaseModel
from scripted import Call, Failure, Reply, sse

from toolring import Document, Image, ProviderError, Session
from toolring.providers.openai.chat import OpenAIChat
from toolring.wires.openai_chat import quirks as chat_quirks

WIRE = "openai-chat"
PDF = Document(b"%PDF-1.4", name="a.pdf")


class Sum(BaseModel):
    total: int


def add(a: int, b: int = 1) -> int:
    """Add two whole numbers."""
    return a + b


def photo() -> Image:
    """Take a photo."""
    return Image(b"\x89PNG\r\n\x1a\n")


def roles(request):
    return [message["role"] for message in request.body["messages"]]


@pytest.fixture
def host(monkeypatch):
    return lambda name: monkeypatch.setattr(OpenAIChat, "quirks", chat_quirks.quirks_at(name))


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("channel", Failure(400, message="'messages.1' : property 'channel' is unsupported")),
        (
            "reasoning_content",
            Failure(422, message={"detail": [{"type": "extra_forbidden", "loc": ["reasoning_content"]}]}),
        ),
        ("provider_fields", Failure(400, message="Unknown parameter", more={"param": "messages[1].provider_fields"})),
    ],
)
def test_a_field_that_the_server_sent_and_refuses_is_left_out_from_then_on(serve, field, refusal):
    calling = Reply(calls=[Call("add", {"a": 1})], extra={field: "x"})
    model = serve([calling, refusal, Reply("a"), calling, Reply("b")], WIRE)
    agent = model.agent(tools=[add])
    assert [agent.run("Go.").text for _ in "ab"] == ["a", "b"]
    assert [field in model.requests[at].assistant for at in (1, 2, 4)] == [True, False, False]


@pytest.mark.parametrize("words", ["messages.1.mood: the value is too long", "Extra inputs are not permitted"])
def test_a_field_that_is_not_named_as_unknown_is_left_out_of_that_session_alone(serve, words):
    calling = Reply(calls=[Call("add", {"a": 1})], extra={"mood": "x"})
    model = serve([calling, Failure(400, message=words), calling, Reply("a"), calling, Reply("b")], WIRE)
    agent = model.agent(tools=[add])
    assert [agent.run("Go.").text for _ in "ab"] == ["a", "b"]
    assert ["mood" in model.requests[at].assistant for at in (1, 2, 3, 5)] == [True, False, False, True]
    assert "stream_options" in model.requests[5].body


def test_a_refused_document_changes_no_other_session(serve):
    model = serve([Failure(400, message="The file is damaged"), Reply("a"), Reply("b")], WIRE)
    agent = model.agent()
    assert [agent.run(["Read.", PDF]).text for _ in "ab"] == ["a", "b"]
    assert ["file_data" in str(request.body) for request in model.requests] == [True, False, True]


def test_what_a_template_demands_holds_for_every_session(serve):
    model = serve([Failure(500, message="System role not supported"), Reply("a"), Reply("b")], WIRE)
    agent = model.agent(system="Be brief.")
    assert [agent.run("Go.").text for _ in "ab"] == ["a", "b"]
    assert ["system" in roles(request) for request in model.requests] == [True, False, False]


def test_the_channel_of_a_chunk_is_never_sent_back(serve):
    model = serve([Reply(calls=[Call("add", {"a": 1})], extra={"channel": "final"}), Reply("done")], WIRE)
    model.agent(tools=[add]).run("Go.")
    assert "channel" not in model.requests[1].assistant


def test_a_correction_that_does_not_help_is_forgotten(serve):
    refusal = Failure(400, message="This reasoning effort is not available")
    model = serve([Reply("a", extra={"reasoning": "Hm."}), refusal, refusal, Reply("b")], WIRE)
    agent = model.agent()
    session = agent.run("Go.").session
    with pytest.raises(ProviderError, match="effort"):
        agent.run("More.", session=session)
    agent.run(session=session)
    assert model.requests[-1].assistant["reasoning"] == "Hm."


def test_a_correction_outlasts_a_passing_failure(serve):
    failures = [Failure(400, message="channel is unsupported"), Failure(503, headers={"retry-after-ms": "1"})]
    model = serve([Reply(calls=[Call("add", {"a": 1})], extra={"channel": "x"}), *failures, Reply("done")], WIRE)
    model.agent(tools=[add]).run("Go.")
    assert "channel" not in model.requests[-1].assistant


def test_reasoning_that_the_server_misses_is_added(serve):
    refusal = Failure(400, message="reasoning_content is missing in assistant tool call message at index 1")
    model = serve([Reply(calls=[Call("add", {"a": 1})]), refusal, Reply("done")], WIRE)
    model.agent(tools=[add]).run("Go.")
    assert model.requests[-1].assistant["reasoning_content"] == ""


@pytest.mark.parametrize("is_named", [True, False])
def test_mistrals_order_and_ids(serve, host, is_named):
    refusals = [
        Failure(400, message="Unexpected role 'user' after role 'tool'"),
        Failure(400, message="Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."),
    ]
    if is_named:
        host("api.mistral.ai")
    model = serve([Reply(calls=[Call("photo", id="call_1")]), *([] if is_named else refusals), Reply("done")], WIRE)
    assert model.agent(tools=[photo]).run("Go.").text == "done"
    assert roles(model.requests[-1])[-4:] == ["assistant", "tool", "assistant", "user"]
    assert re.fullmatch("[a-zA-Z0-9]{9}", model.requests[-1].body["messages"][-3]["tool_call_id"])


@pytest.mark.parametrize("words", ["Conversation roles must alternate user/assistant", "System role not supported"])
def test_a_template_that_demands_alternation(serve, words):
    model = serve([Failure(401), Failure(500, message=words), Reply("done")], WIRE)
    agent, session = model.agent(system="Be brief."), Session()
    with pytest.raises(ProviderError):
        agent.run("One.", session=session)
    agent.run("Two.", session=session)
    last = model.requests[-1]
    assert all(a != b for a, b in pairwise(roles(last))) and ("system" in roles(last)) == ("alternate" in words)
    assert re.search("Be brief.*One.*Two", str(last.body["messages"]))


def test_a_long_id_goes_back_unchanged_but_only_to_its_maker(serve):
    long = "tool_add_" + "x" * 50
    own, other = (
        serve([Reply(calls=[Call("add", {"a": 1}, long)]), Reply("a")], WIRE),
        serve([Reply("b")], WIRE, model="b"),
    )
    other.agent(tools=[add]).run("More.", session=own.agent(tools=[add]).run("Go.").session)
    assert own.requests[1].results[0].id == long and long not in str(other.requests[0].body)


def test_a_call_that_groq_rejects_is_tried_again_with_the_reason(serve):
    slip = Failure(400, "tool_use_failed", "missing properties: 'a'", more={"failed_generation": "prompt is too long"})
    model = serve([slip, Reply(calls=[Call("add", {"a": 1})]), Reply("done")], WIRE)
    assert model.agent(tools=[add]).run("Go.").text == "done"
    assert ["missing properties" in str(request.body) for request in model.requests] == [False, True, False]


@pytest.mark.parametrize(
    ("more", "cost"),
    [
        ({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.5}, "num_cached_tokens": 4}, 0.5),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}, "cached_tokens": 4}, 2.5),
        ({"cost_in_usd_ticks": 5 * 10**9, "cache_read_input_tokens": 4}, 0.5),
        ({"cost": -1, "prompt_token_details": {"cached_tokens": 4}}, None),
    ],
)
def test_usage_and_cost(serve, more, cost):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, **more}
    chunk = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage}
    result = serve([sse(chunk, "[DONE]")], WIRE).agent().run("Go.")
    assert (result.usage.cache_read_tokens, result.cost) == (4, cost)


@pytest.mark.parametrize("wire", [WIRE, "ollama"])
def test_without_a_stream(serve, wire):
    model = serve([Reply(calls=[Call("add", {"a": 1})]), Reply("done")], wire)
    assert model.agent(tools=[add], stream=False).run("Go.").text == "done"
    body = model.requests[1].body
    assert body["stream"] is False and "stream_options" not in body and "stream" not in body.get("options", {})


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("openrouter.ai", "'file_data': 'data:"),
        ("api.mistral.ai", "'document_url': 'data:"),
        ("api.groq.com", PDF.note),
    ],
)
def test_a_document_in_the_hosts_form(serve, host, name, sent):
    def report() -> Document:
        """Get the report."""
        return PDF

    host(name)
    model = serve([Reply(calls=[Call("report")]), Reply("done")], WIRE)
    model.agent(tools=[report]).run(["Read.", PDF])
    assert str(model.requests[1].body).count(sent) == 2


@pytest.mark.parametrize(
    ("wire", "refusals"), [(WIRE, [Failure(400, message="unknown variant `file`")]), ("ollama", [])]
)
def test_a_note_stands_for_a_document_that_the_server_does_not_take(serve, wire, refusals):
    model = serve([*refusals, Reply(calls=[Call("add", {"a": 1})]), Reply("done")], wire)
    model.agent(tools=[add]).run(["Read.", PDF])
    assert all(PDF.note in str(request.body) for request in model.requests[-2:])


@pytest.mark.parametrize(
    ("name", "tools", "is_sent"),
    [
        ("api.x.ai", [add], True),
        ("api.groq.com", [add], False),
        ("localhost", [], True),
        ("api.deepseek.com", [], False),
    ],
)
def test_the_schema_of_the_output_is_sent_where_it_works(serve, host, name, tools, is_sent):
    host(name)
    model = serve([Reply('{"total": 3}')], WIRE)
    assert model.agent(tools=tools, output=Sum).run("Go.").output == Sum(total=3)
    assert ("response_format" in model.requests[0].body) == is_sent


@pytest.mark.parametrize(("wire", "member"), [(WIRE, "response_format"), ("ollama", "format")])
def test_a_refused_schema_is_left_out_from_then_on(serve, wire, member):
    model = serve([Failure(400, message="invalid JSON schema in format"), *[Reply('{"total": 3}')] * 2], wire)
    agent = model.agent(output=Sum)
    assert [agent.run("Go.").output.total for _ in "ab"] == [3, 3]
    assert [member in request.body for request in model.requests] == [True, False, False]
