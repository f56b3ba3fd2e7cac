"""`output=` as the provider's own structured output, on the Anthropic, Responses and Gemini wires."""

from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field
from scripted import Call, Failure, Reply
from scripted.oracles import as_the_sdk_types_it

from toolring import ProviderError

MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.2-sol", "gemini": "gemini-4-hydrogen"}
each_wire = pytest.mark.parametrize("wire", MODELS)
ANSWER = '{"degrees": 4, "sky": "clear", "low": {"city": "Oslo"}, "high": null}'


class Place(BaseModel):
    city: str


class Forecast(BaseModel):
    degrees: int = Field(le=60)
    sky: Literal["clear", "cloudy"]
    low: Place = Field(description="The coldest place.")
    high: Place | None = None


class Tally(BaseModel):
    counts: dict[str, int]


class Loose(BaseModel):
    value: Any


class Tree(BaseModel):
    children: list["Tree"]


class Wood(BaseModel):
    tree: Tree


def ping() -> str:
    """Check that the service is up."""
    return "pong"


def format_of(request):
    body = request.body
    return body.get("response_format") or (body.get("output_config") or body.get("text") or {}).get("format")


@each_wire
def test_the_format_goes_with_the_tools_and_the_loop_checks_the_limits(serve, wire):
    script = [Reply(calls=[Call("ping")], thinking=""), Reply(ANSWER.replace("4", "400")), Reply(ANSWER)]
    model = serve(script, wire, model=MODELS[wire])
    assert model.agent(tools=[ping], output=Forecast).run("Go.").output == Forecast.model_validate_json(ANSWER)
    first, *later = map(format_of, model.requests)
    assert list(first["schema"]["properties"]) == ["degrees", "sky", "low", "high"]
    assert first.get("strict", True)
    assert later == [first, first]
    assert as_the_sdk_types_it(wire, model.requests[0].body) == model.requests[0].body


@each_wire
@pytest.mark.parametrize(
    ("kind", "text"), [(Tally, '{"counts": {"a": 1}}'), (Loose, '{"value": 1}'), (tuple[int, str], '[1, "a"]')]
)
def test_a_schema_outside_the_subset_is_asked_for_in_words(serve, wire, kind, text):
    model = serve([Reply(text)], wire, model=MODELS[wire])
    assert model.agent(output=kind).run("Go.").output
    assert format_of(model.requests[0]) is None


@each_wire
def test_only_openai_takes_a_recursive_schema(serve, wire):
    model = serve([Reply('{"tree": {"children": []}}')], wire, model=MODELS[wire])
    model.agent(output=Wood).run("Go.")
    assert bool(format_of(model.requests[0])) == (wire == "openai")


def test_a_default_is_not_displaced_by_a_strict_format(serve):
    class Order(BaseModel):
        count: int = 1

    model = serve([Reply("{}")], "openai")
    assert model.agent(output=Order).run("Go.").output == Order()
    assert format_of(model.requests[0])["strict"] is False


@each_wire
def test_a_model_that_might_lose_its_tools_gets_a_format_only_without_them(serve, wire):
    model = serve([Reply(ANSWER), Reply(ANSWER)], wire, model="qwen3")
    model.agent(tools=[ping], output=Forecast).run("Go.")
    model.agent(output=Forecast).run("Go.")
    assert [bool(format_of(request)) for request in model.requests] == [False, True]


@each_wire
@pytest.mark.parametrize(("words", "others_send_it"), [("Bad argument.", True), ("No structured output here.", False)])
def test_a_refused_format_is_dropped_for_other_sessions_only_if_the_host_named_it(serve, wire, words, others_send_it):
    model = serve([Failure(400, message=words), *[Reply(ANSWER)] * 3], wire, model=MODELS[wire])
    agent = model.agent(tools=[ping], output=Forecast)
    first = agent.run("Go.")
    assert first.output == agent.run("Again.", session=first.session).output == agent.run("Go.").output
    assert [bool(format_of(request)) for request in model.requests] == [True, False, False, others_send_it]


def test_a_rejection_with_another_cause_leaves_the_format_on(serve):
    model = serve([*[Failure(400, message="Bad argument.")] * 2, Reply(ANSWER)])
    agent = model.agent(output=Forecast)
    with pytest.raises(ProviderError, match="Bad argument"):
        agent.run("Go.")
    agent.run("Go.")
    assert [bool(format_of(request)) for request in model.requests] == [True, False, True]


def test_the_users_own_settings_are_kept(serve):
    model = serve([Reply(ANSWER), Reply(ANSWER)])
    model.agent(output=Forecast, output_config={"effort": "low"}).run("Go.")
    model.agent(output=Forecast, output_config={"format": None}).run("Go.")
    merged, own = (request.body["output_config"] for request in model.requests)
    assert (merged.keys(), own) == ({"effort", "format"}, {"format": None})
