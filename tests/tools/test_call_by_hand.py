"""What a program does to a session with no model: a call, an upload, and rewinding a folder."""

import pytest

from toolring import Agent, ConfigError, Context, Session, tool
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools, upload


@tool(approval=True)
def greet(ctx: Context, times: int) -> str:
    """Greet."""
    return ctx.context * times


@pytest.mark.parametrize("arguments", [{"times": 2}, '{"times": "2"}'])
def test_a_call_passes_the_hooks_and_needs_no_approval(arguments):
    seen, session = [], Session()
    agent = Agent(ScriptedModel([]), tools=[greet], before_tool=lambda made, ctx: seen.append(made.name))
    assert agent.call("greet", arguments, session=session, context="hi").text == "hihi"
    assert (seen, session.messages) == (["greet"], [])


@pytest.mark.parametrize(
    ("name", "arguments", "told"), [("greet", None, "times"), ("greet", "{", "JSON"), ("gret", {}, "mean greet")]
)
def test_a_wrong_call_is_an_error_result(name, arguments, told):
    result = Agent(ScriptedModel([]), tools=[greet]).call(name, arguments)
    assert (result.is_error, told in result.text) == (True, True)


def test_an_upload_and_a_call_are_each_a_turn_for_undo():
    session = Session()
    upload(session, "./a.txt", b"one")
    Agent(ScriptedModel([]), tools=file_tools()).call("write_file", {"path": "b.txt", "content": "2"}, session=session)
    assert (session.files, session.can_redo) == ({"a.txt": b"one", "b.txt": b"2"}, False)
    assert [session.undo().prompt for _ in range(2)] == ["called write_file by hand", "uploaded ./a.txt"]
    assert (session.files, session.can_redo) == ({}, True)


@pytest.mark.parametrize(("path", "content"), [("../a.txt", b"x"), ("a\n.txt", b"x"), ("a.txt", "text")])
def test_a_refused_upload_stores_nothing(path, content):
    with pytest.raises(ConfigError):
        upload(session := Session(), path, content)
    assert list(session.entries) == []


def test_rewinding_takes_back_only_the_latest_prompts_files(tmp_path):
    script = [step for name in "ab" for step in (call("write_file", path=name, content="x"), "Done.")]
    agent, session = Agent(ScriptedModel(script), tools=file_tools(tmp_path)), Session()
    for prompt in ("One.", "Two."):
        agent.run(prompt, session=session, approver=lambda pending: True)
    assert session.rewind_folder() == {}
    assert ((tmp_path / "a").exists(), (tmp_path / "b").exists(), len(session.messages)) == (True, False, 8)
    session.undo()
    assert (tmp_path / "b").read_text() == "x"
