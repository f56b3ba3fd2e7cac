"""Finding, searching and describing files, in virtual files and a real folder."""

import json
import random
import re

import pytest
from toolbox_driver import Files, both_workspaces  # noqa: F401

from toolring.toolbox.files import searching


def found(text):
    return [line for line in text.split("\n") if not line.startswith(("[", "No "))]


def test_finding_by_name(files):
    for path in ("a.py", "Report.MD", "src/b.py", "src/deep/c.py", "src/d.js", "x.py/e", "#f"):
        files.put(path, b"")
    for pattern, paths in {
        "*.py": "a.py src/b.py src/deep/c.py",
        "./*.py": "a.py",
        "src\\*.{py,js}": "src/b.py src/d.js",
        "src/**/*.py": "src/b.py src/deep/c.py",
        "**/deep/*": "src/deep/c.py",
        "src/deep/": "src/deep/c.py",
        "report": "Report.MD",
        "#*": "#f",
        "*.txt": "",
    }.items():
        assert found(files.ok("find_files", pattern=pattern)) == paths.split(), pattern
    assert "outside the workspace" in files.error("find_files", pattern="../*")
    assert "not a glob" in files.error("find_files", pattern="[")


def test_grep(files):
    files.put("a", b"\xef\xbb\xbfone\r\ntwo f(x\r\n\r\ncaf\xe9 One")
    files.put("d/b", b"one one\n")
    for pattern, lines in {
        "^one$": ["a:1:one"],
        "(?i)one": ["a:1:one", "a:4:caf\ufffd One", "d/b:1:one one"],
        "f(x": ["a:2:two f(x"],
        r"one\s+\w": ["d/b:1:one one"],
        "^$": ["a:3:"],
    }.items():
        assert found(files.ok("grep", pattern=pattern)) == lines
    assert files.ok("grep", pattern="one", path="d") == files.ok("grep", pattern="one", path="d/b") == "d/b:1:one one"
    assert "(?i)" in files.ok("grep", pattern="TWO")
    files.put("many", b"z\n" * 80)
    assert files.ok("grep", pattern="z").endswith("many:50:z\n[30 more, of 80, are not shown.]")


def test_what_is_skipped(files):
    files.put(".gitignore", b"\xef\xbb\xbf*.log\r\n/build/\r\n!keep.log\r\n!d\r\nout/**\r\n!out/y\r\n[\r\nbad\\")
    files.put("d/.gitignore", b"!a.log\nown\n")
    files.put(".git/info/exclude", b"local\n")
    kept = ["keep.log", "own", "d/a.log", "d/build/a", "out/y"]
    for path in [*kept, "a.log", "build/a", "d/b.log", "d/own", ".git/config", "local", "out/x"]:
        files.put(path, b"hit")
    files.put("binary", b"hit\0")
    text = files.ok("grep", pattern="hit")
    assert found(text) == [f"{path}:1:hit" for path in kept]
    assert "Skipped 7 paths" in text
    assert found(files.ok("grep", pattern="hit", path="build")) == ["build/a:1:hit"]
    assert found(files.ok("find_files", pattern="*.log")) == ["keep.log", "d/a.log"]
    assert "binary" in files.error("grep", pattern="hit", path="binary")


def test_links_and_secrets_are_not_searched(tmp_path):
    (tmp_path / "ws").mkdir()
    files = Files(tmp_path / "ws")
    for path in ("../ws2/a", ".env", "a"):
        files.put(path, b"hit")
    for name, target in {"out": "../ws2", "file": "../ws2/a", "loop": ".", "env": ".env", "in": "a"}.items():
        (tmp_path / "ws" / name).symlink_to(target)
    (tmp_path / "ws/.gitignore").symlink_to("../ws2/a")
    assert found(files.ok("grep", pattern="hit")) == ["a:1:hit", "in:1:hit"]
    assert found(files.ok("find_files", pattern="*")) == ["a", "in"]
    assert "outside the workspace" in files.error("find_files", pattern="out/*")


def test_any_pattern_ends(monkeypatch):
    monkeypatch.setattr(searching, "SECONDS_A_MATCH", 0.05)
    files = Files(None)
    files.put("a" * 200, b"a" * 60 + b"!")
    assert "ran out of time" in files.error("grep", pattern="(a|aa)+$")
    for pattern in ("(a{9999}){9999}", "(" * 40 + "a" + ")+" * 40, "(?x)a{9 9 9}", "(?R)"):
        assert "too complex" in files.error("grep", pattern=pattern)
    assert files.ok("grep", pattern=r"\w{20}" * 3 + "(a{64})?!").endswith("a!")
    monkeypatch.setattr(searching, "SECONDS", 0)
    assert "ran out of time" in files.error("find_files", pattern="*")


@pytest.mark.parametrize("pattern", ["needle", "^a", "e$"])
def test_lines_that_are_longer_than_a_block(monkeypatch, pattern):
    monkeypatch.setattr(searching, "CHUNK", 40)
    monkeypatch.setattr(searching, "OVERLAP", 20)
    files, chance = Files(None), random.Random(pattern)
    lines = ["".join(chance.choices(["a", "雨", "needle"], [99, 99, 2], k=chance.randrange(170))) for _ in range(50)]
    lines = [line + "e" * (number % 3 == 0) for number, line in enumerate(lines)]
    files.put("f", "\r\n".join(lines).encode())
    shown = re.findall(r"(?m)^f:(\d+):(?:\[from column (\d+)\] )?(.*?)…?$", files.ok("grep", pattern=pattern))
    assert [int(number) for number, *_ in shown] == [n for n, line in enumerate(lines, 1) if re.search(pattern, line)]
    assert all(lines[int(n) - 1][int(column or 1) - 1 :].startswith(text) for n, column, text in shown)


def test_going_on_within_one_line(files):
    line = "".join(f"{n}雨" for n in range(15_000))
    files.put("a", f"first\r\n{line}\r\nlast".encode())
    seen, column = "", 1
    while column:
        text, note = files.ok("read_file", path="a", start_line=2, max_lines=1, start_column=column).split("\n")
        seen += text
        column = (more := re.search(r"start_column=(\d+)", note)) and int(more[1])
    assert seen == line
    assert "start_line=3" in note
    assert "past the end" in files.error("read_file", path="a", start_column=20)


def test_a_key_cannot_be_read_in_pieces(files):
    files.secrets = ["sk-0123456789"]
    files.put("a", b'"sk-0123456789"')
    assert files.ok("read_file", path="a", start_column=4) == '***********"'
    assert found(files.ok("grep", pattern="sk-0")) == []
    assert "9876" not in files.ok("query_json", path="a", query="reverse(@)")


def test_file_info(files):
    files.put("d/a", b"1\r\n2")
    files.put("d/b", b"\0")
    infos = [json.loads(files.ok("file_info", path=path)) for path in ("d/a", "d/b", "d")]
    assert [bool(info.pop("modified", None)) for info in infos] == [bool(files.folder)] * 3
    assert infos == [
        {"path": "d/a", "kind": "file", "bytes": 4, "text": True, "lines": 2},
        {"path": "d/b", "kind": "file", "bytes": 1, "text": False},
        {"path": "d", "kind": "folder", "entries": 2},
    ]
