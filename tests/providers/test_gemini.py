import copy
import json

import pytest
from scripted import Call, Failure, Raw, Reply, sse
from scripted.gemini_wire import PLACEHOLDER

from toolring import Agent, ConfigError, ProviderError, Usage
from toolring.providers.gemini import MOST_CONTINUATIONS

WIRE = "gemini"
SEARCH = {"type": "google_search_call", "id": "s_1", "arguments": {"queries": ["rain"]}, "signature": "c2ln"}


def ping(label: str = "") -> str:
    """Check that the service is up."""
    return "pong"


def pings(count=1, **fields):
    return Reply(calls=[Call("ping", {"label": str(n)}) for n in range(count)], **fields)


def paused(text, token):
    return Reply(text, stop="requires_continuation", extra={"continuation_token": token})


def signatures(request):
    return [step.get("signature") for step in request.body["input"] if step["type"] in ("thought", "function_call")]


@pytest.mark.slow
def test_the_sdk_reads_the_scripted_stream_and_sends_what_we_send(serve):
    from google import genai
    from google.genai.interactions import Interaction

    reply = pings(2, text="Checking.", thinking="Hmm.", blocks=[SEARCH])
    model = serve([Reply("done"), reply], WIRE)
    model.agent(tools=[ping], system="Be brief.", max_tokens=9).run("Go.")
    with genai.Client(api_key=model.key, http_options={"base_url": model.url}) as client:
        events = list(client.interactions.create(**model.requests[0].body))
    assert (model.requests[1].path, model.requests[1].body) == (model.requests[0].path, model.requests[0].body)
    read = [event.model_dump(mode="json", by_alias=True, exclude_none=True) for event in events]
    assert read == list(model.form.events(reply, model.replies[1]))
    assert [step.type for step in Interaction(**model.replies[1]).steps] == [
        s["type"] for s in model.replies[1]["steps"]
    ]


def test_defaults_and_settings(serve):
    model = serve([Reply("a"), Reply("b")], WIRE)
    model.agent().run("Go.")
    model.agent(max_tokens=50, thinking_level="low", generation_config={"seed": 0}, service_tier="flex").run("Go.")
    plain, tuned = model.requests
    assert plain.body.keys() == {"model", "store", "stream", "input"}
    config = {"max_output_tokens": 50, "thinking_level": "low", "seed": 0}
    assert tuned.body == plain.body | {"generation_config": config, "service_tier": "flex"}
    with pytest.raises(ConfigError, match="generation_config"):
        model.agent(generation_config="low")


def test_the_address_and_the_key_come_from_the_environment(serve, monkeypatch):
    model = serve([Reply("a"), Reply("b")], WIRE)
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    Agent(model.name).run("Go.")
    monkeypatch.setenv("GOOGLE_API_KEY", "this-one-wins")
    Agent(model.name).run("Go.")
    assert [request.headers["x-goog-api-key"] for request in model.requests] == [model.key, "this-one-wins"]


@pytest.mark.parametrize(("name", "settings"), [("gemini-flash-latest", {}), (None, {"api_version": "v1beta"})])
def test_the_beta_version(serve, monkeypatch, name, settings):
    model = serve([Reply("done")], WIRE, model=name)
    monkeypatch.setattr(model.form, "ROUTE", "/v1beta/interactions")
    assert model.agent(**settings).run("Go.").text == "done"


@pytest.mark.parametrize("quirk", ["", "whole"])
def test_all_kinds_of_step_go_back_as_they_came_and_the_servers_calls_are_not_ours(serve, quirk):
    blocks = [
        SEARCH,
        {"type": "function_call", "id": "m_1", "name": "theirs", "arguments": {"a": 1}},
        {"type": "function_result", "call_id": "m_1", "name": "theirs", "result": "ok"},
        {"type": "hologram", "depth": [1, {"a": None}], "signature": "c2lnMg=="},
    ]
    reply = pings(text="Found, in more than one piece.", thinking="", blocks=copy.deepcopy(blocks), quirk=quirk)
    model = serve([reply, Reply("done")], WIRE)
    model.agent(tools=[ping]).run("Go.")
    assert model.requests[1].body["input"][1:-1] == model.replies[0]["steps"]


