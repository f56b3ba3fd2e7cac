"""A process that uses a store forks, as gunicorn and multiprocessing do. Nothing is lost."""

import os

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, output_of  # noqa: F401

from toolring import Session

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

START = """if True:
    import asyncio, faulthandler, os, signal, sys, threading
    from toolring import Agent, Session, SessionBusy
    from toolring.messages import Note
    from toolring.journal.stores import open_store
    from toolring.testing import ScriptedModel

    address = sys.argv[1]

    faulthandler.register(signal.SIGALRM, chain=True)

    def turns(session, count):
        for _ in range(count):
            Agent(ScriptedModel(["Done."])).run("Go.", session=session)

    def fork():
        child = os.fork()
        signal.alarm(60)  # A process that hangs must not outlive the test.
        return child
"""


def turns_in(store, id):
    return len(Session.open(store, id).messages) // 2


@pytest.mark.parametrize(("session", "stored"), [("Session.open(address, 'child')", [1, 5]), ("held", [6, 0])])
@pytest.mark.slow
def test_a_child_keeps_its_turns_when_the_parent_exits(address, session, stored):  # noqa: F811
    code = f"""
    turns(held := Session.open(address, "parent"), 1)
    (wait, tell), (parent_gone, parent_alive) = os.pipe(), os.pipe()
    if fork():
        os.read(wait, 1)
        sys.exit()
    os.close(parent_alive)
    turns(session := {session}, 2)
    os.write(tell, b".")
    os.read(parent_gone, 1)
    turns(session, 3)
    os._exit(0)
    """
    output_of(START + code, address)
    assert [turns_in(address, id) for id in ("parent", "child")] == stored


def test_a_parent_keeps_its_turns_when_a_child_exits_and_tidies_up(address):  # noqa: F811
    code = """
    session = Session.open(address, "parent")
    for child_turns in (0, 1):
        turns(session, 1)
        if not fork():
            turns(Session.open(address, "child"), child_turns)
            sys.exit()
        assert os.wait()[1] == 0
    turns(session, 2)
    os._exit(0)
    """
    output_of(START + code, address)
    assert [turns_in(address, id) for id in ("parent", "child")] == [4, 1]


def test_forks_while_other_threads_are_writing(address):  # noqa: F811
    code = """
    stop, written = threading.Event(), {}

    def write(id):
        written[id] = 0
        while not stop.is_set():
            Session.open(address, id).wipe()
            written[id] += 1

    turns(Session.open(address, "first"), 1)
    threads = [threading.Thread(target=write, args=[id]) for id in "ab"]
    for thread in threads:
        thread.start()
    for number in range(8):
        if not fork():
            Session.open(address, "children").wipe()
            os._exit(0)
        assert os.wait()[1] == 0
    stop.set()
    for thread in threads:
        thread.join()
    print(written["a"], written["b"], 8)
    """
    written = output_of(START + code, address).split()
    stored = [Session.open(address, id).export("journal").count("Wiped") for id in ("a", "b", "children")]
    assert stored == list(map(int, written))


def test_a_child_neither_uses_nor_frees_the_claim_of_its_parent(address):  # noqa: F811
    code = """
    store = open_store(address)

    async def refused(work):
        try:
            await work
        except SessionBusy:
            print("refused", flush=True)

    async def as_child(claiming, claim):
        await refused(store.append("s", 0, [Note("child")], claim))
        await claiming.__aexit__(None, None, None)
        await refused(store.claim("s").__aenter__())

    loop, claiming = asyncio.new_event_loop(), store.claim("s")
    claim = loop.run_until_complete(claiming.__aenter__())
    if not fork():
        asyncio.run(as_child(claiming, claim))
        os._exit(0)
    os.wait()
    loop.run_until_complete(store.append("s", 0, [Note("parent")], claim))
    loop.run_until_complete(claiming.__aexit__(None, None, None))
    """
    assert output_of(START + code, address) == "refused\n" * 2
    assert [note.text for note in Session.open(address, "s").messages] == ["parent"]


def test_a_child_does_not_keep_the_claim_of_a_dead_parent_alive(address):  # noqa: F811
    code = """
    import time
    if "://" in address:
        import toolring.journal.stores.postgres.store
        toolring.journal.stores.postgres.store.LEASE_SECONDS = 10_000
    loop, claiming = asyncio.new_event_loop(), open_store(address).claim("s")
    loop.run_until_complete(claiming.__aenter__())
    if fork():
        os._exit(0)
    while True:
        try:
            turns(Session.open(address, "s"), 1)
            os._exit(0)  # An ordinary exit would warn of the parent's claim, which this test leaves open.
        except SessionBusy:
            time.sleep(0.05)
    """
    output_of(START + code, address)
    assert turns_in(address, "s") == 1
