"""What a fork is given of the user's doings since the prompt that it runs again."""

import json

from scripted import Call, Reply
from web_driver import serving

from toolring import Session
from toolring._util.home import default_store
from toolring.toolbox import file_tools


def test_it_gets_the_users_files_and_not_the_models_and_is_told_what_is_back(serve):
    write = Reply(calls=[Call("write_file", {"path": "model.txt", "content": "made"})])
    with serving(serve([write, Reply("One."), Reply("Two.")]).agent(tools=file_tools())) as site:
        site.api("PUT", "sessions/s/file?path=old.txt", b"old")
        site.turn("Go.")
        site.api("PUT", "sessions/s/file?path=new.txt", b"new")
        for name, arguments in (
            ("append_file", {"path": "new.txt", "content": "er"}),
            ("delete_file", {"path": "old.txt"}),
        ):
            assert not site.api("POST", "sessions/s/call", {"name": name, "arguments": json.dumps(arguments)})["error"]
        again = site.api("POST", "sessions/s/fork", {"again": True})
        site.settled(again["id"])
    assert Session.open(default_store(), again["id"]).files == {"old.txt": b"old", "new.txt": b"newer"}
    assert again["notes"] == ["old.txt is back, though you removed it since."]


def test_a_run_that_ends_sooner_than_the_first_still_gets_its_steering(serve):
    def steer(text: str) -> None:
        """Stand for a user who types during the turn."""
        Session.open(default_store(), "s").send(text)

    script = [Reply(calls=[Call("steer", {"text": text})]) for text in ("A.", "B.")]
    replies = iter(script)
    with serving(serve(lambda request: next(replies, Reply("Done."))).agent(tools=[steer])) as site:
        site.turn("Go.")
        items = site.settled(site.api("POST", "sessions/s/fork", {"again": True})["id"])["items"]
    assert [item["text"] for item in items if item["kind"] in ("prompt", "steered")] == ["Go.", "A.", "B."]
    assert [item for item in items if item["kind"] != "stopped"][-1]["text"] == "Done."
