import enum
import json
import runpy
import threading
from dataclasses import dataclass

import pytest
from paths import ROOT
from pydantic import BaseModel
from scripted import Call, Failure, Reply

from toolring import Agent, ConfigError, Image, Price, ProviderError, Session, Tool, tool
from toolring.events import Retrying
from toolring.toolbox import reflection_tools

EXAMPLES = ROOT / "examples"
PNG = Image(b"\x89PNG\r\n\x1a\n" + b"\0" * 20)


class Forecast(BaseModel):
    city: str
    degrees: int


@dataclass
class Invocation:
    name: str
    arguments: dict


class Mood(enum.Enum):
    GLAD = "glad"


def get_weather(city: str) -> str:
    """Current weather for one city."""
    return "18°C, light rain"


def calling(name, /, **arguments):
    return Reply(calls=[Call(name, arguments)], thinking="Hm.")


def test_output_is_validated_and_asked_for_again(serve, wire):
    good = '{"city": "Paris", "degrees": 18}'
    model = serve([calling("get_weather", city="Paris"), Reply("Mild."), Reply('{"city": "Paris"}'), Reply(good)], wire)
    agent = model.agent(tools=[get_weather], output=Forecast)
    result = agent.run("Weather?")
    assert (result.stop, result.output) == ("done", Forecast(city="Paris", degrees=18))
    assert "degrees" in model.requests[0].system
    assert "not JSON" in model.requests[2].prompt
    assert "degrees: Field required" in model.requests[3].prompt
    assert not any("tool_choice" in request.body for request in model.requests)
    assert agent.run(session=result.session).output == result.output


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (list[int], "```json\n[1, 2]\n```\n", [1, 2]),
        (Forecast, '{"city": "a}b", "degrees": "3"}', Forecast(city="a}b", degrees=3)),
        (int, " 42\n", 42),
        (Mood, "glad", Mood.GLAD),
        (bool, "false", False),
        (str, '"quoted"', '"quoted"'),
        (Invocation, '{"name": "get_weather", "arguments": {}}', Invocation("get_weather", {})),
    ],
)
def test_output_as_models_write_it(serve, kind, text, expected):
    result = serve([Reply(text)], "openai-chat").agent(tools=[get_weather], output=kind).run("Go.")
    assert (result.stop, result.output) == ("done", expected)


def test_output_that_never_validates_stops_and_can_go_on(serve):
    agent = serve([*[Reply("No.")] * 4, Reply("7")]).agent(output=int)
    result = agent.run("Go.")
    assert (result.stop, result.output, result.steps) == ("stuck", None, 4)
    assert agent.run(session=result.session).output == 7


def test_a_validator_that_breaks_is_told_to_the_model(serve):
    @dataclass
    class Picky:
        key: str

        def __post_init__(self):
            {"a": 1}[self.key]

    model = serve([Reply('{"key": "b"}'), Reply('{"key": "a"}')])
    assert model.agent(output=Picky).run("Go.").output.key == "a"
    assert "KeyError" in model.requests[1].prompt


def test_an_output_type_with_no_json_form_is_refused():
    with pytest.raises(ConfigError, match="JSON form"):
        Agent("anthropic:any", output=threading.Thread)


def test_text_before_a_pause_is_part_of_the_answer(serve):
    result = serve([Reply("One.", stop="pause_turn"), Reply(" Two.")]).agent().run("Go.")
    assert result.text == result.output == "One. Two."


def test_the_next_model_takes_over_for_the_rest_of_the_run(serve, waits, monkeypatch):
    first = serve([calling("get_weather", city="Paris"), *[Failure(529, "overloaded_error")] * 5, Reply("back")])
    second = serve([calling("get_weather", city="Rome"), Reply("done")], "openai-chat", model="gpt-4o")
    monkeypatch.setenv("OPENAI_BASE_URL", second.url)
    monkeypatch.setenv("OPENAI_API_KEY", "the-second-key")
    agent = Agent([first.name, second.name], tools=[get_weather], base_url=first.url, api_key=first.key)
    *events, result = agent.stream("Go.")
    assert (result.text, result.steps) == ("done", 3)
    assert [event.model for event in events if isinstance(event, Retrying)][-1] == second.name
    assert second.requests[0].headers["authorization"] == "Bearer the-second-key"
    assert "light rain" in second.requests[0].results[0].text
    assert [request.model for request in result.session.bill().requests] == [first.name, second.name, second.name]
    assert agent.run("Again.", session=result.session).text == "back"


