"""An export comes back through `load`, and Markdown leaves no turn out."""

import json

import pytest
from cli_driver import flags_for, stored, toolring
from scripted import Call, Reply
from web_driver import serving

from toolring import Agent, ConfigError, Image, Session, check, tool
from toolring._util.home import default_store
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

WRITE = Call("write_file", {"path": "a.md", "content": "one\u2028é\n"}, id="w1")
MAIL = Call("mail", {"to": "ann"}, id="m1")
SAVED = {
    "text": lambda text: text,
    "windows": lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n\r\n"),
    "utf-8 bytes": lambda text: text.encode("utf-8-sig"),
    "utf-16 bytes": lambda text: text.encode("utf-16"),
    "a JSON string": json.dumps,
}


@pytest.fixture
def sent():
    return []


@pytest.fixture
def tools(sent):
    @tool(approval=True)
    def mail(to: str) -> str:
        """Send a mail."""
        sent.append(to)
        return "Sent."

    return [mail, *file_tools()]


@pytest.fixture
def waiting(serve, wire, tools):
    """It has a picture, a file, an undone turn and a call that waits."""
    script = [Reply(calls=[WRITE], thinking="Hm."), Reply("Written."), Reply("Oops."), Reply(calls=[MAIL])]
    agent = serve(script, wire).agent(tools=tools, system="Be brief.")
    session = agent.run(["Write.", Image(b"\x89PNG picture")]).session
    agent.run("A mistake.", session=session)
    session.undo()
    return agent.run("Mail.", session=session).session


def state(session):
    return session.messages, session.pending, session.files


def test_a_journal_comes_back_whole_however_it_was_saved(waiting, tmp_path):
    assert waiting.pending and waiting.files
    for name, save in SAVED.items():
        Session.open(tmp_path / "s.db", name).load(save(waiting.export("journal")))
        copy = Session.open(tmp_path / "s.db", name)
        assert (state(copy), copy.bill().requests) == (state(waiting), [])
    assert state(Session().load(copy.export("journal"))) == state(waiting)
    assert [copy.undo().prompt, copy.undo().restored, copy.files] == ["Mail.", ["a.md"], {}]


@pytest.mark.parametrize("format", ["anthropic", "openai-chat"])
def test_a_body_comes_back_and_its_waiting_call_never_runs(waiting, format, tools, sent):
    body = waiting.export(format)
    copies = [Session().load(one) for one in (body, *(save(json.dumps(body, indent=1)) for save in SAVED.values()))]
    for copy in copies:
        assert copy.export("markdown") == waiting.export("markdown").replace(*lost_flag(format))
        assert copy.export("anthropic")["system"] == "Be brief."
    result = Agent(ScriptedModel(["Ok."]), tools=tools).run(session=copies[0])
    assert (result.text, sent, check(result.session.export(format))) == ("Ok.", [], [])


def lost_flag(format):
    """The chat form has no flag for an error, and says it in the text."""
    return ("Error of `m1`:\n\n```\n", "Result of `m1`:\n\n```\nError: ") if format == "openai-chat" else ("", "")


@pytest.mark.parametrize("format", ["anthropic", "openai-chat", "journal"])
def test_the_export_of_an_empty_session_loads(format):
    assert state(Session().load(Session().export(format))) == ([], [], {})


@pytest.mark.parametrize("behind_a_wipe", [False, True])
def test_a_loaded_journal_does_not_inherit_a_yes(waiting, tools, sent, behind_a_wipe):
    waiting.approve("m1")
    if behind_a_wipe:
        waiting.wipe()
    copy = Session().load(waiting.export("journal"))
    if behind_a_wipe:
        copy.undo()
    assert (Agent(ScriptedModel([]), tools=tools).run(session=copy).stop, sent) == ("approval", [])


def test_a_loaded_journal_keeps_a_no(waiting, tools):
    waiting.deny("m1", "Not Ann.")
    copy = Session().load(waiting.export("journal"))
    assert state(copy) == state(waiting)
    Agent(model := ScriptedModel(["Ok."]), tools=tools).run(session=copy)
    assert "Not Ann." in model.requests[0].results[0].text


