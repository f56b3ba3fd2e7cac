"""What the PostgreSQL store does when writers and servers fail. test_stores.py has what every store promises."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import AsyncExitStack, contextmanager

import psycopg
import pytest
from cli_driver import flags_for, posix, process, toolring
from postgres_server import postgres  # noqa: F401
from scripted import Call, Reply
from web_driver import Site

from toolring import Agent, ConfigError, Session, SessionBusy, SessionError
from toolring._util.home import home
from toolring.entries import Wiped
from toolring.journal import format
from toolring.journal.stores import open_store
from toolring.journal.stores.address import shown_store
from toolring.journal.stores.postgres import pool as postgres_pool
from toolring.journal.stores.postgres import store as module
from toolring.messages import Note
from toolring.testing import ScriptedModel, call

slow = pytest.mark.slow
HOLDER = """if True:
    import asyncio, sys, toolring.journal.stores
    from toolring.messages import Note
    async def hold(store):
        async with store.claim("s") as claim:
            await store.append("s", int(input("held\\n")), [Note("holder")], claim)
    try:
        asyncio.run(hold(toolring.journal.stores.open_store(sys.argv[1])))
    except toolring.SessionBusy as error:
        print(error)
"""


@pytest.fixture
def server(postgres):  # noqa: F811
    return postgres


@pytest.fixture
def url(server):
    return server.new_schema()


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.description and cursor.fetchall()


def read(url, session="s"):
    return asyncio.run(open_store(url).read(session))


@contextmanager
def python(code, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code, *map(str, args)], text=True, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def wipe_once_free(session):
    while True:
        try:
            return session.wipe()
        except SessionBusy:
            time.sleep(0.05)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("a@b:c?.db", "a@b:c?.db"),
        ("postgresql://me:hunter2@db:5/app", "postgresql://me@db:5/app"),
        ("postgres://:hunter2#@[::1]/app", "postgres://[::1]/app"),
        ("postgresql:///app?pass%77ord=hunter2&sslmode=require&sslpassword=x", "postgresql:///app?sslmode=require"),
        ("postgresql://me:hunter@2@db/app", "URL"),
        ("postgresql://me:hunter/2@db/app", "URL"),
        ("postgresql://db?password=hunter@2", "URL"),
    ],
)
def test_an_address_is_shown_without_its_password(given, shown):
    assert shown_store(given) == shown


@pytest.mark.parametrize("password", ["hunter@2", "hunter/2", "hunter?2", "hunter%zz", "hunter\udce9"])
def test_a_url_that_cannot_be_read_is_not_quoted(password):
    with pytest.raises(ConfigError, match="URL cannot be read") as refusal:
        Session.open(f"postgresql://me:{password}@127.0.0.1:1/app")
    assert "hunter" not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_a_server_that_is_down_is_one_line_of_error():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}/app"
        ended = toolring("sessions", "--store", f"postgres://me:hunter2@{place}")
    assert (ended.status, ended.err.count("\n")) == (1, 1)
    assert ended.err.startswith(f"error: Cannot use postgres://me@{place}: ")


def test_the_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(module.__package__)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ConfigError, match="needs the postgres extra"):
        Session.open("postgresql://127.0.0.1:1/app")


@slow
def test_a_wrong_password_or_database_is_named(server):
    with pytest.raises(SessionError, match="password authentication failed") as refusal:
        Session.open(server.url.replace(server.password, "hunter2"))
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(SessionError, match='database "postgres_typo" does not exist'):
        Session.open(server.url + "_typo")


@slow
def test_a_newer_format_is_refused(url):
    open_store(url)
    sql(url, f"UPDATE toolring_format SET version = {format.VERSION + 1}")
    with pytest.raises(SessionError, match=r"newer format.*Upgrade"):
        Session.open(url.replace("postgresql:", "postgres:"))


@slow
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE toolring_entries SET entry = replace(entry, 'Wiped', 'Undone') WHERE session = 's'",
        "DELETE FROM toolring_entries WHERE session = 's'",
        "DELETE FROM toolring_sessions WHERE id = 's'",
    ],
)
def test_a_damaged_session_is_named_and_the_others_still_open(url, damage):
    for id in ("s", "other"):
        Session.open(url, id).wipe()
    sql(url, damage)
    with pytest.raises(SessionError, match=r"Session s in postgresql://toolring@127.* is damaged"):
        Session.open(url, "s")
    assert read(url, "other") == [Wiped()]


@slow
def test_many_processes_create_the_tables_at_once_and_leave_quietly(server):
    code = """if True:
        import sys, toolring.journal.stores.postgres.store
        while line := input("\\n"):
            toolring.Session.open(line, sys.argv[1]).wipe()
    """
    urls = [server.new_schema() for _ in range(3)]
    with python(code, 1) as one, python(code, 2) as two, python(code, 3) as three:
        writers = (one, two, three)
        for line in [*urls, ""]:
            assert [writer.stdout.readline() for writer in writers] == ["\n"] * 3
            for writer in writers:
                print(line, file=writer.stdin, flush=True)
        assert [(writer.communicate(), writer.returncode) for writer in writers] == [(("", ""), 0)] * 3
    assert [sql(url, "SELECT count(*) FROM toolring_sessions") for url in urls] == [[(3,)]] * 3


@slow
def test_a_live_process_keeps_its_claim_and_a_killed_one_does_not(url, monkeypatch):
    monkeypatch.setattr(module, "LEASE_SECONDS", 10_000)
    with python(HOLDER, url) as writer:
        assert writer.stdout.readline() == "held\n"
        session, first = Session.open(url, "s"), sql(url, "SELECT renewed FROM toolring_claims")
        while sql(url, "SELECT renewed FROM toolring_claims") == first:
            time.sleep(0.2)
        for write in (session.wipe, session.undo, session.delete):
            with pytest.raises(SessionBusy, match="Session s is in use"):
                write()
    wipe_once_free(session)
    assert read(url) == [Wiped()]


@slow
def test_an_async_tool_that_blocks_its_loop_can_use_the_store_and_keeps_its_claim(url):
    renewed = "SELECT renewed FROM toolring_claims WHERE session = 's'"

    async def block() -> str:
        """Run another agent, then block until the outer run's claim is renewed."""
        inner = Agent(ScriptedModel(["inner answer"])).run("Go.", session=Session.open(url, "inner"))
        first = sql(url, renewed)
        while sql(url, renewed) == first:
            time.sleep(0.2)
        return inner.text

    session = Session.open(url, "s")
    Agent(ScriptedModel([call("block"), "Done."]), tools=[block]).run("Go.", session=session)
    assert "inner answer" in str(session.messages)


