"""Finding sessions and leaving messages for them, in each database. Both work without a claim."""

import asyncio
import shutil
import sys
import time

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, from_fixture, python, query, version_of  # noqa: F401

from toolring import Call, Session, SessionError
from toolring.entries import ApprovalAsked, Decided
from toolring.journal.stores import open_store
from toolring.journal.stores.memory import MemoryStore
from toolring.journal.stores.sqlite.file import SqliteFile
from toolring.messages import Note, Prompt, Reply, Text

CALL = Call("c1", "pay", {})
HOLD = """if True:
    import asyncio, sys, toolring.journal.stores
    async def hold(store):
        async with store.claim("s"):
            input("held\\n")
        for _ in range(300):
            async with store.claim("s"):
                pass
        async with store.claim("s"):
            input("held again\\n")
    asyncio.run(hold(toolring.journal.stores.open_store(sys.argv[1])))
"""


@pytest.fixture
def store(address):  # noqa: F811
    return open_store(address)


def add(store, session, *new):
    async def append():
        async with store.claim(session) as claim:
            entries = [Prompt((Text(one),)) if isinstance(one, str) else one for one in new]
            await store.append(session, len(await store.read(session)), entries, claim)

    asyncio.run(append())


def found(store, prefix="", words=(), limit=100, offset=0):
    return [one.id for one in asyncio.run(store.find(prefix, words, limit, offset))]


def test_a_prefix_is_plain_text(store):
    ids = ["a%b", "a_b", "axb", "a\\b", "A%b", "a", "b", "a*", "a🙂", "a'"]
    for id in ids:
        add(store, id, "hello")
    for prefix in ["", "a", "A", "a%", "a_", "a\\", "%", "_", "a*", "a🙂", "a'", "a%bc", "a\0", "\udce9"]:
        assert found(store, prefix) == [id for id in reversed(ids) if id.startswith(prefix)]


@pytest.mark.parametrize("few", [2, 1000])  # SQLite searches another way when it has more sessions than this.
def test_words_are_plain_text_from_any_of_the_prompts(store, few, monkeypatch):
    monkeypatch.setattr("toolring.journal.stores.sqlite.search.FEW", few)
    add(store, "1", "A 100% refund", Note("unsaid"), "for the STRASSE order_7")
    add(store, "2", "1000 refunds for orderx7 in c:\\temp \udce9")
    add(store, "3", Note("no prompt"))
    for words, ids in {
        ("refund",): ["2", "1"],
        ("100%",): ["1"],
        ("r_7",): ["1"],
        ("\\",): ["2"],
        ("\udce9",): ["2"],
        ("straße", "fund", "100"): ["1"],
        ("refund", "absent"): [],
        ("refund", "zz"): [],
        ("unsaid",): [],
        ("refund\0for",): ["2", "1"],
        tuple(map(str, range(3000))): [],
    }.items():
        assert found(store, words=words) == ids
    assert found(store, "2", ["refund"]) == ["2"]


def test_pages_follow_one_another(store):
    for number in range(7):
        add(store, f"s{number}", "even" if number % 2 == 0 else "odd")
    assert [found(store, "s", ["even"], 3, offset) for offset in (0, 3, 6)] == [["s6", "s4", "s2"], ["s0"], []]
    assert (found(store, limit=0), found(store, limit=10**30, offset=6), found(store, offset=10**30)) == (
        [],
        ["s0"],
        [],
    )


def test_a_listing_says_whether_a_call_waits(store):
    for one in (store, MemoryStore()):
        add(one, "s", "Pay.", Reply((CALL,)), ApprovalAsked(CALL, "", False))
        assert [(row.title, row.waiting) for row in asyncio.run(one.sessions())] == [("Pay.", True)]
        add(one, "s", Decided("c1", True, ""))
        assert asyncio.run(one.sessions())[0].waiting is False


