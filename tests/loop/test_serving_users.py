"""What a service needs of a run: its user's context in each function, and errors that stay in the log."""

import asyncio
import logging
from types import SimpleNamespace

import pytest

from toolring import Agent, Context, Session, ToolError, tool
from toolring.testing import ScriptedModel, call


@tool(approval=True)
def pay(cents: int):
    return "Paid."


def test_the_system_function_is_called_once_a_turn(tmp_path):
    calls = []

    async def system(ctx):
        calls.append(ctx.context)
        return f"You help {ctx.context}."

    model = ScriptedModel([call("pay", cents=5), "5", "6"])
    agent = Agent(model, tools=[pay], system=system, output=int)
    agent.run("Pay.", session=Session.open(tmp_path / "s.db", "s"), context="Ada")
    (session := Session.open(tmp_path / "s.db", "s")).approve(session.pending[0].id)
    agent.run(session=session, context="Ada, later")
    agent.run("More.", session=session, context="Bob")
    assert calls == ["Ada", "Bob"]
    first, second, third = (request.system for request in model.requests)
    assert first == second == third.replace("Bob", "Ada")


def typed_rule(who: Context, cents: int):
    return cents > who.context.limit


RULES = [
    typed_rule,
    lambda cents, ctx: cents > ctx.context.limit,
    lambda ctx, args: args["cents"] > ctx.context.limit,
    lambda ctx: ctx.context.limit < 50,
]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("limit", "stop"), [(10, "approval"), (100, "done")])
def test_an_approval_rule_may_take_the_context(rule, limit, stop):
    model = ScriptedModel([call("pay", cents=50), "Done."])
    result = Agent(model, tools=[tool(pay, approval=rule)]).run("Pay.", context=SimpleNamespace(limit=limit))
    assert result.stop == stop
    assert stop == "approval" or model.requests[1].results[0].text == "Paid."


def test_a_check_of_the_output_takes_the_context_and_sends_the_answer_back():
    def within_limit(cents, ctx):
        if cents > ctx.context:
            raise ToolError(f"At most {ctx.context}.")

    model = ScriptedModel(["90", "40"])
    assert Agent(model, output=int, check_output=within_limit).run("Offer.", context=50).output == 40
    assert model.requests[1].messages[-1].text == "At most 50."
    stuck = Agent(ScriptedModel(["No."] * 4), check_output=lambda text, ctx: False).run("Hi.")
    assert (stuck.stop, stuck.output) == ("stuck", None)


def test_hidden_errors_stay_in_the_log_even_from_a_child(caplog):
    def query(politely: bool):
        raise ToolError("No such order.") if politely else OSError("No table payroll")

    inner = ScriptedModel([[call("query", politely=True), call("query", politely=False)], "Failed."])
    tools = [Agent(inner, tools=[query]), tool(pay, approval=lambda cents: query(False))]
    parent = Agent(
        ScriptedModel([call("ask_agent", task="Look."), call("pay", cents=1), "Sorry."]), tools=tools, hide_errors=True
    )
    journal = parent.run("Go.").session.export("journal")
    assert ("payroll" in journal, "No such order." in journal, caplog.text.count("Traceback")) == (False, True, 2)
    assert "OSError: No table payroll" in caplog.text


def test_a_stop_for_a_lookup_that_timed_out_explains_itself(caplog):
    @tool(timeout=0.01)
    async def find_order():
        await asyncio.sleep(30)

    with caplog.at_level(logging.WARNING):
        result = Agent(ScriptedModel([call("find_order")] * 2), tools=[find_order]).run("Look.")
    assert (result.stop, "idempotent=True" in result.reason, result.reason in caplog.text) == ("approval", True, True)
