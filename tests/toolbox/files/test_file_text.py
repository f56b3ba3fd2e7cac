"""Other encodings, text that only looks the same, and keys that are only placeholders."""

import json
import re

import pytest
from file_turns import Turns

from toolring.testing import call

TWINS = [
    ("a b", "a\u00a0b"),
    ("a b", "a\u3000b"),
    ("ab", "a\u200cb"),
    ("caf\u00e9", "cafe\u0301"),
    ("it's", "it\u2019s"),
    ("a-b", "a\u2011b"),
]
ALL_TWINS = [*TWINS, ("pay", "p\u0430y"), ("file", "\ufb01le")]


@pytest.fixture
def turns(tmp_path):
    (tmp_path / "ws").mkdir()
    return Turns(tmp_path / "ws")


def meant(result):
    assert result.is_error
    return json.loads(re.search(r'Did you mean (".*")\?', result.text)[1])


@pytest.mark.parametrize(
    ("data", "change"),
    [
        ("表\n".encode("shift_jis"), call("edit_file", path="a", old_text="\\", new_text="/")),
        ("丂\n".encode("gbk"), call("edit_file", path="a", old_text="@", new_text="x")),
        ("ß\n".encode("gb18030"), call("edit_file", path="a", old_text="8", new_text="9")),
        ("表\n".encode("iso2022_jp"), call("edit_file", path="a", old_text="I", new_text="x")),
        ("茅 中".encode("gbk"), call("edit_file", path="a", old_text="é", new_text="e")),
        ("中文\n".encode("gbk"), call("write_file", path="a", content="中文!\n")),
        (b"x" * 70_000 + "中文".encode("gbk"), call("write_file", path="a", content="中")),
        (b"x" * 70_000 + b"\xe9" + b"x" * 70_000, call("append_file", path="a", content="é")),
    ],
    ids=range(8),
)
def test_what_could_damage_another_encoding_is_refused(turns, data, change):
    (turns.folder / "a").write_bytes(data)
    result = turns.do(change)
    assert result.is_error and "not UTF-8" in result.text and turns.held == {"a": data}


def test_what_is_safe_in_it_is_done(turns):
    (turns.folder / "a").write_bytes("表 dir=c:\\x\n".encode("shift_jis"))
    turns.do(call("edit_file", path="a", old_text=":\\", new_text=":/"), call("append_file", path="a", content="z"))
    assert turns.held == {"a": "表 dir=c:/x\nz".encode("shift_jis")}


def test_a_binary_file_is_refused_with_its_size(turns):
    (turns.folder / "a").write_bytes(bytes(123_456))
    for refused in (
        call("read_file", path="a"),
        call("grep", path="a", pattern="x"),
        call("append_file", path="a", content="x"),
        call("edit_file", path="a", old_text="x", new_text="y"),
    ):
        assert "is binary (123,456 bytes)" in turns.do(refused).text


@pytest.mark.parametrize("name", [*(odd for _, odd in TWINS), "two\nlines", "a\\b", "it's\t", "a\u202eb", "\udce9"])
def test_a_name_opens_as_it_is_listed(turns, name):
    (turns.folder / "d").mkdir()
    (turns.folder / "d" / name).write_text("text")
    listed = "d/" + turns.do(call("list_dir", path="d")).text.removesuffix(" (4 bytes)")
    assert turns.do(call("read_file", path=listed)).text == "text"
    found = turns.do(call("find_files", pattern="*")).text
    assert turns.do(call("read_file", path=found)).text == "text"


@pytest.mark.parametrize("path", ["'../a\\n'", "'d\\\\/../../a'", "d/'../../a\\t'"])
def test_quotes_are_no_way_out(turns, path):
    assert "outside the workspace" in turns.do(call("read_file", path=path)).text


@pytest.mark.parametrize(("typed", "actual"), ALL_TWINS)
@pytest.mark.parametrize("real", [True, False])
def test_an_error_shows_the_difference(turns, typed, actual, real):
    turns = turns if real else Turns()
    turns.do(call("write_file", path=actual, content=f"one\nsay {actual} now\n"))
    assert meant(turns.do(call("read_file", path=typed))) == actual
    assert (
        meant(turns.do(call("edit_file", path=actual, old_text=f"one\nsay {typed}", new_text="x"))) == f"say {actual}"
    )


@pytest.mark.parametrize(("typed", "actual"), [*TWINS, *(pair[::-1] for pair in TWINS)])
def test_a_search_finds_it_and_no_twin_is_made(typed, actual):
    turns = Turns()
    turns.do(call("write_file", path=actual, content=f"{typed}\nother\n{actual}\n"))
    assert turns.do(call("find_files", pattern=typed)).text == actual
    assert re.findall(r":(\d):", turns.do(call("grep", pattern=typed)).text) == ["1", "3"]
    assert meant(turns.do(call("write_file", path=typed, content="x"))) == actual


@pytest.mark.parametrize(
    "key", ["lm-studio", "anything", "not-needed", "sk-no-key-required", "YOUR_API_KEY", "sk-xxxxxx"]
)
def test_a_placeholder_is_an_ordinary_word(turns, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    (turns.folder / "a").write_text(f"Use {key}.")
    assert not turns.do(call("edit_file", path="a", old_text="Use", new_text="Try")).is_error
    assert turns.do(call("read_file", path="a")).text == f"Try {key}."


@pytest.mark.parametrize("key", ["sk-proj-4fT9x2LmQ", "lm-studio-8f3a91", "swordfish", "correct-horse", "12345678"])
def test_a_real_key_is_hidden(turns, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    (turns.folder / "a").write_text(f"Use {key}.")
    assert turns.do(call("read_file", path="a")).text == "Use [key hidden]."
    assert "holds an API key" in turns.do(call("append_file", path="a", content="x")).text
