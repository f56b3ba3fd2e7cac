"""How the time of a job grows with its size. Each case runs at one size, and at ten times that size.

python benchmarks/growth.py [CASE ...] [--scale 1]
"""

import argparse
import asyncio
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from toolring import Agent, Price, Session, tool
from toolring.journal import format
from toolring.journal.stores import open_store
from toolring.testing import ScriptedModel, call

FORMAT_1 = Path(__file__).parent.parent / "tests" / "fixtures" / "format-1.sql"


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*args):
    subprocess.run([sys.executable, "-m", "toolring", *map(str, args)], check=True, capture_output=True)


def command_cpu_seconds(*args):
    """A command's processor time, which depends less on what else the machine is doing. Windows reports 0."""
    before = os.times()
    command(*args)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def weather(city: str) -> str:
    """Today's weather."""
    return f"It is sunny in {city}. " * 10


def fill_format_1(path, sessions):
    """A store of sessions that each have a prompt, a call and an answer, written in bulk."""
    model = ScriptedModel([call("weather", city="Oslo"), "It is sunny."])
    source = Session.open(path.with_name("source.db"), "s")
    Agent(model, tools=[weather], price=Price(2, 10)).run("How is the weather in Oslo?", session=source)
    texts = list(map(format.as_text, asyncio.run(open_store(path.with_name("source.db")).read("s"))))
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(FORMAT_1.read_text() + "DELETE FROM entries; DELETE FROM sessions;")
        for number in range(sessions):
            id = f"s{number}"
            rows = [(id, at, number, text, format.checksum(id, at, text)) for at, text in enumerate(texts)]
            db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", rows)
            db.execute("INSERT INTO sessions VALUES (?, ?, ?, 'How is the weather?')", (id, len(texts), number))


def store(folder, sessions):
    fill_format_1(path := folder / "sessions.db", sessions)
    yield "migration from format 1", f"{seconds(lambda: Session.open(path)):.2f} s"
    yield "file", f"{path.stat().st_size / 1e6:.0f} MB"
    yield "Session.delete", f"{seconds(Session.open(path, 's1').delete) * 1000:.0f} ms"
    yield "toolring delete", f"{seconds(lambda: command('delete', 's2', '--store', path)):.2f} s"


def cpu_ms(work, items):
    """The median over `items`."""

    def once(item):
        start = time.process_time()
        work(item)
        return time.process_time() - start

    return f"{statistics.median(map(once, items)) * 1000:.2f} ms"


def decisions(folder, children):
    """Every child agent waits for the approval of one call."""
    pay = tool(lambda: "Paid.", name="pay", approval=True)
    child = Agent(ScriptedModel([call("pay")] * children), tools=[pay])
    model = ScriptedModel([[call("ask_agent", task=f"Pay bill {number}.") for number in range(children)]])
    session = Session.open(path := folder / "sessions.db", "s")
    waiting = [one.id for one in Agent(model, tools=[child]).run("Pay the bills.", session=session).pending]
    assert len(waiting) == children
    yield "Session.open (CPU)", cpu_ms(lambda _: Session.open(path, "s"), range(5))
    yield "Session.approve (CPU)", cpu_ms(session.approve, waiting[:50])


# A case takes an empty folder and a size, and yields its figures by name. Here each has its smaller size and its unit.
CASES = {"store": (store, 20_000, "sessions"), "decisions": (decisions, 100, "children")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    for name in options.cases or CASES:
        case, smaller, unit = CASES[name]
        for size in (round(smaller * options.scale), round(smaller * options.scale * 10)):
            with tempfile.TemporaryDirectory() as folder:
                for figure, value in case(Path(folder), size):
                    print(f"{size:>9,} {unit}  {figure:<28}{value:>10}", flush=True)


if __name__ == "__main__":
    main()
