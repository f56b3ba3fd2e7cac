"""The migrations to the current format, and what a store keeps beside the journals."""

import asyncio
import json
import random
import sqlite3
from contextlib import ExitStack, closing
from unittest.mock import ANY

import pytest
from cli_driver import toolring
from postgres_server import postgres  # noqa: F401
from store_driver import address, from_fixture, python, query, version_of  # noqa: F401

from toolring import Agent, Session, SessionError, tool
from toolring.journal.stores import open_store
from toolring.messages import Prompt, Text
from toolring.testing import ScriptedModel, call

PROMPTS = "SELECT session, position, words FROM {prompts} WHERE session != '' ORDER BY session, position"


@tool(approval=True)
def pay(cents: int) -> str:
    """Pay."""
    return "paid"


def ask_to_pay(session, calls=1):
    script = [[call("pay", cents=cents) for cents in range(calls)]]
    Agent(ScriptedModel(script), tools=[pay]).run("Pay.", session=session)


def waiting_in(store):
    return {id for (id,) in query(store, "SELECT id FROM {sessions} WHERE waiting")}


def test_a_migration_keeps_the_journals_and_fills_the_tables(address, tmp_path):  # noqa: F811
    from_fixture(address, 1)
    # Cut short where it asks for approval.
    [(asked,)] = query(address, "SELECT min(position) FROM {entries} WHERE session = 'old' AND entry LIKE '%lAsked%'")
    query(address, f"DELETE FROM {{entries}} WHERE session = 'old' AND position > {asked}")
    query(address, f"UPDATE {{sessions}} SET length = {asked + 1} WHERE id = 'old'")
    rows, times = "SELECT * FROM {entries} ORDER BY 1, 2", "SELECT id, length, updated FROM {sessions} ORDER BY 1"
    before = query(address, rows), query(address, times)
    assert Session.open(address, "old").pending
    assert (version_of(address), query(address, rows), query(address, times)) == (3, *before)
    titles = {one["id"]: one["title"] for one in toolring("sessions", "--json", "--store", address).json}
    assert titles == {"old": "Pay three.", "queued": "", "rich": "Count the lines."}
    assert toolring("copy", "--all", "--store", address, "--to", fresh := tmp_path / "fresh.db").status == 0
    assert query(address, PROMPTS) == query(fresh, PROMPTS) != []
    assert waiting_in(address) == waiting_in(fresh) == {"old"}


def test_a_damaged_session_does_not_stop_a_migration(address):  # noqa: F811
    query(from_fixture(address, 1), "UPDATE {entries} SET entry = entry || 'x' WHERE session = 'old'")
    Session.open(address, "rich").wipe()
    with pytest.raises(SessionError, match="damaged"):
        Session.open(address, "old")
    assert toolring("delete", "old", "--store", address).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_many_processes_migrate_at_once(address, version):  # noqa: F811
    code = """if True:
        import sys, toolring, toolring.journal.stores.sqlite.store
        input("ready\\n")
        toolring.Session.open(sys.argv[1], sys.argv[2]).wipe()
    """
    [(sessions,)] = query(from_fixture(address, version), "SELECT count(*) FROM {sessions}")
    [(prompts,)] = query(address, """SELECT count(*) FROM {entries} WHERE substr(entry, 10, 7) = 'Prompt"'""")
    with ExitStack() as stack:
        writers = [stack.enter_context(python(code, address, number)) for number in range(3)]
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 3
        for writer in writers:
            print(file=writer.stdin, flush=True)
        assert [(writer.communicate(), writer.returncode) for writer in writers] == [(("", ""), 0)] * 3
    assert (version_of(address), len(query(address, PROMPTS))) == (3, prompts)
    assert query(address, "SELECT count(*) FROM {sessions}") == [(sessions + 3,)]


@pytest.mark.parametrize("version", [1, 2])
def test_a_killed_migration_leaves_the_old_format_and_the_next_one_succeeds(address, version):  # noqa: F811
    code = """if True:
        import importlib, os, sys, toolring
        kind = "postgres" if "://" in sys.argv[1] else "sqlite"
        migrations = importlib.import_module(f"toolring.journal.stores.{kind}.migrations")
        last = migrations._to_format_3
        migrations._to_format_3 = lambda db: (last(db), os._exit(9))
        toolring.Session.open(sys.argv[1])
    """
    before = query(from_fixture(address, version), "SELECT * FROM {sessions} ORDER BY 1")
    with python(code, address) as killed:
        assert killed.wait() == 9
    assert (version_of(address), query(address, "SELECT * FROM {sessions} ORDER BY 1")) == (version, before)
    Session.open(address, "old").wipe()
    assert version_of(address) == 3


