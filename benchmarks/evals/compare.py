"""Score toolring and a plain loop on one embedded model and server, with one grader. See docs/descriptions.md."""

import argparse
import asyncio
import contextlib
import json
import logging
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import bfcl
from plain import Server, plain_loop

from toolring import ProviderError
from toolring.evals.cases import load
from toolring.evals.grading import calls_in, grade
from toolring.evals.running import Outcome, agent_for, session_for
from toolring.evals.scores import rate_text, score
from toolring.providers import connect
from toolring.session import journal_of

HERE = Path(__file__).parent
LOOPS = ("toolring", "plain")
MAX_STEPS = 6
SETTINGS = {"temperature": 0, "seed": 1, "max_tokens": 400}


def tasks(part, wheel):
    """Each case's id, with the case and its grader. Those with the same tools follow one another."""
    if part == "bfcl":
        return {f"bfcl/{case.name}": (case, grader) for case, grader in bfcl.sample(wheel)}
    return {
        f"{file.stem}/{case.name}": (case, partial(grade, case))
        for file in sorted((HERE / part).glob("*.yaml"))
        for case in load(file).cases
    }


def embedded(name):
    """Both ways to one server, whose chat template takes tools. SmolLM2's own drops them."""
    from toolring.providers.local.download import find_model
    from toolring.providers.local.engine import engine_for

    options = {"chat_template": (HERE / "tools.jinja").read_text("utf-8")}
    engine = engine_for(find_model(name, lambda news: None), None, options, lambda news: None)
    model = connect(f"local:{name}", None, None, {**SETTINGS, "llama_cpp": options})
    return model, Server(str(engine.url / "v1"), engine.key, SETTINGS)


async def attempt(loop, case, grader, model, server, max_steps):
    session = await session_for(case)
    try:
        if loop == "plain":
            calls, answer, stop, steps = await plain_loop(case, server, session, max_steps)
        else:
            result = await agent_for(case, model, max_steps=max_steps).arun(case.prompt, session=session)
            calls, answer, stop, steps = calls_in(journal_of(session).entries), result.text, result.stop, result.steps
    except ProviderError as error:
        return {"status": "error", "reasons": [str(error)], "steps": 0}
    reasons = grader(calls, answer, session.files, stop)
    seen = {"calls": [vars(made) for made in calls], "answer": answer}
    return {"status": "failed" if reasons else "passed", "reasons": reasons, "steps": steps, **seen}


def recorded(file):
    """The latest outcome of each run."""
    rows = map(json.loads, file.read_text("utf-8").splitlines()) if file.exists() else ()
    return {(row["model"], row["part"], row["loop"], row["case"]): row for row in rows}


async def measure(args, reach=embedded):
    done = {key for key, row in recorded(args.out).items() if row["status"] != "error"}
    # One loop and one tool list at a time, so that the server reads each long prompt once.
    work = [
        (key, *task)
        for part in args.parts
        for chosen in [tasks(part, args.wheel)]
        for loop in args.loops or LOOPS
        for name, task in chosen.items()
        if (key := (args.model, part, loop, name)) not in done and any(text in name for text in args.only or [""])
    ]
    model, server = reach(args.model) if work else (None, None)
    for number, (key, case, grader) in enumerate(work, 1):
        row, began = dict(zip(("model", "part", "loop", "case"), key, strict=True)), time.monotonic()
        # BFCL grades one reply. A guided reply holds one call, so there the whole turn is graded.
        max_steps = 1 if (row["part"], row["loop"]) == ("bfcl", "plain") else MAX_STEPS
        row |= await attempt(row["loop"], case, grader, model, server, max_steps)
        row["seconds"] = round(time.monotonic() - began, 1)
        with args.out.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        print(f"[{number}/{len(work)}]", *key[1:], row["status"], *row["reasons"][:1], flush=True)


def tables(file):
    groups = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for (model, part, loop, name), row in recorded(file).items():
        source, kind, _ = name.split("/")
        owner = [] if part == "bfcl" else ["built-in tools" if source == "builtin" else "users' tools"]
        for group in ("all", *owner, kind):
            groups[model, part][group][loop].append(Outcome(name, model, status=row["status"], steps=row["steps"]))
    for (model, part), rows in groups.items():
        print(f"\n{model}, {part}: passed, with 95% intervals\n\n| Cases | {' | '.join(LOOPS)} |\n|---|---|---|")
        for group in sorted(rows, key=lambda group: (group != "all", "tools" not in group, group)):
            print(f"| {group} | {' | '.join(_cell(score(rows[group][loop])) for loop in LOOPS)} |")


def _cell(scored):
    steps = f"; {scored['steps']:.1f} steps" if scored["steps"] else ""
    return rate_text(scored) + steps + f"; errors: {scored['errors']}" * bool(scored["errors"])


def main(argv=None, reach=embedded):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="tune, test or bfcl; with none, only print the tables")
    parser.add_argument("--out", type=Path, required=True, help="outcomes are appended here, and not run again")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct", help="a repository or a GGUF file")
    parser.add_argument("--loop", dest="loops", action="append", choices=LOOPS)
    parser.add_argument("--only", action="append", metavar="TEXT", help="cases with this in FILE/KIND/NAME")
    parser.add_argument("--wheel", type=Path, help="the bfcl-eval wheel")
    args = parser.parse_args(argv)
    if set(args.parts) - {"tune", "test", "bfcl"}:
        parser.error("the parts are tune, test and bfcl")
    if "bfcl" in args.parts and not (args.wheel and args.wheel.is_file()):
        parser.error("bfcl needs --wheel FILE: pip download --no-deps bfcl-eval==2026.3.23")
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(measure(args, reach))
    tables(args.out)


if __name__ == "__main__":
    logging.getLogger("toolring").setLevel(logging.ERROR)  # The cap on steps is in the outcome.
    main()
