"""Taking back a turn's changes."""

import random

import pytest
from toolbox_driver import Driver, snapshot

from toolring._util import disk
from toolring.entries.changes import DiskChanged
from toolring.journal.restore import Restored, take_back
from toolring.toolbox import file_tools
from toolring.toolbox.files import folder


@pytest.fixture
def ws(tmp_path):
    ws = tmp_path / "ws"
    (ws / "d").mkdir(parents=True)
    (ws / "empty").mkdir(0o700)
    (ws / "a").write_bytes(b"\xef\xbb\xbf\xff\0\r\n")
    (ws / "a").chmod(0o751)
    (ws / "d/b").write_bytes(b"1")
    (ws / "link").symlink_to("d/b")
    return ws


@pytest.fixture
def files(ws):
    return Driver(file_tools(ws))


def test_writes_are_taken_back_and_again(ws, files):
    before = snapshot(ws)
    for path in ("a", "a", "x/y/z", "empty/new"):
        files.ok("write_file", path=path, content=f"{len(files.changes)}")
    for _ in range(2):
        assert take_back(files.changes) == Restored(["a", "x", "x/y", "x/y/z", "empty/new"], {})
        assert snapshot(ws) == before


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.slow
def test_any_turn_is_taken_back_and_again(ws, files, seed):
    before, chance = snapshot(ws), random.Random(seed)
    paths = ["a", "d/b", "c", "link", "empty", "d", "e/f"]
    for _ in range(20):
        method = chance.choice(["write", "append", "move", "copy", "delete"])
        path, other = chance.choice(paths), chance.choice(paths)
        arguments = {"path": path} | ({} if method == "delete" else {"content": "1"})
        pair = {"source": path, "destination": other}
        files.together((f"{method}_file", pair if method in ("move", "copy") else arguments))
    assert files.changes
    for _ in range(2):
        assert take_back(files.changes).kept == {}
        assert snapshot(ws) == before


def test_a_file_moved_back_is_not_taken_for_its_successor(ws, files):
    before = snapshot(ws)
    files.ok("move_file", source="d/b", destination="c")
    files.ok("write_file", path="d/b", content="1")
    for _ in range(2):
        assert take_back(files.changes).kept == {}
        assert snapshot(ws) == before


def test_later_edits_are_kept_and_named(ws, files):
    for path in ("a", "new/c", "d/b"):
        files.ok("write_file", path=path, content="ours")
    for path in ("a", "new/c"):
        (ws / path).write_text("mine")
    for _ in range(2):
        assert take_back(files.changes).kept == dict.fromkeys(["a", "new/c"], "It has been changed since.")
        assert [(ws / path).read_text() for path in ("a", "new/c", "d/b")] == ["mine", "mine", "1"]


def test_an_edit_between_two_writes_comes_back(ws, files):
    files.ok("write_file", path="d/b", content="first")
    (ws / "d/b").write_text("mine")
    files.ok("write_file", path="d/b", content="second")
    assert list(take_back(files.changes).kept) == ["d/b"]
    assert (ws / "d/b").read_text() == "mine"


def test_later_deletions_and_additions_are_kept(ws, files):
    files.ok("write_file", path="a", content="ours")
    files.ok("write_file", path="new/c", content="ours")
    (ws / "a").unlink()
    (ws / "new/mine").touch()
    kept = {"a": "It has been deleted since.", "new": "The folder is not empty."}
    assert take_back(files.changes) == Restored(["new/c"], kept)


def test_a_move_is_not_taken_back_over_a_new_file(ws, files):
    files.ok("move_file", source="d/b", destination="c")
    (ws / "d/b").write_text("mine")
    assert list(take_back(files.changes).kept) == ["d/b", "c"]
    assert [(ws / path).read_text() for path in ("d/b", "c")] == ["mine", "1"]


@pytest.mark.parametrize("swapped", ["ws/d/b", "ws/d"])
def test_a_link_that_has_appeared_is_not_followed(files, tmp_path, swapped):
    files.ok("write_file", path="d/b", content="ours")
    (tmp_path / swapped).rename(tmp_path / "elsewhere")
    (tmp_path / swapped).symlink_to(tmp_path / "elsewhere")
    before = snapshot(tmp_path)
    assert list(take_back(files.changes).kept) == ["d/b"]
    assert snapshot(tmp_path) == before


def test_a_crash_between_the_entry_and_the_write(ws, files, monkeypatch):
    before = snapshot(ws)
    with monkeypatch.context() as patch:
        patch.setattr(disk.Place, "move_to", lambda self, other: None)  # The draft stays, as after kill -9.
        for path in ("a", "new/c"):
            files.ok("write_file", path=path, content="ours")
    assert len(list(ws.rglob("*.tmp"))) == 2
    assert take_back(files.changes).kept == {}
    assert snapshot(ws) == before


def test_a_file_too_large_to_journal(ws, files, monkeypatch):
    monkeypatch.setattr(folder, "MOST_JOURNALLED", 0)
    monkeypatch.setattr("toolring.toolbox.files.changing.MOST_JOURNALLED", 0)
    assert "cannot be undone" in files.ok("write_file", path="a", content="ours")
    assert "cannot be undone" in files.previews[0]
    files.ok("append_file", path="d/b", content="2")
    assert take_back(files.changes) == Restored(["d/b"], {"a": "Its old content was too large to keep."})
    assert [(ws / path).read_text("utf-8-sig") for path in ("a", "d/b")] == ["ours", "1"]


def test_a_damaged_entry_touches_nothing_outside(ws, tmp_path):
    (tmp_path / "out").mkdir()
    assert list(take_back([DiskChanged(str(ws), "../out", None, "folder")]).kept) == ["../out"]
    assert (tmp_path / "out").is_dir()


def test_virtual_files_are_listed():
    files = Driver(file_tools())
    files.ok("write_file", path="a", content="1")
    assert take_back(files.changes) == Restored(["a"], {})


def test_a_session_undoes_one_turn_at_a_time(ws, files):
    before = snapshot(ws)
    files.ok("write_file", path="new/c", content="first")
    files.ok("write_file", path="new/c", content="second")
    files.session.undo()
    assert (ws / "new/c").read_text() == "first"
    files.session.undo()
    assert snapshot(ws) == before
