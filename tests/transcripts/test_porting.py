"""Coming from a loop written by hand: its history, and the slips that its habits cause."""

import base64

import pytest
from anthropic.types import ToolUseBlock
from calling import calls
from scripted import Reply

from toolring import Agent, ConfigError, Image, Session, Tool
from toolring.testing import ScriptedModel

PNG = b"\x89PNG picture"
DATA = base64.b64encode(PNG).decode()
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def weather(city: str) -> str:
    """Current weather."""
    return f"Rain in {city}"


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def use(id, city):
    return {"type": "tool_use", "id": id, "name": "weather", "input": {"city": city}}


def answer(id, content, **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def text(words):
    return {"type": "text", "text": words}


HISTORY = [
    user([text("Here?"), {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}]),
    assistant([text("Looking."), use("a", "Paris"), use("b", "Nowhere")]),
    user([answer("a", "Sun"), answer("b", "No such city", is_error=True)]),
    assistant([text("Sunny.")]),
]


def test_a_history_comes_back_as_it_went_in(tmp_path):
    Session.open(tmp_path / "s.db", "old").load(HISTORY)
    assert Session.open(tmp_path / "s.db", "old").export("anthropic")["messages"] == HISTORY


def test_a_history_goes_on_with_any_provider_and_is_not_billed(serve, every_wire):
    model = serve([calls(("weather", {"city": "Rome"})), Reply("Wet.")], every_wire)
    result = model.agent(tools=[weather]).run("And Rome?", session=Session().load(HISTORY))
    assert result.text == "Wet."
    assert "No such city" in str(model.requests[0].body)
    bill = result.session.bill()
    assert (len(bill.requests), bill.usage, bill.total) == (2, result.usage, result.cost)


def test_sdk_objects_are_read_thinking_is_left_out_and_an_open_call_never_runs():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    session = Session().load([user("Paris?"), assistant([thinking, ToolUseBlock(**use("a", "Paris"))])])
    Agent(model := ScriptedModel(["Unsure."]), tools=[weather]).run(session=session)
    [result] = model.requests[0].results
    assert result.is_error and "unknown" in result.text
    assert session.export()["messages"][1] == assistant([use("a", "Paris")])


def test_results_out_of_order_split_or_long_and_text_after_them():
    asked = assistant([use("a", "Paris"), use("b", "Rome")])
    history = [user("Go."), asked, user([answer("b", "x" * 150_000)]), user([answer("a", "Sun"), text("Hurry.")])]
    _, _, results, prompt = Session().load(history).messages
    assert [(one.call_id, len(one.text) < 7000) for one in results.results] == [("a", True), ("b", True)]
    assert prompt.text == "Hurry."


def test_the_chat_form_with_an_id_that_is_used_again():
    def step(city):
        call = {"id": "0", "type": "function", "function": {"name": "weather", "arguments": f'{{"city":"{city}"}}'}}
        return [assistant(None, tool_calls=[call]), {"role": "tool", "tool_call_id": "0", "content": f"{city}: sun"}]

    picture = user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}}])
    prompt, paris, _, rome, results = Session().load([picture, *step("Paris"), *step("Rome")]).messages
    assert prompt.parts == (Image(PNG),)
    assert rome.calls[0].arguments == {"city": "Rome"} and rome.calls[0].id != paris.calls[0].id
    assert [(one.call_id, one.text) for one in results.results] == [(rome.calls[0].id, "Rome: sun")]


@pytest.mark.parametrize(
    ("history", "complaint"),
    [
        ([user([{"type": "document", "source": {}}])], "type document cannot be loaded"),
        ([user("Hi"), {"content": "Hi"}], r"messages\[1\]: a message needs a role"),
        ({"input": HISTORY}, "mix of forms"),
    ],
)
def test_what_cannot_be_loaded_is_refused_whole(history, complaint):
    session = Session()
    with pytest.raises(ConfigError, match=complaint):
        session.load(history)
    assert session.load([]).messages == []


def test_a_leading_system_message_is_the_system_prompt_and_a_later_one_a_note():
    session = Session().load(
        [{"role": "system", "content": "Be brief."}, user("Hi"), {"role": "system", "content": "Go"}]
    )
    assert session.export()["system"] == "Be brief."
    assert [(type(one).__name__, one.text) for one in session.messages] == [("Prompt", "Hi"), ("Note", "Go")]


def test_a_history_is_never_loaded_twice():
    with pytest.raises(ConfigError, match="already a session"):
        Session().load(HISTORY).load(HISTORY)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"system": [text("Be brief.")]}, "system must be text, not a list"),
        ({"api_key": b"secret"}, "api_key must be text or a function, not a bytes"),
        ({"before_tool": [print]}, "before_tool must be a function, not a list"),
        ({"system_prompt": "Be brief."}, r"Did you mean system\?"),
        ({"extra_headers": {}}, r"Did you mean headers\?"),
        ({"max_retries": 3}, r"Did you mean retries\?"),
        ({"tools": [{"name": "weather", "input_schema": SCHEMA}]}, r"Write Tool\(name="),
    ],
)
def test_a_setting_in_the_sdks_form_is_explained(settings, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Agent(ScriptedModel([]), **settings)


def test_a_history_or_an_id_in_the_wrong_place_is_explained():
    agent = Agent(ScriptedModel([]))
    for prompt, session in ((HISTORY, None), ("Hi", HISTORY), ("Hi", "trip")):
        with pytest.raises(ConfigError, match=r"Session\(\).load\(messages\)"):
            agent.run(prompt, session=session)
    with pytest.raises(ConfigError, match="not None"):
        Session.open(None, "trip")


def test_a_handler_that_takes_one_dict_is_refused_at_once():
    with pytest.raises(ConfigError, match="requires city, but its function takes no such keyword"):
        Tool(name="weather", schema=SCHEMA, function=lambda arguments: arguments["city"])
