"""Write the fixture of the current format afresh: python tests/support/make_fixture.py

Never run this once that format is released. Its fixture then shows what users have stored.
"""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from paths import FIXTURES
from sample_entries import SAMPLES

from toolring import Agent, Deferred, Session, tool
from toolring.journal.format import VERSION
from toolring.stores import open_store
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

HEADER = f"""\
-- A store of format {VERSION}, which every later toolring must open. Never regenerate it once that format is released.
-- Its sessions are real runs, but for `samples`, which holds an entry of every kind and is no conversation."""


@tool(approval=True)
def pay(cents: int) -> str:
    """Pay."""
    return "paid"


def export(month: str) -> str:
    """Export a month."""
    raise Deferred("The export has started.")


def run(session, prompt, script, tools):
    Agent(ScriptedModel(script), tools=tools).run(prompt, session=session)


def add_approvals(store):
    run(decided := Session.open(store, "decided"), "Pay twice.", [[call("pay", cents=5), call("pay", cents=6)]], [pay])
    first, second = decided.pending
    decided.approve(first.id, arguments={"cents": 4}, by="ann")
    decided.deny(second.id, "Once is enough.")
    run(decided, None, ["Paid once."], [pay])

    run(waiting := Session.open(store, "waiting"), "Pay.", [call("pay", cents=5)], [pay])
    waiting.send("Pay in euros.")

    child = Agent(ScriptedModel([call("pay", cents=5)]), tools=[pay])
    run(Session.open(store, "child"), "Delegate.", [call("ask_agent", task="Pay.")], [child])


def add_deferred_calls(store):
    _, answered, late = sessions = [Session.open(store, id) for id in ("deferred", "answered", "late")]
    for session in sessions:
        run(session, "Export March.", [call("export", month="March")], [export])

    answered.answer(answered.pending[0].id, "412 rows")
    run(answered, None, ["It has 412 rows."], [export])

    [pending] = late.pending
    run(late, "Is it done?", ["Not yet."], [export])
    late.answer(pending.id, "412 rows")
    run(late, None, ["It has 412 rows."], [export])


def add_files(store):
    session, tools = Session.open(store, "files"), file_tools()
    run(session, "Write.", [call("write_file", path="a.txt", content="one\n"), "Written."], tools)
    session.fork("fork")
    session.send("Keep it short.")
    run(session, "Add a line.", [call("append_file", path="a.txt", content="two\n"), "Added."], tools)
    session.undo()
    session.redo()


async def add_samples(store):
    async with store.claim("samples") as claim:
        await store.append("samples", 0, SAMPLES, claim)


def as_sql(path):
    with closing(sqlite3.connect(path)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        return "\n".join([HEADER, *pragmas, *db.iterdump(), ""])


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store = open_store(path := Path(folder) / "sessions.db")
        add_approvals(store)
        add_deferred_calls(store)
        add_files(store)
        asyncio.run(add_samples(store))
        (FIXTURES / f"format-{VERSION}.sql").write_text(as_sql(path), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
