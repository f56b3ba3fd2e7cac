"""An undo that fails is an error, and the same undo works later."""

import errno
import itertools
import os
import random
import shutil

import pytest
from file_turns import Turns
from toolbox_driver import snapshot

from toolring import SessionError
from toolring.testing import call


def fail_once(monkeypatch, after=0, code=errno.ENOSPC, names=("fsync", "replace", "mkdir")):
    """One of these system calls fails, once `after` of them have worked."""
    count = itertools.count()

    def failing(real):
        def attempt(*args, **kwargs):
            if next(count) == after:
                raise OSError(code, os.strerror(code))
            return real(*args, **kwargs)

        return attempt

    for name in names:
        monkeypatch.setattr(os, name, failing(getattr(os, name)))


@pytest.fixture
def turns(tmp_path):
    (tmp_path / "ws").mkdir()
    (tmp_path / "ws/a").write_text("old")
    return Turns(tmp_path / "ws")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EIO])
def test_a_disk_that_fails(turns, monkeypatch, code):
    turns.do(call("write_file", path="a", content="new"))
    messages = turns.session.messages
    fail_once(monkeypatch, code=code)
    with pytest.raises(SessionError, match=os.strerror(code)):
        turns.session.undo()
    assert turns.session.messages == messages and turns.held == {"a": b"new"}
    assert turns.session.undo().restored == ["a"] and turns.held == {"a": b"old"}


@pytest.mark.parametrize("link", [False, True])
def test_a_folder_that_is_away(turns, tmp_path, link):
    turns.do(call("write_file", path="a", content="new"))
    turns.folder.rename(tmp_path / "away")
    if link:
        turns.folder.symlink_to(tmp_path / "away")
    with pytest.raises(SessionError, match="no longer there"):
        turns.session.undo()
    assert (tmp_path / "away/a").read_text() == "new"
    turns.folder.unlink(missing_ok=True)
    (tmp_path / "away").rename(turns.folder)
    assert turns.session.undo().restored == ["a"] and turns.held == {"a": b"old"}


def test_an_empty_folder_stands_in_for_one_that_is_gone(turns):
    turns.do(call("write_file", path="a", content="new"))
    shutil.rmtree(turns.folder)
    turns.folder.mkdir()
    assert turns.session.undo().kept == {"a": "It has been deleted since."}


def test_a_file_moved_back_by_the_first_try_survives_the_second(turns, monkeypatch):
    write = call("write_file", path="a", content="new")
    turns.do(write, call("move_file", source="a", destination="b"), write)
    fail_once(monkeypatch, names=["fsync"])
    with pytest.raises(SessionError):
        turns.session.undo()
    assert turns.session.undo().kept == {} and turns.held == {"a": b"old"}


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow
def test_any_turn_is_undone_however_often_that_fails(turns, monkeypatch, seed):
    before, chance = snapshot(turns.folder), random.Random(seed)

    def any_call():
        path, other = chance.choices(["a", "a", "b", "d", "d/e"], k=2)
        return chance.choice(
            [
                call("write_file", path=path, content=chance.choice(["old", "1", "o1d"])),
                *[call("append_file", path=path, content="1")] * 3,
                call("delete_file", path=path),
                call("move_file", source=path, destination=other),
                call("copy_file", source=path, destination=other),
            ]
        )

    turns.do(*(any_call() for _ in range(25)))
    for after in itertools.count():
        with monkeypatch.context() as patch:
            fail_once(patch, after)
            try:
                undone = turns.session.undo()
                break
            except SessionError:
                continue
    assert undone.kept == {} and snapshot(turns.folder) == before


@pytest.mark.parametrize("failing", range(4))
def test_an_append_that_fails_leaves_nothing_and_the_others_are_undone(turns, monkeypatch, failing):
    fail_once(monkeypatch, failing, names=["fsync"])
    turns.do(*(call("append_file", path="a", content=str(n)) for n in range(4)))
    assert turns.held == {"a": b"old0123".replace(str(failing).encode(), b"")}
    assert turns.session.undo().kept == {} and turns.held == {"a": b"old"}


def test_an_edit_between_two_appends_is_kept(turns):
    turns.do(call("append_file", path="a", content="1"))
    (turns.folder / "a").write_text("mine, longer")
    turns.do(call("append_file", path="a", content="2"))
    assert turns.session.undo().kept == {} and list(turns.session.undo().kept) == ["a"]
    assert turns.held == {"a": b"mine, longer"}


def test_an_append_leaves_other_hard_links_alone(turns, tmp_path):
    os.link(turns.folder / "a", tmp_path / "outside")
    turns.do(call("append_file", path="a", content="1"))
    assert turns.held == {"a": b"old1"} and (tmp_path / "outside").read_text() == "old"
