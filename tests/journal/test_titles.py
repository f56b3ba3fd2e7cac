"""A session's title follows undo, redo, wipes and forks, in each store."""

from postgres_server import postgres  # noqa: F401
from store_driver import address  # noqa: F401

from toolring import Agent, Session
from toolring.journal.stores.memory import MemoryStore
from toolring.testing import ScriptedModel


def follow_titles(store):
    def listed(session):
        [row] = Session.find(store, prefix=session.id)
        return row.title, row.parent

    agent, first = Agent(ScriptedModel(["Yes."] * 9)), Session.open(store, "a")
    agent.run("Wrong.", session=first)
    first.undo()
    assert listed(first) == ("", "")
    first.redo()
    assert listed(first) == ("Wrong.", "")
    first.undo()
    for prompt in ("Right.", "More."):
        agent.run(prompt, session=first)
    assert listed(first) == ("Right.", "")

    fork = first.fork("b")
    assert listed(fork) == ("Right.", "a")
    for prompt in ("Its own.", "Later."):
        agent.run(prompt, session=fork)
    assert [listed(one) for one in (first, fork, fork.fork("c"))] == [
        ("Right.", ""),
        ("Its own.", "a"),
        ("Its own.", "b"),
    ]
    for title in ("Its own.", "Right.", "Right.", ""):
        fork.undo()
        assert listed(fork) == (title, "a")
    fork.redo()
    assert listed(fork) == ("Right.", "a")
    agent.run("Anew.", session=fork)
    assert listed(fork) == ("Anew.", "a")

    for session, title, parent in ((first, "Right.", ""), (fork, "Anew.", "a")):
        session.wipe()
        assert listed(session) == ("", parent)
        agent.run("After the wipe.", session=session)
        assert listed(session) == ("After the wipe.", parent)
        session.undo()
        session.undo()
        assert listed(session) == (title, parent)


def test_in_a_database(address):  # noqa: F811
    follow_titles(address)


def test_in_memory():
    follow_titles(MemoryStore())