@slow
@posix
def test_a_writer_that_froze_and_lost_its_claim_never_appends(url, monkeypatch):
    monkeypatch.setattr(module, "LEASE_SECONDS", 1)
    with python(HOLDER, url) as writer:
        assert writer.stdout.readline() == "held\n"
        writer.send_signal(signal.SIGSTOP)
        wipe_once_free(Session.open(url, "s"))
        writer.send_signal(signal.SIGCONT)
        out, err = writer.communicate("1\n")  # The right position, so that only the fence can stop it.
    assert ("changed by another writer" in out, err, read(url)) == (True, "", [Wiped()])


@slow
@posix
def test_a_restart_takes_no_claim_from_a_writer_that_has_yet_to_reconnect(server, url, monkeypatch):
    monkeypatch.setattr(module, "LEASE_SECONDS", 10_000)
    with python(HOLDER, url) as writer:
        assert writer.stdout.readline() == "held\n"
        writer.send_signal(signal.SIGSTOP)
        sql(url, "UPDATE toolring_claims SET renewed = now() - interval '1 day'")  # As after a long outage.
        server.restart()
        with pytest.raises(SessionBusy):
            Session.open(url, "s").wipe()
        writer.send_signal(signal.SIGCONT)
        assert writer.communicate("0\n") == ("", "")
    assert read(url) == [Note("holder")]


@slow
def test_a_run_goes_on_through_a_restart(server, url):
    starts = []

    def crash() -> str:
        """Take the database away for a moment."""
        server.stop()
        starts.append(threading.Timer(0.5, server.start))
        starts[-1].start()
        return "crashed"

    result = Agent(ScriptedModel([call("crash"), "Done."]), tools=[crash]).run("Go.", session=Session.open(url, "s"))
    starts[0].join()
    assert (result.text, len(starts)) == ("Done.", 1)
    assert read(url) == result.session._journal.entries


@slow
def test_a_statement_whose_answer_was_lost_takes_effect_once(url, monkeypatch):
    session, execute, answered = Session.open(url, "s"), psycopg.AsyncConnection.execute, []

    async def lose_first_answer(connection, statement, values=None):
        cursor = await execute(connection, statement, values)
        if values and not any(values is seen for _, seen in answered):
            answered.append((statement, values))
            await connection.close()
            raise psycopg.OperationalError("server closed the connection unexpectedly")
        return cursor

    monkeypatch.setattr(psycopg.AsyncConnection, "execute", lose_first_answer)
    session.wipe(), session.wipe()
    assert read(url) == [Wiped(), Wiped()]
    session.delete()
    assert read(url) == []
    assert {statement for statement, _ in answered} >= {module.CLAIM, module.APPEND, module.DELETE}


