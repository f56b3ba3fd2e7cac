"""The order of the recoveries, and whom a refusal binds."""

import pytest
from scripted import Call, Failure, Reply

from toolring import Agent, Image, ProviderError


def add(a: int, b: int = 1) -> int:
    """Add two whole numbers."""
    return a + b


def negate(number: float) -> float:
    """Negate a number."""
    return -number


def typed(request):
    """For each tool that the request declares, whether its arguments have their types."""
    schemas = [tool["input_schema"]["properties"] for tool in request.body["tools"][:2]]
    return [all("type" in part for part in properties.values()) for properties in schemas]


def test_one_step_waits_twice_cuts_twice_and_then_goes_to_the_next_model(serve, waits):
    refusals = [
        Failure(429, headers={"retry-after": "3"}),
        Failure(529, headers={"retry-after": "2"}),
        Failure(400, message="The block is bound to a different conversation"),
        Failure(400, message="Could not process image"),
        Failure(404),
    ]
    model = serve([Reply(calls=[Call("add", {"a": 1})], thinking="Hm."), *refusals, Reply("done")])
    agent = Agent(["anthropic:first", "anthropic:second"], tools=[add], base_url=model.url, api_key=model.key)
    result = agent.run(["Add.", Image(b"\x89PNG\r\n\x1a\n")])
    assert (result.text, result.steps, waits) == ("done", 2, [3, 2])
    assert [request.body["model"] for request in model.requests[-2:]] == ["first", "second"]
    assert ["Hm." in str(request.body) for request in model.requests[3:5]] == [True, False]
    assert ["base64" in str(request.body) for request in model.requests[4:6]] == [True, False]


def test_a_schema_that_the_host_names_is_loosened_for_every_session(serve):
    model = serve([Failure(400, message="tools.0.input_schema: it is not valid"), Reply("a"), Reply("b")])
    agent = model.agent(tools=[add, negate])
    assert [agent.run("Go.").text for _ in "ab"] == ["a", "b"]
    assert list(map(typed, model.requests)) == [[True, True], [False, True], [False, True]]


def test_a_refusal_that_names_no_tool_loosens_no_other_list_of_tools(serve):
    model = serve([Failure(400, message="JSON schema conversion failed"), Reply("a"), Reply("b")])
    agent = model.agent(tools=lambda ctx: ctx.context)
    agent.run("Go.", context=[add, negate])
    agent.run("Go.", context=[add])
    assert [typed(request)[0] for request in model.requests] == [True, False, True]


def test_a_schema_is_not_loosened_for_others_if_that_did_not_help(serve):
    model = serve([*[Failure(400, message="tools.0.input_schema: it is not valid")] * 2, Reply("b")])
    agent = model.agent(tools=[add, negate])
    with pytest.raises(ProviderError, match="not valid"):
        agent.run("Go.")
    agent.run("Go.")
    assert list(map(typed, model.requests)) == [[True, True], [False, True], [True, True]]
