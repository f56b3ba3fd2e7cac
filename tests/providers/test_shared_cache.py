"""An agent's conversations share the cache of its tools and its system prompt."""

import json

import pytest
from scripted import Failure, Reply
from scripted.oracles import as_the_sdk_types_it

from toolring import Agent, ConfigError
from toolring.wires.request import Request

SYSTEM = "Be kind to the customer. " * 200
BREAKPOINT = "prompt_cache_breakpoint"
both = pytest.mark.parametrize("wire", ["openai", "openai-chat"])


def converse(serve, name, script=lambda request: Reply("Hi."), **settings):
    """Two conversations, on one agent."""
    prefix = name.partition(":")[0]
    model = serve(script, "openai" if prefix == "openai" else "openai-chat")
    agent = Agent(name, base_url=model.url, api_key=model.key, **{"system": SYSTEM} | settings)
    assert [agent.run(prompt).text for prompt in ("One.", "Two.")] == ["Hi.", "Hi."]
    return model


def marked(model):
    return [BREAKPOINT in json.dumps(request.body) for request in model.requests]


@pytest.mark.parametrize(
    "name",
    [
        *("openai:gpt-5.6", "openai:gpt-6-luna", "openai:gpt-6.2-sol", "openai-chat:gpt-6.1-terra", "openai:gpt-5.5"),
        *("openrouter:openai/gpt-6.2-sol", "openrouter:anthropic/claude-sonnet-5.5"),
        *("mistral:mistral-medium-latest", "xai:grok-4.7"),
    ],
)
def test_the_second_conversation_reads_the_system_prompt_from_the_cache(serve, name):
    model = converse(serve, name)
    assert [charge.read > len(SYSTEM) / 4 for charge in model.bill.charges] == [False, True]
    assert model.requests[0].system == SYSTEM.strip()


@both
@pytest.mark.parametrize("name", ["gpt-5.5", "gpt-5-mini", "gpt-4.1", "gpt-35-turbo", "o3", "openai/gpt-oss-120b", "x"])
def test_no_other_model_gets_a_breakpoint(serve, wire, name):
    assert marked(converse(serve, f"{wire}:{name}")) == [False, False]


@both
@pytest.mark.parametrize(
    "settings",
    [{BREAKPOINT: False}, {BREAKPOINT: None}, {"prompt_cache_options": {"mode": "explicit"}}, {"system": None}],
)
def test_without_a_breakpoint_nothing_is_shared(serve, wire, settings):
    model = converse(serve, f"{wire}:gpt-6.2-sol", **settings)
    assert marked(model) == [False, False] and model.bill.charges[1].read == 0


def test_a_deployment_with_a_name_of_its_own_can_ask_for_it():
    with pytest.raises(ConfigError, match="must be True or False"):
        Agent("openai:support", prompt_cache_breakpoint="yes")
    codec = Agent("openai:support", prompt_cache_breakpoint=True).models[0].codec
    assert b'"prompt_cache_breakpoint":{"mode":"explicit"}' in b"".join(codec.encode(Request("Hi.", (), [])).body)


@both
@pytest.mark.parametrize(
    ("words", "sent"),
    [(f"{BREAKPOINT} is not supported on this model", [True, False, False]), ("Bad content.", [True, False] * 2)],
)
def test_a_host_that_refuses_it_is_asked_again_without(serve, wire, words, sent):
    def script(request):
        return Failure(400, message=words) if BREAKPOINT in json.dumps(request.body) else Reply("Hi.")

    assert marked(converse(serve, f"{wire}:gpt-6.2-sol", script)) == sent


@pytest.mark.parametrize("name", ["openai:deepseek", "mistral:mistral-small"])
def test_a_host_that_refuses_the_key_is_sent_no_more(serve, name):
    def script(request):
        refusal = Failure(400, message="Unrecognized request argument supplied: prompt_cache_key")
        return refusal if "prompt_cache_key" in request.body else Reply("Hi.")

    assert len(converse(serve, name, script).requests) == 3


def test_each_host_gets_the_key_where_it_wants_it_and_the_users_own_wins(serve):
    def keys(name, **settings):
        request = converse(serve, name, **settings).requests[0]
        return request.body.get("prompt_cache_key"), request.headers.get("x-grok-conv-id")

    key, _ = keys("openai:gpt-6.2-sol")
    assert (keys("mistral:mistral-small"), keys("xai:grok-4.7")) == ((key, None), (None, key))
    assert keys("mistral:mistral-small", system="Another.")[0] not in (key, None)
    assert keys("mistral:mistral-small", prompt_cache_key="mine") == ("mine", None)
    assert keys("xai:grok-4.7", headers={"X-Grok-Conv-Id": "mine"}) == (None, "mine")
    assert keys("xai:grok-4.7", prompt_cache_key=None) == keys("groq:llama") == keys("openai-chat:x") == (None, None)


@pytest.mark.slow
@both
def test_the_sdk_knows_every_part_of_the_request(serve, wire):
    body = converse(serve, f"{wire}:gpt-6.2-sol").requests[0].body
    assert BREAKPOINT in json.dumps(body) and as_the_sdk_types_it(wire, body) == body
