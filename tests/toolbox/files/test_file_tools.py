"""One behaviour for virtual files and a real folder."""

import re

import pytest
from toolbox_driver import both_workspaces  # noqa: F401


@pytest.mark.parametrize("text", ["a\nb\n", "no end", "é 雨 🌧\n\n\n", "a\u2028b\x0cc\n", "$& \\1"])
def test_a_small_file_reads_back_as_it_was_written(files, text):
    assert files.ok("write_file", path="notes/deep/a.md", content=text).startswith("Created notes/deep/a.md")
    assert files.held == {"notes/deep/a.md": text.encode()}
    assert files.ok("read_file", path="notes/deep/a.md") == text


def test_calls_of_one_reply_see_each_other_in_order(files):
    write, read = "write_file", ("read_file", {"path": "a"})
    results = files.together(
        (write, {"path": "a", "content": "1"}), read, (write, {"path": "a", "content": "2\n3"}), read
    )
    assert [r.text for r in results] == ["Created a (1 line).", "1", "Replaced a (2 lines).", "2\n3"]


@pytest.mark.parametrize("path", ["./d/a", "d//a", "d\\a", "x/../d/a", "d/./a"])
def test_spellings_of_one_path(files, path):
    files.ok("write_file", path=path, content="x")
    assert files.held == {"d/a": b"x"}
    assert files.ok("read_file", path=path) == "x"


@pytest.mark.parametrize("path", ["..a", "a..", "~$lock.docx", "a b", "-rf", "...", "%2e%2e/a"])
def test_names_that_only_look_like_a_way_out(files, path):
    files.ok("write_file", path=path, content="x")
    assert files.held == {path: b"x"}


@pytest.mark.parametrize(
    "path", ["..", "../ws2/a.txt", "..\\ws2\\a.txt", "d/../../a", "{}/ws2/a.txt", "~/a", "C:\\a", "\\\\host\\a"]
)
def test_nothing_leaves(files, path, tmp_path):
    workspace_only = [("read_file", {}), ("list_dir", {})]
    if path[0] not in "~\\":  # A failing guard must not write beyond the test's own folder.
        workspace_only.append(("write_file", {"content": "x"}))
    for name, more in workspace_only:
        assert "outside the workspace" in files.error(name, path=path.format(tmp_path), **more)
    assert files.previews == files.changes == []


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("a\0b", "control character"),
        ("notes\new", "control character"),
        ("", "names no file"),
        ("new/", "names no file"),
        ("é" * 128, "255 bytes"),
        ("a/" * 600, "too long"),
        ("d", "is a folder"),
        ("d/a/b", "d/a is not a folder"),
    ],
)
def test_a_bad_path_is_refused_before_anyone_is_asked(files, path, reason):
    files.put("d/a", b"x")
    assert reason in files.error("write_file", path=path, content="y")
    assert files.previews == files.changes == []


def test_errors_say_what_would_work(files):
    assert "holds: nothing" in files.error("read_file", path="a")
    files.put("notes/Paris.md", b"a\nb\n")
    assert "Did you mean notes/Paris.md?" in files.error("read_file", path="notes/pariss.md")
    assert "Did you mean notes?" in files.error("list_dir", path="note")
    assert "The workspace holds: notes." in files.error("read_file", path="paris.md")
    assert "Did you mean notes/Paris.md?" in files.error("read_file", path="Paris.md")
    assert "list_dir" in files.error("read_file", path="notes")
    assert "read_file" in files.error("list_dir", path="notes/Paris.md")
    assert "has 2 lines" in files.error("read_file", path="notes/Paris.md", start_line=3)
    assert "1 or more" in files.error("read_file", path="notes/Paris.md", max_lines=0)
    assert "control character" in files.error("read_file", path="a\0")


@pytest.mark.parametrize(
    ("start", "most", "expected"),
    [
        (2, 2, "2\n3\n[Lines 2-3, in a file of 5 lines. Go on with start_line=4.]"),
        (0, 1, "1\n[Lines 1-1, in a file of 5 lines. Go on with start_line=2.]"),
        (4, 2, "4\n5\n"),
        (-2, 9, "4\n5\n"),
        (-99, 10**30, "1\n2\n3\n4\n5\n"),
    ],
)
def test_ranges(files, start, most, expected):
    files.put("a", b"1\n2\n3\n4\n5\n")
    assert files.ok("read_file", path="a", start_line=start, max_lines=most) == expected


