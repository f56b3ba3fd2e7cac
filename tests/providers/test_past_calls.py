"""A conversation that holds calls goes on under any agent, on any wire and behind any gateway."""

import json

import pytest
from scripted import Call, Failure, Reply
from scripted.gateways import RULES, Gateway, past_calls

from toolring import Agent, Image, ProviderError, Session
from toolring.messages import Call as Made
from toolring.testing import ScriptedModel

PICTURE = Image(b"\x89PNG\r\n\x1a\n" + bytes(30))
GATEWAY_WIRES = ["anthropic", "openai", "openai-chat"]


def look(order: str) -> list:
    """Find an order."""
    return [f"{order} is packed", PICTURE]


def clock() -> str:
    """Tell the time."""
    return "noon"


def foreign():
    """Another model has called `look`, and a tool that never was, with ids of its own kind."""
    calls = [Made("functions.look:0", "look", {"order": "A-17"}), Made("x" * 80, "no such.tool", {})]
    return Agent(ScriptedModel([["Looking.", *calls], "It is packed."]), tools=[look]).run("Where is A-17?").session


AGENTS = {"no tools": ([], None), "other tools": ([clock], None), "none": ([look], "none")}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_apis_themselves_get_the_calls_as_calls(serve, every_wire, agent):
    tools, choice = AGENTS[agent]
    model = serve([Reply("Yes.")], every_wire)
    assert model.agent(tools=tools).run("Sure?", session=foreign(), tool_choice=choice).text == "Yes."
    assert len(list(past_calls(model.requests[0]))) == 2


@pytest.mark.parametrize("wire", GATEWAY_WIRES)
@pytest.mark.parametrize("rule", RULES)
def test_every_agent_goes_on_behind_every_gateway(serve, wire, rule):
    for tools, choice in AGENTS.values():
        model, session = serve(lambda request: Reply("Yes."), wire, kind=Gateway, rule=rule), foreign()
        agent, before = model.agent(tools=tools), list(session.entries)
        assert agent.run("Sure?", session=session, tool_choice=choice).text == "Yes."
        refusals = model.refusals
        assert agent.run("Really?", session=session, tool_choice=choice).text == "Yes."
        assert model.refusals == refusals <= 1
        sent = json.dumps(model.requests[-1].body)
        assert all(text in sent for text in ("Looking.", "A-17 is packed", "There is no tool", PICTURE.base64))
        assert list(session.entries)[: len(before)] == before and session.messages[1].calls


def test_what_a_gateway_needs_is_learnt_once_and_spares_requests_with_tools(serve, every_wire):
    script = [Reply("Yes."), Reply("Yes."), Reply("Yes.")]
    model = serve(script, every_wire, kind=Gateway, rule="litellm without tools")
    agent = model.agent()
    for one in (agent, agent, agent.replace(tools=[clock])):
        one.run("Sure?", session=foreign())
    assert [len(list(past_calls(request))) for request in model.requests] == [2, 0, 0, 2]
    assert "not the user's words" in json.dumps(model.requests[1].body)


@pytest.mark.parametrize("rule", ["undeclared tools", "gemini's signatures", "mistral's ids"])
@pytest.mark.parametrize("wire", GATEWAY_WIRES)
def test_the_new_agents_own_calls_stay_calls(serve, wire, rule):
    model = serve([Reply(calls=[Call("clock")], thinking="Hm."), Reply("Noon.")], wire, kind=Gateway, rule=rule)
    assert model.agent(tools=[clock]).run("When?", session=foreign()).text == "Noon."
    assert model.refusals == 1 and [result.text for result in model.requests[-1].results] == ["noon"]


def test_signed_thinking_survives_a_turn_without_tools_and_the_way_back(serve):
    script = [Reply(calls=[Call("clock")], thinking="a"), *(Reply("Noon.", thinking=t) for t in "bcde")]
    model, session = serve(script, kind=Gateway, rule="bedrock without tools"), Session()
    agent = model.agent(tools=[clock])
    for one in (agent, agent.replace(tools=[]), agent.replace(tools=[]), agent):
        assert one.run("When?", session=session).text == "Noon."
    assert model.refusals == 1


def test_a_refusal_for_another_reason_is_reported_and_teaches_nothing(serve):
    refusal = Failure(400, message="max_tokens is too large")
    model = serve([refusal, refusal, Reply("Yes.")])
    agent = model.agent()
    with pytest.raises(ProviderError, match="max_tokens is too large"):
        agent.run("Sure?", session=foreign())
    agent.run("Sure?", session=foreign())
    assert any(past_calls(model.requests[-1]))


def test_a_summary_is_asked_for_with_no_calls(serve):
    model = serve(lambda request: Reply("Noted."), "openai-chat", kind=Gateway, rule="bedrock without tools")
    session = foreign()
    for _ in range(4):
        model.agent(tools=[look], window=4000).run("Remember this. " * 300, session=session)
    summaries = [request for request in model.requests if not request.tools]
    assert summaries and model.refusals == 0


SEARCHES = {
    "anthropic": [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "rain"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
    ],
    "openai": [{"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}],
}


@pytest.mark.parametrize(
    ("wire", "is_paused", "refusal"),
    [
        ("anthropic", False, None),
        ("anthropic", False, "Tool 'web_search' not found in provided tools"),
        ("anthropic", True, "messages.1.content.0: Input tag 'server_tool_use' does not match any expected tag"),
        ("openai", False, "Unsupported input item type: web_search_call"),
    ],
)
def test_calls_of_the_providers_own_tools_go_on_under_an_agent_that_lacks_them(serve, wire, is_paused, refusal):
    def other() -> str:
        """Do something else."""

    def script(request):
        if "web_search" in str(request.body["tools"]):
            return Reply("It rains.", blocks=SEARCHES[wire][: 2 - is_paused], stop="pause_turn" if is_paused else None)
        return Failure(400, message=refusal) if refusal and "web_search" in str(request.body) else Reply("Done.")

    model = serve(script, wire)
    searching = model.agent(tools=[other], server_tools=[{"type": "web_search", "name": "web_search"}], max_steps=1)
    session, agent = searching.run("Weather?").session, model.agent(tools=[other])
    assert agent.run(None if is_paused else "Sure?", session=session, max_steps=5).text.endswith("Done.")
    assert agent.run("And now?", session=session).text == "Done."
    assert len(model.requests) == 3 + bool(refusal) and "It rains." in str(model.requests[-1].body)
    assert ("web_search" in str(model.requests[-1].body)) == (not refusal)
