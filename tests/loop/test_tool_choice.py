"""`tool_choice` forces a call on every wire, and never for longer than it takes to make one."""

import asyncio
import json

import pytest
from cli_driver import flags_for, toolring
from scripted import EVERY_WIRE, Call, Failure, Reply
from scripted.oracles import as_the_sdk_types_it

from toolring import Agent, ConfigError, ProviderError, Session, tool
from toolring.providers.openai.server import OpenAIServer
from toolring.providers.transport.probes import Served
from toolring.testing import ScriptedModel, call
from toolring.toolbox import reflection_tools

HOSTED = [wire for wire in EVERY_WIRE if wire != "ollama"]
TICKET = Reply(calls=[Call("ticket", {"title": "Jam"})])


@pytest.fixture
def made():
    return []


@pytest.fixture
def tools(made):
    def ticket(title: str):
        made.append(title)
        return "Created."

    def close(title: str):
        made.append("closed")
        return "Closed."

    return [ticket, close]


def obedient(request):
    return Reply("Done.") if request.choice in ("auto", "none") else TICKET


def choices(model):
    return [request.choice for request in model.requests]


@pytest.mark.parametrize("wire", HOSTED)
@pytest.mark.parametrize(
    ("choice", "sent"),
    [("required", ["required", "auto"]), ("ticket", ["ticket", "auto"]), ("none", ["none"]), ("auto", ["auto"])],
)
def test_each_wire_spells_the_choice_as_its_sdk_does(serve, tools, made, wire, choice, sent):
    model = serve(obedient, wire)
    result = model.agent(tools=tools).run("It jams.", tool_choice=choice)
    assert (result.text, choices(model), len(made)) == ("Done.", sent, len(sent) - 1)
    body, member = model.requests[0].body, "generation_config" if wire == "gemini" else "tool_choice"
    assert as_the_sdk_types_it(wire, body)[member] == body[member]


def test_every_way_to_run_takes_it(tools):
    async def last_of(events):
        return [event async for event in events][-1]

    async def started(agent, **options):
        return await (await agent.astart("Go.", **options)).aresult()

    for way in (
        lambda agent, **options: asyncio.run(agent.arun("Go.", **options)),
        lambda agent, **options: list(agent.stream("Go.", **options))[-1],
        lambda agent, **options: asyncio.run(last_of(agent.astream("Go.", **options))),
        lambda agent, **options: agent.start("Go.", **options).result(),
        lambda agent, **options: asyncio.run(started(agent, **options)),
    ):
        model = ScriptedModel([call("ticket", title="Jam"), "Done."])
        assert way(Agent(model, tools=tools), tool_choice="ticket").text == "Done."
        assert [seen.tool_choice for seen in model.requests] == ["ticket", None]


NAMED = {"type": "function", "function": {"name": "ticket"}}
ANY = {"functionCallingConfig": {"mode": "ANY"}}


@pytest.mark.parametrize(
    ("wire", "settings"),
    [
        ("anthropic", {"tool_choice": {"type": "any"}}),
        ("anthropic", {"extra_body": {"tool_choice": {"type": "tool", "name": "ticket"}}}),
        ("openai", {"tool_choice": "required"}),
        ("openai", {"tool_choice": {"type": "function", "name": "ticket"}}),
        ("openai-chat", {"tool_choice": NAMED}),
        ("openai-chat", {"extra_body": {"tool_choice": "required"}}),
        ("openai-chat", {"function_call": {"name": "ticket"}}),
        ("gemini", {"tool_choice": "any"}),
        ("gemini", {"generation_config": {"tool_choice": {"allowed_tools": {"mode": "any", "tools": ["ticket"]}}}}),
        ("gemini", {"extra_body": {"generation_config": {"tool_choice": "any"}}}),
        ("gemini", {"toolConfig": ANY}),
        ("gemini", {"extra_body": {"tool_config": {"function_calling_config": {"mode": "ANY"}}}}),
        ("ollama", {"tool_choice": "required"}),
        ("ollama", {"extra_body": {"tool_choice": NAMED}}),
    ],
)
def test_a_forcing_setting_holds_until_each_turns_first_call(serve, tools, made, wire, settings):
    def is_forced(request):
        return any(word in json.dumps(request.body) for word in ("tool_choice", '"function_call": ', "ANY"))

    model = serve(lambda request: TICKET if is_forced(request) else Reply("Done."), wire)
    agent = model.agent(tools=tools, **settings)
    assert agent.run("Again.", session=agent.run("It jams.").session).text == "Done."
    assert (list(map(is_forced, model.requests)), len(made)) == ([True, False, True, False], 2)


