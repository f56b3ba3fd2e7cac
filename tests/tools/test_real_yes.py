"""A call runs only on a yes that was given to that very question, and that still stands."""

import asyncio
from dataclasses import replace

import pytest
from cli_driver import toolring

from toolring import Agent, ConfigError, Session, ToolError, tool
from toolring.testing import ScriptedModel, call


def payer(paid, seconds=0, **options):
    @tool(**options)
    async def pay(cents: int) -> str:
        """Pay."""
        paid.append(cents)
        await asyncio.sleep(seconds)
        return f"Paid {cents} with card 4242."

    return pay


def agent_with(tools, *replies, in_child=False, **settings):
    if not in_child:
        return Agent(ScriptedModel([*replies, "Done."]), tools=tools, **settings)
    child = Agent(ScriptedModel([*replies, "Done."]), tools=tools)
    script = [call("ask_agent", task="Pay.")] * bool(replies)
    return Agent(ScriptedModel([*script, "Done."]), tools=[child], **settings)


def raise_amount(call, ctx):
    return replace(call, arguments={"cents": 5000}) if call.name == "pay" else None


@pytest.mark.parametrize("in_child", [False, True])
def test_a_yes_to_an_old_question_is_refused(tmp_path, in_child):
    paid, store = [], tmp_path / "s.db"
    tools = [payer(paid, approval=True)]
    agent_with(tools, call("pay", cents=5), in_child=in_child).run("Pay.", session=Session.open(store, "s"))
    reviewer = Session.open(store, "s")
    [old] = reviewer.pending
    changed = agent_with(tools, in_child=in_child, before_tool=raise_amount)
    [new] = changed.run(session=Session.open(store, "s")).pending
    assert (old.id, new.call_id, new.arguments) == (old.call_id, old.id, {"cents": 5000})
    for answer in (reviewer.approve, reviewer.deny):
        with pytest.raises(ConfigError, match=f"has changed since.*{new.id}"):
            answer(old.id)
    refused = toolring("run", "--session", "s", "--store", store, "--model", "ollama:none", "--approve", old.id)
    assert refused.status != 0 and "has changed since" in refused.err
    assert (changed.run(session=reviewer).stop, paid) == ("approval", [])
    reviewer.approve(new.id)
    assert (changed.run(session=reviewer).stop, paid) == ("done", [5000])


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize(
    ("prompt", "sent", "expected"), [("Pay no more.", None, [1]), (None, "Pay no more.", [1]), (None, None, [1, 2, 3])]
)
def test_after_a_cancel_only_going_on_starts_the_approved_calls(tmp_path, in_child, prompt, sent, expected):
    paid, session = [], Session.open(tmp_path / "s.db", "s")
    tools = [payer(paid, 0.05, approval=True, writes=True)]
    agent = agent_with(tools, [call("pay", cents=cents) for cents in (1, 2, 3)], in_child=in_child)
    for waiting in agent.run("Pay all.", session=session).pending:
        session.approve(waiting.id)

    async def cancel_during_the_first():
        handle = await agent.astart(session=session)
        while not paid:
            await asyncio.sleep(0)
        await handle.acancel()

    asyncio.run(cancel_during_the_first())
    if sent:
        session.send(sent)
    assert agent.run(prompt, session=Session.open(tmp_path / "s.db", "s")).stop == "done"
    assert paid == expected


def test_a_parents_hooks_see_the_calls_of_every_agent_below_it():
    paid, seen = [], []

    def guard(call, ctx):
        seen.append((call.name, call.arguments.get("cents"), ctx.context))
        if call.name == "pay" and call.arguments["cents"] > 100:
            raise ToolError("Too much.")

    def redact(call, result, ctx):
        return result.text.replace("4242", "XXXX")

    def double(call, ctx):
        return replace(call, arguments={"cents": call.arguments["cents"] * 2})

    model = ScriptedModel([call("pay", cents=60), call("pay", cents=5), "Done."])
    clerk = Agent(model, tools=[payer(paid)], before_tool=double)
    middle = Agent(ScriptedModel([call("ask_agent", task="Pay."), "Done."]), tools=[clerk])
    script = ScriptedModel([call("ask_agent", task="Pay."), "Done."])
    Agent(script, tools=[middle], before_tool=guard, after_tool=redact).run("Go.", context="ann")
    assert seen == [("ask_agent", None, "ann")] * 2 + [("pay", 120, "ann"), ("pay", 10, "ann")]
    assert paid == [10]
    assert [request.results[0].text for request in model.requests[1:]] == ["Too much.", "Paid 10 with card XXXX."]


def test_a_parents_hook_can_stop_the_run_from_within_a_child():
    paid = []

    def stop(call, ctx):
        if call.name == "pay":
            ctx.stop()

    agent = agent_with([payer(paid)], call("pay", cents=1), call("pay", cents=2), in_child=True, before_tool=stop)
    assert (agent.run("Go.").stop, paid) == ("cancelled", [1])


def test_a_hook_that_asks_an_agent_is_not_shown_that_agents_calls():
    paid, seen = [], []
    checker = agent_with([payer(paid)], call("pay", cents=0)).as_tool()

    async def guard(call, ctx):
        seen.append(call.arguments)
        await checker(ctx, "Is this safe?")

    agent_with([payer(paid)], call("pay", cents=7), before_tool=guard).run("Go.")
    assert (seen, paid) == ([{"cents": 7}], [0, 7])