@pytest.mark.parametrize("window", [None, 4096])
def test_following_the_notes_reads_every_line_once_within_the_limit(files, window):
    files.window = window
    lines = [f"{n} {'雨' * (n % 400)}" for n in range(450)]
    files.put("a", "\r\n".join(lines).encode())
    seen, start = [], 1
    while start:
        text = files.ok("read_file", path="a", start_line=start)
        assert len(text) < (2048 if window else 100_000)
        found = re.search(r"\n\[Lines .* start_line=(\d+)\.\]$", text)
        seen += text[: found and found.start()].split("\n")
        start = found and int(found[1])
    assert seen == lines


def test_a_long_line_is_cut_and_the_next_can_be_reached(files):
    files.put("a", b"x" * 3_000_000 + b"\nnext")
    text = files.ok("read_file", path="a")
    assert len(text) < 100_000
    assert text.endswith("characters of line 1, in a file of 2 lines. Go on with start_line=1, start_column=99751.]")
    assert files.ok("read_file", path="a", start_line=2) == "next"


def test_files_that_are_not_plain_text(files):
    for name, data in {"empty": b"", "latin": b"caf\xe9", "wide": "hi".encode("utf-32")}.items():
        files.put(name, data)
    assert files.ok("read_file", path="empty") == "(The file is empty.)"
    assert files.ok("read_file", path="latin") == "caf\ufffd\n[Bytes that are not UTF-8 are shown as \ufffd.]"
    assert "is binary" in files.error("read_file", path="wide")


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nx\n", b"\xef\xbb\xbfa\r\nx\r\n"),
        (b"a\r\nb\r\n", "a\r\nx\n", b"a\r\nx\n"),
        (b"a\r\nb\n", "a\nx\n", b"a\nx\n"),
        (b"\xef\xbb\xbfa\nb\n", "", b""),
    ],
)
def test_a_byte_order_mark_and_crlf_are_hidden_and_kept(files, old, content, new):
    files.put("a", old)
    assert files.ok("read_file", path="a") == "a\nb\n"
    files.ok("write_file", path="a", content=content)
    assert files.held == {"a": new}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_as_powershell_saves_it_is_text_and_stays_so(files, encoding, monkeypatch):
    def saved(text):
        return ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)

    files.put("a", saved("上 one\n🌧 two\n"))
    assert files.ok("read_file", path="a", start_line=-1) == "🌧 two\n"
    assert files.ok("grep", pattern="^上") == "a:1:上 one"
    assert '"lines":2' in files.ok("file_info", path="a").replace(" ", "")
    files.ok("edit_file", path="a", old_text="one\n🌧", new_text="é\nb\nc")
    files.ok("append_file", path="a", content="end\n")
    assert files.held == {"a": saved("上 é\nb\nc two\nend\n")}
    files.ok("write_file", path="a", content="new\n")
    assert files.held == {"a": saved("new\n")}
    monkeypatch.setattr("toolring.toolbox.files.text.LARGEST_UTF16", 4)
    assert "save it as UTF-8" in files.error("read_file", path="a")


def test_a_name_that_only_looks_the_same_is_spelled_out(files):
    files.put("Shot at 9.41\u202fAM.png", b"")
    assert 'mean "Shot at 9.41\\u202fAM.png"?' in files.error("file_info", path="Shot at 9.41 AM.png")


def test_listing(files):
    assert files.ok("list_dir") == "(The folder is empty.)"
    for path in ("B", "a", "z/deep/c", ".hidden", "two\nlines"):
        files.put(path, b"x")
    assert files.ok("list_dir") == "z/\n.hidden (1 byte)\na (1 byte)\nB (1 byte)\n'two\\nlines' (1 byte)"
    assert files.ok("list_dir", path="z/") == "deep/"


def test_a_long_listing_is_counted(files):
    for n in range(250):
        files.put(f"{n:030}", b"")
    assert files.ok("list_dir").endswith("[50 more, of 250, are not shown.]")
    files.window = 4096
    assert len(files.ok("list_dir")) < 2048


def test_append_copy_move_and_delete(files):
    files.ok("append_file", path="a", content="1")
    files.ok("append_file", path="a", content="2")
    files.ok("copy_file", source="a", destination="d/b")
    files.ok("move_file", source="a", destination="e/c")
    assert "already exists" in files.error("move_file", source="e/c", destination="d/b")
    assert "not empty" in files.error("delete_file", path="d")
    assert files.held == {"d/b": b"12", "e/c": b"12"}
    files.ok("delete_file", path="d/b")
    assert files.held == {"e/c": b"12"}
