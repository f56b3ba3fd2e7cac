"""Many runs at once need few threads, share their commits, and fail one by one."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, output_of  # noqa: F401

from toolring import Session, SessionBusy, SessionError
from toolring.journal.stores import open_store
from toolring.messages import Note

CROWD = """if True:
    import asyncio, sys, threading, time
    from toolring import Agent, Session
    from toolring.testing import ScriptedModel, call

    started, start, most = [], threading.Thread.start, int(sys.argv[2])

    def start_unless_too_many(thread):
        if threading.active_count() >= most:
            raise RuntimeError("can't start new thread")
        started.append(start(thread))

    async def light(id: str) -> str:
        "Wait."
        return id

    def blocking(id: str) -> str:
        "Block."
        time.sleep(0.02)
        return id

    async def ask(tool, id):
        session = await Session.aopen(sys.argv[1], id)
        model = ScriptedModel([[call(tool.__name__, id=id)], "Done."])
        await Agent(model, tools=[tool]).arun("Go.", session=session)
        return (await Session.aopen(sys.argv[1], id)).messages[2].results[0].text == id

    async def main(tool):
        threading.Thread.start = start_unless_too_many
        print(sum(await asyncio.gather(*(ask(tool, str(number)) for number in range(100)))), len(started))

    asyncio.run(main(globals()[sys.argv[3]]))
"""


def test_stored_runs_take_no_thread_each(address):  # noqa: F811
    right, threads = map(int, output_of(CROWD, address, 1000, "light").split())
    assert (right, threads < 15) == (100, True)


def test_blocking_tools_queue_when_the_system_allows_no_more_threads(tmp_path):
    assert output_of(CROWD, tmp_path / "s.db", 8, "blocking").split()[0] == "100"


def test_a_call_that_is_cancelled_while_it_queues_never_runs():
    code = """if True:
        import asyncio, threading
        from toolring._util.threads import in_thread

        def refuse(thread):
            raise RuntimeError("can't start new thread")

        async def main():
            await in_thread(lambda: None)
            threading.Thread.start, gate = refuse, threading.Event()
            works = [gate.wait, lambda: print("cancelled"), lambda: print("queued")]
            first, second, third = [asyncio.create_task(in_thread(work)) for work in works]
            await asyncio.sleep(0)
            second.cancel()
            gate.set()
            await third

        asyncio.run(main())
    """
    assert output_of(code) == "queued\n"


async def piled_up(path, *works):
    """The outcomes of works that all arrive while another process is writing."""
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        tasks = [asyncio.ensure_future(work) for work in works]
        await asyncio.sleep(0.05)  # This returns only if no work blocks the event loop.
        assert not any(task.done() for task in tasks)
    return await asyncio.gather(*tasks, return_exceptions=True)


def test_appends_share_commits(tmp_path):
    store, statements = open_store(path := tmp_path / "s.db"), []
    store._file._db.set_trace_callback(statements.append)
    appends = [store.append(str(number), 0, [Note(str(number))], None) for number in range(300)]
    assert asyncio.run(piled_up(path, *appends)) == [None] * 300
    assert 0 < statements.count("COMMIT") <= 4
    with closing(sqlite3.connect(path)) as other:
        assert other.execute("SELECT count(*) FROM entries").fetchone() == (300,)


def test_an_append_that_fails_takes_no_other_with_it(tmp_path):
    store = open_store(path := tmp_path / "s.db")
    store._file._db.execute("PRAGMA max_page_count = 40")
    fine = Note("fine")
    appends = [
        ("first", 0, [fine], None),
        ("stale", 1, [fine], SessionBusy),
        ("twice", 0, [fine], None),
        ("twice", 0, [fine, fine], SessionBusy),
        ("twice", 1, [fine], None),
        ("odd", 0, [fine, Note(object())], TypeError),
        ("huge", 0, [fine, Note("x" * 500_000)], SessionError),
        ("last", 0, [fine], None),
    ]
    outcomes = asyncio.run(piled_up(path, *(store.append(*one[:3], None) for one in appends)))
    assert [outcome and type(outcome) for outcome in outcomes] == [one[3] for one in appends]
    lengths = {id: len(Session.open(path, id).messages) for id, *_ in appends}
    assert lengths == {"first": 1, "stale": 0, "twice": 2, "odd": 0, "huge": 0, "last": 1}


def test_a_damaged_session_spoils_no_read_beside_it(tmp_path):
    store = open_store(path := tmp_path / "s.db")

    async def main():
        for id in "abcde":
            await store.append(id, 0, [Note("first"), Note(id)], None)
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE entries SET checksum = 0 WHERE session = 'c'")
        return await asyncio.gather(*(store.read(id, 1) for id in "abcda"), return_exceptions=True)

    a, b, c, d, again = asyncio.run(main())
    assert [a, b, d, again] == [[Note(id)] for id in "abda"]
    with pytest.raises(SessionError, match=r"Session c .* is damaged"):
        raise c
