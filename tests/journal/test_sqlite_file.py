"""What the SQLite file does when things go wrong. test_stores.py has what every store promises."""

import asyncio
import random
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from store_calls import add, read, said, sql

from toolring import ConfigError, Session, SessionBusy, SessionError, entries
from toolring.journal import format
from toolring.journal.stores import open_store
from toolring.messages import Note

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kept" / "sessions.db"


def copy_of(path, name="copy.db"):
    """The store as one file that nothing has open."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("VACUUM INTO ?", (str(path.with_name(name)),))
    return path.with_name(name)


def python(code, *args):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, args)], **pipes)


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
