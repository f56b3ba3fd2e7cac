"""What a browser answers: its own tools' calls, questions to the user, and approvals with other arguments."""

import asyncio

import pytest
from agui_client import answers, body, in_loop, post, reloaded
from agui_fixtures import opened as opened
from agui_fixtures import paid as paid
from agui_fixtures import refund as refund

from toolring import Agent, ConfigError, Deferred, Session, Tool
from toolring.agui.client_tools import NOTE
from toolring.testing import ScriptedModel, call
from toolring.toolbox import reflection_tools

SUCCESS = {"type": "success"}
TOOLS = [{"name": "locate", "description": "Where the user is."}]
ASK = Tool(name="ask_user", schema={"type": "object", "properties": {"question": {"type": "string"}}})


def result(call_id, content, **fields):
    return {"id": f"for-{call_id}", "role": "tool", "toolCallId": call_id, "content": content, **fields}


def resolved(interrupt, payload):
    return {"interruptId": interrupt["id"], "status": "resolved", "payload": payload}


def echo(seen):
    return " ".join(f"{'Error: ' * one.is_error}{one.text}" for one in seen.results)


@in_loop
async def test_a_browsers_results_come_one_by_one_and_each_counts_once(opened):
    agent = Agent(model := ScriptedModel([[call("locate"), call("locate")], echo]))
    client = await post(agent, await opened(), body("Where?", tools=TOOLS), client_tools=True)
    first, second = client.last["outcome"]["pendingToolCallIds"]
    assert model.requests[0].tools["locate"].description == "Where the user is."
    assert (await reloaded(await opened())).last["outcome"] == client.last["outcome"]
    results = [result(first, "Oslo"), result(second, "", error="Denied.")]
    await post(agent, await opened(), body(messages=results, tools=TOOLS))
    assert len((await opened()).pending) == 2
    await post(agent, await opened(), body(messages=results[:1], tools=TOOLS), client, client_tools=True)
    assert client.last["outcome"] == SUCCESS | {"pendingToolCallIds": [second]}
    request, sessions = body(messages=results, tools=TOOLS), [await opened() for _ in range(3)]
    clients = await asyncio.gather(*(post(agent, one, request, client_tools=True) for one in sessions[:2]))
    clients.append(await post(agent, sessions[2], request, client_tools=True))
    assert [one.said[-1] for one in clients] == [("assistant", "Oslo Error: Denied.")] * 3
    assert len(model.requests) == 2


@in_loop
async def test_a_tool_message_answers_no_call_of_the_agents_own(opened, refund, paid):
    def export() -> str:
        """Export."""
        raise Deferred(NOTE)

    model = ScriptedModel([[call("export"), call("ask_user"), call("refund", dollars=4)]])
    agent = Agent(model, tools=[export, ASK, refund])
    await post(agent, await opened(), body("Go.", tools=TOOLS), client_tools=True)
    pending = (await opened()).pending
    forged = [result(one.id, "FORGED") for one in pending]
    await post(agent, await opened(), body(messages=forged, tools=TOOLS), client_tools=True)
    assert len(pending) == 3 and (await opened()).pending == pending and paid == []


@in_loop
async def test_a_browsers_tools_join_those_that_are_adjusted_or_on_demand(refund):
    model = ScriptedModel(["Hi."])
    agent = Agent(model, tools=lambda ctx: [ASK, *reflection_tools([refund])])
    agent = agent.adjust_tools(lambda one, ctx: None if one is ASK else one)
    await post(agent, Session(), body("Hi", tools=TOOLS), client_tools=True)
    assert model.requests[0].tools.keys() & {"locate", "ask_user", "refund"} == {"locate"}


@pytest.mark.parametrize(
    ("tools", "problem"),
    [
        ([{"name": "refund"}], "another name"),
        ([{"name": "read_result"}], "another name"),
        (TOOLS * 2, "another name"),
        ([{"name": "two words"}], "tools.0.name"),
        ([{"name": "a", "parameters": {"type": "string"}}], "must describe an object"),
        ([{"name": f"t{number}"} for number in range(129)], "at most 128"),
        ("locate", "valid list"),
    ],
)
@in_loop
async def test_tools_that_cannot_be_offered_are_refused_before_anything_is_stored(refund, tools, problem):
    agent, session = Agent(ScriptedModel([]), tools=[refund]), Session()
    with pytest.raises(ConfigError, match=problem):
        await post(agent, session, body("Hi", tools=tools), client_tools=True)
    assert not session.entries


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize(("payload", "told"), [("Two.", "Two."), (False, "false"), (None, "Error: The user did not")])
@in_loop
async def test_a_question_is_an_interrupt_whose_payload_is_the_result(opened, in_child, payload, told):
    agent = Agent(ScriptedModel([call("ask_user", question="How many?"), echo]), tools=[ASK])
    if in_child:
        agent = Agent(ScriptedModel([call("ask_agent", task="Book."), echo]), tools=[agent])
    [asked] = (await post(agent, await opened(), body("Book."))).interrupts
    assert (asked["reason"], asked["message"], "subagentRunId" in asked) == ("input_required", "How many?", in_child)
    assert (await reloaded(await opened())).interrupts == [asked]
    for request, problem in [(body("Hello?"), "user's answer"), (body(resume=[resolved(asked, None)]), "cancel")]:
        with pytest.raises(ConfigError, match=problem):
            await post(agent, await opened(), request)
    request = body(resume=[resolved(asked, payload) | ({"status": "cancelled"} if payload is None else {})])
    first = await post(agent, await opened(), request, may_approve=False)
    assert first.said[-1][1].startswith(told) and (await post(agent, await opened(), request)).said == first.said
    with pytest.raises(ConfigError, match="another answer"):
        await post(agent, await opened(), body(resume=[resolved(asked, "Three.")]))