def test_when_every_model_fails_the_error_names_each(serve):
    model = serve([Failure(404, "not_found_error"), Failure(401, "authentication_error")])
    with pytest.raises(ProviderError, match=r"anthropic:one.*anthropic:two"):
        Agent(["anthropic:one", "anthropic:two"], base_url=model.url, api_key=model.key).run("Go.")


def test_a_fallback_that_the_budget_does_not_cover_is_not_asked(serve):
    model, prices = serve([Failure(404)]), {"anthropic:one": Price(1, 1), "anthropic:two": Price(1e6, 1e6)}
    agent = Agent(list(prices), base_url=model.url, api_key=model.key, price=prices, max_cost=1)
    assert agent.run("Go.").stop == "max_cost"


def photo() -> list:
    """Take a photo."""
    return ["The view:", PNG, Image(b"BM", "image/bmp")]


def test_images_reach_the_model_in_prompts_and_results(serve, wire):
    model = serve([calling("photo"), Reply("done")], wire)
    model.agent(tools=[photo]).run(["Like this?", PNG])
    assert json.dumps(model.requests[1].body).count(PNG.base64) == 2
    assert "left out: it is not a PNG" in model.requests[1].results[0].text


def test_a_text_only_model_gets_a_note(serve, wire):
    def script(request):
        if PNG.base64 in json.dumps(request.body):
            return Failure(400, "invalid_request_error", "This model does not support image input")
        return Reply(request.results[0].text) if request.results else calling("photo")

    model = serve(script, wire)
    assert "An image was here" in model.agent(tools=[photo]).run(["Like this?", PNG]).text
    assert len(model.requests) == 4


def test_an_image_that_no_provider_takes_is_refused(tmp_path):
    (tmp_path / "big.png").write_bytes(PNG.data + bytes(4_000_000))
    with pytest.raises(ConfigError, match="larger than"):
        Image.open(tmp_path / "big.png")
    with pytest.raises(ConfigError, match="not a PNG"):
        Agent("anthropic:any").run(Image(b"words"))
    assert Image(PNG.data, "image/jpeg").media_type == "image/png"


def test_an_agent_as_a_tool_counts_in_the_parents_bill(serve):
    child = serve([calling("get_weather", city="Paris"), Reply('{"city": "Paris", "degrees": 18}')])
    parent = serve([calling("forecaster", task="Paris?"), Reply("done")])
    helper = child.agent(tools=[get_weather], output=Forecast).as_tool("forecaster", "Knows the weather.")
    result = parent.agent(tools=[helper]).run("Go.")
    bill = result.session.bill()
    assert child.requests[0].prompt == "Paris?"
    assert json.loads(parent.requests[1].results[0].text) == {"city": "Paris", "degrees": 18}
    assert result.cost == bill.total == pytest.approx(parent.bill.dollars + child.bill.dollars)
    assert (result.steps, bill.parts["agents"].dollars) == (2, pytest.approx(child.bill.dollars))
    assert [request.purpose for request in bill.requests] == ["step", "forecaster", "forecaster", "step"]


def test_a_child_cannot_spend_more_than_its_parent_may(serve):
    child = serve(lambda request: calling("get_weather", city="x" * 999 + str(len(request.body["messages"]))))
    parent = serve(lambda request: calling("ask_agent", task="Go on for ever."))
    result = parent.agent(tools=[child.agent(tools=[get_weather], max_steps=100)], max_cost=0.05).run("Go.")
    assert result.stop == "max_cost"
    assert 0.03 < result.cost == pytest.approx(parent.bill.dollars + child.bill.dollars)
    assert result.cost < 0.055


def test_a_tool_that_is_not_offered_at_this_step_cannot_run(serve, wire):
    ran = []
    pay = tool(lambda: ran.append("pay"), name="pay")
    model = serve([calling("pay"), calling("pay"), calling("pay"), Reply("done")], wire)
    model.agent(tools=lambda ctx: [get_weather, pay] if ctx.step == 2 else [get_weather]).run("Go.")
    assert ["pay" in request.tools for request in model.requests] == [False, True, False, False]
    assert [request.results[0].is_error for request in model.requests[1:]] == [True, False, True]
    assert ran == ["pay"]


def test_the_same_tools_in_another_order_keep_the_cache_and_the_thinking(serve):
    model = serve([calling("photo"), Reply("done")])
    model.agent(tools=lambda ctx: [get_weather, photo][:: 1 if ctx.step == 1 else -1]).run("Go.")
    assert model.requests[1].assistant["content"][0]["type"] == "thinking"


class Shelf:
    def __init__(self, name, *names):
        self.name = name
        self.tools = [Tool(name=n, schema={}, function=lambda n=n: f"{name} {n}") for n in names]

    async def list_tools(self, ctx=None):
        return self.tools


