import asyncio
from dataclasses import dataclass

import pytest
from scripted import Call as WireCall
from scripted import Reply as WireReply

from toolring import Agent, Call, ConfigError, Price, ProviderError, Session, Usage, tool
from toolring.events import Reply, TextDelta
from toolring.testing import ScriptedModel, call


def get_weather(city: str) -> str:
    """Current weather for one city."""
    return f"Rain in {city}"


def test_the_model_plays_its_script_and_keeps_each_request():
    both = ["Looking.", call("get_weather", city="Oslo"), call("get_weather")]
    model = ScriptedModel([both, lambda seen: seen.results[0].text])
    result = Agent(model, tools=[get_weather], system="Be brief.").run("Umbrella?")
    assert (result.text, result.steps, result.cost) == ("Rain in Oslo", 2, 0)
    first, second = model.requests
    assert (first.system, first.prompt, first.results, len(first.messages)) == ("Be brief.", "Umbrella?", (), 1)
    assert first.tools["get_weather"].schema["required"] == ["city"]
    assert [one.is_error for one in second.results] == [False, True]


def test_a_call_waits_for_approval():
    paid = []

    @tool(approval=True)
    def pay(amount: int):
        paid.append(amount)

    agent = Agent(ScriptedModel([call("pay", amount=5), "Paid."]), tools=[pay])
    waiting = agent.run("Pay.")
    assert (waiting.stop, paid) == ("approval", [])
    waiting.session.approve(waiting.pending[0].id)
    assert (agent.run(session=waiting.session).text, paid) == ("Paid.", [5])


def test_a_dict_is_a_typed_answer():
    @dataclass
    class Forecast:
        degrees: int

    model = ScriptedModel([{"degrees": "mild"}, {"degrees": 18}])
    assert Agent(model, output=Forecast).run("Weather?").output == Forecast(18)


def test_text_streams_by_the_word_in_async_code():
    async def reply(seen):
        return f" You said\n{seen.prompt}"

    async def words():
        return [e.text async for e in Agent(ScriptedModel([reply])).astream("hi") if isinstance(e, TextDelta)]

    assert asyncio.run(words()) == [" ", "You ", "said\n", "hi"]


def test_an_exception_is_raised_and_a_fallback_takes_over():
    with pytest.raises(TimeoutError):
        Agent(ScriptedModel([TimeoutError])).run("Hi")
    assert Agent([ScriptedModel([ProviderError("Down.")]), ScriptedModel(["Up."])]).run("Hi").text == "Up."


def test_a_whole_reply_sets_the_finish_and_the_usage():
    result = Agent(ScriptedModel([Reply((), "refused", Usage(1_000_000, 0))]), price=Price(2, 10)).run("Hi")
    assert (result.stop, result.cost) == ("refused", 2)


def test_a_script_that_ends_too_soon_fails_the_test_with_the_last_result():
    with pytest.raises(AssertionError, match=r"request 2 \(get_weather: Rain in Oslo\)"):
        Agent(ScriptedModel([call("get_weather", city="Oslo")]), tools=[get_weather]).run("Hi")


@pytest.mark.parametrize("script", ["Hello", {"a": 1}, call("ping"), [5], [lambda seen: None]])
def test_a_wrong_script_is_refused(script):
    with pytest.raises(ConfigError, match="script"):
        Agent(ScriptedModel(script)).run("Hi")


@dataclass
class Outlook:
    degrees: int


def test_a_stored_session_plays_again_over_its_turns(serve, tmp_path):
    script = [
        WireReply(calls=[WireCall("get_weather", {"city": "Oslo"}), WireCall("get_weather", {"city": "Rome"})]),
        WireReply("Mild."),
        WireReply('{"degrees": 9}'),
        WireReply('{"degrees": 0}'),
        WireReply('{"degrees": 11}'),
    ]
    agent = serve(script).agent(tools=[get_weather], output=Outlook)
    recorded = Session.open(tmp_path / "s.db", "bad")
    agent.run("Today?", session=recorded)
    agent.run("Never mind.", session=recorded)
    recorded.undo()
    agent.run("Tomorrow?", session=recorded)

    again, session = agent.replace(model=ScriptedModel.from_session(Session.open(tmp_path / "s.db", "bad"))), Session()
    results = [again.run(prompt, session=session) for prompt in ("Today?", "Tomorrow?")]
    assert [(result.output, result.cost) for result in results] == [(Outlook(9), 0), (Outlook(11), 0)]
    assert session.export("openai-chat")["messages"] == recorded.export("openai-chat")["messages"]


def test_a_call_that_could_not_be_read_is_refused_again():
    ran = []
    broken = Call("c1", "ring", {}, "Its arguments are not JSON.")
    agent = Agent(ScriptedModel([broken, "Sorry."]), tools=[tool(lambda: ran.append(1), name="ring")])
    model = ScriptedModel.from_session(agent.run("Ring.").session)
    agent.replace(model=model).run("Ring.")
    assert (ran, model.requests[1].results[0].is_error) == ([], True)


@pytest.mark.parametrize(("given", "message"), [(Session(), "no reply"), ("id", "Give a Session")])
def test_there_must_be_replies_to_play(given, message):
    with pytest.raises(ConfigError, match=message):
        ScriptedModel.from_session(given)