def test_format_1_is_searched_as_it_is_after_migration(address, monkeypatch):  # noqa: F811
    from_fixture(address, 1)
    [(asked,)] = query(address, "SELECT min(position) FROM {entries} WHERE session = 'old' AND entry LIKE '%lAsked%'")
    query(address, f"DELETE FROM {{entries}} WHERE session = 'old' AND position > {asked}")
    query(address, f"UPDATE {{sessions}} SET length = {asked + 1} WHERE id = 'old'")

    async def answers(store):
        searches = [{}, {"prefix": "r"}, {"text": "note kee"}, {"text": "e", "limit": 1, "offset": 1}, {"prefix": "%"}]
        inbox = [await store.read_inbox("old"), await store.cancels(), await store.is_claimed("old")]
        return [await Session.afind(store), inbox, *[await Session.afind(store, **search) for search in searches]]

    with monkeypatch.context() as patch:
        if "://" in str(address):
            old, new = open_store(f"{address}%20-cdefault_transaction_read_only%3Don"), address
        else:
            patch.setattr(SqliteFile, "is_writable", lambda self: False)
            old, new = open_store(address), shutil.copy(address, f"{address}.copy")
        before = asyncio.run(answers(old))
        with pytest.raises(SessionError, match="Cannot write"):
            asyncio.run(old.post("old", "text", "hello"))
    assert version_of(address) == 1
    assert before == asyncio.run(answers(open_store(new)))
    assert {one.id for one in before[0] if one.waiting} == {one.id for one in before[4]} == {"old"}


def test_messages_are_kept_in_order_until_they_are_discarded(store):
    async def main():
        for message in [
            ("s", "text", "é \0 %s"),
            ("%", "cancel", ""),
            ("s", "cancel", ""),
            *[("s", "text", "again")] * 2,
        ]:
            await store.post(*message)
        messages = await store.read_inbox("s")
        assert [one.text for one in messages] == ["é \0 %s", "", "again", "again"]
        assert abs(messages[0].at - time.time()) < 600
        assert ([one.session for one in await store.cancels()], await store.sessions()) == (["%", "s"], [])
        for _ in range(2):
            await store.discard(messages[1:])
        assert [one.session for one in await store.cancels()] == ["%"]
        await store.post("s", "text", "lone \udce9")
        first, last = await store.read_inbox("s")
        assert (first, last.text, last.number > messages[-1].number) == (messages[0], "lone \ufffd", True)
        async with store.claim("s"):
            await store.delete("s")
        assert (await store.read_inbox("s"), len(await store.read_inbox("%"))) == ([], 1)

    asyncio.run(main())


def test_asking_about_a_claim_never_disturbs_it(store, address):  # noqa: F811
    async def main():
        assert not await store.is_claimed("s")
        async with store.claim("s"):
            assert (await store.is_claimed("s"), await store.is_claimed("other")) == (True, False)
        assert not await store.is_claimed("s")
        with python(HOLD, address) as holder:
            assert holder.stdout.readline() == "held\n"
            assert (await store.is_claimed("s"), await store.is_claimed("other")) == (True, False)
            print(file=holder.stdin, flush=True)
            line = asyncio.ensure_future(asyncio.to_thread(holder.stdout.readline))
            while not line.done():
                await store.is_claimed("s")
                await asyncio.sleep(0)
            assert line.result() == "held again\n"
            async with store.claim("other"):
                assert await store.is_claimed("s")
            holder.kill()
        async with asyncio.timeout(5):  # A server takes a moment to notice.
            while await store.is_claimed("s"):
                await asyncio.sleep(0.01)

    asyncio.run(main())


@pytest.mark.skipif(sys.platform == "win32", reason="reads files that are in use")
def test_a_page_and_a_poll_are_the_same_work_however_large_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("toolring.journal.stores.sqlite.search.FEW", 10)
    store, instructions = open_store(tmp_path / "s.db"), []

    async def work(start, stop):
        for number in range(start, stop):
            await store.append(f"{number}/chat", 0, [Prompt((Text("hello"),))], None)
            await store.post("s", "cancel", "")
        await store.discard(await store.read_inbox("s"))
        instructions.clear()
        await store.find("", [], 5, 5), await store.find("7/", [], 5, 0), await store.find("", ["hello"], 5, 0)
        await store.read_inbox("s"), await store.cancels()
        return len(instructions)

    store._file._db.execute("PRAGMA synchronous = OFF")
    store._file._db.set_progress_handler(lambda: instructions.append(1), 1)
    early = asyncio.run(work(0, 20))
    assert 0 < asyncio.run(work(20, 300)) <= early
