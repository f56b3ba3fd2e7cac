"""A store that cannot be written can still be read, and is left exactly as it was."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from cli_driver import toolring
from paths import SUPPORT
from postgres_server import postgres  # noqa: F401
from store_driver import address, from_fixture, output_of, python, query, version_of  # noqa: F401

from toolring import Session, SessionError
from toolring.journal.stores import open_store
from toolring.journal.stores.sqlite.file import SqliteFile

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")

AS_READER = """if True:
    import json, os, sys
    sys.path.insert(0, sys.argv[1])
    from cli_driver import toolring
    from toolring import Session, SessionError

    def commands(store):
        wanted = (["sessions"], ["show", "old"], ["cost"], ["cost", "old"], ["undo", "old"], ["delete", "old"])
        return [vars(toolring(*command, "--store", store)) for command in wanted]

    store = sys.argv[2]
    commands(sys.argv[3])  # Imports all that is needed, which another user may not be allowed to read.
    if os.geteuid() == 0:  # Modes do not bind root.
        os.seteuid(65534)
"""


@pytest.fixture
def folder():
    """One that another user can reach."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def set_modes(folder, of_files, of_folder):
    for file in folder.iterdir():
        file.chmod(of_files)
    folder.chmod(of_folder)


@pytest.mark.parametrize(
    ("version", "log", "of_files", "of_folder"),
    [
        (1, "none", 0o444, 0o555),
        (1, "closed", 0o444, 0o777),
        (2, "closed", 0o444, 0o555),
        (2, "closed", 0o666, 0o555),
        (2, "with its index", 0o444, 0o555),
        (2, "without its index", 0o444, 0o555),
    ],
)
@pytest.mark.slow
def test_a_read_only_store_is_read_and_left_alone(folder, tmp_path, version, log, of_files, of_folder):
    original, store = from_fixture(tmp_path / "s.db", version), folder / "s.db"
    if log != "none":
        query(original, "PRAGMA journal_mode = WAL")
    if "index" in log:  # A crash leaves the latest session in the log alone.
        crash = "import os, sys, toolring; (held := toolring.Session.open(sys.argv[1], 'late')).wipe(); os._exit(0)"
        output_of(crash, original)
    for suffix in {"with its index": ["", "-wal", "-shm"], "without its index": ["", "-wal"]}.get(log, [""]):
        shutil.copy(f"{original}{suffix}", f"{store}{suffix}")
    set_modes(folder, of_files, of_folder)
    before = contents(folder)
    code = AS_READER + "    print(json.dumps(commands(store)))"
    *reads, undo, delete = json.loads(output_of(code, SUPPORT, store, from_fixture(tmp_path / "spare.db", 1)))
    expected = (["sessions"], ["show", "old"], ["cost"], ["cost", "old"])
    assert reads == [vars(toolring(*command, "--store", original)) for command in expected]
    assert ("late" in reads[0]["out"]) == ("index" in log)
    for ended in (undo, delete):
        assert (ended["status"], ended["err"].count("\n"), "is read-only" in ended["err"]) == (1, 1, True)
    assert contents(folder) == before


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs a writer and a reader who differ")
@pytest.mark.slow
def test_a_reader_sees_what_the_owner_writes_later(folder, tmp_path):
    store = from_fixture(folder / "s.db", 1)
    query(store, "PRAGMA journal_mode = WAL")
    set_modes(folder, 0o644, 0o755)
    code = """
    held = Session.open(store, "old")
    while not sys.stdin.readline().strip():
        print(Session.open(store, "s").export("journal").count("Wiped"), flush=True)
    """
    with python(AS_READER + code, SUPPORT, store, from_fixture(tmp_path / "spare.db", 1)) as reader:

        def seen():
            print(file=reader.stdin, flush=True)
            return int(reader.stdout.readline())

        assert seen() == 0
        output_of("import sys, toolring; toolring.Session.open(sys.argv[1], 's').wipe()", store)
        assert seen() == 1
        session = Session.open(store, "s")
        for count in (2, 3):
            session.wipe()
            assert seen() == count


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_a_read_only_database_is_read_in_any_format(postgres, version):  # noqa: F811
    url = from_fixture(postgres.new_schema(), version)
    read_only = f"{url}%20-cdefault_transaction_read_only%3Don"
    session = Session.open(read_only, "old")
    with pytest.raises(SessionError, match="older format"):
        session.wipe()
    assert (version_of(url), toolring("cost", "--store", read_only).status) == (version, 0)
    assert session.messages == Session.open(url, "old").messages != []
    with pytest.raises(SessionError, match="read-only"):
        session.wipe()


def test_a_read_only_store_of_format_2_keeps_its_search_and_its_inbox(address, monkeypatch):  # noqa: F811
    query(from_fixture(address, 2), "UPDATE {prompts} SET words = 'catalogued' WHERE session = 'waiting'")
    monkeypatch.setattr(SqliteFile, "is_writable", lambda file: False)
    store = open_store(f"{address}%20-cdefault_transaction_read_only%3Don" if "://" in address else address)
    assert [(one.id, one.title, one.waiting) for one in Session.find(store, text="catalogued")] == [
        ("waiting", "Pay.", True)
    ]
    assert [one.text for one in asyncio.run(store.read_inbox("waiting"))] == ["Pay in euros."]
    assert ([one.session for one in asyncio.run(store.cancels())], version_of(address)) == (["queued"], 2)
