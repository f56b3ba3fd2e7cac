"""The sums that a store keeps agree with each session's bill."""

import asyncio
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from cli_driver import toolring
from every_store import store  # noqa: F401
from postgres_server import postgres  # noqa: F401
from pytest import approx
from store_driver import address, from_fixture, query  # noqa: F401

from toolring import Agent, ConfigError, Deferred, Price, Session, ToolError, Usage, tool
from toolring.entries import Cleared, Compacted
from toolring.journal.stores.sqlite import migrations
from toolring.journal.stores.sqlite.file import SqliteFile
from toolring.journal.stores.sqlite.store import SqliteStore
from toolring.messages import Prompt, Reply, Text
from toolring.stores import MemoryStore, open_store
from toolring.testing import ScriptedModel, call

PRICE = Price(2, 10, cache_read=0.2, cache_write=2.5)
A_MILLION = Usage(1_000_000, 0)


def fetch(words: int) -> str:
    """Fetch."""
    return "word " * words


def look() -> str:
    """Look."""
    return "seen " * 300


def broken() -> str:
    """Break."""
    raise ToolError("Out of order.")


def export() -> str:
    """Export."""
    raise Deferred("Started.")


@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "paid"


class Caching(ScriptedModel):
    """It reads from its cache all that the request before it sent."""

    sent = 0

    async def ask(self, request, emit):
        reply = await super().ask(request, emit)
        now, read = reply.usage.input_tokens, self.sent
        self.sent, read = now, read * (read <= now)
        return replace(reply, usage=replace(reply.usage, cache_read_tokens=read, cache_write_tokens=now - read))


def run(session, script, prompt="Go.", tools=(), name="test:small", **settings):
    agent = Agent(Caching(script, name=name), tools=[fetch, look, broken, export, pay, *tools], price=PRICE, **settings)
    return agent.run(prompt, session=session).session


def asked(where, id, at, price=PRICE, usage=A_MILLION):
    """Store a request that was made at this time, and that cost $2 at the usual price."""

    async def append(opened):
        async with opened.claim(id) as claim:
            reply = Reply((Text("Hello."),), usage=usage, model="test:unlisted", at=at, price=price)
            await opened.append(id, len(await opened.read(id)), [Prompt((Text("Hi."),)), reply], claim)

    asyncio.run(append(open_store(where)))


def dollars(where, by, **which):
    return {group.key: group.dollars for group in Session.costs(where, by=by, **which)}


def tool_shares(session):
    """By the store's sums, and by the session's bill."""
    groups = [group for group in Session.costs(session.store, by="tool") if group.requests]
    return {one.key: one.dollars for one in groups}, {one.tool: one.dollars for one in session.bill().tools}


def test_the_groups_add_up_to_the_bills(store):  # noqa: F811
    ann = run(Session.open(store, "a", labels={"user": "ann"}), [call("fetch", words=2000), "Done."], name="test:big")
    bob = run(Session.open(store, "b", labels={"user": "bob"}), [call("look"), "Done."])
    other = run(Session.open(store, "c"), ["Done."])
    a, b, c = (approx(session.bill().total) for session in (ann, bob, other))
    assert list(dollars(store, "label:user").items()) == [("ann", a), ("bob", b), (None, c)]
    assert dollars(store, "session") == {row.id: row.dollars for row in Session.find(store)} == {"a": a, "b": b, "c": c}
    assert dollars(store, "model") == {"test:big": a, "test:small": approx(b.expected + c.expected)}
    assert [row.id for row in Session.find(store, order="cost", limit=2)] == ["a", "b"]
    [group] = Session.costs(store, by="model", labels={"user": "ann"})
    assert (group.requests, group.usage, group.calls) == (2, ann.bill().usage, None)


def test_money_outlives_undo_and_wipe_and_a_fork_pays_only_for_its_own(store):  # noqa: F811
    session = run(Session.open(store, "s"), [call("broken"), "Done."])
    spent, fork = session.bill().total, session.fork("fork")
    session.undo(), session.wipe()
    assert dollars(store, "session") == {"s": approx(spent), "fork": 0}
    run(fork, ["Again."])
    assert dollars(store, "session") == {"s": approx(spent), "fork": approx(fork.bill().total)}
    assert [row.id for row in Session.find(store, failed="broken")] == ["s"]
    assert dollars(session.copy_to(MemoryStore()).store, "day") == {date.today().isoformat(): approx(spent)}
    session.delete()
    assert dollars(store, "model") == {"test:small": approx(fork.bill().total)}