ALLOWED = {"type": "allowed_tools", "tools": [{"type": "function", "name": "ticket"}]}
ONE_AT_A_TIME = {"disable_parallel_tool_use": True}


@pytest.mark.parametrize(
    ("wire", "given", "later"),
    [
        ("anthropic", {"type": "any", **ONE_AT_A_TIME}, {"type": "auto", **ONE_AT_A_TIME}),
        ("anthropic", {"type": "auto", **ONE_AT_A_TIME}, {"type": "auto", **ONE_AT_A_TIME}),
        ("openai", ALLOWED | {"mode": "required"}, ALLOWED | {"mode": "auto"}),
    ],
)
def test_what_a_setting_says_besides_stays(serve, tools, wire, given, later):
    model = serve([TICKET, Reply("Done.")], wire)
    model.agent(tools=tools, tool_choice=given).run("It jams.")
    assert [request.body["tool_choice"] for request in model.requests] == [given, later]


def test_the_runs_choice_overrides_a_setting(serve, tools):
    model = serve(obedient, "openai")
    model.agent(tools=tools, extra_body={"tool_choice": "required"}).run("Hello.", tool_choice="none")
    assert choices(model) == ["none"]


def test_a_setting_on_the_command_line(serve, monkeypatch):
    model = serve([Reply(calls=[Call("calculate", {"expression": "1+1"})]), Reply("2")])
    toolring("run", *flags_for(model, monkeypatch), "--set", 'tool_choice={"type": "any"}', "Add.")
    assert choices(model) == ["required", "auto"]


@pytest.mark.parametrize("as_setting", [False, True])
def test_a_resume_after_an_approval_is_not_forced(serve, tools, made, tmp_path, as_setting):
    model, forcing = serve(obedient, "openai"), {"tool_choice": "required"}
    settings, options = (forcing, {}) if as_setting else ({}, forcing)

    def run(prompt):
        agent = model.agent(tools=[tool(tools[0], approval=True)], **settings)
        return agent.run(prompt, session=Session.open(tmp_path / "s.db", "s"), **options)

    (waiting,) = run("It jams.").pending
    Session.open(tmp_path / "s.db", "s").approve(waiting.id)
    assert (run(None).text, choices(model), made) == ("Done.", ["required", "auto"], ["Jam"])


def test_it_outlasts_a_failure_before_the_call_but_not_the_turn(serve, tools, tmp_path):
    model = serve([Failure(403), TICKET, Reply("Done."), Reply("Hello.")])
    agent = model.agent(tools=tools)
    with pytest.raises(ProviderError):
        agent.run("It jams.", session=Session.open(tmp_path / "s.db", "s"), tool_choice="ticket")
    agent.run("Hello.", session=agent.run(session=Session.open(tmp_path / "s.db", "s")).session)
    assert choices(model) == ["ticket", "ticket", "auto", "auto"]


@pytest.mark.parametrize("settings", [{"tool_choice": "required"}, {}])
def test_a_summary_is_never_forced(serve, tools, settings):
    model = serve(lambda request: obedient(request) if request.tools else Reply("Notes."), "openai-chat")
    agent, session = model.agent(tools=tools, window=3000, **settings), Session()
    for _ in range(8):
        agent.run("It jams. " * 200, session=session, tool_choice=None if settings else "required")
    summaries = [request.body for request in model.requests if not request.tools]
    assert summaries and not any("tool_choice" in body for body in summaries)


def test_a_child_is_not_forced_by_its_parent(tools):
    inner = ScriptedModel(["Nothing to do."])
    parent = Agent(ScriptedModel([call("ask_agent", task="Look."), "Done."]), tools=[Agent(inner, tools=tools)])
    assert (parent.run("Go.", tool_choice="required").text, inner.requests[0].tool_choice) == ("Done.", None)


def test_a_model_that_ignores_the_choice_is_asked_again(tools, made):
    model = ScriptedModel(["No need.", call("close", title="Jam"), call("ticket", title="Jam"), "Done."])
    assert (Agent(model, tools=tools).run("Go.", tool_choice="ticket").text, made) == ("Done.", ["Jam"])
    assert "Call ticket before you answer." in model.requests[2].results[0].text
    assert Agent(ScriptedModel(["No."] * 4), tools=tools).run("Go.", tool_choice="required").stop == "stuck"


