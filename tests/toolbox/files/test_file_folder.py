"""What only a real folder holds: links, modes, secrets, and other programs."""

import errno
import os
import stat
import tracemalloc

import pytest
from toolbox_driver import Driver, snapshot

from toolring import Agent, ConfigError
from toolring._util import disk
from toolring.toolbox import file_tools
from toolring.toolbox.files.folder import FolderWorkspace


@pytest.fixture
def ws(tmp_path):
    (tmp_path / "ws").mkdir()
    return tmp_path / "ws"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "ws2").mkdir()
    (tmp_path / "ws2/a").write_text("private")
    return tmp_path / "ws2"


@pytest.fixture
def files(ws):
    return Driver(file_tools(ws))


def test_a_folder_must_exist(tmp_path):
    for folder in (tmp_path / "none", ""):
        with pytest.raises(ConfigError, match="not a folder"):
            file_tools(folder)


def test_a_write_waits_for_approval(ws, files):
    files.ok("write_file", path="a", content="1")
    (ws / "a").unlink()
    assert Agent(files, tools=file_tools(ws)).run("Again.").stop == "approval"
    assert snapshot(ws) == {}


@pytest.mark.parametrize("path", ["file", "folder/a", "folder/new", "dangling", "chain", "folder", "looped/a"])
def test_no_link_leads_out(ws, out, files, path):
    links = {"file": out / "a", "folder": "../ws2", "dangling": out / "new", "chain": "file"}
    for name, target in (links | {"loop": "loop", "looped": "loop/../folder"}).items():
        (ws / name).symlink_to(target)
    before = snapshot(out)
    for name, more in (("read_file", {}), ("list_dir", {}), ("write_file", {"content": "x"})):
        text = files.error(name, path=path, **more)
        assert "private" not in text and "ws2" not in text
    assert snapshot(out) == before
    assert files.previews == []
    assert "file (link)" in files.ok("list_dir")


def test_a_link_that_appears_after_the_check_is_not_followed(ws, out, files, monkeypatch):
    (ws / "d").symlink_to(out)
    (ws / "f").symlink_to(out / "a")
    monkeypatch.setattr(FolderWorkspace, "_resolve", lambda self, path, changing, follow: path)
    for path in ("d/a", "f"):
        assert "private" not in files.error("read_file", path=path)
        files.error("write_file", path=path, content="x")
    assert (out / "a").read_text() == "private"


def test_links_and_absolute_paths_that_stay_inside_work(ws, tmp_path):
    (tmp_path / "alias").symlink_to(ws)
    (ws / "link").symlink_to("real")
    files = Driver(file_tools(tmp_path / "alias"))
    files.ok("write_file", path="link", content="x")
    assert (ws / "link").is_symlink()
    for root in (ws, tmp_path / "alias"):
        assert files.ok("read_file", path=str(root / "real")) == "x"


def test_a_write_does_not_go_through_a_hard_link(ws, out, files):
    (ws / "a").hardlink_to(out / "a")
    assert "hard links" in files.ok("write_file", path="a", content="x")
    assert ((ws / "a").read_text(), (out / "a").read_text()) == ("x", "private")


def test_a_pipe_is_never_opened(ws, files):
    os.mkfifo(ws / "pipe")
    assert "pipe, socket" in files.error("read_file", path="pipe")
    assert "pipe, socket" in files.error("write_file", path="pipe", content="x")
    assert files.ok("list_dir") == "pipe (special)"


def test_a_name_that_is_not_utf8_can_be_listed(ws, files):
    try:
        (ws / os.fsdecode(b"caf\xe9")).touch()
    except OSError:
        pytest.skip("This file system takes only UTF-8 names.")
    assert "caf" in files.ok("list_dir")


@pytest.mark.parametrize("name", [".env", ".ENV", ".env.local", "prod.env", ".envrc", ".env."])
def test_env_files_stay_out_of_results_and_the_journal(ws, files, name):
    (ws / name).write_text("KEY=1")
    (ws / "link").symlink_to(name)
    for path in (name, "link", f"d/../{name}"):
        assert "secrets" in files.error("read_file", path=path)
        assert "secrets" in files.error("write_file", path=path, content="x")
    assert files.previews == files.changes == []


@pytest.mark.parametrize("path", [".env.example", "env.py", ".environment", ".env/bin/x", ".gitignore", ".github/a"])
def test_harmless_look_alikes(files, path):
    files.ok("write_file", path=path, content="x")
    assert files.ok("read_file", path=path) == "x"


