"""What the user wrote in a real folder outlasts a rerun, a fork, an undo and a redo."""

import json

import pytest
from scripted import Call, Reply
from web_driver import serving

from toolring.toolbox import file_tools

WRITE = Reply(calls=[Call("write_file", {"path": "a.md", "content": "first"}, id="w")])


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "folder").mkdir()
    return path


@pytest.fixture
def site(serve, folder):
    """Its model writes a.md in the first run, and nothing in any other."""
    replies = iter([WRITE])
    with serving(serve(lambda request: next(replies, Reply("Done."))).agent(tools=file_tools(folder))) as site:
        site.turn("Go.")
        yield site


def approve(site):
    for id in site.settled()["pending"]:
        site.api("POST", "sessions/s/decide", {"call_id": id, "approve": True})
    site.settled()


def by_hand(site, tool, **arguments):
    assert not site.api("POST", "sessions/s/call", {"name": tool, "arguments": json.dumps(arguments)})["error"]


def run_again(site):
    again = site.api("POST", "sessions/s/fork", {"again": True})
    site.settled(again["id"])
    return again


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_rerun_rewinds_only_what_the_model_did_and_can_be_undone(site, folder):
    approve(site)
    by_hand(site, "write_file", path="mine.md", content="mine")
    (folder / "editor.md").write_text("typed")
    whole, own = contents(folder), {"mine.md": "mine", "editor.md": "typed"}
    assert (run_again(site)["kept"], contents(folder)) == ({}, own)
    site.api("POST", "sessions/s/undo")
    assert contents(folder) == whole == own | {"a.md": "first"}
    for action in ("undo", "undo", "redo", "redo", "redo"):
        assert site.api("POST", f"sessions/s/{action}")["kept"] == {}
    assert contents(folder) == own


def test_a_rerun_keeps_the_models_file_once_it_was_added_to_by_hand(site, folder):
    approve(site)
    by_hand(site, "append_file", path="a.md", content=" and mine")
    before = contents(folder)
    assert (list(run_again(site)["kept"]), contents(folder)) == (["a.md"], before)


def test_a_rerun_does_not_cost_a_redo(site, folder):
    approve(site)
    by_hand(site, "write_file", path="mine.md", content="mine")
    site.api("POST", "sessions/s/undo")
    run_again(site)
    site.api("POST", "sessions/s/redo")
    assert contents(folder) == {"mine.md": "mine"}


def test_a_file_written_by_hand_in_the_middle_of_a_turn_stays(site, folder):
    by_hand(site, "write_file", path="mine.md", content="mine")
    approve(site)
    undone = site.api("POST", "sessions/s/undo")
    assert (undone["restored"], list(undone["kept"]), contents(folder)) == (["a.md"], ["mine.md"], {"mine.md": "mine"})
    site.api("POST", "sessions/s/redo")
    assert contents(folder) == {"a.md": "first", "mine.md": "mine"}
    run_again(site)
    assert contents(folder) == {"mine.md": "mine"}


def test_a_wiped_prompt_is_not_run_again(site, folder):
    approve(site)
    site.api("POST", "sessions/s/wipe")
    assert site.fetch("POST", "/api/sessions/s/fork", {"again": True})[0] == 400
    assert contents(folder) == {"a.md": "first"}


def test_what_the_files_forbid_is_a_conflict_with_its_reason(site, folder):
    def refusal(action, body=None):
        status, _, data = site.fetch("POST", f"/api/sessions/s/{action}", body)
        assert status == 409
        return json.loads(data)["error"]

    approve(site)
    site.api("POST", "sessions/s/undo")
    (folder / "a.md").write_text("mine")
    assert "changed since the undo" in refusal("redo")
    assert contents(folder) == {"a.md": "mine"}
    (folder / "a.md").unlink()
    site.api("POST", "sessions/s/redo")
    site.api("POST", f"sessions/{site.api('POST', 'sessions/s/fork')['id']}/undo")
    folder.rmdir()
    assert "no longer there" in refusal("undo") and "no longer there" in refusal("fork", {"again": True})
    folder.mkdir()
    site.api("POST", "sessions/s/undo")
    assert "taken back already" in refusal("redo")
