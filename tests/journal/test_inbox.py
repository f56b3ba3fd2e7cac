"""A cancel is for one run, and unread text stays with the conversation that it was sent to."""

import subprocess
import sys

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address  # noqa: F401

from toolring import Agent, Session, SessionError
from toolring.journal.stores.memory import MemoryStore
from toolring.testing import ScriptedModel

HUNG = """
import sys, time
from toolring import Agent, Session
from toolring.testing import ScriptedModel

async def hang(ctx):
    print("hung", flush=True)
    time.sleep(120)  # It blocks the event loop, so the run never hears of a cancel.

Agent(ScriptedModel([]), before_request=hang).run("Go.", session=Session.open(sys.argv[1], "s"))
"""


@pytest.fixture
def stores(address):  # noqa: F811
    return address, MemoryStore()


def said(session, prompt):
    """What the model is sent with this prompt."""
    model = ScriptedModel(["Done."])
    assert Agent(model).run(prompt, session=session).stop == "done"
    return [message.text for message in model.requests[0].messages]


def test_unread_text_is_taken_back_by_any_object_and_text_that_was_read_is_not(stores):
    for store in stores:
        session, other = Session.open(store, "s"), Session.open(store, "s")
        for text in ("Twice.", "Wrong.", "Twice."):
            session.send(text)
        assert [other.unsend(text) for text in ("Wrong.", "Wrong.", "Twice.")] == [True, False, True]
        assert said(session, "Go.") == ["Twice.", "Go."]
        assert not other.unsend("Twice.")


@pytest.mark.parametrize("prompt", ["The next day.", None])
def test_a_cancel_that_a_killed_process_never_read_stops_no_later_run(address, prompt):  # noqa: F811
    with subprocess.Popen([sys.executable, "-c", HUNG, str(address)], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"hung\n"
            assert Session.open(address, "s").cancel()
        finally:
            child.kill()
    session = Session.open(address, "s")
    while session.cancel():  # PostgreSQL takes a moment to notice that the holder is gone.
        pass
    assert said(session, prompt) == ["Go.", *filter(None, [prompt])]
    assert session.export("journal").count('"cancelled"') == 1


@pytest.mark.parametrize("actions", [["undo"], ["wipe"], ["wipe", "undo", "redo"]])
def test_unread_text_goes_with_what_is_undone_or_wiped(stores, actions):
    for store in stores:
        said(session := Session.open(store, "s"), "Pay.")
        for action in actions:
            session.send("Pay twice.")
            getattr(Session.open(store, "s"), action)()
        assert said(session, "Something else.") == ["Something else."]


def test_text_sent_after_an_undo_is_kept(stores):
    for store in stores:
        said(session := Session.open(store, "s"), "Pay.")
        session.undo()
        session.send("In euros.")
        session.redo()
        assert said(session, "Next.") == ["Pay.", "Done.", "In euros.", "Next."]


def test_a_copy_and_a_fork_get_the_unread_text_too(stores):
    for number, (store, other) in enumerate((stores, stores[::-1])):
        said(session := Session.open(store, f"s{number}"), "Pay.")
        session.send("One.")
        session.send("Two.")
        for one in (session.copy_to(other), session.fork(), session):
            assert said(one, "Next.") == ["Pay.", "Done.", "One.", "Two.", "Next."]


def test_a_copy_does_not_get_text_again_that_a_crash_left_in_the_inbox():
    class Dying(MemoryStore):
        async def discard(self, messages):
            raise SessionError("It died.")

    (session := Session.open(Dying())).send("Hi.")
    with pytest.raises(SessionError):
        said(session, None)
    assert said(session.copy_to(MemoryStore()), None) == ["Hi."]
