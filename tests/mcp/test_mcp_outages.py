"""What a run does when a login ends half way, or a server is down."""

import asyncio

import pytest
from agui_client import answers, body, in_loop, post
from mcp_oauth_server import system_browser as system_browser
from mcp_oauth_server import tracker as tracker
from scripted import Call, Reply

from toolring import LoginRequired, MCPServer, Session, ToolResult
from toolring.handle import error_of

CLOSE = Reply(calls=[Call("close_issue", {"number": 7})])
slow = pytest.mark.slow


@pytest.fixture
def tokens(tracker):
    return {"ann": tracker.authority.token_for("ann")}


@pytest.fixture
def server(tracker, tokens):
    with MCPServer(tracker.url, name="tracker", auth=lambda ctx: tokens[ctx.context], approval=True) as made:
        yield made


def results_in(session):
    return [entry for entry in session.entries if isinstance(entry, ToolResult)]


@pytest.mark.parametrize("door", ["agent", pytest.param("child", marks=slow), pytest.param("restart", marks=slow)])
def test_an_approved_call_waits_for_the_login_and_then_runs_once(tracker, tokens, server, serve, tmp_path, door):
    agent = serve([CLOSE, Reply("Closed.")]).agent(tools=[server])
    if door == "child":
        parent = serve([Reply(calls=[Call("clerk", {"task": "Close 7."})]), Reply("Done.")])
        agent = parent.agent(tools=[agent.as_tool("clerk", "Handles issues.")])
    session = Session.open(tmp_path / "s.db", "s")
    [asked] = agent.run("Close 7.", session=session, context="ann").pending
    tracker.authority.revoke("ann")
    session.approve(asked.id)
    if door == "restart":
        server.close()
    for _ in range(2):
        with pytest.raises(LoginRequired, match="rejected the token"):
            agent.run(session=(session := Session.open(tmp_path / "s.db", "s")), context="ann")
    assert (results_in(session), tracker.closed) == ([], [])
    assert error_of(session.entries[-1]).server == "tracker"  # As the submitter of a worker's run gets it.
    assert session.fork("copy").undo().effects == []
    tokens["ann"] = tracker.authority.token_for("ann")
    assert agent.run(session=session, context="ann").stop == "done"
    assert tracker.closed == [("ann", 7)] and len(session.decisions) == 1


@in_loop
async def test_a_browser_that_sends_its_approval_again_goes_on_after_the_login(tracker, tokens, server, serve):
    agent, session = serve([CLOSE, Reply("Closed.")]).agent(tools=[server]), Session()
    client = await post(agent, session, body("Close 7."), context="ann")
    request = body(messages=list(client.messages.values()), resume=answers(client.interrupts))
    tracker.authority.revoke("ann")
    for _ in range(2):
        assert (await post(agent, session, request, context="ann")).last["code"] == "login_required"
    tokens["ann"] = tracker.authority.token_for("ann")
    for _ in range(2):
        assert (await post(agent, session, request, context="ann")).said[-1] == ("assistant", "Closed.")
    assert tracker.closed == [("ann", 7)]


@slow
def test_a_call_beside_a_refused_one_ends_and_is_not_repeated(tracker, tokens, server, serve):
    ran = []

    async def look() -> str:
        """Look around."""
        await asyncio.sleep(0.2)
        ran.append(1)
        return "Seen."

    model = serve([Reply(calls=[Call("my_issues", {}), Call("look", {})]), Reply("Done.")])
    agent, session = model.agent(tools=[server, look]), Session()
    with pytest.raises(LoginRequired):
        agent.replace(before_tool=lambda *_: tracker.authority.revoke("ann")).run("Go.", session=session, context="ann")
    tokens["ann"] = tracker.authority.token_for("ann")
    agent.run(session=session, context="ann")
    assert [result.text for result in results_in(session)] == ["Seen.", "Issue 7 is open for ann."] and ran == [1]


@slow
def test_a_call_that_needs_a_further_scope_leads_to_the_browser(tracker, system_browser, serve):
    tracker.strict = True
    with MCPServer(tracker.url, auth="oauth") as server:
        assert serve([CLOSE, Reply("Closed.")]).agent(tools=[server]).run("Close 7.").stop == "done"
    assert (system_browser.opened, tracker.closed) == (2, [("ann", 7)])


@slow
def test_a_new_prompt_is_not_held_up_by_a_call_that_stays_refused(tracker, server, serve):
    tracker.strict = True
    agent, session = serve([CLOSE, Reply("Then no.")]).agent(tools=[server]), Session()
    with pytest.raises(LoginRequired, match="lacks a permission"):
        agent.run("Close 7.", session=session, context="ann", approver=lambda call: True)
    assert agent.run("Never mind.", session=session, context="ann").text == "Then no."
    assert [result.is_error for result in results_in(session)] == [True] and not tracker.closed


def test_the_model_and_the_result_are_told_of_a_server_that_is_down(tracker, server, serve):
    tracker.fault = 503
    model = serve([Reply("I cannot see them.")])
    result = model.agent(tools=[server]).run("My issues?", context="ann")
    assert result.failed_servers == {"tracker": "it answered HTTP 503 Service Unavailable"}
    assert "The MCP server tracker could not be reached just now (it answered HTTP 503" in str(model.requests[0].body)


@slow
@pytest.mark.parametrize("how", ["gone", "gateway"])
def test_a_server_that_goes_down_later_is_reported_through_a_child_too(tracker, server, serve, how):
    child = serve([Reply(calls=[Call("my_issues", {})]), Reply("It is down.")]).agent(tools=[server])
    child.list_tools(context="ann")
    tracker.stop() if how == "gone" else setattr(tracker, "fault", 503)
    parent = serve([Reply(calls=[Call("clerk", {"task": "List."})]), Reply("Down.")])
    result = parent.agent(tools=[child.as_tool("clerk", "Handles issues.")]).run("My issues?", context="ann")
    assert list(result.failed_servers) == ["tracker"]
