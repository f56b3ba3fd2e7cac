"""Calls that wait for a result, and answers to interrupts that meet other decisions."""

import asyncio

import pytest
from agui_client import answers, body, in_loop, post, reloaded
from agui_fixtures import opened as opened
from agui_fixtures import paid as paid
from agui_fixtures import refund as refund

from toolring import Agent, ConfigError, Deferred, agui
from toolring.testing import ScriptedModel, call

SUCCESS = {"type": "success"}


def export() -> str:
    """Export the report."""
    raise Deferred("Started.")


async def answer(session, value):
    await session.aanswer(session.pending[0].id, value)


@pytest.mark.parametrize("in_child", [False, True])
@in_loop
async def test_a_run_that_waits_for_a_result_is_complete_and_goes_on_with_it(opened, in_child):
    agent, request = Agent(ScriptedModel([call("export"), "412 rows"]), tools=[export]), body("Export.")
    if in_child:
        agent = Agent(ScriptedModel([call("ask_agent", task="Export."), "412 rows"]), tools=[agent])
    client = await post(agent, await opened(), request)
    assert client.last["outcome"] == (await reloaded(await opened())).last["outcome"] == SUCCESS
    await answer(await opened(), "412 rows")
    assert (await reloaded(await opened())).last["code"] == "unfinished"
    await post(agent, await opened(), body(), client)
    assert client.said == [("user", "Export."), *[("tool", "412 rows")] * (1 + in_child), ("assistant", "412 rows")]
    assert (await post(agent, await opened(), request)).last["outcome"] == SUCCESS


@in_loop
async def test_new_messages_pass_a_waiting_call_and_its_late_result_shows(opened):
    agent = Agent(ScriptedModel([call("export"), "Soon.", "Still not.", "It is there."]), tools=[export])
    client = await post(agent, await opened(), body("Export."))
    for text in ("Is it there?", "And now?"):
        await post(agent, await opened(), body(text), client)
        assert client.last["outcome"] == SUCCESS and "tool" not in dict(client.said)
    [late] = (session := await opened()).pending
    await answer(session, "412 rows")
    await agent.arun(session=session)
    await client.read(await agui.follow(await opened(), last_event_id=client.last_id))
    assert client.said[-2:] == [("tool", "412 rows"), ("assistant", "It is there.")]
    assert [event["toolCallId"] for event in client.events if event["type"] == "TOOL_CALL_RESULT"] == [late.id]
    assert (await reloaded(await opened())).messages == client.messages and client.last["outcome"] == SUCCESS


@in_loop
async def test_a_childs_late_result_that_its_hook_has_not_seen_is_not_shown(opened):
    child = Agent(ScriptedModel([call("export")]), tools=[export], after_tool=lambda *_: None)
    agent = Agent(ScriptedModel([call("ask_agent", task="Export."), "Soon.", "It is there."]), tools=[child])
    client = await post(agent, await opened(), body("Export."))
    await post(agent, await opened(), body("Is it there?"), client)
    await answer(await opened(), "412 rows")
    await post(agent, await opened(), body(), client)
    assert client.said[-1] == ("assistant", "It is there.") and "412" not in str(client.events)


@in_loop
async def test_only_approvals_are_interrupts_and_they_have_their_pending_calls_ids(opened, refund, paid):
    agent = Agent(ScriptedModel([[call("export"), call("refund", dollars=4)]]), tools=[export, refund])
    client = await post(agent, await opened(), body("Both."))
    deferred, asked = (await opened()).pending
    assert [interrupt["id"] for interrupt in client.interrupts] == [asked.id]
    with pytest.raises(ConfigError, match="No interrupt"):
        await post(agent, await opened(), body(resume=answers([{"id": deferred.id}])))
    await post(agent, await opened(), body(resume=answers(client.interrupts)), client)
    assert (paid, client.last["outcome"], (await opened()).pending) == ([4], SUCCESS, [deferred])


@in_loop
async def test_of_a_yes_and_a_no_at_once_only_one_is_stored(opened, refund, paid):
    agent = Agent(ScriptedModel([call("refund", dollars=4), "Done."]), tools=[refund])
    asked, sessions = (await post(agent, await opened(), body("Refund."))).interrupts, [await opened() for _ in "ab"]
    posts = [
        post(agent, one, body(resume=answers(asked, yes))) for one, yes in zip(sessions, (True, False), strict=True)
    ]
    yes, no = await asyncio.gather(*posts, return_exceptions=True)
    [row] = (await opened()).decisions
    assert isinstance(no if row.approved else yes, Exception) and paid == [4] * row.approved


@pytest.mark.parametrize("staff_approve", [False, True])
@in_loop
async def test_a_decision_that_staff_make_while_a_request_is_checked_stands(opened, refund, paid, staff_approve):
    agent = Agent(ScriptedModel([call("refund", dollars=400), "Done."]), tools=[refund])
    request = body(resume=answers((await post(agent, await opened(), body("Refund."))).interrupts))
    session, staff = await opened(), await opened()

    async def overtaken(id, **options):
        del session.aapprove
        await (staff.aapprove(id, arguments={"dollars": 40}) if staff_approve else staff.adeny(id))
        await session.aapprove(id, **options)

    session.aapprove = overtaken
    if not staff_approve:
        with pytest.raises(ConfigError, match="another answer"):
            await post(agent, session, request)
        request = body()
    await post(agent, session, request)
    assert paid == [40] * staff_approve