def test_a_tools_share_is_the_bills_through_trimming_a_child_undo_and_wipe(store):  # noqa: F811
    child = Agent(Caching([call("look"), "Found."]), tools=[look], price=PRICE)
    script = [
        call("fetch", words=9000),
        [call("look"), call("fetch", words=50)],
        call("ask_agent", task="Look."),
        "OK.",
    ]
    session = run(Session.open(store, "s"), script, tools=[child])
    run(session, [call("look"), "OK."]).undo()
    run(session, [call("fetch", words=700), "OK."]).wipe()
    session.undo()
    run(session, ["OK."]).wipe()
    kept, billed = tool_shares(run(session, [call("look"), "OK."]))
    assert kept == approx(billed, rel=0.02)
    assert dollars(store, "session") == {"s": approx(session.bill().total)}


@pytest.mark.parametrize("settings", [{}, {"clearing": False}, {"window": 9000}])
def test_a_long_session_keeps_a_small_tally_and_shares_close_to_the_bills(tmp_path, settings):
    steps = itertools.islice(itertools.cycle([call("fetch", words=900), call("look"), call("broken")]), 90)
    script = (lambda seen: next(steps, "Done.") if seen.tools else "A summary." for _ in itertools.count())
    model = Caching(script, window=settings.pop("window", None))
    agent = Agent(model, tools=[fetch, look, broken], price=PRICE, max_steps=100, **settings)
    kept, billed = tool_shares(agent.run("Go.", session=Session.open(path := tmp_path / "s.db", "s")).session)
    assert kept == approx(billed, rel=0.1)
    assert query(path, "SELECT length(tally) < 3000 FROM tallies") == [(1,)]


def test_an_undo_brings_back_the_results_that_its_turn_took_out(address):  # noqa: F811
    def turn(*calls):
        steps = iter(calls)
        script = (lambda seen: next(steps, "Done.") if seen.tools else "A summary." for _ in itertools.count())
        Agent(Caching(script, window=9000), tools=[fetch, look], price=PRICE).run("Go.", session=session)

    session = Session.open(address, "s")
    turn(call("look"), call("fetch", words=1500))
    turn(*(call("fetch", words=2500 + number) for number in range(12)))
    assert any(isinstance(entry, Cleared | Compacted) for entry in session.entries)
    session.undo(), session.undo(), session.redo()
    turn(call("look"), call("look"))
    kept, billed = tool_shares(session)
    assert kept == approx(billed, rel=0.005)


def test_each_call_counts_once_and_a_refusal_is_no_failure(store):  # noqa: F811
    child = Agent(ScriptedModel([call("broken"), "It broke."]), tools=[broken])
    run(Session.open(store, "child"), [call("ask_agent", task="Try."), "Done."], tools=[child])
    denied = run(Session.open(store, "denied"), [call("pay")])
    denied.deny(denied.pending[0].id)
    run(Session.open(store, "denied"), [call("broken"), call("no\0such"), "Done."], prompt=None)
    late = run(run(Session.open(store, "late"), [call("export")]), ["Not yet."])
    late.answer(late.pending[0].id, "No room.", is_error=True)
    run(late, ["It failed."], prompt=None)
    counts = {one.key: (one.calls, one.failures) for one in Session.costs(store, by="tool") if "such" not in one.key}
    assert counts == {"broken": (2, 2), "ask_agent": (1, 0), "pay": (1, 0), "export": (1, 1)}
    failed = {name: [row.id for row in Session.find(store, failed=name)] for name in counts}
    assert failed == {"broken": ["denied", "child"], "ask_agent": [], "pay": [], "export": ["late"]}


def test_an_unknown_cost_is_never_zero(store):  # noqa: F811
    for id, how in [("known", {}), ("mixed", {}), ("mixed", {"price": None}), ("uncounted", {"usage": None})]:
        asked(store, id, time.time(), **how)
    expected = {"known": 2, "mixed": None, "uncounted": None}
    assert dollars(store, "session") == {row.id: row.dollars for row in Session.find(store)} == expected
    [group] = Session.costs(store, by="model")
    assert (group.dollars, group.known_dollars, group.requests) == (None, 4, 4)
    assert dollars(store, "session", price=Price(5, 5)) == expected | {"mixed": 7}


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="sets the time zone")
def test_a_request_counts_on_its_own_local_day(store, monkeypatch):  # noqa: F811
    midnight = datetime(2026, 3, 1, 18, 15, tzinfo=UTC).timestamp()
    for at in (midnight - 1, midnight, midnight + 86399):
        asked(store, "s", at)
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "NPT-5:45")
            time.tzset()
            assert list(dollars(store, "day").items()) == [("2026-03-02", 4), ("2026-03-01", 2)]
            assert dollars(store, "session", since=date(2026, 3, 2)) == {"s": 4}
            assert dollars(store, "model", since=date.min, before=date(2026, 3, 2)) == {"test:unlisted": 2}
            assert dollars(store, "session", since=date(2026, 3, 3)) == {}
    finally:
        time.tzset()


