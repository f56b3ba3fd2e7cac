"""`agent.map` over thousands of three-step jobs, directly and in batches: with kills, at scale, and beside a peer."""

import json
import tempfile
import threading
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from lineup import HERE
from referee.contender import Child, Unfinished
from scripted import Call, Failure, Model, Reply, Server
from scripted.billing import Tokens
from scripted.script import text_of

JOBS, MANY_JOBS, STEPS, KILLS = 2000, 20_000, 3, 5
WAYS = {"direct": "directly", "batch": "in batches"}
PATIENCE = 1800
# By a route of the batch API, and how many batches there were when it was called.
MOMENTS = {
    ("create", 0): "after the server takes a batch, before its id is stored",
    ("retrieve", 2): "while a batch is under way",
    ("results", 3): "as the last results come",
}


def place_of(request) -> tuple[str, int]:
    """The job's invoice, and how many steps it has had."""
    return text_of(request.messages[0]).split()[0], sum(m["role"] == "assistant" for m in request.messages)


def script(request) -> Reply:
    invoice, step = place_of(request)
    if step < 2:
        call = Call(("look_up", "pay")[step], {"invoice": invoice})
        return Reply("I will check the lines against the order, and then pay.", [call])
    return Reply(f"{invoice} is settled. " + "Each line matches the delivery note and the agreed price. " * 6)


class Accountant(Model):
    """It keeps no requests, and adds up what was paid for a step that was then asked for again."""

    def __init__(self, *arguments, **options) -> None:
        super().__init__(*arguments, **options)
        self.requests, self.replies = deque(maxlen=0), deque(maxlen=0)
        self.by_step, self.lost_dollars, self.lost = {}, 0.0, 0
        self.on_charge = lambda: None

    def charge(self, request, output):
        before, step = self.bill.dollars, place_of(request)
        tokens = super().charge(request, output)
        self.lost, self.lost_dollars = self.lost + (step in self.by_step), self.lost_dollars + self.by_step.get(step, 0)
        self.by_step[step] = self.bill.dollars - before
        self.on_charge()
        return tokens


class Hasty(Accountant):
    """It checks nothing and keeps no bill, since for 20,000 jobs that would take longer than the client does."""

    def parse(self, raw):
        return json.loads(raw)

    def check(self, request):
        pass

    def charge(self, request, output):
        return Tokens(fresh=0, written=100, read=1400, output=output)


@contextmanager
def arena(referee: Server, kind: type[Accountant] = Accountant) -> Iterator[tuple[Accountant, Path]]:
    # The store is in the checkout, because the temporary folder may be in memory, where a sync costs nothing.
    (disk := HERE.parent / ".dev").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        model = referee.host(script, kind=kind)
        yield model, Path(folder)
        model.batches.all.clear()
    if model.faults:
        raise Unfinished(f"the server found fault: {model.faults[0]}")


def timed(client: str, python: str, referee: Server, count: int, way: str) -> dict:
    with (
        arena(referee, Hasty) as (model, folder),
        Child(python, "load.jobs", client, model.url, str(folder), str(count), way) as child,
    ):
        child.tell("warm")
        figures = child.answer(PATIENCE)
    kept = {name: figures[name] for name in ("seconds", "cpu_s", "megabytes", "wrong")}
    return kept | {"jobs": count}


def killed(python: str, referee: Server, count: int, way: str) -> dict:
    with arena(referee) as (model, folder):
        kills, effects = [], folder / "effects"

        def kill_at(moment: object) -> None:
            if moment not in kills:
                kills.append(moment)
                child.process.kill()

        def kill_evenly() -> None:
            if 0 < (part := len(model.by_step) * (KILLS + 1) // (count * STEPS)) <= KILLS:
                kill_at(part)

        def kill_at_the_worst_moments(route, respond):
            sent = len(model.batches.all)
            if route == "create" and not kills:
                kill_at("before the server takes a batch")
                return model.batches.failure(Failure(500))
            response = respond()
            if moment := MOMENTS.get((route, sent)):
                kill_at(moment)
            return response

        def kill_among_the_payments() -> None:
            while not ended.wait(0.002):
                if effects.exists() and effects.read_text().count("\n") >= count // 2:
                    kill_at("among the payments")
                    return

        ended, figures = threading.Event(), None
        if way == "direct":
            model.on_charge = kill_evenly
        else:
            model.batches.intercept = kill_at_the_worst_moments
            threading.Thread(target=kill_among_the_payments, daemon=True).start()
        try:
            while figures is None:
                before = len(kills)
                with Child(python, "load.jobs", "ours", model.url, str(folder), str(count), way) as child:
                    child.tell("cold")
                    try:
                        figures = child.answer(PATIENCE)
                    except Unfinished:
                        if len(kills) == before:
                            raise
        finally:
            ended.set()
        paid = Counter(effects.read_text().split())
    unpaid = {f"invoice-{number}" for number in range(count)} - paid.keys()
    return {
        "kills": len(kills),
        "wrong": figures["wrong"] + len(unpaid - set(figures["unknown"])),
        "repeated": sum(times - 1 for times in paid.values()),
        "unknown": len(figures["unknown"]),
        "unpaid": len(unpaid),
        "dollars": figures["dollars"],
        "server_dollars": model.bill.dollars,
        "lost": model.lost,
        "lost_dollars": model.lost_dollars,
    }


def jobs(pythons: dict[str, str], referee: Server) -> dict:
    python = pythons["ours"]
    ours = {way: {"few": timed("ours", python, referee, JOBS, way)} for way in reversed(WAYS)}
    figures = {"ours": ours}
    if peer := pythons.get("pydantic_agent"):
        figures["pydantic_agent"] = timed("pydantic_agent", peer, referee, JOBS, "direct")
    with ThreadPoolExecutor(2) as pool:  # Of these runs only the CPU time, the memory and the bills are compared.
        many = {way: pool.submit(timed, "ours", python, referee, MANY_JOBS, way) for way in WAYS}
        kills = {way: pool.submit(killed, python, referee, JOBS, way) for way in WAYS}
    for way, runs in ours.items():
        runs |= {"many": many[way].result(), "killed": kills[way].result()}
    return figures