@slow
def test_a_server_that_stays_away_ends_the_run_and_it_goes_on_later(server, url, monkeypatch):
    def crash() -> None:
        """Take the database away."""
        monkeypatch.setattr(postgres_pool, "PATIENCE_SECONDS", 1)
        server.stop()

    agent, session = Agent(ScriptedModel([call("crash"), "Done."]), tools=[crash]), Session.open(url, "s")
    try:
        with pytest.raises(SessionError, match=r"no answer for 1 seconds.*is safe"):
            agent.run("Go.", session=session)
    finally:
        monkeypatch.undo()
        server.start()
    assert agent.run(session=session).text == "Done."
    assert session.messages[2].results[0].unknown


@slow
def test_a_run_gives_up_on_the_server_once(url, monkeypatch):
    store = open_store(url)

    async def main():
        async with store.claim("s") as claim:
            with monkeypatch.context() as patch:
                patch.setattr(postgres_pool, "PATIENCE_SECONDS", 0)
                with pytest.raises(SessionError, match="no answer"):
                    await store.append("s", 0, [Note("first")], claim)
            with pytest.raises(SessionError, match="no answer"):
                await store.append("s", 0, [Note("second")], claim)

    asyncio.run(main())
    assert Note("second") not in read(url)


@slow
def test_hundreds_of_runs_share_a_few_connections(server):
    url = server.new_database()
    store, ids = open_store(url), [str(number) for number in range(200)]

    async def main():
        async with AsyncExitStack() as stack:
            claims = await asyncio.gather(*(stack.enter_async_context(store.claim(id)) for id in ids))
            await asyncio.gather(*map(store.append, ids, [0] * 200, [[Note(id)] for id in ids], claims))
            return sql(url, "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()")[0][0]

    assert 0 < asyncio.run(main()) <= postgres_pool.CONNECTIONS
    assert (len(asyncio.run(store.sessions())), sql(url, "TABLE toolring_claims")) == (200, [])


@slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_its_own_connections_and_claims(url):
    code = """if True:
        import asyncio, os, sys, toolring, toolring.journal.stores
        store = toolring.journal.stores.open_store(sys.argv[1])
        async def main():
            async with store.claim("s") as claim:
                if not os.fork():
                    toolring.Session.open(store, "child").wipe()
                    try:
                        toolring.Session.open(store, "s").wipe()
                    except toolring.SessionBusy:
                        print("refused", flush=True)
                    os._exit(0)
                os.wait()
                await store.append("s", 0, [toolring.messages.Note("parent")], claim)
        asyncio.run(main())
    """
    with python("import warnings; warnings.simplefilter('ignore', DeprecationWarning)\n" + code, url) as parent:
        assert parent.communicate() == ("refused\n", "")
    assert (read(url), read(url, "child")) == ([Note("parent")], [Wiped()])


@slow
def test_the_commands_work_on_a_url_and_never_show_its_password(server, url, serve, monkeypatch, tmp_path):
    flags = flags_for(serve([Reply(calls=[Call("write_file", {"path": "a", "content": "é"})])]), monkeypatch)
    commands = [
        ["run", "Write.", *flags, "--session", "s", "--dir", tmp_path],
        *(["sessions"], ["show", "s", "--format", "journal"], ["cost"], ["cost", "s"], ["fork", "s", "t"]),
        *(["undo", "t"], ["copy", "s", "--to", url], ["delete", "t"]),
    ]
    ended = [toolring(*command, "--store", url) for command in commands]
    assert [one.status for one in ended] == [3, 0, 0, 0, 0, 0, 0, 1, 0]
    assert shown_store(url) in ended[0].err
    assert server.password not in repr((ended, open_store(url)))
    assert ([one["id"] for one in toolring("sessions", "--json", "--store", url).json], [*home().iterdir()]) == (
        ["s"],
        [],
    )


@slow
def test_the_harness_works_on_a_url(server, url, serve, monkeypatch):
    flags = flags_for(serve([Reply(calls=[Call("list_dir", {})]), Reply("Empty.")]), monkeypatch)
    with process("web", "--no-open", "--store", url, *flags) as harness:
        site = Site(harness.stdout.readline().strip())
        shown = repr((site.turn("Look around."), site.api("GET", "sessions")))
    assert ("Empty." in shown, server.password in shown) == (True, False)
    assert Session.open(url, "s").messages[-1].text == "Empty."
