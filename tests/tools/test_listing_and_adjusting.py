"""`Agent.list_tools`, `Agent.adjust_tools` and `Tool.replace`."""

import pytest

from toolring import Agent, ConfigError, Context, Session, Tool
from toolring.testing import ScriptedModel, call
from toolring.toolbox import reflection_tools


def refund(amount: int) -> str:
    """Pay back."""
    raise AssertionError("The real function ran.")


def look_up(order: str) -> str:
    """Find an order."""
    return "Shipped."


def test_the_list_follows_the_context_and_the_session():
    def tools(ctx: Context):
        return reflection_tools([refund]) if ctx.context == "staff" else [look_up]

    agent = Agent(ScriptedModel([call("get_tool_help", name="refund"), "Loaded."]), tools=tools)
    assert [tool.name for tool in agent.list_tools()] == ["look_up"]
    assert [tool.name for tool in agent.list_tools(context="staff") if tool.on_demand] == ["refund"]
    agent.run("Load it.", session=(session := Session()), context="staff")
    last = agent.list_tools(session=session, context="staff")[-1]
    assert (last.name, last.on_demand) == ("refund", False)


def test_adjustments_add_up_hold_at_each_step_and_outlast_another_model():
    def canned(tool, ctx):
        return tool.replace(function=lambda amount: f"Paid {amount!r}.") if tool.name == "refund" else tool

    original = Agent("anthropic:m", api_key="k", tools=[refund, look_up])
    agent = original.adjust_tools(canned).adjust_tools(
        lambda tool, ctx: None if tool.name == "look_up" else tool.replace(description=f"Step {ctx.step}.")
    )
    model = ScriptedModel([[call("refund", amount="5"), call("refund", amount="x"), call("look_up", order="1")], "Ok."])
    agent.replace(model=model).run("Go.")
    paid, invalid, off = model.requests[1].results
    assert (paid.text, invalid.is_error, "no tool called 'look_up'" in off.text) == ("Paid 5.", True, True)
    assert [seen.tools["refund"].description for seen in model.requests] == ["Step 1.", "Step 2."]
    assert [tool.description for tool in original.list_tools()] == ["Pay back.", "Find an order."]


def test_a_tool_on_demand_can_be_left_out():
    agent = Agent(ScriptedModel([]), tools=reflection_tools([refund, look_up]))
    kept = agent.adjust_tools(lambda tool, ctx: None if tool.name == "refund" else tool).list_tools()
    assert [tool.name for tool in kept if tool.on_demand] == ["look_up"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tool, ctx: True, "a Tool or None"),
        (lambda tool, ctx: tool.replace(name="other"), "cannot rename"),
        (lambda tool, ctx: tool.replace(colour="red"), "no option colour"),
        (lambda tool, ctx: tool.replace(function="Done."), "must be a function"),
        ("refund", "plain function"),
    ],
)
def test_a_wrong_adjustment_is_named(change, message):
    with pytest.raises(ConfigError, match=message):
        Agent(ScriptedModel([]), tools=[Tool(function=refund)]).adjust_tools(change).list_tools()


def test_an_agent_shows_its_arguments_but_no_key_and_shares_its_models():
    agent = Agent("anthropic:m", api_key="secret-1", headers={"x-key": "secret-2"}, max_steps=3)
    assert (agent.arguments["max_steps"], agent.arguments["after_tool"]) == (3, None)
    assert "secret" not in repr(agent.arguments)
    longer = agent.replace(max_steps=9)
    assert (longer.arguments["max_steps"], longer.models) == (9, agent.models)
    assert "secret-1" in longer.replace(max_tokens=5).models[0].secrets
