"""Many runs on three workers, while workers are killed and the database crashes. See benchmarks/README.md.

python benchmarks/soak.py [--runs 500] [--kill-every 4]

It starts PostgreSQL and Temporal on loopback, prints a table, and exits with 1 if a run is lost or an effect repeats.
"""

import argparse
import asyncio
import itertools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from toolring import Agent, Context, Session, SessionBusy, SessionError, ToolringError
from toolring.messages import Results
from toolring.testing import ScriptedModel, call
from toolring.workers import Workers

WORKERS, AT_ONCE, PAYMENTS = 3, 50, 3
LATENCY = 0.2  # Seconds, of each request and of each call.
LOST_SECONDS = 120


def mark(log, what, run):
    """One line in an append-only file, which is all that effects and takeovers are counted from."""
    with log.open("a") as file:
        file.write(f"{time.time()} {os.getpid()} {run} {what}\n")


def agent_for(log):
    async def pay(number: int, ctx: Context):
        await asyncio.sleep(LATENCY / 2)
        mark(log, f"paid-{number}", ctx.session.id)
        await asyncio.sleep(LATENCY / 2)
        return "Paid."

    async def answer(seen):
        """A careless model: if the outcome of a payment is unknown, it asks for the same one again."""
        mark(log, "asked", seen.prompt)
        await asyncio.sleep(LATENCY)
        settled = sum(not m.results[0].unknown for m in seen.messages if isinstance(m, Results))
        return call("pay", number=settled) if settled < PAYMENTS else f"Finished {seen.prompt}."

    return Agent(ScriptedModel(itertools.repeat(answer)), tools=[pay], max_steps=40)


class Fleet:
    def __init__(self, temporal, store, queue, log):
        self.command = [sys.executable, __file__, "--serve", temporal, store, queue, log]
        self.processes = [self.start() for _ in range(WORKERS)]
        self.killed = {}  # When, by process id.

    def start(self):
        return subprocess.Popen(self.command, stdout=subprocess.PIPE)

    def __enter__(self):
        for process in self.processes:
            process.stdout.readline()
        return self

    def kill_oldest(self):
        with self.processes.pop(0) as process:
            process.kill()
            self.killed[process.pid] = time.time()
        self.processes.append(self.start())

    def __exit__(self, *_):
        for process in self.processes:
            with process:
                process.kill()


async def play(runs, one):
    """Each run's result or None, and the seconds that all took."""
    room = asyncio.Semaphore(AT_ONCE)

    async def guarded(name):
        async with room:
            try:
                return await asyncio.wait_for(one(name), LOST_SECONDS)
            except (ToolringError, TimeoutError) as error:
                print(f"{name} was lost: {error!r}", file=sys.stderr)

    began, names = time.monotonic(), [f"run-{number}" for number in range(runs)]
    results = await asyncio.gather(*map(guarded, names))
    return dict(zip(names, results, strict=True)), time.monotonic() - began


async def in_one_process(runs, store, log):
    agent = agent_for(log)

    async def one(name):
        return await agent.arun(name, session=await asyncio.to_thread(Session.open, store, name))

    return await play(runs, one)


async def deny(session, call_id):
    while True:
        try:
            return await session.adeny(call_id)
        except SessionBusy:  # A worker that was killed after the run's last entry holds the session a little longer.
            await asyncio.sleep(0.25)


async def on_workers(runs, workers, fleet, log, database, kill_every):
    """With `database`, things go wrong."""
    ended, halfway = itertools.count(1), asyncio.Event()

    async def one(name):
        result = await (await workers.asubmit(name, id=name)).aresult()
        while result.stop == "approval":  # The model wants to repeat a payment, and the loop asks first.
            await deny(result.session, result.pending[0].id)
            result = await (await workers.asubmit(session=name)).aresult()
        if next(ended) >= runs // 2:
            halfway.set()
        return result

    async def kill():
        while not (log.exists() and "paid" in log.read_text()):  # So that even a short soak has a kill that hurts.
            await asyncio.sleep(0.02)
        while True:
            fleet.kill_oldest()
            # On a slow machine the kills would outrun the starts, and leave no worker to take anything over.
            await asyncio.gather(asyncio.sleep(kill_every), asyncio.to_thread(fleet.processes[-1].stdout.readline))

    async def crash():
        await halfway.wait()
        await asyncio.to_thread(database.restart)

    killing, crashing = (asyncio.create_task(fault() if database else asyncio.sleep(0)) for fault in (kill, crash))
    outcome = await play(runs, one)
    killing.cancel()
    halfway.set()
    await crashing
    return outcome