def test_names_that_clash_get_stable_aliases(serve):
    model = serve([calling("b__look"), Reply("done")])
    shelves = [Shelf("a", "look", "get_weather", "only"), Shelf("b", "look"), Shelf("b", "look", "read_result")]
    model.agent(tools=[*shelves, get_weather]).run("Go.")
    names = {"a__look", "a__get_weather", "only", "b__look", "b__look_2", "b__read_result", "get_weather"}
    assert model.requests[0].tools.keys() == {*names, "read_result"}
    assert model.requests[1].results[0].text == "b look"


def many_tools():
    def make(thing, verb):
        def function(query: str, limit: int = 10) -> str:
            return f"{verb} {thing}: {query}"

        doc = f"{verb.title()} {thing} records by keyword. Use it when the question is about one {thing}."
        function.__doc__ = f"{doc}\n\nArgs:\n    query: Words that each record must hold.\n    limit: The most records."
        return tool(function, name=f"{verb}_{thing}")

    things = ["invoice", "ticket", *(f"thing{n}" for n in range(48))]
    return [make(thing, verb) for thing in things for verb in ("search", "count", "export", "archive")]


def test_of_200_tools_the_model_finds_and_loads_one(serve, tmp_path):
    finding = [calling("list_available_tools", query="counting invoices"), calling("count_invoice", query="x")]
    finding += [calling("get_tool_help", name="count_invoice")]
    using = [calling("count_invoice", query="unpaid"), Reply("done")]
    few, every = serve([*finding, *using, Reply("again")]), serve(using)
    session = Session.open(tmp_path / "s.db")
    found = few.agent(tools=reflection_tools(many_tools())).run("Go.", session=session)
    listed, refused, _, used = (request.results[0] for request in few.requests[1:])
    assert listed.text.startswith("count_invoice (not loaded): Count invoice records by keyword.\n")
    assert refused.is_error
    assert used.text == "count invoice: unpaid"
    whole = every.agent(tools=many_tools()).run("Go.")
    assert few.bill.charges[0].prompt < every.bill.charges[0].prompt / 40
    assert found.usage.input_tokens < whole.usage.input_tokens / 8
    few.agent(tools=reflection_tools(many_tools())).run("More.", session=Session.open(tmp_path / "s.db", session.id))
    assert "count_invoice" in few.requests[-1].tools


def test_reflection_shows_only_what_is_offered(serve):
    calls = [Call("list_available_tools"), *(Call("get_tool_help", {"name": n}) for n in ("get_weather", "photo"))]
    model = serve([Reply(calls=calls), Reply("done")])
    model.agent(tools=[get_weather, *reflection_tools()]).run("Go.")
    listed, helped, missing = model.requests[1].results
    assert [line.split(":")[0] for line in listed.text.split("\n")] == list(model.requests[0].tools)
    assert '"city"' in helped.text
    assert missing.is_error


def run_example(name, model, monkeypatch, capsys):
    for variable, value in model.env.items():
        monkeypatch.setenv(variable, value)
    runpy.run_path(EXAMPLES / name)
    return capsys.readouterr().out


def test_the_shop_assistant(serve, monkeypatch, capsys):
    paying = Reply(calls=[Call("apply_coupon", {"code": "WELCOME10"}), Call("place_order", {"product": "kettle"})])
    buying = [calling("start_shopping"), calling("check_stock", product="kettle"), Reply("In stock.")]
    model = serve([calling("faq"), Reply("Free."), *buying, calling("start_payment"), paying, Reply("Thank you.")])
    asked = []
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "y")
    assert run_example("shop_assistant.py", model, monkeypatch, capsys).endswith("Thank you.\n")
    assert [len(request.tools) for request in model.requests] == [4, 4, 4, 7, 7, 7, 9, 9]
    assert len(asked) == 2
    assert model.requests[-1].results[1].text == "Ordered a kettle for 36.00 euros."


def test_the_trip_planner(serve, monkeypatch, capsys):
    plan = {"flight": "early return flight", "hotel": "riverside hotel", "nights": 3, "sights": ["castle"]}
    looking = Reply(calls=[Call(f"find_{what}", {"city": "Lisbon"}) for what in ("flights", "hotels", "sights")])
    model = serve([looking, Reply(json.dumps(plan)), Reply(json.dumps(plan | {"hotel": "old town guesthouse"}))])
    assert "465 euros" in run_example("trip_planner.py", model, monkeypatch, capsys)
    assert "75 euros over the budget" in model.requests[2].prompt
