"""Labels stay with a session and its forks, and sessions are found and deleted by them."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli_driver import flags_for, stored, toolring
from every_store import store  # noqa: F401
from postgres_server import postgres  # noqa: F401
from scripted import Reply
from store_driver import address, query  # noqa: F401

from toolring import Agent, ConfigError, Session
from toolring.stores import MemoryStore, open_store
from toolring.testing import ScriptedModel

ANN, BOB = {"user": "ann"}, {"user": "bob"}


def chat(where, id, labels=None):
    return Agent(ScriptedModel(["Hello."])).run("Hi.", session=Session.open(where, id, labels=labels)).session


def found(where, **which):
    return [row.id for row in Session.find(where, **which)]


def test_labels_are_stored_at_once_and_later_ones_join_them(store):  # noqa: F811
    Session.open(store, "s", labels={"user": "ann", "plan": "free"})
    assert Session.open(store, "s").labels == {"user": "ann", "plan": "free"}
    (session := chat(store, "s")).relabel({"plan": "a=b 漢 '%"})
    assert session.labels == Session.find(store)[0].labels == {"user": "ann", "plan": "a=b 漢 '%"}
    assert (found(store, labels={"plan": "free"}), found(store, labels=session.labels)) == ([], ["s"])
    assert Session.open(store, "s", labels=ANN).entries[:] == session.entries[:]


def test_opening_never_moves_a_session_to_another_user(store):  # noqa: F811
    async def main():
        return await asyncio.gather(*(Session.aopen(store, "s", labels=x) for x in (ANN, BOB)), return_exceptions=True)

    [first] = [one for one in asyncio.run(main()) if not isinstance(one, ConfigError)]
    with pytest.raises(ConfigError, match="another value for the label 'user'"):
        Session.open(store, "s", labels={"user": "cy", "plan": "free"})
    assert Session.find(store)[0].labels == first.labels


def test_undo_redo_and_wipe_leave_the_labels(store):  # noqa: F811
    chat(store, "s").undo()
    session = Session.open(store, "s", labels=ANN)
    assert session.redo()
    for change in (session.undo, session.undo, session.wipe):
        change()
        assert (session.labels, found(store, labels=ANN)) == (ANN, ["s"])


def test_forks_and_copies_keep_the_latest_labels(store):  # noqa: F811
    (session := chat(store, "s", BOB)).relabel(ANN)
    forks = [session.fork(), session.fork(at=0), session.fork(at=2), session.fork().fork()]
    assert {fork.id for fork in forks} < set(found(store, labels=ANN))
    assert found(store, labels=BOB) == []
    assert session.copy_to(MemoryStore()).labels == ANN


def test_a_loaded_journal_brings_no_labels_and_keeps_those_given(store):  # noqa: F811
    saved = chat(store, "bob's", BOB).export("journal")
    loaded = Session.open(store, "ann's", labels=ANN).load(saved)
    assert (loaded.labels, len(loaded.messages), Session().load(saved).labels) == (ANN, 2, {})
    Session.open(store, "empty", labels=BOB)
    with pytest.raises(ConfigError, match="already"):
        loaded.fork("empty")


def test_every_condition_of_a_search_must_hold(store):  # noqa: F811
    for id, labels in [("a1", ANN), ("a2", ANN | {"team": "red"}), ("b1", BOB | {"team": "red"}), ("none", None)]:
        chat(store, id, labels)
    at = {row.id: row.updated for row in Session.find(store)}
    assert found(store, labels=ANN) == ["a2", "a1"]
    assert found(store, labels=ANN, limit=1, offset=1) == ["a1"]
    assert found(store, labels=ANN | {"team": "red"}) == found(store, labels={"team": "red"}, prefix="a") == ["a2"]
    assert found(store, labels={"user": "an"}) == found(store, labels=ANN, text="absent") == found(store, ids=[]) == []
    assert (found(store, before=at["a2"]), found(store, after=at["a2"])) == (["a1"], ["none", "b1"])
    assert found(store, after=at["a1"], before=at["none"], labels=BOB, text="hi") == ["b1"]
    assert (len(found(store, before=math.inf, after=-1e30)), found(store, before=0)) == (4, [])
    assert found(store, ids=["a1", "b1", "absent", "\0"]) == ["b1", "a1"]


def test_a_session_opens_with_its_labels_while_a_run_holds_it(store):  # noqa: F811
    async def main():
        async with store.claim("s"):
            return await Session.aopen(store, "s", labels=ANN)

    with ThreadPoolExecutor(4) as threads:
        sessions = list(threads.map(lambda _: Session.open(store, "s", labels=ANN), range(4)))
    assert [len(session.entries) for session in (*sessions, asyncio.run(main()))] == [1] * 5


@pytest.mark.parametrize(
    "labels",
    [["user"], {"user": None}, {"user": 7}, {"user": ""}, {"": "a"}, {"a=b": "c"}, {"a": "b\n"}, {"a": "b" * 301}],
)
def test_what_is_no_label_is_refused(labels):
    for use in (Session.open, Session.find, Session.costs):
        with pytest.raises(ConfigError, match="label"):
            use(MemoryStore(), labels=labels)


@pytest.mark.parametrize("which", [{"before": "2026-01-01"}, {"after": math.nan}, {"ids": "s"}, {"order": "size"}])
def test_what_is_no_condition_is_refused(which):
    with pytest.raises(ConfigError, match=next(iter(which))):
        Session.find(MemoryStore(), **which)


def test_a_key_is_no_label(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-proj-" + "a1B2" * 10)
    with pytest.raises(ConfigError, match="API key") as refused:
        Session.open(MemoryStore(), labels={"user": key})
    assert key not in str(refused.value)


def test_the_command_line_labels_and_lists(serve, monkeypatch):
    flags = flags_for(serve([Reply("Hello.")]), monkeypatch)
    assert toolring("run", "Hi.", "--session", "s", "--label", "user=ann", "--label", "q=a=b", *flags).status == 0
    assert stored("s").labels == {"user": "ann", "q": "a=b"}
    [row] = toolring("sessions", "--label", "user=ann", "--after", "2020-01-01", "--json").json
    assert (row["labels"], row["dollars"]) == (stored("s").labels, stored("s").bill().total)
    assert "[user=ann] [q=a=b] Hi." in toolring("sessions").out
    assert toolring("sessions", "--label", "user=bob").err == "No session matches.\n"
    assert "KEY=VALUE" in toolring("sessions", "--label", "user=").err


def test_deleting_by_label_asks_first_and_takes_forks_labels_and_sums(address, tmp_path):  # noqa: F811
    chat(address, "a", ANN).fork()
    chat(address, "b", BOB)
    command = "delete", "--label", "user=ann", "--store", address
    unasked = toolring(*command)
    assert (unasked.status, "2 sessions" in unasked.err, len(found(address))) == (1, True, 3)
    (yes := tmp_path / "yes").write_text("y\n")
    assert toolring(*command, stdin=yes).err.endswith("Deleted 2 sessions.\n")
    assert found(address) == ["b"]
    for table in ("labels", "sums"):
        assert query(address, f"SELECT DISTINCT session FROM {{{table}}} WHERE session != ''") == [("b",)]
    assert Session.open(address, "a").labels == {}


def test_deleting_by_age_leaves_later_sessions_and_those_in_use(address, monkeypatch):  # noqa: F811
    monkeypatch.setattr("toolring.cli.sessions.IDS_AT_ONCE", 2)
    for id in ("old", "older", "busy", "goes on", "new"):
        chat(address, id)
    long_ago = "to_timestamp(1e9)" if "://" in address else "1e9"
    query(address, f"UPDATE {{sessions}} SET updated = {long_ago} WHERE id != 'new'")
    monkeypatch.setattr("click.confirm", lambda *_, **__: bool(chat(address, "goes on")))

    async def main():
        async with open_store(address).claim("busy"):
            return await asyncio.to_thread(toolring, "delete", "--before", "2020-01-01", "--store", address)

    ended = asyncio.run(main())
    assert (ended.status, "Deleted 2 sessions" in ended.err, "in use by a run: busy" in ended.err) == (1, True, True)
    assert found(address, before=time.time() + 60) == ["goes on", "new", "busy"]


@pytest.mark.parametrize("arguments", [[], ["--yes"], ["s", "--label", "user=ann"], ["--before", "last week"]])
def test_a_deletion_that_is_unclear_deletes_nothing(arguments, tmp_path):
    chat(path := tmp_path / "s.db", "s", ANN)
    assert (toolring("delete", *arguments, "--store", path).status != 0, found(path)) == (True, ["s"])


def test_no_text_of_a_deleted_label_stays_in_the_file(tmp_path):
    held = open_store(path := tmp_path / "s.db")
    for number in range(120):
        Session.open(held, f"s{number}", labels={"user": f"{number * 7919 % 1000:03}-{number}@example.com" * 4})
    (session := Session.open(held, "s7")).relabel({"user": "second@example.com"})
    session.delete()
    left = b"".join(file.read_bytes() for file in tmp_path.glob(f"{path.name}*"))
    assert [text in left for text in (b"-7@example.com", b"second@", b"-8@example.com")] == [False, False, True]