def figures(results, seconds, log, killed):
    marks, effects = defaultdict(list), Counter()
    for at, pid, run, what in map(str.split, log.read_text().splitlines()):
        marks[run].append((float(at), int(pid)))
        effects[run, what] += what.startswith("paid")
    takeovers = [
        at - killed[before]
        for seen in marks.values()
        for (_, before), (at, after) in itertools.pairwise(seen)
        if before != after and killed.get(before, at) < at
    ]
    done = {name: r for name, r in results.items() if r and (r.stop, r.text) == ("done", f"Finished {name}.")}
    answers = {n: [m.results[0] for m in r.session.messages if isinstance(m, Results)] for n, r in done.items()}
    unpaid = sum(
        answer.text == "Paid." and not effects[name, f"paid-{number}"]
        for name, given in answers.items()
        for number, answer in enumerate(one for one in given if not one.unknown)
    )
    return {
        "Workers killed": len(killed),
        "Runs lost": len(results) - len(done),
        "Effects repeated": sum(count - 1 for count in effects.values() if count),
        "Effects reported but missing": unpaid,
        'Calls answered "outcome unknown"': sum(answer.unknown for given in answers.values() for answer in given),
        "Takeovers": len(takeovers),
        "Median takeover, seconds": round(statistics.median(takeovers), 1) if takeovers else "",
        "Longest takeover, seconds": round(max(takeovers), 1) if takeovers else "",
        "Runs a second": round(len(results) / seconds, 1),
    }


def soak(runs, kill_every, folder):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
    from postgres_server import Postgres
    from temporal_server import temporal_serving

    logging.getLogger("toolring").setLevel(logging.ERROR)
    with Postgres(folder) as database, temporal_serving(folder) as temporal:
        asyncio.run(in_one_process(1, database.new_database(), folder / "warm-up"))  # Imports are no part of a run.
        log = folder / "alone"
        columns = {"One process": figures(*asyncio.run(in_one_process(runs, database.new_database(), log)), log, {})}
        for title, queue, crashing in (
            ("Three workers", "calm", None),
            ("Three workers, with faults", "rough", database),
        ):
            store, log = database.new_database(), folder / queue
            with Fleet(temporal, store, queue, log) as fleet:
                workers = Workers(temporal, store, queue=queue)
                outcome = asyncio.run(on_workers(runs, workers, fleet, log, crashing, kill_every))
            columns[title] = figures(*outcome, log, fleet.killed)
    print(f"| {runs} runs | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for row in columns["One process"]:
        print(f"| {row} | {' | '.join(str(column[row]) for column in columns.values())} |")
    harms = ("Runs lost", "Effects repeated", "Effects reported but missing")
    return any(column[harm] for column in columns.values() for harm in harms)


def serve(temporal, store, queue, log):
    while True:
        try:
            workers = Workers(temporal, store, queue=queue)
            break
        except SessionError:  # It was started while the database is down. A supervisor would start it again.
            time.sleep(0.5)
    print("ready", flush=True)
    workers.serve(agent_for(Path(log)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--kill-every", type=float, default=4, metavar="SECONDS")
    parser.add_argument("--serve", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.runs < 1 or not options.kill_every > 0:
        parser.error("--runs and --kill-every must be more than 0")
    if options.serve:
        serve(*options.serve)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(int(soak(options.runs, options.kill_every, Path(scratch))))
