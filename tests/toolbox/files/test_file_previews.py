"""A preview holds every change, and an approval holds only for what was shown."""

import random
import re

import pytest
from cli_driver import flags_for, posix, process, stored, terminal, toolring
from file_turns import Turns
from scripted import Call, Reply

from toolring import Session
from toolring.testing import call

ROWS = [f"{n},row\n" for n in range(3000)]


def preview(folder, old, new):
    (folder / "a").write_bytes(old.encode(errors="surrogateescape"))
    turns = Turns(folder)
    assert turns.ask(call("write_file", path="a", content=new)) == "approval"
    return turns.previews[0]


def changed(diff):
    return [line for line in diff.split("\n")[2:] if line[0] in "+-\\"]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("a\n", "a\r\n", ["-a", "+a⟨CR⟩"]),
        ("a\r\nb\n", "a\nb\n", ["-a⟨CR⟩", "+a"]),
        ("\ufeffa\r\nb\r\n", "a\nc\n", ["-b", "+c"]),
        ("a\n", "\ufeffa\n", ["-a", "+⟨U+FEFF⟩a"]),
        ("a\n", "a", ["-a", "+a", "\\ No newline at end of file"]),
        ("a\n", "a \t\n", ["-a", "+a⟨space⟩⟨tab⟩"]),
        ("\ta\n", "  a\n", ["-⟨tab⟩a", "+⟨space⟩⟨space⟩a"]),
        ("a b\n", "a\u00a0b\n", ["-a⟨space⟩b", "+a⟨U+00A0⟩b"]),
        ("pay\n", "p\u0430y\n", ["-pay", "+p⟨U+0430⟩y"]),
        ("\u00e9\n", "e\u0301\n", ["-⟨U+00E9⟩", "+e⟨U+0301⟩"]),
        ("", "a\u202eb\x1b\U000e0041\n", ["+a⟨U+202E⟩b\\x1b⟨U+E0041⟩"]),
        ("\\x1b\n", "\x1b\n", ["-\\x1b", "+⟨U+001B⟩"]),
        ("a\r\nb\n", "a⟨CR⟩\nb\n", ["-a⟨CR⟩", "+a⟨U+27E8⟩CR⟩"]),
        ("caf\udce9\n", "cafe\n", ["-caf⟨0xE9⟩", "+cafe"]),
    ],
)
def test_what_cannot_be_seen_is_marked(tmp_path, old, new, lines):
    assert changed(preview(tmp_path, old, new)) == lines


def test_a_change_deep_in_a_long_line(tmp_path):
    diff = preview(tmp_path, "x" * 5000 + "old" + "y" * 5000, "x" * 5000 + "new" + "y" * 5000)
    assert "xoldy" in diff and "xnewy" in diff and diff.count("⟨4,800 unchanged characters⟩") == 4


@pytest.mark.parametrize("rows", [ROWS, ["same\n"] * 3000, ["0\n", "1\n"] * 1500], ids=["unique", "equal", "periodic"])
def test_rows_far_apart(tmp_path, rows):
    new = list(rows)
    new[5] = new[1500] = new[2990] = "changed\n"
    expected = [line for at in (5, 1500, 2990) for line in (f"-{rows[at].strip()}", "+changed")]
    assert changed(preview(tmp_path, "".join(rows), "".join(new))) == expected


@pytest.mark.parametrize("seed", range(40))
def test_applying_the_diff_gives_the_new_file(tmp_path, seed):
    chance = random.Random(seed)
    words = [f"{n}\n" for n in range(chance.choice([2, 10, 500]))]
    old = chance.choices(words, k=chance.randrange(80))
    new = list(old)
    for _ in range(chance.randrange(1, 8)):
        at = chance.randrange(len(new) + 1)
        new[at : at + chance.randrange(4)] = chance.choices([*words, "new\n"], k=chance.randrange(4))
    patched, at = [], 0
    for line in preview(tmp_path, "".join(old), "".join(new)).split("\n")[2:]:
        if hunk := re.fullmatch(r"@@ -(\d+),(\d+) \+\d+,\d+ @@", line):
            start = int(hunk[1]) - (hunk[2] != "0")
            patched, at = patched + old[at:start], start
            continue
        if line[0] != "+":
            assert old[at] == line[1:] + "\n"
            at += 1
        if line[0] != "-":
            patched.append(line[1:] + "\n")
    assert patched + old[at:] == new