def test_a_store_with_no_room_to_migrate_is_read_and_migrates_later(tmp_path):
    resource = pytest.importorskip("resource")
    code = f"""if True:
        import logging, resource, sys, toolring
        logging.disable()
        resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, {resource.RLIM_INFINITY}))
        session = toolring.Session.open(sys.argv[1], "old")
        input(f"{{len(session.messages)}}\\n")
        resource.setrlimit(resource.RLIMIT_FSIZE, ({resource.RLIM_INFINITY},) * 2)
        session.wipe()
    """
    store = from_fixture(tmp_path / "s.db", 1)
    with python(code, store) as cramped:
        assert (int(cramped.stdout.readline()) > 0, version_of(store)) == (True, 1)
        assert cramped.communicate("\n") == ("", "")
    assert (version_of(store), Session.open(store, "old").messages) == (3, [])


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_a_role_that_could_write_before_a_migration_can_write_after_it(postgres, version):  # noqa: F811
    url = from_fixture(postgres.new_schema(), version)
    [(schema,)] = query(url, "SELECT current_schema()")
    query(url, f"CREATE ROLE app{version}; GRANT USAGE ON SCHEMA {schema} TO app{version}")
    query(url, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO app{version}")
    session = Session.open(f"{url}%20-crole%3Dapp{version}", "old")
    with pytest.raises(SessionError, match="owner of its tables"):
        session.wipe()
    assert toolring("sessions", "--store", url).status == 0
    ask_to_pay(session)
    assert "old" in waiting_in(url)
    session.delete()


def test_the_fixture_of_format_2_opens_and_has_the_tables_of_a_new_store(tmp_path):
    stored, migrated = from_fixture(tmp_path / "2.db", 2), from_fixture(tmp_path / "1.db", 1)
    schema, new = "SELECT name, sql FROM sqlite_master ORDER BY name", tmp_path / "new.db"
    Session.open(new)
    for id in ("old", "queued", "rich"):
        assert Session.open(stored, id).export("journal") == Session.open(migrated, id).export("journal")
    assert query(stored, schema) == query(migrated, schema) == query(new, schema)
    assert Session.open(stored, "edits").files == {"a.txt": b"one\ntwo\nthree\n"}
    session = Session.open(stored, "waiting")
    session.approve(session.pending[0].id)
    assert waiting_in(stored) == {"old"}


def test_the_fixture_of_format_3_has_the_tables_of_a_new_store_and_goes_on(tmp_path):
    stored, schema = from_fixture(tmp_path / "3.db", 3), "SELECT name, sql FROM sqlite_master ORDER BY name"
    Session.open(new := tmp_path / "new.db")
    assert query(stored, schema) == query(new, schema)
    sessions = {row.id: Session.open(stored, row.id) for row in Session.find(stored) if row.id != "samples"}
    assert (
        {id for id, session in sessions.items() if session.pending}
        == waiting_in(stored)
        >= {"waiting", "child", "deferred"}
    )
    assert (sessions["files"].files, sessions["fork"].files) == ({"a.txt": b"one\ntwo\n"}, {"a.txt": b"one\n"})
    (session := sessions["waiting"]).approve(session.pending[0].id)
    model = ScriptedModel(["Done."])
    assert Agent(model, tools=[pay]).run(session=session).stop == "done"
    assert [result.text for result in session.messages[2].results] == ["paid"]
    assert model.requests[0].messages[-1].text == "Pay in euros."
    decided = [(one.approved, one.by) for one in sessions["decided"].decisions]
    assert decided == [(True, "ann"), (False, None)]
    (session := sessions["deferred"]).answer(session.pending[0].id, "7 rows")
    assert Agent(ScriptedModel([lambda seen: seen.results[0].text])).run(session=session).text == "7 rows"


def test_the_inbox_of_format_2_keeps_its_messages_and_numbers_and_takes_answers(address):  # noqa: F811
    query(from_fixture(address, 2), "DELETE FROM {inbox} WHERE kind = 'cancel'")  # It had the highest number.
    store = open_store(address)
    asyncio.run(store.post("waiting", "answer", "412 rows"))
    kept = [(one.number, one.at, one.kind, one.text) for one in asyncio.run(store.read_inbox("waiting"))]
    assert kept == [(1, 1798240000, "text", "Pay in euros."), (3, ANY, "answer", "412 rows")]


def test_a_migration_leaves_no_copy_of_a_message(tmp_path):
    chance, path, ids = random.Random(3), from_fixture(tmp_path / "s.db", 2), [str(number) for number in range(20)]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("CREATE TABLE ballast AS SELECT zeroblob(4000000)")  # So that no deletion rewrites the file.
        rows = [(id, f"<text-of-{id}>" * chance.choice([1, 5, 40, 500])) for id in ids * 10]
        db.executemany("INSERT INTO inbox VALUES (NULL, ?, 0, 'text', ?)", rows)
    store = open_store(path)
    for id in ids:
        assert len(asyncio.run(store.read_inbox(id))) == 10
        asyncio.run(store.delete(id))
        assert f"<text-of-{id}>".encode() not in b"".join(file.read_bytes() for file in tmp_path.iterdir())


def test_the_words_of_every_prompt_are_kept_until_the_session_is_deleted(address):  # noqa: F811
    session = Session.open(address, "s")
    for prompt in ("Refund  my\nORDER my", "Straße\0中文"):
        Agent(ScriptedModel(["Done."])).run(prompt, session=session)
    assert [words for *_, words in query(address, PROMPTS)] == ["refund my order", "strasse 中文"]
    now = "now()" if "://" in address else "0"
    for id, kind in [("s", "text"), ("s", "cancel"), ("other", "text")]:
        query(address, f"INSERT INTO {{inbox}} (session, at, kind, text) VALUES ('{id}', {now}, '{kind}', 'Stop.')")
    session.delete()
    assert query(address, "SELECT session FROM {inbox} WHERE text != ''") == [("other",)]
    assert query(address, "SELECT * FROM {prompts} WHERE words != ''") == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_waiting_flag_follows_the_pending_calls(address, seed):  # noqa: F811
    chance, session, seen = random.Random(seed), Session.open(address, "s"), set()
    for _ in range(50):
        match chance.choice(
            ["ask", "ask many", "ask in a child", "decide", "decide", "go on", "undo", "undo", "redo", "wipe", "fork"]
        ):
            case "ask":
                ask_to_pay(session)
            case "ask many":
                ask_to_pay(session, chance.choice([2, 20]))
            case "decide":
                for pending in session.pending[: chance.choice([1, 20])]:
                    chance.choice([session.approve, session.deny])(pending.id)
            case "ask in a child":
                child = Agent(ScriptedModel([call("pay", cents=1), "Done."]), tools=[pay])
                Agent(ScriptedModel([call("ask_agent", task="Pay."), "Done."]), tools=[child]).run(
                    "Go.", session=session
                )
            case "go on" if session.messages:
                Agent(ScriptedModel(["Done."]), tools=[pay]).run(session=session)
            case "undo":
                session.undo()
            case "redo":
                session.redo()
            case "wipe":
                session.wipe()
            case "fork":
                session = session.fork()
        assert (session.id in waiting_in(address)) == bool(session.pending)
        seen.add(bool(session.pending))
    assert seen == {True, False}


def fill(path, ids, entries, chance):
    """Sessions that grow in turns, so that their rows share pages. Each prompt repeats its session's mark."""
    store, lengths = open_store(path), dict.fromkeys(ids, 0)
    store._file._db.execute("PRAGMA synchronous = OFF")

    async def interleave():
        for id in [*ids, *chance.choices(ids, k=entries)]:
            prompt = Prompt((Text(f"<text-of-{id}>" * chance.choice([1, 2, 3, 5, 10, 20, 40, 80])),))
            await store.append(id, lengths[id], [prompt], None)
            lengths[id] += 1

    asyncio.run(interleave())
    return store


def test_no_deletion_leaves_text_behind_and_the_space_comes_back(tmp_path):
    chance, path, ids = random.Random(2), tmp_path / "s.db", [str(number) for number in range(60)]
    store, sizes = fill(path, ids, 700, chance), []
    for id in chance.sample(ids, len(ids)):
        assert f"<text-of-{id}>" in Session.open(store, id).messages[0].text
        Session.open(store, id).delete()
        left = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        assert f"<text-of-{id}>".encode() not in left
        sizes.append(path.stat().st_size)
    assert sizes[-1] < sizes[0] / 8  # What is left is a page for each table and index.


def test_deleting_a_session_is_the_same_work_however_many_there_are(tmp_path):
    def instructions(sessions):
        path, counted = tmp_path / f"{sessions}.db", []
        store = fill(path, [str(number) for number in range(sessions)], 0, random.Random(1))
        store._file._db.set_progress_handler(lambda: counted.append(1), 1)
        assert toolring("delete", "3", "--store", path).status == 0
        return len(counted)

    assert 0 < instructions(500) <= instructions(50)


@pytest.mark.parametrize("version", [1, 2])
def test_fields_that_were_stored_under_another_name_are_read(tmp_path, version):
    stored = from_fixture(tmp_path / "old.db", version)
    rows = [
        (id, at, json.loads(text))
        for id, at, text in query(stored, "SELECT session, position, entry FROM entries WHERE session != ''")
    ]
    for old, new in [("contained", "undoable"), ("letter", "inbox_id")][:version]:
        found = [(id, at, fields[old]) for id, at, fields in rows if fields.get(old)]
        assert found
        for id, at, value in found:
            assert getattr(asyncio.run(open_store(stored).read(id))[at], new) == value
