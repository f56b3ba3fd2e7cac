"""What every store promises, and the stored form of the entries."""

import asyncio
import base64
import dataclasses
import json
import re
import sqlite3
import typing
from contextlib import closing

import pytest
from cli_driver import toolring
from paths import FIXTURES, ROOT
from postgres_server import postgres  # noqa: F401
from sample_entries import ODD, RESULT, SAMPLES
from store_calls import add, read, said, sql

from toolring import ConfigError, Session, SessionBusy, SessionError, Usage
from toolring.journal import format
from toolring.journal.stores import open_store
from toolring.journal.stores.memory import MemoryStore
from toolring.messages import Note, Reply, Text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kept" / "sessions.db"


@pytest.fixture(params=["memory", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def store(request, path):
    if request.param == "postgres":
        return open_store(request.getfixturevalue("postgres").new_schema())
    return MemoryStore() if request.param == "memory" else open_store(path)


@pytest.fixture
def format_1(tmp_path):
    sql(path := tmp_path / "format-1.db", (FIXTURES / "format-1.sql").read_text())
    return path


def test_every_kind_of_entry_comes_back_as_it_went_in(store):
    assert {type(entry).__name__ for entry in SAMPLES} == set(format.KINDS)
    add(store, "s", 0, *SAMPLES)
    assert read(store, "s") == SAMPLES
    assert repr(read(store, "s")) == repr(SAMPLES)  # Tells 1 from 1.0 and True, and shows the times.
    assert read(store, "s", 5) == SAMPLES[5:]
    assert read(store, "s", len(SAMPLES)) == []


def test_sessions_are_kept_apart_and_listed_latest_first(store):
    ids = ["a", "A", "%", "' OR 1=1 --", "../é", "1", "01"]
    for id in ids:
        add(store, id, 0, Note("first"), said(f"to {id}"))
    add(store, "a", 2, said("later"))
    assert [read(store, id)[1].text for id in ids] == [f"to {id}" for id in ids]
    assert read(store, "absent") == []
    listed = [(one.id, one.title) for one in asyncio.run(store.sessions())]
    assert listed == [(id, f"to {id}") for id in ["a", *reversed(ids[1:])]]


@pytest.mark.parametrize("position", [0, 2])
def test_a_stale_writer_adds_nothing(store, position):
    add(store, "s", 0, Note("one"))
    with pytest.raises(SessionBusy, match="changed by another writer"):
        add(store, "s", position, Note("two"), Note("three"))
    assert read(store, "s") == [Note("one")]


def test_a_session_has_one_writer_at_a_time(store):
    async def main():
        async with store.claim("s"):
            for _ in range(2):  # A refusal does not free the claim.
                with pytest.raises(SessionBusy, match="in use"):
                    async with store.claim("s"):
                        pass
                async with store.claim("other"):
                    assert await store.read("s") == []
        async with store.claim("s") as claim:
            await store.append("s", 0, [Note("mine")], claim)

    asyncio.run(main())
    assert read(store, "s") == [Note("mine")]


def test_a_session_sees_what_another_holder_wrote(store):
    early = Session.open(store, "s")
    add(store, "s", 0, said("hello"))
    assert early.undo().prompt == "hello"
    assert Session.open(store, "s").messages == []


def test_deleting_takes_one_session_and_frees_its_id(store):
    add(store, "s", 0, said("old"))
    add(store, "other", 0, said("stays"))
    Session.open(store, "s").delete()
    assert [one.id for one in asyncio.run(store.sessions())] == ["other"]
    add(store, "s", 0, said("new"))
    assert (read(store, "s"), read(store, "other")) == ([said("new")], [said("stays")])


@pytest.mark.parametrize("turns_since", [0, 1, 3])
def test_a_deleted_session_never_joins_a_new_one_of_its_id(store, turns_since):
    add(store, "s", 0, said("old"), Reply((Text("ok"),), at=1))
    holder = Session.open(store, "s")
    Session.open(store, "s").delete()
    for turn in range(turns_since):
        add(store, "s", 2 * turn, said("new"), Reply((Text("ok"),), at=2))
    with pytest.raises(SessionError, match="was deleted"):
        holder.wipe()
    assert len(read(store, "s")) == 2 * turns_since


def test_a_title_keeps_its_odd_characters(store):
    add(store, "s", 0, said(ODD))
    assert asyncio.run(store.sessions())[0].title == ODD.replace("\udce9", "\ufffd")


def test_a_copy_is_the_same_in_and_out_of_any_store(store, format_1, tmp_path):
    for id in ("old", "rich"):
        original = Session.open(format_1, id)
        back = original.copy_to(store).copy_to(tmp_path / "back.db")
        for copy in (Session.open(store, id), back):
            assert (copy.export("journal"), copy.bill()) == (original.export("journal"), original.bill())


def test_a_copy_overwrites_nothing(store, format_1):
    add(store, "old", 0, said("mine"))
    with pytest.raises(ConfigError, match="already a session called old"):
        Session.open(format_1, "old").copy_to(store)
    Session().copy_to(store)
    assert (read(store, "old"), len(asyncio.run(store.sessions()))) == ([said("mine")], 1)


def test_the_copy_command_takes_some_or_all(format_1, path):
    def copy(*args):
        ended = toolring("copy", *args, "--store", format_1, "--to", path)
        return ended.status, sorted(ended.out.split()), ended.err

    assert (copy()[0], copy("old", "--all")[0], copy("old", "typo")[:2], path.exists()) == (2, 2, (1, []), False)
    assert copy("old", "old") == (0, ["old"], "")
    status, copied, told = copy("--all")
    assert (status, copied, "old was not copied" in told) == (1, ["queued", "rich"], True)
    assert read(open_store(path), "rich") == read(open_store(format_1), "rich")


def fields_of_the_format():
    found, kinds = {}, list(format.KINDS.values())
    while kinds:
        kinds += typing.get_args(kind := kinds.pop())
        if dataclasses.is_dataclass(kind) and kind.__name__ not in found:
            found[kind.__name__] = [field.name for field in dataclasses.fields(kind)]
            kinds += typing.get_type_hints(kind).values()
    return found


def test_the_manual_names_every_kind_and_the_objects_within():
    manual = (ROOT / "docs" / "journal.md").read_text(encoding="utf-8")
    section = manual.partition("## Format")[2].partition("\n## ")[0]
    assert set(re.findall(r"`([A-Z]\w+)`", section)) == fields_of_the_format().keys()


def test_every_kind_is_described_under_its_stored_name():
    # For a class that has none, `dataclass` makes up a docstring of its name and its fields.
    assert [name for name, kind in format.KINDS.items() if kind.__name__ != name or f"{name}(" in kind.__doc__] == []


def test_the_fixture_holds_every_kind_and_field(tmp_path):
    sql(latest := tmp_path / "latest.db", (FIXTURES / f"format-{format.VERSION}.sql").read_text())
    found = set()

    def compare(value, stored):
        if dataclasses.is_dataclass(value):
            found.add((type(value).__name__, "kind"))
            for name in stored.keys() - {"kind"}:
                found.add((type(value).__name__, name))
                compare(getattr(value, name), stored[name])
        elif isinstance(value, tuple):
            for pair in zip(value, stored, strict=True):
                compare(*pair)
        else:
            assert value == (base64.urlsafe_b64decode(stored) if isinstance(value, bytes) else stored)

    with closing(sqlite3.connect(latest)) as db:
        for id, position, text in db.execute(
            "SELECT session, position, entry FROM entries WHERE entry > ''"
        ).fetchall():
            compare(read(open_store(latest), id, position)[0], json.loads(text))
    assert found == {(kind, name) for kind, names in fields_of_the_format().items() for name in ("kind", *names)}


def test_the_rarer_entries_of_format_1_keep_their_meaning(format_1):
    session = Session.open(format_1, "rich")
    prompt, summary, _, results, _ = session.messages
    assert ("An image was here" in prompt.text, summary) == (True, Note("The tool count was loaded."))
    assert (results.results[0].text, session.files) == ("(Removed.)", {"a.txt": b"one\n"})
    assert [tool["name"] for tool in session.export()["tools"]] == ["load_tool", "count"]
    assert session.bill().usage == Usage(3900, 300, 200, 300, 100)
    assert (session.undo().prompt, session.undo().prompt, session.files) == ("Count the lines.", "uploaded a.txt", {})


@pytest.mark.parametrize("id", ["old", "rich"])
@pytest.mark.parametrize("form", ["anthropic", "openai-chat"])
def test_check_reads_what_show_exports(format_1, tmp_path, id, form):
    (saved := tmp_path / "saved.json").write_text(
        toolring("show", id, "--format", form, "--store", format_1).out, "utf-8"
    )
    checked = toolring("check", saved, "--json")
    assert (checked.status, checked.json) == (0, [])


@pytest.mark.parametrize("id", ["", " ", "a\nb", "x" * 201, "\udce9", 7])
def test_a_bad_id_is_refused(store, id):
    with pytest.raises(ConfigError, match="printable characters"):
        Session.open(store, id)


def test_entries_that_make_no_conversation_are_damage(store):
    add(store, "s", 0, said("one"), RESULT)
    with pytest.raises(SessionError, match="damaged"):
        Session.open(store, "s")