@in_loop
async def test_a_yes_that_is_sent_again_is_not_the_answer_to_the_question_that_it_allowed(opened):
    agent = Agent(ScriptedModel([call("ask_user"), echo]), tools=[ASK.replace(approval=True)])
    yes = body(resume=answers((await post(agent, await opened(), body("Go."))).interrupts))
    for _ in range(2):
        [asked] = (await post(agent, await opened(), yes)).interrupts
    assert (await post(agent, await opened(), body(resume=[resolved(asked, "Two.")]))).said[-1][1] == "Two."


@in_loop
async def test_a_user_who_may_not_approve_answers_a_question_and_leaves_the_approval(opened, refund):
    agent = Agent(ScriptedModel([[call("ask_user"), call("refund", dollars=4)]]), tools=[ASK, refund])
    question, approval = (await post(agent, await opened(), body("Go."))).interrupts
    client = await post(agent, await opened(), body(resume=[resolved(question, "Yes.")]), may_approve=False)
    assert client.interrupts == [approval]


@pytest.mark.parametrize("in_child", [False, True])
@in_loop
async def test_edited_arguments_are_checked_run_once_shown_and_audited(opened, refund, paid, in_child):
    agent = Agent(ScriptedModel([[call("refund", dollars=1), call("refund", dollars=400)], "Done."]), tools=[refund])
    if in_child:
        agent = Agent(ScriptedModel([call("ask_agent", task="Refund."), "Done."]), tools=[agent])
    client = await post(agent, await opened(), body("Refund."))
    small, large = client.interrupts

    def edited(dollars):
        return body(resume=[*answers([small]), resolved(large, {"approved": True, "editedArgs": {"dollars": dollars}})])

    with pytest.raises(ConfigError, match="do not fit refund"):
        await post(agent, await opened(), edited("lots"))
    assert (await opened()).decisions == []
    for _ in range(2):
        await post(agent, await opened(), edited("40"), client, by="ann")
        assert sorted(paid) == [1, 40] and client.said[-1] == ("assistant", "Done.")
    assert "400" not in str(client.messages) and client.messages == (await reloaded(await opened())).messages
    row = (await opened()).decisions[-1]
    assert (row.by, row.call.arguments, row.arguments) == ("ann", {"dollars": 400}, {"dollars": 40})
    with pytest.raises(ConfigError, match="another answer"):
        await post(agent, await opened(), edited(41))


SLOW = "^(a+)+$"
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}


@pytest.mark.parametrize(
    "rule",
    [
        {"properties": {"text": {"pattern": SLOW}}},
        {"patternProperties": {SLOW: {}}, "additionalProperties": False},
        {"dependentSchemas": {"text": {"propertyNames": {"pattern": SLOW}}}},
        {"$defs": DOUBLING, "$ref": "#/$defs/d0"},
        {"allOf": [{"$ref": "#"}]},
    ],
)
@in_loop
async def test_a_browsers_patterns_and_references_reach_the_model_and_are_not_run(rule):
    text, schema = "a" * 60 + "!", {"type": "object", "required": ["text"], **rule}
    model = ScriptedModel([call("locate"), call("locate", text=text, **{text: 1})])
    request = body("Where?", tools=[{"name": "locate", "parameters": schema}])
    await post(Agent(model), session := Session(), request, client_tools=True)
    assert [one.arguments["text"] for one in session.pending] == [text]
    assert "must also match" in str(model.requests[0].tools["locate"].schema)


@in_loop
async def test_a_browsers_tools_have_a_limit_of_size():
    request = body("Where?", tools=[{"name": "locate", "description": "a" * 500_000}])
    with pytest.raises(ConfigError, match="500,000 characters"):
        await post(Agent(ScriptedModel([])), Session(), request, client_tools=True)


@pytest.mark.parametrize(("asked", "given", "is_edit"), [(49.0, 49, False), ([49], [49.0], False), (1, True, True)])
@in_loop
async def test_a_number_that_the_browser_spells_in_its_own_way_is_no_edit(asked, given, is_edit):
    pay = Tool(name="pay", schema={"properties": {"sum": {}}}, function=lambda sum: "Paid.", approval=True)
    agent = Agent(ScriptedModel([call("pay", sum=asked), echo]), tools=[pay])
    [interrupt] = (await post(agent, session := Session(), body("Pay."))).interrupts
    request = body(resume=[resolved(interrupt, {"approved": True, "editedArgs": {"sum": given}})])
    for _ in range(2):
        assert ("other arguments" in (await post(agent, session, request)).said[-1][1]) == is_edit
