"""A transcript shows the arguments that ran."""

from dataclasses import replace

import pytest
from agui_client import body, in_loop, post, reloaded
from cli_driver import toolring

from toolring import Agent, Session, tool
from toolring._util.home import default_store
from toolring.testing import ScriptedModel, call


def pay(cents: int, note: str = ""):
    return "ok"


def capped(made, *_):
    return replace(made, arguments={"cents": 4000}) if made.arguments["cents"] > 4000 else None


def chat(agent, monkeypatch, tmp_path, *lines):
    monkeypatch.setattr("toolring.cli.chat.agent_for", lambda *_: agent)
    (tmp_path / "input").write_text("\n".join(lines))
    return toolring("chat", "-m", "openai-chat:any", "--session", "s", stdin=tmp_path / "input").err


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize(("hook", "runs"), [("before_tool", 1), ("after_tool", 2)])
def test_a_changed_call_is_shown_as_it_ran(hook, runs, in_child, monkeypatch, tmp_path):
    agent = Agent(ScriptedModel([call("pay", cents=40000), "Paid."]), tools=[pay], **{hook: capped})
    if in_child:
        agent = Agent(ScriptedModel([call("ask_agent", task="Pay."), "Done."]), tools=[agent.as_tool()])
    live = chat(agent, monkeypatch, tmp_path, "Pay.")
    assert live.index("pay(cents=40000)") < live.index("changed to pay(cents=4000)") < live.index("pay: ok")
    shown = toolring("show", "s").out
    assert shown == Session.open(default_store(), "s").export("markdown")
    assert ("was changed" in shown, shown.count("It ran")) == (True, runs)
    assert shown.rindex('{"cents":40000}') < shown.rindex("It ran") < shown.index('{"cents":4000}')


def test_a_call_that_an_earlier_run_asked_for_is_shown_as_changed(monkeypatch, tmp_path):
    script = ScriptedModel([call("pay", cents=40000), "Paid."])
    agent = Agent(script, tools=[tool(approval=True)(pay)], before_tool=capped)
    session = agent.run("Pay.", session=Session.open(default_store(), "s")).session
    session.approve(session.pending[0].id)
    assert "changed to pay(cents=4000)" in chat(agent, monkeypatch, tmp_path, "/continue")


def test_a_null_that_is_left_out_is_no_change():
    session = Agent(ScriptedModel([call("pay", cents=5, note=None), "Paid."]), tools=[pay]).run("Pay.").session
    assert session.messages[2].results[0].text == "ok"
    assert "changed" not in session.export("markdown")


@pytest.mark.parametrize(("hook", "approval"), [("before_tool", False), ("before_tool", True), ("after_tool", False)])
@in_loop
async def test_a_chat_page_shows_a_call_as_it_ran_or_waits(hook, approval):
    script = ScriptedModel([[call("pay", cents=7), call("pay", cents=40000)], "Paid."])
    agent, session = Agent(script, tools=[tool(approval=approval)(pay)], **{hook: capped}), Session()
    live = await post(agent, session, body("Pay."))
    for page in (live, await reloaded(session)):
        calls = [one for message in page.messages.values() for one in message.get("toolCalls", ())]
        assert [one["function"]["arguments"] for one in calls] == ['{"cents":7}', '{"cents":4000}']
    assert live.count("MESSAGES_SNAPSHOT") == 2