def test_a_file_that_holds_a_key_is_not_journalled(ws):
    (ws / "a").write_text("key = sk-0123456789")
    files = Driver(file_tools(ws), secrets=["sk-0123456789"])
    assert "API key" in files.error("write_file", path="a", content=files.ok("read_file", path="a"))
    assert files.previews == files.changes == []


@pytest.mark.parametrize(
    "path", [".git/config", ".GIT/x", "sub/.git", ".git./x", "GIT~1/x", "g/x", "home/db", "HOME/x", "t.py", "real.py"]
)
def test_protected_paths(ws, path):
    (ws / ".git").mkdir()
    (ws / ".git/HEAD").write_text("x")
    (ws / "g").symlink_to(".git")
    (ws / "t.py").symlink_to("real.py")
    files = Driver(file_tools(ws, protect=[ws / "home", "t.py"]))
    assert "protected" in files.error("write_file", path=path, content="y")
    assert files.previews == []
    assert files.ok("read_file", path=".git/HEAD") == "x"
    files.ok("write_file", path="homework", content="y")


def test_protecting_the_folder_itself_or_one_above(ws):
    assert "protected" in Driver(file_tools(ws, protect=ws)).error("write_file", path="a", content="x")
    Driver(file_tools(ws, protect=[ws.parent])).ok("write_file", path="a", content="x")


def test_a_save_keeps_mode_and_owner(ws, files):
    (ws / "a").write_text("old")
    if os.geteuid() == 0:
        os.chown(ws / "a", 123, 456)
    (ws / "a").chmod(0o750)
    before = (ws / "a").stat()
    files.ok("write_file", path="a", content="new")
    after = (ws / "a").stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    files.ok("write_file", path="b", content="new")
    (ws / "c").touch()
    assert (ws / "b").stat().st_mode == (ws / "c").stat().st_mode


def test_a_save_keeps_extended_attributes(ws, files):
    (ws / "a").write_text("old")
    try:
        os.setxattr(ws / "a", "user.tag", b"red")
    except (OSError, AttributeError):
        pytest.skip("This file system has no extended attributes.")
    files.ok("write_file", path="a", content="new")
    assert os.getxattr(ws / "a", "user.tag") == b"red"


def test_a_read_only_file_is_left_alone(ws, files):
    (ws / "a").write_text("old")
    (ws / "a").chmod(stat.S_IRUSR)
    assert "read-only" in files.error("write_file", path="a", content="new")
    assert files.previews == []


def test_a_full_disk_loses_nothing(ws, files, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (ws / "a").write_text("old")
    before = snapshot(ws)
    monkeypatch.setattr(disk.os, "fsync", full)
    assert "a: No space left" in files.error("write_file", path="a", content="new")
    assert snapshot(ws) == before


def test_an_edit_made_during_a_save_wins(ws, files, monkeypatch):
    (ws / "a").write_text("old")
    monkeypatch.setattr(disk.os, "fsync", lambda descriptor: (ws / "a").write_text("the user's"))
    assert "Another program" in files.error("write_file", path="a", content="new")
    assert (ws / "a").read_text() == "the user's"


def test_the_preview_is_a_unified_diff(ws, files):
    lines = [f"{n}\n" for n in range(1, 9000)]
    (ws / "a").write_text("".join(lines))
    files.ok("write_file", path="a", content="".join(lines).replace("\n5000\n", "\nx\n"))
    files.ok("write_file", path="a", content=("y" * 900 + "\n") * 5000)
    files.ok("write_file", path="b", content="z")
    small, large, new = files.previews
    assert small == "--- a/a\n+++ b/a\n@@ -4997,7 +4997,7 @@\n 4997\n 4998\n 4999\n-5000\n+x\n 5001\n 5002\n 5003"
    assert large.count("\n-") == 8999 and large.count("\n+" + "y" * 900) == 5000
    assert new == "--- /dev/null\n+++ b/b\n@@ -0,0 +1,1 @@\n+z\n\\ No newline at end of file"


def test_a_huge_file_is_read_in_bounded_memory(ws, files):
    with (ws / "log").open("wb") as file:
        file.write(b"x" * 200_000)
        file.seek(100_000_000)
        file.write(b"\nlast\n")
    tracemalloc.start()
    try:
        assert "100,000,006 bytes" in files.ok("read_file", path="log")
        assert files.ok("read_file", path="log", start_line=-1) == "last\n"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
