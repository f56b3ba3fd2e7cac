"""What every store promises, and then what the SQLite file does when things go wrong."""

import asyncio
import base64
import dataclasses
import json
import random
import re
import sqlite3
import stat
import subprocess
import sys
import typing
from contextlib import closing

import pytest
from cli_driver import toolring
from paths import FIXTURES, ROOT
from postgres_server import postgres  # noqa: F401
from sample_entries import ODD, RESULT, SAMPLES

from toolring import ConfigError, Session, SessionBusy, SessionError, Usage, entries
from toolring.journal import format
from toolring.journal.stores import open_store
from toolring.journal.stores.memory import MemoryStore
from toolring.messages import Note, Prompt, Reply, Text

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and limits")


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


def add(store, session, position, *new):
    async def append():
        async with store.claim(session) as claim:
            await store.append(session, position, new, claim)

    asyncio.run(append())


def read(store, session, start=0):
    return asyncio.run(store.read(session, start))


def said(text):
    return Prompt((Text(text),))


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def copy_of(path, name="copy.db"):
    """The store as one file that nothing has open."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("VACUUM INTO ?", (str(path.with_name(name)),))
    return path.with_name(name)


def python(code, *args):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, args)], **pipes)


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


def test_appending_is_the_same_work_however_long_the_session(path):
    store = open_store(path)
    instructions = []
    store._file._db.set_progress_handler(lambda: instructions.append(1), 1)

    def work(position):
        instructions.clear()
        add(store, "s", position, Note("x"))
        return len(instructions)

    work(0), work(1)
    early = work(2)
    add(store, "s", 3, *[Note("x")] * 8000)
    assert 0 < work(8003) <= early


def test_an_append_that_fails_half_way_adds_nothing(path):
    store = open_store(path)
    with pytest.raises(TypeError):
        add(store, "s", 0, Note("fine"), Note(object()))
    add(store, "s", 0, Note("next"))
    assert read(store, "s") == [Note("next")]


def test_a_newer_format_is_refused_and_left_alone(path):
    add(open_store(path), "s", 0, said("hello"))
    sql(newer := copy_of(path), f"PRAGMA user_version = {format.VERSION + 1}")
    before = newer.read_bytes()
    with pytest.raises(SessionError, match=r"newer format.*Upgrade"):
        Session.open(newer, "s")
    assert newer.read_bytes() == before


def test_an_unknown_kind_of_entry_is_a_newer_format(path, monkeypatch):
    add(open_store(path), "s", 0, Note("hello"))
    monkeypatch.delitem(format.KINDS, "Note")
    with pytest.raises(SessionError, match="newer format"):
        Session.open(path, "s")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE entries SET entry = replace(entry, 'two', 'owt') WHERE session = 's'",
        "UPDATE entries SET entry = CAST(x'ff00' AS TEXT) WHERE session = 's'",
        "UPDATE entries SET entry = x'00' WHERE session = 's'",
        "DELETE FROM entries WHERE session = 's' AND position = 0",
        "DELETE FROM entries WHERE session = 's' AND position = 1",
        "UPDATE entries SET position = 5 WHERE session = 's' AND position = 0",
        "DELETE FROM sessions WHERE id = 's'",
        "UPDATE sessions SET length = 'many' WHERE id = 's'",
    ],
)
def test_a_damaged_session_is_named_and_the_others_still_open(path, damage):
    for id in ("s", "other"):
        add(open_store(path), id, 0, said("one"), said("two"))
    sql(copy := copy_of(path), damage)
    with pytest.raises(SessionError, match=r"copy\.db is damaged"):
        Session.open(copy, "s")
    assert len(Session.open(copy, "other").messages) == 2


def test_entries_that_make_no_conversation_are_damage(store):
    add(store, "s", 0, said("one"), RESULT)
    with pytest.raises(SessionError, match="damaged"):
        Session.open(store, "s")


@pytest.mark.parametrize(
    "spoil",
    [lambda data: data[: len(data) // 2], lambda data: b"my notes\n" * 99, lambda data: data[:100] + data[:99:-1]],
    ids=["cut short", "text", "scrambled"],
)
def test_a_damaged_file_is_named_and_left_alone(path, spoil):
    add(open_store(path), "s", 0, *[said("x" * 500)] * 50)
    copy = copy_of(path)
    copy.write_bytes(before := spoil(copy.read_bytes()))
    with pytest.raises(SessionError, match=r"copy\.db is damaged"):
        Session.open(copy, "s")
    assert copy.read_bytes() == before


def test_a_changed_byte_gives_an_error_or_the_true_history(path):
    for id in ("s", "t"):
        add(open_store(path), id, 0, said(id), said("two"))
    sql(clean := copy_of(path), "PRAGMA journal_mode = WAL")
    data, chance, refused = clean.read_bytes(), random.Random(1), 0
    for at in chance.sample([at for at, byte in enumerate(data) if byte], 250):
        copy = path.with_name(f"{at}.db")
        copy.write_bytes(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
        try:
            assert Session.open(copy, "s").messages == [said("s"), said("two")]
        except SessionError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("theirs", ["CREATE TABLE sessions (id)", "PRAGMA application_id = 7"])
def test_the_database_of_another_program_is_left_alone(tmp_path, theirs):
    sql(path := tmp_path / "theirs.db", theirs)
    before = path.read_bytes()
    with pytest.raises(SessionError, match="another program's database"):
        Session.open(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_place_that_cannot_hold_a_store_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SessionError, match="is a folder"):
        Session.open(tmp_path)
    with pytest.raises(SessionError, match=r"Cannot use .*file"):
        Session.open(tmp_path / "file" / "sessions.db")
    with pytest.raises(ConfigError) as refusal:
        Session.open("mysql://me:hunter2@localhost/db")
    assert "hunter2" not in str(refusal.value)


def test_a_full_database_keeps_what_was_stored_and_goes_on_later(path):
    add(store := open_store(path), "s", 0, said("kept"))
    store._file._db.execute("PRAGMA max_page_count = 20")
    with pytest.raises(SessionError, match=r"full.*is safe.*Free some disk space"):
        add(store, "s", 1, Note("x" * 100_000))
    store._file._db.execute("PRAGMA max_page_count = 1000")
    add(store, "s", 1, Note("later"))
    assert read(store, "s") == [said("kept"), Note("later")]


@posix
def test_a_write_that_the_system_refuses_keeps_what_was_stored(path):
    code = """if True:
        import resource, sys, toolring
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        session = toolring.Session.open(sys.argv[1], "s")
        for stored in range(1000):
            try:
                session.wipe()
            except toolring.SessionError as error:
                sys.exit(print(stored, error))
    """
    stored, message = python(code, path).communicate()[0].split(" ", 1)
    assert "Free some disk space" in message
    assert len(read(open_store(path), "s")) == int(stored) > 0


@posix
@pytest.mark.parametrize("made_empty", [False, True])
def test_the_files_are_private(path, made_empty):
    if made_empty:
        path.parent.mkdir(0o700)
        path.touch(0o644)
    add(store := open_store(path), "s", 0, said("private"))
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    assert modes == {f"sessions.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-lock")}
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert read(store, "s")


def test_many_processes_create_stores_at_once(tmp_path):
    code = """if True:
        import sys, toolring.journal.stores.sqlite.store
        while line := input("\\n"):
            toolring.Session.open(line, sys.argv[1]).wipe()
    """
    writers = [python(code, number) for number in range(3)]
    paths = [tmp_path / str(round) / "sessions.db" for round in range(6)]
    for line in [*paths, ""]:
        assert [writer.stdout.readline() for writer in writers] == ["\n"] * 3
        for writer in writers:
            print(line, file=writer.stdin, flush=True)
    assert [writer.communicate() and writer.returncode for writer in writers] == [0] * 3
    assert [len(asyncio.run(open_store(path).sessions())) for path in paths] == [3] * 6


def test_a_live_process_keeps_its_claim_and_a_killed_one_does_not(path):
    code = """if True:
        import asyncio, sys, toolring.journal.stores
        async def hold(store):
            async with store.claim("s"):
                async with store.claim("brief"):
                    pass
                input("held\\n")
        asyncio.run(hold(toolring.journal.stores.open_store(sys.argv[1])))
    """
    with python(code, path) as writer:
        assert writer.stdout.readline() == "held\n"
        session = Session.open(path, "s")
        for write in (session.wipe, session.undo, session.delete):
            with pytest.raises(SessionBusy, match="Session s is in use"):
                write()
        Session.open(path, "brief").wipe()
        writer.kill()
    session.wipe()
    assert read(open_store(path), "s") == [entries.Wiped()]


def test_deleting_leaves_no_trace_in_the_files(path):
    store, chance = open_store(path), random.Random(4)
    store._file._db.execute("PRAGMA synchronous = OFF")
    lengths = {f"{chance.randrange(999)}{word}{n}": 0 for n in range(15) for word in ("secret", "public")}
    secrets = list(lengths)[::2]

    async def interleave():  # So that pages split, which leaves old copies of rows in them.
        for id in chance.choices(list(lengths), k=600):
            await store.append(id, lengths[id], [said(id * chance.choice([1, 6, 25, 60, 900]))], None)
            lengths[id] += 1
        await store.delete(*secrets)

    asyncio.run(interleave())
    assert all(len(read(store, id)) == length for id, length in lengths.items() if id not in secrets)
    left = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert (left.count(b"secret"), b"public" in left) == (0, True)
