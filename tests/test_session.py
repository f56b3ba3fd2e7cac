"""Following, forking, remembering and finding sessions, and looking at their past."""

import threading

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, python  # noqa: F401

from toolring import Agent, ConfigError, Session, events, tool
from toolring.journal.stores.memory import MemoryStore
from toolring.testing import ScriptedModel, call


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


@tool(approval=True)
def pay(cents: int):
    return "Paid."


def test_sessions_are_found_by_page(address):  # noqa: F811
    for store in (address, MemoryStore()):
        for id, prompt in {
            "ada/1": "Where is my PARCEL?",
            "ada/2": "Refund 100%.",
            "bob/1": "My parcel broke.",
        }.items():
            reply = call("pay", cents=1) if "Refund" in prompt else "Sorry."
            Agent(ScriptedModel([reply]), tools=[pay]).run(prompt, session=Session.open(store, id))

        def ids(store=store, **query):
            return [row.id for row in Session.find(store, **query)]

        assert [(row.title, row.waiting) for row in Session.find(store, prefix="ada/")] == [
            ("Refund 100%.", True),
            ("Where is my PARCEL?", False),
        ]
        assert (ids(text="parcel my"), ids(text="%"), ids(prefix="a_a")) == (["bob/1", "ada/1"], ["ada/2"], [])
        assert ids(limit=1, offset=1) == ["ada/2"]
    with pytest.raises(ConfigError, match="limit"):
        Session.find(address, limit=-1)