@pytest.mark.parametrize("which", [{"by": "user"}, {"by": "label:"}, {"since": 1e9}, {"since": datetime.now(UTC)}])
def test_what_cannot_be_added_up_is_refused(which):
    with pytest.raises(ConfigError, match=r"label|date"):
        Session.costs(MemoryStore(), **which)


@pytest.mark.parametrize(("version", "suffix"), [(1, ""), (2, ""), (2, "-approvals")])
def test_sessions_of_earlier_formats_count_before_and_after_the_migration(address, version, suffix, monkeypatch):  # noqa: F811
    def answers(opened):
        groups = [Session.costs(opened, by=by) for by in ("day", "model", "tool", "session")]
        return groups, Session.find(opened, order="cost")

    from_fixture(address, version, suffix)
    with monkeypatch.context() as patch:
        patch.setattr(SqliteFile, "is_writable", lambda self: False)
        before = answers(f"{address}%20-cdefault_transaction_read_only%3Don" if "://" in address else address)
    if "://" not in address:
        open_store(address)._write(lambda db: None)
    assert answers(address) == before
    assert query(address, "SELECT count(*) > 0 FROM {sums}") == [(True,)]
    for group in Session.costs(address, by="session"):
        if group.key != "samples":
            bill = Session.open(address, group.key).bill()
            assert (group.dollars, group.requests, group.usage) == (approx(bill.total), len(bill.requests), bill.usage)


def test_a_writer_waits_for_a_migration_that_outlasts_sqlites_own_wait(tmp_path, monkeypatch, caplog):
    begun, migrate = threading.Event(), migrations.bring_up_to_date

    def slowly(db, version):
        begun.set()
        deadline = time.monotonic() + 10
        while caplog.text.count("waits for it") < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        migrate(db, version)

    from_fixture(str(path := tmp_path / "s.db"), 2)
    monkeypatch.setattr("toolring.journal.stores.sqlite.file.BUSY_SECONDS", 0.01)
    monkeypatch.setattr(migrations, "bring_up_to_date", slowly)
    with ThreadPoolExecutor() as threads:
        migrating = threads.submit(SqliteStore, path)
        assert begun.wait(10)
        session = run(Session.open(SqliteStore(path), "new"), ["Done."])
    assert Session.open(migrating.result(), "new").messages == session.messages and "stays in" not in caplog.text


def test_a_session_that_was_damaged_before_the_migration_has_an_unknown_cost(address):  # noqa: F811
    query(from_fixture(address, 1), "UPDATE {entries} SET entry = entry || 'x' WHERE session = 'old'")
    assert dollars(address, "session")["old"] is None


@pytest.mark.slow
def test_a_writer_of_format_2_cannot_append_and_leaves_nothing_when_it_deletes(postgres):  # noqa: F811
    import psycopg

    run(Session.open(url := from_fixture(postgres.new_schema(), 2), "s", labels={"user": "ann"}), ["Done."])
    with pytest.raises(psycopg.errors.NotNullViolation):
        query(url, "INSERT INTO {sessions} SELECT 's', 9, now(), NULL, '', false, NULL, '' ON CONFLICT DO NOTHING")
    query(url, "DELETE FROM {sessions}")
    assert query(url, "SELECT session FROM {sums} UNION SELECT session FROM {labels}") == []


def test_the_command_reads_no_journal(address):  # noqa: F811
    ann = run(Session.open(address, "a", labels={"user": "ann"}), [call("broken"), call("look"), "Done."])
    asked(address, "old", 1e9)
    query(address, "DELETE FROM {entries}")

    def cost(*arguments):
        return toolring("cost", "--store", address, *arguments)

    spent = approx(ann.bill().total)
    groups = cost("--by", "label:user", "--json").json["groups"]
    assert [(one["key"], one["dollars"], one["requests"]) for one in groups] == [(None, 2, 1), ("ann", spent, 3)]
    by_tool = cost("--by", "tool", "--since", "2020-01-01", "--json").json
    assert by_tool["total"] == spent
    assert [(one["key"], one["calls"], one["failures"]) for one in by_tool["groups"]] == [
        ("look", 1, 0),
        ("broken", 1, 1),
    ]
    assert [one["id"] for one in cost("--json", "--label", "user=ann").json["sessions"]] == ["a"]
    assert all(words in cost().out for words in ("for 2 sessions", "Hi.", "failures"))
    assert "2001-09-0" in cost("--by", "day").out
    assert [one["id"] for one in toolring("sessions", "--failed", "broken", "--json", "--store", address).json] == ["a"]
    assert "label:KEY" in cost("--by", "user").err
    assert "YYYY-MM-DD" in cost("--since", "12/01/2026").err
    assert "with no ID" in cost("a", "--by", "day").err
