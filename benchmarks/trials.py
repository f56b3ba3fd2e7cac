"""The trials. Each takes the clients with their Pythons, and gives each client's figures."""

import json
import statistics
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import conversations
from lineup import BASELINE, CLIENTS
from many_jobs import jobs
from referee import case
from referee.contender import Child, Contender
from referee.recorded import READERS
from scripted import Server
from shared_cache import shared_cache

Pythons = dict[str, str]
Figures = dict[str, dict]
Sample = tuple[str, dict[str, float]]

ROUNDS, SPEED_ROUNDS = 3, 5
STORED_CONVERSATIONS = 10_000


def medians(samples: Iterable[Sample]) -> Figures:
    values = defaultdict(lambda: defaultdict(list))
    for client, sample in samples:
        for name, value in sample.items():
            values[client][name].append(value)
    # One wrong answer in any round must show.
    return {
        client: {name: (sum if name == "wrong" else statistics.median)(found) for name, found in named.items()}
        for client, named in values.items()
    }


def contenders(pythons: Pythons, referee: Server) -> list[Contender]:
    """Those that can run the workloads, which are on Anthropic's wire."""
    return [Contender(name, python, referee) for name, python in pythons.items() if "anthropic" in CLIENTS[name].wires]


def faults(pythons: Pythons, referee: Server) -> Figures:
    def judge(client: str) -> dict:
        wires = CLIENTS[client].wires
        tried = [(name, wire) for name, found in case.load("faults").items() for wire in found.wires if wire in wires]
        with Contender(client, pythons[client], referee) as contender:
            failed = {f"{name} ({wire})": why for name, wire in tried if (why := contender.fault_in(name, wire))}
        return {"passed": len(tried) - len(failed), "tried": len(tried), "failed": failed}

    with ThreadPoolExecutor(2) as pool:  # Much of this trial is waiting for retries.
        return dict(zip(pythons, pool.map(judge, pythons), strict=True))


def recorded(pythons: Pythons, referee: Server, sets: dict[str, list]) -> Figures:
    """For each set of conversations and each reader: the bill of each client, summed over the conversations."""
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        playing = {one.client: stack.enter_context(one) for one in contenders(pythons, referee)}
        baseline = playing.pop(BASELINE)  # It hides nothing, so both readers do the same with it.
        for title, found in sets.items():
            paths = [conversations.write(one, Path(scratch, f"{number}.json")) for number, one in enumerate(found)]
            whole = [baseline.bill_for(READERS[0], path) for path in paths]
            figures[title] = {"conversations": len(found), BASELINE: summed(whole, whole)}
            for client, contender in playing.items():
                bills = {reader: [contender.bill_for(reader, path) for path in paths] for reader in READERS}
                figures[title][client] = {reader: summed(bills[reader], whole) for reader in READERS}
    return figures


def summed(bills: list[dict], baseline: list[dict]) -> dict[str, float]:
    ratios = (bill["dollars"] / whole["dollars"] for bill, whole in zip(bills, baseline, strict=True))
    return {key: sum(bill[key] for bill in bills) for key in ("dollars", "requests")} | {"worst": max(ratios)}


def best_case(pythons: Pythons, referee: Server) -> Figures:
    figures = {}
    for contender in contenders(pythons, referee):
        with contender:
            figures[contender.client] = contender.bill_for("best_case")
    return figures


def start(pythons: Pythons, referee: Server) -> Figures:
    def samples() -> Iterator[Sample]:
        for contender in contenders(pythons, referee) * SPEED_ROUNDS:
            with contender:
                began = time.monotonic()
                contender.finish("steps_2")
                yield contender.client, {"start_s": time.monotonic() - began}

    return medians(samples())


def steps(pythons: Pythons, referee: Server) -> Figures:
    def samples(warm: list[Contender]) -> Iterator[Sample]:
        for count in (20, 20, 20, 200) * SPEED_ROUNDS:
            for contender in warm:
                yield contender.client, {f"ms_{count}": 1000 * contender.finish(f"steps_{count}")[0]["cpu"] / count}

    with ExitStack() as stack:
        warm = [stack.enter_context(contender) for contender in contenders(pythons, referee)]
        for contender in warm:
            contender.finish("steps_2")
        return medians(samples(warm))


def server_cpu(url: str) -> float:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/report") as response:
        return json.load(response)["cpu"]


def crowd(pythons: Pythons, referee: Server) -> Figures:
    def samples(url: str) -> Iterator[Sample]:
        # The plain loop can take a minute, so it has one round.
        for client in ["ours", *pythons.keys() & {"plain_loop"}, *["ours"] * (ROUNDS - 1)]:
            before = server_cpu(url)
            with Child(pythons[client], "load.crowd", client, url) as child:
                yield client, child.answer() | {"server_cpu_s": server_cpu(url) - before}

    with Child(sys.executable, "load.server") as server:
        return medians(samples(server.answer()["url"]))


def stored(pythons: Pythons, referee: Server) -> Figures:
    figures = {}
    for client in ["ours", *pythons.keys() & {"pydantic_agent"}]:  # The peer takes minutes, so there is one round.
        with Child(sys.executable, "load.server") as server:
            url = server.answer()["url"]
            with Child(pythons[client], "load.stored", client, url, str(STORED_CONVERSATIONS)) as child:
                figures[client] = child.answer(patience=1800)
    return figures


def long(pythons: Pythons, referee: Server) -> Figures:
    def samples() -> Iterator[Sample]:
        for _ in range(ROUNDS):
            with Child(sys.executable, "load.server") as server:
                url = server.answer()["url"]
                for client in ("ours", "bytes_only"):
                    with Child(sys.executable, "load.long", client, url) as child:
                        yield client, child.answer(patience=600)

    return medians(samples())


TRIALS = {
    trial.__name__: trial
    for trial in (recorded, best_case, faults, shared_cache, start, steps, crowd, stored, long, jobs)
}
BILLED = ("recorded", "best_case")
REPEATABLE = ("faults", "shared_cache", *BILLED)  # These give the same figures on any machine.
