"""A client in a process of its own, and the verdict on what it did."""

import json
import os
import select
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from scripted import Model, Server

from . import case
from .models import Judged, Timed

Json = dict[str, Any]

SCRIPTED_WIRES = {"anthropic": "anthropic", "openai": "openai-chat"}
PATIENCE = 90  # seconds for one job
BILL_PATIENCE = 600  # The referee counts every token of a billed run, which is slow.
# No client reports to its makers, and no proxy stands between it and the referee.
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "AGNO_TELEMETRY": "false", "LANGSMITH_TRACING": "false"}
DIRECT = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


class Unfinished(Exception):
    """A run that had to finish did not, so there is no figure."""


class Child:
    """A module of benchmarks/, run by some Python. It takes and gives JSON, a line at a time."""

    def __init__(self, python: str, module: str, *arguments: str) -> None:
        self.name = " ".join((module, *arguments[:1]))
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [python, "-m", module, *arguments],
            cwd=Path(__file__).parent.parent,
            env=os.environ | QUIET | DIRECT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )

    def tell(self, value: Json) -> None:
        print(json.dumps(value), file=self.process.stdin, flush=True)

    def answer(self, patience: float = PATIENCE) -> Json:
        if not select.select([self.process.stdout], [], [], patience)[0]:
            raise Unfinished(f"{self.name} gave no answer in {patience} s")
        if line := self.process.stdout.readline():
            return json.loads(line)
        self.errors.seek(0)
        last_words = self.errors.read().strip().rpartition("\n")[2]
        raise Unfinished(f"{self.name} died: {last_words}")

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.errors.close()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Contender:
    """One file of clients/. Its process starts with the first job, and lives until `stop`."""

    def __init__(self, client: str, python: str, referee: Server) -> None:
        self.client, self.python, self.referee = client, python, referee
        self.child: Child | None = None

    def play(self, suite: str, name: str, wire: str, strict: bool, tuned: bool) -> tuple[Json, Model]:
        self.child = self.child or Child(self.python, "referee.player", self.client)
        seen = self.referee.host(case.find(suite, name).script, SCRIPTED_WIRES[wire], Judged if strict else Timed)
        job = {"suite": suite, "name": name, "wire": wire, "url": seen.url}
        self.child.tell(job | {"tuned": tuned})
        return self.child.answer(BILL_PATIENCE if tuned else PATIENCE), seen

    def fault_in(self, name: str, wire: str) -> str:
        """Why the client fails this fault case. Empty if it passes."""
        chosen = case.load("faults")[name]
        try:
            outcome, seen = self.play("faults", name, wire, strict=True, tuned=False)
        except Unfinished as error:
            self.stop()
            return str(error)
        if seen.faults:
            return seen.faults[0].strip().rpartition("\n")[2].removeprefix("AssertionError: ")
        if chosen.never_runs in outcome["ran"]:
            return f"{chosen.never_runs} ran"
        if chosen.most_requests and len(seen.requests) > chosen.most_requests:
            return f"{len(seen.requests)} requests"
        if not seen.requests or (chosen.answers and not outcome["text"].endswith("done")):
            return f"ended with {outcome['text'][:110]!r}"
        return ""

    def finish(self, name: str, billed: bool = False, suite: str = "workloads") -> tuple[Json, Model]:
        outcome, seen = self.play(suite, name, "anthropic", strict=billed, tuned=billed)
        if seen.faults or not outcome["text"].endswith(case.find(suite, name).answer):
            raise Unfinished(f"{self.client} did not finish {name} of {suite}: {seen.faults or outcome['text']}")
        return outcome, seen

    def bill_for(self, name: str, suite: str = "workloads") -> Json:
        """With prompt caching on, where the client has a switch for it."""
        seen = self.finish(name, billed=True, suite=suite)[1]
        bill = {"dollars": seen.bill.dollars, "requests": len(seen.requests)}
        seen.requests.clear()  # The server keeps every model, and a long conversation's requests take 100 MB.
        return bill

    def stop(self) -> None:
        if self.child:
            self.child.stop()
        self.child = None

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
