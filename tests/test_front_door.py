"""The public names on which the interfaces are written."""

import threading

import pytest

from toolring import Agent, ConfigError, Session, events, tool
from toolring.testing import ScriptedModel, call


def test_replace_keeps_the_rest_but_gives_another_model_no_key():
    agent = Agent(
        "anthropic:claude-sonnet-5-6", system="Be brief.", api_key="secret", max_tokens=99, tools=iter([len_of])
    )
    model = ScriptedModel(["Done."])
    assert agent.replace(model=model).run("Hi.").text == "Done."
    assert (model.requests[0].system, "len_of" in model.requests[0].tools) == ("Be brief.", True)
    assert agent.replace(system=None).model == agent.model
    with pytest.raises(ConfigError, match="system"):
        agent.replace(instructions="Be long.")


def len_of(text: str) -> int:
    """Count."""
    return len(text)


def test_follow_gives_another_objects_entries_until_its_run_ends(tmp_path):
    release = threading.Event()
    agent = Agent(ScriptedModel([call("wait"), "Done."]), tools=[tool(lambda: release.wait(10), name="wait")])
    handle = agent.start("Go.", session=Session.open(tmp_path / "s.db", "s"))
    reader, seen = Session.open(tmp_path / "s.db", "s"), []
    assert reader.refresh()
    for entry in reader.follow(1):
        seen.append(entry)
        if isinstance(entry, events.CallStarted):
            release.set()
    assert seen == handle.result().session.entries[1:] == reader.entries[1:]
    assert (reader.refresh(), list(reader.follow(len(reader.entries)))) == (False, [])
    with pytest.raises(TypeError):
        reader.entries[0] = None


def test_a_fork_from_a_position():
    session = Agent(ScriptedModel(["One."])).run("First.").session
    at = len(session.entries)
    Agent(ScriptedModel(["Two."])).run("Second.", session=session)
    assert [message.text for message in session.fork("b", at=at).messages] == ["First.", "One."]
    with pytest.raises(ConfigError, match="position"):
        session.fork(at=99)


def test_an_agents_limit_counts_a_turn_across_approvals_and_begins_anew_after_a_stop(caplog):
    model = ScriptedModel(call("len_of", text=str(n)) for n in range(99))
    agent = Agent(model, tools=[tool(len_of, approval=True)], max_steps=3)
    session, prompt = Session(), "Go."
    for requests in (3, 6):
        while (result := agent.run(prompt, session=session)).pending:
            session.approve(result.pending[0].id)
            prompt = None
        assert (result.stop, len(model.requests)) == ("max_steps", requests)
        assert caplog.messages[-1].endswith("Tools called most: 'len_of' 3 times.")


def test_remembered_settings_outlive_undo_and_are_not_loaded(tmp_path):
    session = Session.open(tmp_path / "s.db", "s")
    assert session.remembered == {}
    Agent(ScriptedModel(["Done."])).run("Hi.", session=session)
    session.remember({"tools": ("a.py",)})
    length = len(session.entries)
    session.remember({"tools": ["a.py"]})
    assert len(session.entries) == length
    session.undo()
    session.remembered["tools"].clear()
    assert session.remembered == Session.open(tmp_path / "s.db", "s").fork().remembered == {"tools": ["a.py"]}
    assert Session().load(session.export("journal")).remembered == {}
    with pytest.raises(ConfigError, match="must be a dict"):
        session.remember("a.py")


def test_as_of_shows_an_earlier_state_until_it_is_refreshed():
    agent = Agent(ScriptedModel([call("pay"), "Done."]), tools=[tool(lambda: "paid", name="pay", approval=True)])
    session = agent.run("Pay.").session
    position, [asked] = len(session.entries), session.pending
    session.approve(asked.id)
    agent.run(session=session)
    then = session.as_of(position)
    assert (then.pending, session.pending) == ([asked], [])
    assert (then.refresh(), then.entries) == (False, session.entries)
    with pytest.raises(ConfigError, match="position"):
        session.as_of(len(session.entries) + 1)
