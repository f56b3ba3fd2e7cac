"""Editing, appending, moving, copying and deleting, in virtual files and a real folder."""

import pytest
from toolbox_driver import Files, both_workspaces, snapshot  # noqa: F401

BOM = b"\xef\xbb\xbf"
EDITS = [
    (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx", b"a\r\nx\r\nc\r\n"),
    (b"a\r\nb\r\nc\r\n", "a\r\nb", "a\r\nx", b"a\r\nx\r\nc\r\n"),
    (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
    (b"a\nb\n", "a\r\nb", "a\r\nx", b"a\nx\n"),
    (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
    (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
    (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nx\nc", b"a\r\nb\nx\r\nc\r\n"),
    (b"a\rb\r", "b", "x", b"a\rx\r"),
    (b"aXb", "X", "$& \\1", b"a$& \\1b"),
    (b"a.*b", ".*", "", b"ab"),
    (BOM + "é\n".encode(), "é", "è", BOM + "è\n".encode()),
    (b"caf\xe9 1", "1", "2", b"caf\xe9 2"),
]
REFUSALS = [
    (b"a\nb\r\na\n", "a", "x", "2 times in f, at lines 1, 3"),
    (b"aaa", "aa", "x", "2 times"),
    (b"a" * 99, "a", "x", "10 or more times"),
    (b"a\r\nb\na\nb\n", "a\nb", "x", "2 times"),
    (b"top\n\tColor = red\nend\n", "  colour = red", "x", "nearest is at line 2:\n\tColor = red"),
    (b"top\nif a:\n\treturn b\nend", "if a:\n    return b", "x", "line 2:\nif a:\n\treturn b"),
    (b"abc", "xyz", "x", "Nothing is like it"),
    (b"abc", "", "x", "old_text is empty"),
    (b"abc", "b", "b", "are the same"),
    (b"a\r\nb\nc", "a\nb\nc", "x\ny", "both CRLF and LF"),
    (b"caf\xe9 1", "1", "é", "only ASCII"),
    ("a".encode("utf-16") + b"x", "a", "b", "damaged UTF-16"),
    (b"a\0", "a", "b", "is binary"),
]


def test_an_edit_changes_only_what_was_asked(files):
    for before, old, new, after in EDITS:
        files.put("f", before)
        files.ok("edit_file", path="f", old_text=old, new_text=new)
        assert files.held == {"f": after}


def test_or_it_is_refused_before_anyone_is_asked(files, monkeypatch):
    for before, old, new, reason in REFUSALS:
        files.put("f", before)
        assert reason in files.error("edit_file", path="f", old_text=old, new_text=new)
    assert "does not exist" in files.error("edit_file", path="g", old_text="a", new_text="b")
    assert "write_file creates a file" in files.error("edit_file", path="g", old_text="", new_text="b")
    monkeypatch.setattr("toolring.toolbox.files.changing.MOST_JOURNALLED", 1)
    assert "too large to edit" in files.error("edit_file", path="f", old_text="a", new_text="b")
    assert files.previews == files.changes == []


def test_two_edits_in_one_reply(files):
    files.put("f", b"a\nb\n")
    files.together(*[("edit_file", {"path": "f", "old_text": old, "new_text": old.upper()}) for old in "ab"])
    assert files.held == {"f": b"A\nB\n"}


def test_appending_keeps_the_style(files):
    files.put("f", BOM + b"a\r\n")
    files.put("binary", b"\0")
    files.ok("append_file", path="f", content="b\n")
    assert files.held["f"] == BOM + b"a\r\nb\r\n"
    assert "is binary" in files.error("append_file", path="binary", content="b")


def test_writing_back_what_was_read_does_not_lose_accents(files):
    files.put("f", b"caf\xe9")
    assert "not UTF-8" in files.error("write_file", path="f", content="caf\ufffd au lait")
    assert "not UTF-8" in files.error("append_file", path="f", content="é")
    assert "not UTF-8" in files.error("write_file", path="f", content="café")
    assert files.held == {"f": b"caf\xe9"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_with_a_key_is_read_masked_and_never_journalled(tmp_path, encoding):
    files = Files(tmp_path)
    files.secrets = ["sk-0123456789"]
    files.put("f", "a sk-0123456789".encode(encoding))
    assert files.ok("read_file", path="f") == "a [key hidden]"
    assert "holds an API key" in files.error("write_file", path="f", content="b")


def test_a_folder_as_destination(files):
    files.put("a", b"\0\xff")
    assert files.ok("copy_file", source="a", destination="d/") == "Copied a (2 bytes) to d/a."
    assert "d/a already exists" in files.error("move_file", source="a", destination="d")
    assert "is a folder" in files.error("move_file", source="d", destination="e")
    assert "names no file" in files.error("delete_file", path=".")
    assert files.held == {"a": b"\0\xff", "d/a": b"\0\xff"}


def test_each_change_is_previewed_and_undone(tmp_path):
    files = Files(tmp_path)
    files.put("a", b"1\r\n")
    before = snapshot(tmp_path)
    files.together(
        ("edit_file", {"path": "a", "old_text": "1", "new_text": "2"}),
        ("append_file", {"path": "a", "content": "3\n"}),
        ("copy_file", {"source": "a", "destination": "d/b"}),
        ("move_file", {"source": "a", "destination": "c"}),
        ("delete_file", {"path": "c"}),
    )
    ends = ["-1\n+2", "+3", "Copies a (6 bytes) to d/b.", "Moves a to c.", "Deletes c (6 bytes)."]
    assert [shown[-len(end) :] for shown, end in zip(files.previews, ends, strict=True)] == ends
    assert files.held == {"d/b": b"2\r\n3\r\n"}
    files.session.undo()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("path", ["../ws2/a", "out/a", ".env", "alias"])
def test_no_tool_reaches_outside_or_a_secret(tmp_path, path):
    (tmp_path / "ws").mkdir()
    files = Files(tmp_path / "ws")
    for name in ("../ws2/a", ".env", "own"):
        files.put(name, b'"hidden"')
    (tmp_path / "ws/out").symlink_to("../ws2")
    (tmp_path / "ws/alias").symlink_to(".env")
    before = snapshot(tmp_path)
    calls = [
        ("append_file", {"path": path, "content": "x"}),
        ("edit_file", {"path": path, "old_text": "hidden", "new_text": "x"}),
        ("grep", {"path": path, "pattern": "h"}),
        ("query_json", {"path": path, "query": "@"}),
        ("file_info", {"path": path}),
        ("copy_file", {"source": path, "destination": "new"}),
        *[(name, {"source": "own", "destination": path}) for name in ("copy_file", "move_file")],
    ]
    if path != "alias":  # A link itself may be moved or deleted.
        calls += [("delete_file", {"path": path}), ("move_file", {"source": path, "destination": "new"})]
    for result in files.together(*calls):
        assert "outside the workspace" in result.text or "may hold secrets" in result.text
    assert snapshot(tmp_path) == before
