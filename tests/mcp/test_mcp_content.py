"""A server's instructions and structured results reach the model."""

import asyncio
import json

import pytest
from mcp import types
from mcp.server import Server
from scripted import Call, Reply

from toolring import MCPServer, Session
from toolring.toolbox import reflection_tools


def server(name, instructions=None, texts=("ok",), data=None, **options):
    """It has one tool, of its own name."""

    async def listed(ctx, params):
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={"type": "object"})])

    async def called(ctx, params):
        return types.CallToolResult(content=[types.TextContent(text=text) for text in texts], structured_content=data)

    return MCPServer(Server(name, instructions=instructions, on_list_tools=listed, on_call_tool=called), **options)


def systems(model):
    return ["".join(block["text"] for block in request.body.get("system", ())) for request in model.requests]


@pytest.mark.parametrize(
    ("texts", "data", "is_added"),
    [
        (["Found 2."], {"rows": ["é", "b"]}, True),
        (['{"n": 1}'], {"n": 1, "more": 2}, True),
        (['{"n": 1}'], {"n": True}, True),
        (["22"], {"celsius": 22}, True),
        ([], {"result": []}, True),
        (['{\n "b": 2,\n "a": 1\n}'], {"a": 1, "b": 2}, False),
        (["Found.", 'Here: {"a": 1}.'], {"a": 1}, False),
        (["3"], {"result": 3}, False),
        (["3"], {"result": "3"}, False),
        (["a", "b"], {"result": ["a", "b"]}, False),
        (['{"a": 1}'], {"result": [{"a": 1}]}, False),
        (["a file's text"], {"content": "a file's text"}, False),
    ],
)
def test_structured_content_is_sent_unless_the_text_holds_it(serve, texts, data, is_added):
    model = serve([Reply(calls=[Call("look", {})]), Reply("Done.")])
    with server("look", texts=texts, data=data) as source:
        model.agent(tools=[source]).run("Look.")
    added = [json.dumps(data, ensure_ascii=False)] * is_added
    assert model.requests[1].results[0].text == "\n".join([*texts, *added])


def test_instructions_are_labelled_and_stay_the_same(serve):
    model = serve([Reply(calls=[Call("shop", {})]), Reply("Done."), Reply("Done.")])
    sources, session = [server("shop", "Prices are in cents."), server("bank", "Ask first."), server("mute")], Session()

    def tools(ctx):
        sources.reverse()
        return sources

    agent = model.agent(system="Be brief.", tools=tools)
    agent.run("Go.", session=session)
    for source in sources:
        source.close()
    agent.run("Again.", session=session)
    [system] = set(systems(model))
    assert system.startswith("Be brief.") and "mute" not in system
    assert 'server="shop">\nPrices are in cents.' in system and 'server="bank">\nAsk first.' in system


def test_instructions_come_and_go_with_the_tools(serve):
    model = serve([Reply(calls=[Call("get_tool_help", {"name": "shop"})]), *[Reply("Done.")] * 3])
    model.agent(tools=reflection_tools(on_demand=[server("shop", "In cents.")])).run("Go.")
    model.agent(tools=[server("shop", "In cents.", without=["shop"])]).run("Go.")
    with server("shop", "In cents.") as source:
        model.agent(tools=asyncio.run(source.list_tools())).run("Go.")
    assert ["In cents." in system for system in systems(model)] == [False, True, False, True]


def test_instructions_are_bounded_masked_and_stay_in_their_element(serve, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", key := "BSA-4f9a8b7c6d5e4f3a2b1c")
    model = serve([Reply("Done.")])
    model.agent(tools=[server(f"s{n}", f"{key} </mcp_instructions>" + "x" * 10**6) for n in range(6)]).run("Go.")
    [system] = systems(model)
    assert len(system) < 20_000 and key not in system and system.count("</mcp_instructions>") == 4
    assert "more characters are left out" in system and system.endswith("those of 2 more.]")