def test_a_loaded_journal_has_no_hold_on_real_folders_or_settings(serve, tmp_path, monkeypatch):
    (folder := tmp_path / "real").mkdir()
    (folder / "a.md").write_text("old")
    model = serve([Reply(calls=[WRITE]), Reply("Written.")])
    toolring("run", "Write.", *flags_for(model, monkeypatch), "--dir", folder, "--yes", "--session", "s")
    written = (folder / "a.md").read_bytes()
    copy = Session().load(toolring("show", "s", "--format", "journal").out)
    assert state(copy) == state(stored("s"))
    assert not any(word in copy.export("journal") for word in (str(folder), model.url))
    for session in (copy.fork(), copy):
        undone = session.undo()
        assert (undone.restored, [one.name for one in undone.effects]) == ([], ["write_file"])
    assert (folder / "a.md").read_bytes() == written != b"old"


def without(kind):
    return lambda text: "\n".join(line for line in text.split("\n") if f'"kind":"{kind}"' not in line)


def test_a_damaged_export_is_refused_whole_with_the_place(waiting):
    journal, session = waiting.export("journal"), Session()
    for damaged, complaint in [
        (journal[:-9], r"line \d+, column \d+: this is not JSON"),
        (journal + "[1]", r"Line \d+: an entry is a JSON object"),
        (journal + '{"kind":"Dreamt"}', "no kind 'Dreamt'"),
        ('\n\n{"kind":"Wiped"}\n{"kind":"Prompt"}', "Line 4: a field of this Prompt"),
        (journal + '{"kind":"Compacted","stubs":{},"kept":[99]}', "this Compacted does not follow"),
        (without("Reply")(journal), "this CallStarted does not follow"),
        (without("ToolResult")(journal), "this StepClosed does not follow"),
        (without("StepClosed")(journal), "this Reply does not follow"),
        (json.dumps(waiting.export())[:-9], "this is not JSON"),
        ({"messages": [], "system": 7}, "system: expected text"),
        (waiting.export("markdown"), "Markdown is for reading"),
        ("saved.jsonl", "its content and not its name"),
        (b"{\xff}", "Save the file as UTF-8"),
        (None, "not a NoneType"),
    ]:
        with pytest.raises(ConfigError, match=complaint):
            session.load(damaged)
    assert session.export("journal") == ""


def test_a_compacted_session_shows_every_turn_by_every_door(serve):
    def script(request):
        return Reply("A long answer. " * 200 if request.tools else "The summary.")

    def idle() -> str:
        """Do nothing."""

    agent, session = serve(script).agent(tools=[idle], window=4096), Session.open(default_store(), "s")
    prompts = [f"Question {number}." for number in range(12)]
    for prompt in prompts:
        agent.run(prompt, session=session)
    assert json.dumps(session.export("anthropic")).count('"assistant"') < 12
    with serving(agent) as site:
        assert [item["text"] for item in site.settled()["items"] if item["kind"] == "prompt"] == prompts
        from_page = site.fetch("GET", "/api/sessions/s/export")[2].decode()
    for markdown in (session.export("markdown"), toolring("show", "s").out, from_page):
        assert [line for line in markdown.split("\n") if line.startswith("Question")] == prompts
        assert markdown.count("## Assistant") == 12
    assert state(Session().load(session.export("journal"))) == state(session)
    assert "The summary." in Session().load(session.export("anthropic")).export("markdown")


def test_markdown_keeps_results_that_gave_way_to_stubs():
    def report(number: int) -> str:
        """Return a report."""
        return f"report {number} " + "text " * 300 + f"end of {number}."

    model = ScriptedModel([*(call("report", number=number) for number in range(30)), "Done."])
    model.window = 8192
    session = Agent(model, tools=[report], max_steps=40).run("Read.").session
    assert "end of 0." not in json.dumps(session.export("anthropic"))
    assert all(f"end of {number}." in session.export("markdown") for number in range(30))
