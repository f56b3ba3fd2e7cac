"""Tools that change during a run, where the provider lets the change be appended."""

import contextlib
import json
from itertools import pairwise

import pytest
from scripted import Call, Failure, Reply
from scripted.billing import unmarked
from scripted.oracles import as_the_sdk_types_it

from toolring import Agent, ConfigError, ProviderError, Session

appending = pytest.mark.parametrize("wire", ["anthropic", "openai"])
LONG_PROMPT = "Sell. " * 600  # Enough to be cached.


def greet() -> str:
    """Say hello."""
    return "hello"


def pay(cents: int = 1) -> str:
    """Take money."""
    return "paid"


def in_stages(*stages):
    upcoming = iter(stages)
    return lambda ctx: next(upcoming, stages[-1])


def calling(name):
    return Reply(calls=[Call(name)], thinking=f"Thought of {name}.")


def shop(serve, wire, **settings):
    """pay is added, greet is withdrawn and called anyway, and then both are withdrawn and brought back."""
    model = serve([*map(calling, ("greet", "pay", "greet", "greet")), Reply("done")], wire)
    stages = in_stages([greet], [greet, pay], [pay], [greet], [greet, pay])
    assert model.agent(tools=stages, system=LONG_PROMPT, **settings).run("Go.").text == "done"
    assert [request.results[0].is_error for request in model.requests[1:]] == [False, False, True, False]
    return model


@appending
def test_the_cache_and_signed_thinking_survive(serve, wire):
    model = shop(serve, wire, appends_tools=True)
    for earlier, later in pairwise(unmarked(model.form.prompt_blocks(r.body)) for r in model.requests):
        assert later[: len(earlier)] == earlier
    for earlier, later in pairwise(model.bill.charges):
        assert later.read == earlier.read + earlier.written > 0
    assert json.dumps(model.requests[-1].body).count("Thought of") == 4
    assert ["pay" in request.tools for request in model.requests[:2]] == [False, True]


@pytest.mark.slow
@appending
def test_the_sdk_knows_every_part_of_a_change(serve, wire):
    body = shop(serve, wire, appends_tools=True).requests[-1].body
    assert as_the_sdk_types_it("anthropic-beta" if wire == "anthropic" else wire, body) == body


def test_claude_is_offered_just_the_tools_of_the_step_and_keeps_the_users_betas(serve):
    model = shop(serve, "anthropic", appends_tools=True, headers={"anthropic-beta": "mine"})
    offered = [sorted(request.tools.keys() - {"read_result"}) for request in model.requests]
    assert offered == [["greet"], ["greet", "pay"], ["pay"], ["greet"], ["greet", "pay"]]
    assert [request.headers["anthropic-beta"][:5] for request in model.requests[:2]] == ["mine", "mine,"]


def test_responses_tells_the_model_what_it_cannot_withdraw(serve):
    model = shop(serve, "openai", appends_tools=True)
    notes = [request.body["input"][-1]["content"] for request in model.requests[2:]]
    assert notes == ["No longer available: greet.", "Available again: greet.", "Available again: pay."]


def test_elsewhere_the_list_is_replaced_and_thinking_stays_behind(serve, every_wire):
    model = shop(serve, every_wire)
    assert "greet" not in model.requests[2].tools and "Thought of" not in json.dumps(model.requests[-1].body)


@appending
def test_a_server_that_rejects_a_change_gets_whole_lists_from_then_on(serve, wire):
    script = [calling("greet"), Failure(400, message="Cannot determine type"), calling("pay"), Reply("done")]
    model = serve(script, wire)
    agent = model.agent(tools=in_stages([greet], [greet, pay], [pay]), appends_tools=True)
    assert agent.run("Go.").steps == 3
    listed = [[tool["name"] for tool in request.body["tools"] if tool["name"] == "pay"] for request in model.requests]
    assert listed == [[], [], ["pay"], ["pay"]] and "greet" not in model.requests[3].tools
    assert "anthropic-beta" not in model.requests[2].headers


@appending
def test_a_rejected_change_stops_no_other_session_from_appending(serve, wire):
    script = [calling("greet"), Failure(400, message="A bad request"), Reply("a"), calling("greet"), Reply("b")]
    model = serve(script, wire)
    agent = model.agent(tools=in_stages([greet], [greet, pay], [greet], [greet, pay]), appends_tools=True)
    assert [agent.run("Go.").text for _ in "ab"] == ["a", "b"]
    assert ["pay" in str(request.body["tools"]) for request in model.requests] == [False, False, True, False, False]
    assert "pay" in model.requests[4].tools


@appending
@pytest.mark.parametrize("second", [Reply(""), Failure(401)], ids=["an empty reply", "a failed request"])
def test_a_change_waits_for_the_next_reply_that_is_sent(serve, wire, second):
    ending = [second] if isinstance(second, Failure) else [second, second]  # An empty reply is asked for again once.
    model, session = serve([calling("greet"), *ending, calling("pay"), Reply("done")], wire), Session()
    agent = model.agent(tools=in_stages([greet], [greet, pay]), appends_tools=True)
    with pytest.raises(ProviderError) if isinstance(second, Failure) else contextlib.nullcontext():
        agent.run("Go.", session=session)
    assert agent.run("Go on.", session=session).text == "done"
    assert json.dumps(model.requests[-1].body).count("Thought of") == 2 and "pay" in model.requests[2].tools


def test_a_change_waits_out_a_paused_reply(serve):
    model = serve([Reply("Wait.", stop="pause_turn"), calling("greet"), Reply("done")])
    assert model.agent(tools=in_stages([greet], [greet, pay]), appends_tools=True).run("Go.").text == "done"
    assert ["pay" in request.tools for request in model.requests] == [False, False, True]


@appending
def test_a_stored_session_sends_its_changes_as_before(serve, wire, tmp_path):
    model = serve([calling("greet"), calling("pay"), Reply("done"), Reply("again")], wire)
    for prompt, tools in ("Go.", in_stages([greet], [greet, pay])), ("Go on.", [greet, pay]):
        model.agent(tools=tools, appends_tools=True).run(prompt, session=Session.open(tmp_path / "s.db", "shop"))
    earlier, later = (unmarked(model.form.prompt_blocks(request.body)) for request in model.requests[-2:])
    assert later[: len(earlier)] == earlier


@pytest.mark.parametrize(
    ("name", "appends"),
    [
        *(
            (f"anthropic:claude-{name}", True)
            for name in ("opus-4-8", "opus-5", "sonnet-5-6", "haiku-5-5", "fable-5-2")
        ),
        *((f"anthropic:claude-{name}", False) for name in ("opus-4-7", "sonnet-5", "sonnet-5-20260101", "haiku-4-5")),
        ("openai:gpt-6-luna", True),
        ("openai-chat:gpt-6-luna", False),
        ("gemini:gemini-4-hydrogen", False),
    ],
)
def test_it_is_on_by_default_only_for_listed_models_at_the_providers_own_host(name, appends):
    def is_on(**settings):  # Nothing is sent.
        return Agent(name, **settings)._config.providers[0].appends_tools

    assert (is_on(), is_on(base_url="http://127.0.0.1:1"), is_on(appends_tools=False)) == (appends, False, False)


def test_a_wire_that_cannot_append_says_so(serve):
    with pytest.raises(ConfigError, match="appends_tools must be False"):
        serve([], "gemini").agent(appends_tools=True)
