import copy
import json

import pytest
from scripted import Call, Failure, Reply, sse

from toolring import Agent, Image, ProviderError, Usage
from toolring.events import TextDelta, ThinkingDelta

WIRE = "openai"
PING = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "ping", "arguments": "{}"}
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "a"}}


def ping(label: str = "") -> str:
    """Check that the service is up."""
    return "pong"


def pings(**fields):
    return Reply(calls=[Call("ping")], **fields)


def said(**part):
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}


def done(item):
    return {"type": "response.output_item.done", "item": item}


def ended(*output, status="completed", **fields):
    return {"type": f"response.{status}", "response": {"status": status, "output": list(output), **fields}}


def kinds(request):
    return [item["type"] for item in request.body["input"]]


@pytest.mark.slow
def test_the_sdk_reads_the_scripted_stream_as_the_scripted_reply(serve):
    import openai
    from pydantic import TypeAdapter

    reply = pings(text="Checking, which takes more than one piece.", thinking="Hmm.", blocks=[SEARCH])
    model = serve([reply], WIRE)
    asked = {"model": "m", "store": False, "input": [{"type": "message", "role": "user", "content": "Go."}]}
    with openai.OpenAI(base_url=model.url, api_key=model.key) as client, client.responses.stream(**asked) as events:
        read = events.get_final_response()
    assert read.output_text == reply.text == openai.types.responses.Response(**model.replies[0]).output_text
    judge = TypeAdapter(openai.types.responses.ResponseStreamEvent)
    for event in model.form.events(reply, model.replies[0]):
        assert judge.validate_python(event).type == event["type"]


def test_defaults_and_settings(serve, monkeypatch):
    model = serve([Reply("a"), Reply("b")], WIRE)
    model.agent().run("Go.")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    model.agent(max_tokens=50, reasoning={"effort": "low"}).run("Go.")
    plain, tuned = model.requests
    assert plain.body.keys() == {"model", "store", "prompt_cache_key", "stream", "input"}
    assert tuned.body == plain.body | {"max_output_tokens": 50, "reasoning": {"effort": "low"}}
    assert tuned.headers["openai-project"] == "proj_1"


def test_conversations_that_begin_alike_share_the_cache_key(serve):
    model = serve(lambda request: Reply("done") if request.results else pings(), WIRE)
    for system, prompt in ("Be brief.", "One."), ("Be brief.", "Two."), ("Be kind.", "One."):
        model.agent(tools=[ping], system=system).run(prompt)
    keys = [request.body["prompt_cache_key"] for request in model.requests]
    assert len(set(keys[:4])) == 1 and keys[4] != keys[0]


@pytest.mark.parametrize("quirk", ["", "whole"])
def test_all_kinds_of_item_go_back_as_they_came(serve, quirk):
    blocks = [SEARCH, {"type": "hologram", "id": "h_1", "depth": [1, {"a": None}]}]
    model = serve([pings(text="Found.", thinking="", blocks=copy.deepcopy(blocks), quirk=quirk), Reply("done")], WIRE)
    model.agent(tools=[ping]).run("Go.")
    assert model.requests[1].body["input"][1:-1] == model.replies[0]["output"]


def test_after_a_cut_no_reasoning_or_item_id_is_sent_and_the_phase_is(serve):
    model = serve([pings(text="Checking.", thinking="Hmm."), Reply("done", thinking="So."), Reply("again")], WIRE)
    session = model.agent(tools=[ping]).run("Go.").session
    model.agent(tools=[ping], system="New.").run("Go on.", session=session)
    items = model.requests[2].body["input"]
    assert not any("id" in item for item in items)
    assert [item["phase"] for item in items if item.get("role") == "assistant"] == ["commentary", "final_answer"]


def test_another_model_gets_no_reasoning(serve):
    first, second = serve([Reply("done", thinking="Hmm.")], WIRE), serve([Reply("again")], WIRE, model="other")
    second.agent().run("Go on.", session=first.agent().run("Go.").session)
    assert kinds(second.requests[0]) == ["message"] * 3


@pytest.mark.parametrize(
    "rejection", [Failure(400, "invalid_encrypted_content"), Failure(404, message="Items are not persisted when...")]
)
def test_rejected_reasoning_is_cut(serve, rejection):
    model = serve([pings(thinking="Hmm."), rejection, Reply("done")], WIRE)
    assert model.agent(tools=[ping]).run("Go.").text == "done"
    assert ["reasoning" in kinds(request) for request in model.requests] == [False, True, False]