def test_no_call_runs_under_none(tools, made):
    model = ScriptedModel([call("ticket", title="Jam"), "Done."])
    assert (Agent(model, tools=tools).run("Go.", tool_choice="none").text, made) == ("Done.", [])
    assert [seen.tool_choice for seen in model.requests] == ["none", "none"]


def test_ollama_is_offered_only_what_it_may_call(serve, tools):
    model = serve([TICKET, Reply("Done."), Reply("Hello.")], "ollama")
    agent = model.agent(tools=tools)
    agent.run("Hello.", session=agent.run("It jams.", tool_choice="ticket").session, tool_choice="none")
    assert [list(request.tools) for request in model.requests] == [["ticket"], ["ticket", "close", "read_result"], []]
    assert model.requests[0].prompt == "It jams.\nCall ticket before you answer."


@pytest.mark.parametrize("wire", ["openai-chat", "openai"])
def test_llama_cpp_is_offered_the_named_tool_alone(serve, tools, monkeypatch, wire):
    async def probe(server):
        server.adapt_to(Served.read({"default_generation_settings": {}}, None))

    monkeypatch.setattr(OpenAIServer, "probe", probe)
    model = serve(obedient, wire)
    model.agent(tools=tools, **({"guided": False} if wire == "openai-chat" else {})).run("Go.", tool_choice="ticket")
    assert [(request.choice, len(request.tools)) for request in model.requests] == [("required", 1), ("auto", 3)]


@pytest.mark.parametrize("wire", ["openai-chat", "ollama"])
@pytest.mark.parametrize("as_setting", [False, True])
def test_a_guided_model_is_held_by_its_grammar(serve, tools, made, wire, as_setting):
    calling = {"plan": "File it.", "calls": [{"name": "ticket", "arguments": {"title": "Jam"}}]}
    answering = Reply(json.dumps({"plan": "Say so.", "answer": "Done."}))
    model = serve([Reply(json.dumps(calling)), answering, answering], wire)
    agent = model.agent(tools=tools, guided=True, **({"tool_choice": NAMED} if as_setting else {}))
    agent.run("It jams.", tool_choice=None if as_setting else "ticket")
    agent.run("Hello.", tool_choice="none")
    schemas = [json.dumps(request.body.get("format") or request.body["response_format"]) for request in model.requests]
    allowed = [[word for word in ("ticket", "close", "answer") if f'"{word}"' in schema] for schema in schemas]
    assert (allowed, made) == ([["ticket"], ["ticket", "close", "answer"], ["answer"]], ["Jam"])


def test_a_tool_with_an_alias_or_on_demand_goes_by_its_own_name(serve, tools, made):
    model = serve(lambda r: Reply("Done.") if r.results else Reply(calls=[Call(r.choice, {"title": "Jam"})]))
    agent = model.agent(tools=reflection_tools([tool(tools[0], name="desk.ticket")]))
    agent.run("It jams.", tool_choice="desk.ticket")
    assert (choices(model), made) == (["desk_ticket", "auto"], ["Jam"])


@pytest.mark.parametrize("name", ["claude-sonnet-5-6", "claude-opus-5-5", "claude-fable-5-2"])
def test_a_model_that_refuses_is_not_asked(serve, tools, name):
    model, session = serve(obedient, model=name), Session()
    with pytest.raises(ConfigError, match=f"{name} cannot be forced"):
        model.agent(tools=tools).run("It jams.", session=session, tool_choice="required")
    with pytest.raises(ConfigError, match=f"{name} cannot be forced"):
        model.agent(tools=tools, tool_choice={"type": "any"}).run("It jams.", session=session)
    assert (model.requests, list(session.messages)) == ([], [])
    assert model.agent(tools=tools).run("Hello.", tool_choice="none").text == "Done."


@pytest.mark.parametrize(
    ("choice", "offered", "said"),
    [("tiket", 2, "The tools are: ticket, close"), ("required", 0, "The tools are: none"), (NAMED, 2, "a tool's name")],
)
def test_a_choice_that_cannot_be_met_is_refused(serve, tools, choice, offered, said):
    model = serve([])
    with pytest.raises(ConfigError, match=said):
        model.agent(tools=tools[:offered]).run("It jams.", tool_choice=choice)
    assert model.requests == []
