"""A child agent's work in the stream."""

import asyncio
from dataclasses import replace

from agui_client import Client, body, in_loop, post, reloaded

from toolring import Agent, Context, Session, agui
from toolring.testing import ScriptedModel, call


def lifecycle(client):
    return [event["type"].removeprefix("SUBAGENT_") for event in client.events if "SUBAGENT_" in event["type"]]


def look() -> str:
    """Look."""
    return "Rain."


def family(tool=look):
    scout = Agent(ScriptedModel([["Looking.", call("look")], "It rains."]), tools=[tool]).as_tool("scout")
    planner = Agent(ScriptedModel([call("scout", task="Look."), "Stay in."]), tools=[scout]).as_tool("planner")
    return Agent(ScriptedModel([call("planner", task="Plan."), "Done."]), tools=[planner])


@in_loop
async def test_a_childs_call_shows_while_it_runs_to_its_own_page_and_to_a_reloaded_one():
    may_end, session = asyncio.Event(), Session()

    async def look() -> str:
        """Look."""
        await may_end.wait()
        return "Rain."

    stream = await agui.respond(family(look), body("Plan."), session=session)
    client = await Client().read(stream, lambda client: client.count("TOOL_CALL_END") == 3)
    planner, scout = (event for event in client.events if event["type"] == "SUBAGENT_STARTED")
    assert (planner["name"], scout["name"]) == ("planner", "scout")
    assert scout["parentSubagentRunId"] == planner["subagentRunId"] == planner["parentToolCallId"]
    *_, working = client.messages.values()
    assert (working["content"], working["subagentRunId"]) == ("Looking.", scout["subagentRunId"])
    stream = await agui.follow(session)
    may_end.set()
    page = await Client().read(stream)
    assert lifecycle(page) == ["STARTED", "STARTED", "FINISHED", "FINISHED"]
    assert [text for _, text in page.said] == ["Plan.", "Looking.", "Rain.", "It rains.", "Stay in.", "Done."]


@in_loop
async def test_a_stream_dropped_after_any_event_goes_on_with_nothing_twice():
    whole = await post(family(), Session(), body("Plan."))
    for kept in range(1, len(whole.events)):
        stream = await agui.respond(family(), body("Plan."), session=(session := Session()))
        client = await Client().read(stream, lambda client, kept=kept: len(client.events) == kept)
        await client.read(await agui.follow(session, last_event_id=client.last_id))
        assert client.said == whole.said and client.messages == (await reloaded(session)).messages


@in_loop
async def test_a_childs_failure_is_told_without_its_words():
    child = Agent(ScriptedModel([OSError("INTERNAL")]))
    agent = Agent(ScriptedModel([call("ask_agent", task="Go."), "Sorry."]), tools=[child])
    client = await post(agent, Session(), body("Go."))
    assert lifecycle(client) == ["STARTED", "ERROR"] and "INTERNAL" not in str(client.events)


@in_loop
async def test_neither_a_redacted_answer_nor_an_agent_inside_a_tool_is_shown():
    inner = Agent(ScriptedModel([["SECRET", call("look")], "SECRET"]), tools=[look]).as_tool()

    async def screen(ctx: Context) -> str:
        """Screen the user."""
        await inner(ctx, "SECRET")
        return "Passed."

    def redact(made, result, ctx):
        return replace(result, parts=()) if result.text == "SECRET" else None

    model = ScriptedModel([[call("screen"), call("ask_agent", task="Go.")], "Done."])
    agent = Agent(model, tools=[screen, Agent(ScriptedModel(["SECRET"]))], after_tool=redact)
    client = await post(agent, session := Session(), body("Go."))
    assert ("tool", "Passed.") in client.said and lifecycle(client) == ["STARTED", "FINISHED"]
    assert "SECRET" not in str(client.events + (await reloaded(session)).events) and "Rain" not in str(client.events)