def test_a_server_tool_that_comes_as_a_delta_is_put_together(serve):
    events = sse(
        {"event_type": "step.start", "index": 0, "step": {"type": SEARCH["type"], "id": "s_1"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": SEARCH["type"], "arguments": {"queries": ["a"]}}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "a_new_delta", "id": "x"}},
        {"event_type": "a.new.event", "status": "completed"},
        {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
    )
    model = serve([events, Reply("done")], WIRE)
    model.agent().run("Go.")
    assert model.requests[1].body["input"][1] == {"type": SEARCH["type"], "id": "s_1", "arguments": {"queries": ["a"]}}


@pytest.mark.parametrize("wire", ["anthropic", WIRE])
def test_calls_from_elsewhere_or_from_before_a_cut_say_that_they_have_no_signature(serve, wire):
    first, second = serve([pings(2, thinking="Hmm."), Reply("done")], wire), serve([Reply("again")], WIRE)
    session = first.agent(tools=[ping]).run("Go.").session
    second.agent(tools=[ping], system="New.").run("Go on.", session=session)
    assert signatures(second.requests[0]) == [PLACEHOLDER, None, None]


def test_a_rejected_signature_is_cut(serve):
    model = serve([pings(thinking="Hmm."), Failure(400, message="Corrupted thought signature."), Reply("done")], WIRE)
    assert model.agent(tools=[ping]).run("Go.").text == "done"
    assert signatures(model.requests[2]) == [PLACEHOLDER, None]


def test_a_long_reply_is_continued_within_its_step_and_billed_each_time(serve):
    model = serve([paused("One, ", "t1"), paused("two, ", "t2"), Reply("three."), Reply("again")], WIRE)
    result = model.agent().run("Go.")
    assert (result.text, result.stop, result.steps) == ("One, two, three.", "done", 1)
    first, *later = (request.body for request in model.requests)
    assert later == [first | {"continuation_token": token} for token in ("t1", "t2")]
    assert result.usage == sum((Usage(c.prompt, c.output) for c in model.bill.charges), Usage())
    model.agent().run("Go on.", session=result.session)
    assert "continuation_token" not in model.requests[3].body


@pytest.mark.parametrize(("token", "requests"), [(None, 1), ("t", 1 + MOST_CONTINUATIONS)])
def test_a_reply_that_cannot_be_continued_to_its_end_is_cut_off(serve, token, requests):
    model = serve(lambda request: paused("more ", token), WIRE)
    assert model.agent().run("Go.").stop == "cut_off" and len(model.requests) == requests


def test_a_blocked_prompt_is_a_refusal(serve):
    result = serve([Failure(400, "prohibited_content", "Blocked")], WIRE).agent().run("Go.")
    assert (result.stop, result.text) == ("refused", "Blocked (HTTP 400)")


def listed(status, **error):
    return Raw(json.dumps([{"error": {"code": status, "message": "No", **error}}]), status, "application/json")


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (listed(400, message="API key not valid"), "final", "GOOGLE_API_KEY"),
        (listed(429, details=[{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]), "final", "limits"),
        (Failure(429, "quota_exceeded"), "final", "limits"),
        (sse({"event_type": "error", "error": {"code": "authentication", "message": "No"}}), "final", "key"),
        (sse({"event_type": "error", "error": {"code": "api_error", "message": "No"}}), "transient", "again"),
        (Failure(400, "malformed_function_call"), "transient", "again"),
        (Reply("Half", stop="failed"), "transient", "middle of its reply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_which_errors_are_final(serve, answer, kind, words):
    with pytest.raises(ProviderError, match=words) as raised:
        serve([answer], WIRE).agent(retries=0).run("Go.")
    assert raised.value.kind == kind


def test_the_wait_is_read_from_the_body(serve, waits):
    serve([listed(429, details=[{"retryDelay": "14s"}]), Reply("done")], WIRE).agent().run("Go.")
    assert waits == [14]
