"""A small change to a large file costs what the change costs."""

import sys
from pathlib import Path

import pytest
from file_turns import Turns
from web_driver import serving

from toolring import Agent, Session
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

LARGE = "".join(f"<{n}> {'x' * 90}\n" for n in range(10_000))
JOBS = {
    "append": lambda n: call("append_file", path="0", content="é" * 250),
    "edit": lambda n: call("edit_file", path="0", old_text=f"<{n * 400}>", new_text=f"[{n}]"),
    "copy": lambda n: call("copy_file", source="0", destination=f"{n + 1}"),
    "move": lambda n: call("move_file", source=f"{n}", destination=f"{n + 1}"),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("real", [True, False], ids=["real", "virtual"])
@pytest.mark.slow
def test_the_journal_holds_only_what_is_new(tmp_path, job, real):
    (tmp_path / "ws").mkdir()
    turns = Turns(tmp_path / "ws" if real else None, Session.open(tmp_path / "s.db", "s"))
    turns.do(call("write_file", path="0", content=LARGE))
    size = len(turns.session.export("journal"))
    assert not turns.do(*map(JOBS[job], range(20))).is_error
    assert len(turns.session.export("journal")) - size < len(LARGE) / 5
    assert Session.open(tmp_path / "s.db", "s").files == turns.session.files
    assert turns.held != {"0": LARGE.encode()}
    assert turns.session.undo().kept == {} and turns.held == {"0": LARGE.encode()}


def test_virtual_changes_give_the_right_bytes():
    turns = Turns()
    turns.do(call("write_file", path="0", content=LARGE), JOBS["edit"](1), JOBS["copy"](0), JOBS["append"](0))
    earlier = turns.held
    turns.do(JOBS["append"](0), JOBS["move"](1))
    edited = LARGE.replace("<400>", "[1]")
    assert earlier == {"0": (edited + "é" * 250).encode(), "1": edited.encode()}
    assert turns.held == {"0": (edited + "é" * 500).encode(), "2": edited.encode()}
    assert {type(content) for content in turns.held.values()} == {bytes}


def bytes_read_and_written():
    return sum(int(line.split()[1]) for line in Path("/proc/self/io").read_text().splitlines()[:2])


@pytest.mark.skipif(sys.platform != "linux" or not Path("/proc/self/io").exists(), reason="needs Linux's counters")
def test_appends_and_their_undo_pass_over_a_real_file_only_a_few_times(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    (tmp_path / "0").write_text(LARGE * 10)
    turns = Turns(tmp_path)
    turns.do(JOBS["append"](0))
    before = bytes_read_and_written()
    turns.do(*map(JOBS["append"], range(40)))
    assert turns.session.undo().kept == {}
    assert bytes_read_and_written() - before < 15 * len(LARGE * 10)


def test_the_page_shows_the_diff_of_a_change_that_was_stored_in_part():
    script = [[call("write_file", path="0", content=LARGE), JOBS["edit"](1)], "Done."]
    with serving(Agent(ScriptedModel(script), tools=file_tools())) as site:
        change = [item for item in site.turn("Go.")["items"] if item["kind"] == "file"][-1]
        diff = site.api("GET", f"sessions/s/items/{change['index']}")["diff"]
    assert [line[:6] for line in diff.split("\n")[2:] if line[0] in "+-"] == ["-<400>", "+[1] x"]
