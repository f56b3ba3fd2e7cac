import copy
import json

import pytest
from scripted import Call, Failure, Reply, sse

from toolring import ConfigError, Image, ProviderError, Tool, ToolResult, Usage
from toolring.messages import Text

SIGNED = {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnMQ=="}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "rain"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
PING = {"type": "tool_use", "id": "toolu_1", "name": "ping", "input": {}}


def ping(label: str = "") -> str:
    """Check that the service is up."""
    return f"pong {label}".strip()


def pings_left() -> int:
    """How many more checks are allowed."""
    return 3


def pings(count=1, **fields):
    return Reply(calls=[Call("ping", {"label": str(n)}) for n in range(count)], **fields)


def start(index, **block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, **fields):
    return {"type": "content_block_delta", "index": index, "delta": fields}


def stream(*events, stop="end_turn", usage=None, **ending):
    opening = {"type": "message_start", "message": {"content": None, "usage": {"input_tokens": 10}}}
    closing = {"type": "message_delta", "delta": {"stop_reason": stop, **ending}, "usage": usage}
    return sse(opening, *events, closing, {"type": "message_stop"})


def sent_back(serve, answer):
    """The blocks of `answer` in the next request."""
    model = serve([answer, Reply("done")])
    agent = model.agent(tools=[ping])
    result = agent.run("Go.")
    if len(model.requests) == 1:
        result = agent.run("Go on.", session=result.session)
    assert result.text == "done"
    return model.requests[1].assistant.get("content")


@pytest.mark.slow
def test_the_sdk_reads_the_scripted_stream_as_the_scripted_reply(serve):
    import anthropic

    model = serve([pings(2, text="Checking.", blocks=[SIGNED, SEARCH, FOUND])])
    with anthropic.Anthropic(base_url=model.url, api_key=model.key) as client:
        asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Go."}]}
        with client.messages.stream(**asked) as events:
            read = events.get_final_message()
    whole = anthropic.types.Message.model_validate(model.replies[0])
    assert read.model_dump(exclude_none=True, warnings=False) == whole.model_dump(exclude_none=True)


def test_defaults_and_settings(serve):
    model = serve([Reply("a"), Reply("b")])
    model.agent(max_tokens=None).run("Go.")
    own = {"window": 9999, "timeout": 5, "retries": 1, "headers": {"Anthropic-Beta": "x"}}
    model.agent(max_tokens=50, thinking={"type": "adaptive"}, **own).run("Go.")
    plain, tuned = model.requests
    assert plain.body.keys() == {"model", "max_tokens", "stream", "messages"}
    assert (plain.body["max_tokens"], plain.headers["x-api-key"]) == (64_000, model.key)
    assert tuned.body == plain.body | {"max_tokens": 50, "thinking": {"type": "adaptive"}}
    assert tuned.headers["anthropic-beta"] == "x"


def test_a_token_goes_as_bearer_and_a_key_wins_over_it(serve, monkeypatch):
    model = serve([Reply("a"), Reply("b")])
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token")
    model.agent(api_key=None).run("Go.")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    model.agent(api_key=None).run("Go.")
    sent = [(r.headers.get("authorization"), r.headers.get("x-api-key")) for r in model.requests]
    assert sent == [("Bearer a-token", None), (None, "a-key")]


@pytest.mark.parametrize("quirk", ["", "whole"])
def test_all_kinds_of_block_go_back_as_they_came(serve, quirk):
    blocks = [
        SIGNED,
        {"type": "thinking", "thinking": "", "signature": "c2lnMg=="},
        {"type": "redacted_thinking", "data": "b3BhcXVl"},
        SEARCH,
        FOUND,
        {"type": "hologram", "input": "not JSON", "depth": [1, {"a": None}]},
        {"type": "text", "text": "Found.", "a_new_field": 1},
    ]
    assert sent_back(serve, pings(blocks=copy.deepcopy(blocks), quirk=quirk))[:-1] == blocks


def test_unknown_events_and_deltas_are_passed_over(serve):
    citation = {"type": "char_location", "cited_text": "rain"}
    answer = stream(
        {"type": "weather_report"},
        start(0, type="compaction", content=None),
        delta(0, type="compaction_delta", content="So far."),
        start(1, type="text", text="It "),
        delta(1, type="mood_delta", mood="calm"),
        delta(9, type="mood_delta"),
        delta(1, type="citations_delta", citation=citation),
        delta(1, type="text_delta", text="rains."),
    )
    assert sent_back(serve, answer) == [
        {"type": "compaction", "content": "So far."},
        {"type": "text", "text": "It rains.", "citations": [citation]},
    ]


def test_a_gateway_that_uses_one_index_and_omits_the_input(serve):
    events = []
    for label in "ab":
        events.append(start(0, type="tool_use", id=label, name="ping"))
        events.append(delta(0, type="input_json_delta", partial_json=json.dumps({"label": label})))
    assert [block["input"] for block in sent_back(serve, stream(*events))] == [{"label": "a"}, {"label": "b"}]


def test_a_block_that_the_server_takes_back_is_neither_run_nor_sent(serve):
    taken_back = {"type": "content_block_stop", "index": 0, "incomplete": True}
    answer = stream(start(0, **PING), taken_back, start(0, type="text", text="Instead."))
    assert sent_back(serve, answer) == [{"type": "text", "text": "Instead."}]


@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded", "refusal"])
@pytest.mark.parametrize("unfinished", [SIGNED | {"signature": ""}, SEARCH | {"id": "srvtoolu_2"}])
def test_what_an_early_end_left_unfinished_is_not_sent_back(serve, stop, unfinished):
    assert sent_back(serve, Reply(blocks=[SEARCH, FOUND, unfinished], stop=stop)) == [SEARCH, FOUND]


def test_a_refusal_with_no_text_gives_its_explanation(serve):
    details = {"type": "refusal", "explanation": "This is against the policy."}
    result = serve([stream(stop="refusal", stop_details=details)]).agent().run("Go.")
    assert (result.stop, result.text) == ("refused", "This is against the policy.")


def test_a_paused_turn_is_resumed_as_it_stands(serve):
    model = serve([Reply(blocks=[SIGNED, SEARCH], stop="pause_turn"), pings(blocks=[FOUND]), Reply("done")])
    result = model.agent(tools=[ping], before_request=lambda ctx: "A note.").run("Go.")
    assert (result.text, result.steps) == ("done", 3)
    assert model.requests[1].body["messages"][-1] == {"role": "assistant", "content": [SIGNED, SEARCH]}


@pytest.mark.parametrize("was_sent", [False, True])
def test_a_new_prompt_after_a_pause_leaves_no_server_call_open(serve, was_sent):
    said = {"type": "text", "text": "Searching."}
    model = serve([Reply(blocks=[said, SEARCH], stop="pause_turn"), *[Failure(400)] * was_sent, Reply("done")])
    agent = model.agent(max_steps=1)
    session = agent.run("Go.").session
    if was_sent:
        with pytest.raises(ProviderError):
            agent.run(session=session)
    assert agent.run("Never mind.", session=session).text == "done"
    assert model.requests[-1].assistant["content"] == [said]


def test_a_reply_that_failed_its_schema_is_asked_for_again(serve, waits):
    model = serve([pings(stop="schema_enforcement_failed"), Reply("done")])
    assert model.agent(tools=[ping]).run("Go.").text == "done"
    assert model.requests[0].body == model.requests[1].body


@pytest.mark.parametrize("change", [{"system": "Another."}, {"tools": [ping, pings_left]}])
def test_earlier_thinking_stays_behind_when_the_setup_changes(serve, change):
    model = serve([pings(thinking="Old."), Reply("done", thinking="Old."), pings(thinking="New."), Reply("again")])
    session = model.agent(tools=[ping]).run("Go.").session
    assert model.agent(**{"tools": [ping], **change}).run("Go on.", session=session).text == "again"
    sent = json.dumps(model.requests[-1].body)
    assert "New." in sent and "Old." not in sent


@pytest.mark.parametrize(
    "message",
    [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "The block is bound to a different conversation",
        "Invalid `data` in `redacted_thinking` block",
        "messages.1: The final block in an assistant message cannot be `thinking`.",
        "`thinking` blocks in the latest assistant message cannot be modified",
    ],
)
def test_rejected_thinking_is_cut_and_the_request_is_sent_once_more(serve, message):
    rejection = Failure(400, "invalid_request_error", message)
    model = serve([pings(thinking="Old."), rejection, rejection])
    with pytest.raises(ProviderError, match="HTTP 400"):
        model.agent(tools=[ping]).run("Go.")
    assert ["Old." in json.dumps(request.body) for request in model.requests] == [False, True, False]


@pytest.mark.parametrize(
    "edit",
    [
        lambda body: body.update(system="Another."),
        lambda body: body["tools"].pop(),
        lambda body: body["messages"][0]["content"][0].update(text="Stop."),
        lambda body: body["messages"][3]["content"].pop(0),
    ],
    ids=["system", "tools", "message", "gap"],
)
def test_the_scripted_server_binds_thinking(serve, edit):
    model = serve([*(pings(n, thinking="Hmm.") for n in (1, 2, 3)), Reply("done")])
    model.agent(tools=[ping]).run("Go.")
    request = model.requests[-1]
    edit(request.body)
    model.answer(request.path, request.headers, json.dumps(request.body).encode())
    assert "bound to a different conversation" in model.faults.pop()


@pytest.mark.parametrize("system", [None, "Be brief."])
def test_each_request_reads_the_one_before_from_the_cache_however_wide_the_step(serve, system):
    model = serve([pings(1), pings(30), pings(2), Reply("done"), Reply("again")])
    agent = model.agent(tools=[ping], system=system, before_request=lambda ctx: "A note.")
    agent.run("Go on.", session=agent.run("Go. " * 1000).session)
    charges = model.bill.charges
    assert [charge.read for charge in charges] == [0, *(charge.prompt for charge in charges[:-1])]


def test_conversations_share_the_cached_system_prompt(serve):
    model = serve([Reply("a"), Reply("b")])
    agent = model.agent(tools=[ping], system="Be brief. " * 500)
    assert [agent.run(prompt).usage.cache_read_tokens > 1000 for prompt in "ab"] == [False, True]


@pytest.mark.parametrize(
    ("setting", "mark"),
    [(False, None), (None, None), (True, {"type": "ephemeral"}), ({"ttl": "1h"}, {"type": "ephemeral", "ttl": "1h"})],
)
def test_cache_control(serve, setting, mark):
    model = serve([Reply("done")])
    model.agent(tools=[ping], cache_control=setting).run("Go.")
    body = model.requests[0].body
    assert [block.get("cache_control") for block in (body["tools"][-1], *body["messages"][0]["content"])] == [mark] * 2
    with pytest.raises(ConfigError, match="cache_control"):
        model.agent(cache_control="1h")


def test_counts_that_are_null_or_zero_do_not_erase_earlier_ones(serve):
    usage = {"input_tokens": 0, "cache_read_input_tokens": 5, "cache_creation_input_tokens": None, "output_tokens": 7}
    assert serve([stream(start(0, type="text", text="Hi."), usage=usage)]).agent().run("Go.").usage == Usage(
        15, 7, 5, 0
    )


def test_the_picture_of_an_error_result_follows_the_results(serve):
    def fail_with_picture(call, result, ctx):
        return ToolResult(call.id, call.name, (Text("It broke."), Image(b"GIF89a", "image/gif")), is_error=True)

    model = serve([pings(2), Reply("done")])
    model.agent(tools=[ping], after_tool=fail_with_picture).run("Go.")
    kinds = [block["type"] for block in model.requests[1].after[0]["content"]]
    assert kinds == ["tool_result", "tool_result", "image", "image"]


def test_a_choice_at_the_root_of_a_schema_moves_to_the_description_and_still_holds(serve):
    schema = {"type": "object", "properties": {"a": {}, "b": {}}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    tool = Tool(name="pick", description="Pick.", schema=schema, function=lambda **given: "picked")
    model = serve([Reply(calls=[Call("pick", {}), Call("pick", {"b": 1})]), Reply("done")])
    model.agent(tools=[tool]).run("Go.")
    assert '"anyOf"' in model.requests[0].body["tools"][0]["description"]
    assert [result.is_error for result in model.requests[1].results] == [True, False]


def test_writes_that_last_an_hour_are_counted_apart(serve):
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_creation_input_tokens": 900}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 600, "ephemeral_5m_input_tokens": 300}
    whole = {"type": "message", "content": [{"type": "text", "text": "Hi."}], "usage": usage}
    assert serve([sse(whole)]).agent().run("Go.").usage == Usage(905, 2, 0, 900, 600)


def test_a_pause_after_the_servers_compaction_is_resumed(serve):
    summary = {"type": "compaction", "content": "So far."}
    model = serve([Reply(blocks=[summary], stop="compaction"), Reply("done")])
    assert model.agent().run("Go.").text == "done"
    assert model.requests[1].body["messages"][-1] == {"role": "assistant", "content": [summary]}


def test_a_reply_that_the_server_timed_out_runs_no_call(serve):
    result = serve([stream(start(0, **PING), stop="server_timeout")]).agent(tools=[ping]).run("Go.")
    assert (result.stop, result.steps) == ("cut_off", 1)


def test_a_later_signature_replaces_an_earlier_one(serve):
    signatures = [delta(0, type="signature_delta", signature=signature) for signature in ("Zmlyc3Q=", "c2lnMQ==")]
    result = serve([stream(start(0, **SIGNED), *signatures, start(1, type="text", text="Hi."))]).agent().run("Go.")
    assert result.session.export("anthropic")["messages"][1]["content"][0] == SIGNED


@pytest.mark.parametrize(("name", "cap"), [("claude-haiku-4-5", 64_000), ("claude-opus-4-1", 16_000), ("qwen", 16_000)])
def test_the_default_cap_is_one_that_the_model_takes(serve, name, cap):
    model = serve([Reply("Hi.")], model=name)
    model.agent().run("Go.")
    assert model.requests[0].body["max_tokens"] == cap


@pytest.mark.parametrize(
    ("refusal", "cap"),
    [
        ("max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for claude-x-20241022", 8192),
        ("The maximum tokens you requested exceeds the model limit of 32,768.", 32_768),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", 4096),
    ],
)
def test_a_host_that_refuses_the_default_cap_gets_a_smaller_one(serve, refusal, cap):
    model = serve([Failure(400, "invalid_request_error", refusal), Reply("Hi."), Reply("Yes.")], model="claude-opus-5")
    agent = model.agent()
    assert agent.run("More.", session=agent.run("Go.").session).text == "Yes."
    assert [request.body["max_tokens"] for request in model.requests] == [64_000, cap, cap]


def test_a_users_own_cap_is_never_lowered(serve):
    model = serve([Failure(400, "invalid_request_error", "max_tokens: 9000 > 8192")])
    with pytest.raises(ProviderError, match="8192"):
        model.agent(max_tokens=9000).run("Go.")


def test_a_reply_that_is_not_streamed_has_a_cap_that_it_can_reach_in_time(serve):
    model = serve([Reply("Hi.")], model="claude-opus-5")
    model.agent(stream=False).run("Go.")
    assert model.requests[0].body["max_tokens"] == 21_000


@pytest.mark.parametrize(
    ("settings", "used", "compacts"),
    [
        ({"window": 200_000}, 130_000, False),
        ({"window": 200_000}, 140_000, True),
        ({"window": 200_000, "max_tokens": 8000}, 140_000, False),
        ({"window": 20_000, "max_tokens": 12_000}, 9000, True),
        ({"window": 100_000}, 70_000, False),
    ],
)
def test_a_prompt_leaves_room_in_the_window_for_the_reply(serve, settings, used, compacts):
    def read(page: int) -> str:
        return f"Page {page}. " + "Some words. " * 200

    steps = [Reply(calls=[Call("read", {"page": n})], tokens=(used * n // 6, 10)) for n in range(1, 7)]
    model = serve([*steps, Reply("Done.")])
    session = model.agent(tools=[read], clearing=False, **settings).run("Go.").session
    assert any(type(entry).__name__ == "Compacted" for entry in session.entries) == compacts


def test_a_key_with_no_workspace_is_told_to_name_one(serve):
    said = "anthropic-workspace-id is required when authenticating with an identity-linked API key"
    with pytest.raises(ProviderError, match=r'Give headers=\{"anthropic-workspace-id": '):
        serve([Failure(400, "invalid_request_error", said)]).agent().run("Go.")
