"""Run one client from clients/ on the jobs that arrive on standard input, a JSON line each."""

import importlib
import json
import os
import sys
import time
from types import SimpleNamespace

from . import case


def play(client, job):
    chosen = case.find(job.suite, job.name)
    job.model = "claude-opus-5" if job.wire == "anthropic" else "some-model"
    case.RAN.clear()
    ask = client.start(job, chosen.tools, chosen.max_steps)
    began = time.process_time()
    for prompt in chosen.prompts:
        try:
            text = ask(prompt)
        except BaseException as error:  # a client's crash is a result
            text = f"{type(error).__name__}: {error}"
    return {"text": str(text), "cpu": time.process_time() - began, "ran": case.RAN}


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a client prints must not mix with the answers
    client = importlib.import_module(f"clients.{sys.argv[1]}")
    for line in sys.stdin:
        print(json.dumps(play(client, SimpleNamespace(**json.loads(line)))), file=answers, flush=True)
