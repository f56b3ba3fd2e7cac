"""Whatever is done by hand while a turn is unfinished, undo never splits the turn or reopens a call."""

import json

import pytest
from cli_driver import stored, toolring
from scripted import Call, Reply
from web_driver import serving

from toolring import Agent, Session, tool
from toolring.testing import ScriptedModel
from toolring.toolbox import file_tools


def upload(site):
    site.api("PUT", "sessions/s/file?path=up.txt", b"uploaded")


def call_by_hand(site):
    arguments = json.dumps({"path": "hand.txt", "content": "by hand"})
    assert not site.api("POST", "sessions/s/call", {"name": "write_file", "arguments": arguments})["error"]


def both(site):
    upload(site), call_by_hand(site)


def wipe_and_undo(site):
    upload(site)
    site.api("POST", "sessions/s/wipe")
    site.api("POST", "sessions/s/undo")


@pytest.fixture
def sent():
    return []


@pytest.fixture
def site(serve, sent):
    @tool(approval=True)
    def mail(to: str) -> str:
        """Send a mail."""
        sent.append(to)
        return "Sent."

    def script(request):
        asked = "Mail." in json.dumps(request.body["messages"][-1])
        return Reply(calls=[Call("mail", {"to": "ann"}, id="m1")]) if asked else Reply("Done.")

    with serving(serve(script).agent(tools=[mail, *file_tools()])) as site:
        site.turn("Hello.")
        assert site.turn("Mail.")["pending"] == ["m1"]
        yield site


def assert_back_at_hello(site):
    session = stored("s")
    assert ([one.text for one in session.messages], session.pending, session.files) == (["Hello.", "Done."], [], {})
    site.turn(None)


@pytest.mark.parametrize("act", [upload, call_by_hand, both, wipe_and_undo])
@pytest.mark.parametrize("approved_first", [False, True])
@pytest.mark.slow
def test_the_turn_is_undone_whole_and_its_mail_goes_once(site, sent, act, approved_first):
    if approved_first:
        stored("s").approve("m1")
        act(site)
        site.turn(None)
    else:
        act(site)
        site.api("POST", "sessions/s/decide", {"call_id": "m1", "approve": True})
        site.settled()
    files = list(stored("s").files)
    undone = site.api("POST", "sessions/s/undo")
    assert (undone["prompt"], undone["restored"], len(undone["effects"])) == ("Mail.", files, 1)
    assert_back_at_hello(site)
    assert sent == ["ann"]


def test_undoing_a_later_turn_does_not_revive_the_call_that_it_set_off(site, sent):
    stored("s").approve("m1")
    upload(site)
    site.turn("Something else.")
    assert toolring("undo", "s", "--json").json["prompt"] == "Something else."
    site.turn(None)
    assert toolring("undo", "s", "--json").json["prompt"] == "Mail."
    assert_back_at_hello(site)
    assert sent == ["ann"]


def test_an_upload_that_nothing_has_followed_is_undone_alone(site, sent):
    upload(site)
    assert site.api("POST", "sessions/s/undo")["prompt"] == "uploaded up.txt"
    assert (site.settled()["pending"], stored("s").files, sent) == (["m1"], {}, [])


def test_an_upload_after_a_crash_goes_with_the_turn(site, sent):
    stored("s").approve("m1")
    site.turn(None)
    lines = stored("s").export("journal").splitlines()
    started = next(at for at, line in enumerate(lines) if json.loads(line)["kind"] == "CallStarted")
    site.api("DELETE", "sessions/s")
    stored("s").load("\n".join(lines[: started + 1]))
    upload(site)
    site.turn(None)
    assert "Outcome unknown" in stored("s").export("markdown")
    assert Session().load(stored("s").export("journal")).undo().prompt == "Mail."
    assert stored("s").undo().prompt == "Mail."
    assert_back_at_hello(site)
    assert sent == ["ann"]


def test_a_turn_with_no_prompt_is_not_split_either(site, sent):
    lines = [line for line in stored("s").export("journal").splitlines() if json.loads(line)["kind"] != "Prompt"]
    site.api("DELETE", "sessions/s")
    stored("s").load("\n".join(lines)).approve("m1")
    upload(site)
    Agent(ScriptedModel(["Done."])).run(session=stored("s"))
    stored("s").undo()
    assert (stored("s").messages, stored("s").pending) == ([], [])