CHANGES = [
    call("write_file", path="a", content="ours\n"),
    call("append_file", path="a", content="ours\n"),
    call("edit_file", path="a", old_text="old", new_text="ours"),
    call("move_file", source="a", destination="b"),
    call("copy_file", source="a", destination="b"),
    call("delete_file", path="a"),
]


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.name)
@pytest.mark.parametrize("what", ["file", "folder"])
def test_it_asks_again_when_the_file_or_the_folder_has_changed(tmp_path, change, what):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a").write_text("old 1\n")
    turns = Turns(tmp_path / "one")
    turns.ask(change)
    if what == "file":
        (tmp_path / "one/a").write_text("old 2\n")
    else:
        turns = Turns(tmp_path / "two", turns.session)
    before = turns.held
    assert turns.approve() == "approval" and turns.held == before and len(turns.previews) == 2
    assert turns.approve() == "done" and turns.held != before


def test_a_file_that_has_appeared_and_a_change_to_virtual_files(tmp_path):
    turns = Turns(tmp_path)
    turns.ask(CHANGES[0])
    (tmp_path / "a").write_text("mine\n")
    assert turns.approve() == "approval" and "-mine" in turns.previews[-1]
    assert Turns(None, turns.session).approve() == "approval" and turns.session.files == {}


def test_changes_of_one_file_in_one_reply_are_approved_together(tmp_path):
    (tmp_path / "a").write_text("1\n2\n")
    turns = Turns(tmp_path)
    edits = [call("edit_file", path="a", old_text=old, new_text=old * 2) for old in "12"]
    turns.ask(*edits, CHANGES[1], CHANGES[3])
    assert turns.approve() == "done" and turns.held == {"b": b"11\n22\nours\n"}


def test_but_a_file_that_was_moved_there_is_shown_first(tmp_path):
    (tmp_path / "b").write_text("precious\n")
    turns = Turns(tmp_path)
    turns.ask(call("move_file", source="b", destination="a"), CHANGES[0])
    assert turns.approve() == "approval" and "-precious" in turns.previews[-1]


def test_a_yes_from_another_handle_is_checked_too(tmp_path):
    (ws := tmp_path / "ws").mkdir()
    first = Turns(ws, Session.open(tmp_path / "s.db", "s"))
    first.ask(CHANGES[0])
    first.session.approve(first.session.pending[0].id)
    (ws / "a").write_text("mine\n")
    assert Turns(ws, Session.open(tmp_path / "s.db", "s")).approve() == "approval"
    assert (ws / "a").read_text() == "mine\n"


@pytest.mark.slow
def test_another_dir_in_a_second_process(serve, monkeypatch, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    (tmp_path / "two/a").write_text("mine\n")
    model = serve([Reply(calls=[Call("write_file", {"path": "a", "content": "".join(ROWS)})]), Reply("Done.")])
    first = toolring("run", "Go.", "--session", "s", "--dir", tmp_path / "one", *flags_for(model, monkeypatch))
    assert first.status == 3 and first.err.count(",row\n") == 3000
    with process("run", "--session", "s", "--dir", tmp_path / "two", "--approve", stored("s").pending[0].id) as child:
        assert "-mine" in child.communicate()[1] and child.returncode == 3
    assert (tmp_path / "two/a").read_text() == "mine\n"
    assert toolring("run", "--session", "s", "--approve", stored("s").pending[0].id).status == 0
    assert (tmp_path / "two/a").read_text() == "".join(ROWS)


@posix
@pytest.mark.slow
def test_the_terminal_counts_what_it_leaves_out_and_shows_it_when_asked(serve, monkeypatch, tmp_path):
    model = serve([Reply(calls=[Call("write_file", {"path": "a", "content": "".join(ROWS)})]), Reply("Done.")])
    with terminal("run", "Go.", "--dir", tmp_path, *flags_for(model, monkeypatch)) as child:
        child.expect_exact("Not shown: 2,803 more lines")
        child.expect_exact("[v]iew all")
        child.sendline("v")
        child.expect_exact("+2999,row")
        child.expect_exact("Allow it?")
        assert not (tmp_path / "a").exists()
        child.sendline("y")
        child.expect_exact("Done.")