def test_reasoning_that_is_only_an_id_is_not_sent_back(serve):
    model = serve([sse(ended({"type": "reasoning", "id": "rs_1", "summary": []}, PING)), Reply("done")], WIRE)
    assert model.agent(tools=[ping]).run("Go.").text == "done"
    assert "id" not in model.requests[1].assistant


def test_a_last_event_with_no_items_and_events_with_no_index(serve):
    events = sse(done(said(type="output_text", text="Checking.")), {"type": "a.new.event"}, done(PING), ended())
    model = serve([events, Reply("done")], WIRE)
    deltas = [event.text for event in model.agent(tools=[ping]).stream("Go.") if isinstance(event, TextDelta)]
    assert deltas == ["Checking.", "done"] and model.requests[1].results[0].text == "pong"


def test_the_parts_of_a_summary_are_kept_apart(serve):
    summary = [{"type": "summary_text", "text": text} for text in ("One.", "Two.")]
    model = serve([Reply("Hi.", blocks=[{"type": "reasoning", "id": "rs_1", "summary": summary}])], WIRE)
    assert "".join(e.thinking for e in model.agent().stream("Go.") if isinstance(e, ThinkingDelta)) == "One.\n\nTwo."


@pytest.mark.parametrize(
    "answer",
    [
        Reply(blocks=[said(type="refusal", refusal="No")]),
        sse(ended(status="failed", error={"code": "bio_policy", "message": "No"})),
        Failure(400, "content_filter", "No"),
    ],
    ids=["part", "failed", "status"],
)
def test_refusals(serve, answer):
    model = serve([answer, Reply("done")], WIRE)
    result = model.agent().run("Go.")
    assert result.stop == "refused" and result.text.startswith("No")
    assert model.agent().run("Go on.", session=result.session).text == "done"


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("server_error", "transient"),
        ("rate_limit_exceeded", "transient"),
        ("invalid_prompt", "final"),
        ("insufficient_quota", "final"),
        ("context_length_exceeded", "overflow"),
        ("invalid_image", "images"),
    ],
)
def test_errors_inside_the_stream(serve, code, kind):
    error = {"code": code, "message": "It failed"}
    for event in ended(status="failed", error=error), {"type": "error", **error}:
        with pytest.raises(ProviderError, match="It failed") as raised:
            serve([sse(event)], WIRE).agent(retries=0).run("Go.")
        assert raised.value.kind == kind


@pytest.mark.parametrize(
    ("settings", "stop"),
    [({"max_tokens": 20}, "cut_off"), ({"window": 9020}, "cut_off"), ({"max_tokens": 21}, "max_steps")],
)
def test_a_completed_reply_that_reached_a_limit_was_cut_off(serve, settings, stop):
    model = serve([sse(ended(PING, usage={"input_tokens": 9000, "output_tokens": 20}))], WIRE)
    assert model.agent(tools=[ping], max_steps=1, **settings).run("Go.").stop == stop


def test_usage_with_long_cache_writes(serve):
    cache = {"cached_tokens": 50, "cache_write_tokens": 30, "cache_write_tokens_details": {"ttl_12h_tokens": 10}}
    usage = {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": cache}
    assert serve([Reply("Hi.", extra={"usage": usage})], WIRE).agent().run("Go.").usage == Usage(100, 7, 50, 30, 10)


def test_a_picture_stays_in_its_result(serve):
    def snapshot() -> Image:
        return Image(b"\x89PNG\r\n\x1a\n")

    model = serve([Reply(calls=[Call("snapshot")]), Reply("done")], WIRE)
    model.agent(tools=[snapshot]).run("Go.")
    assert "data:image/png;base64," in json.dumps(model.requests[1].body["input"][-1]["output"])


def test_a_llama_cpp_that_would_drop_the_tools_is_not_asked(canned):
    canned.routes["/props"] = {"default_generation_settings": {"n_ctx": 4096}, "chat_template": "{{ messages }}"}
    with pytest.raises(ProviderError, match="Use openai-chat:small"):
        Agent("openai:small", base_url=f"{canned.url}/v1", tools=[ping]).run("Go.")
