"""Score toolring and a plain loop on one embedded model and server, with one grader. See benchmarks/README.md."""

import argparse
import asyncio
import contextlib
import hashlib
import json
import logging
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
from toolring.evals.staging import Stage
from toolring.providers import connect
from toolring.providers.local.provider import DEFAULT_MODEL
from toolring.session import journal_of

HERE = Path(__file__).parent
LOOPS = ("toolring", "plain")
MAX_STEPS = 6
SETTINGS = {"temperature": 0, "seed": 1, "max_tokens": 400, "chat_template_kwargs": {"enable_thinking": False}}
# Each loop keeps its prompt in a slot of its own. The slots share the window, and each guided one would need its own
# copy of the examples, so the cases run one at a time.
SLOTS = {"n_parallel": len(LOOPS), "kv_unified": True, "cache_idle_slots": False, "cache_ram_mib": 0}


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
    """Load the model, and return the way to its server for each of the two loops."""
    from toolring.providers.local.download import find_model
    from toolring.providers.local.engine import engine_for

    engine = engine_for(find_model(name, lambda news: None), None, SLOTS, lambda news: None)
    engine.restore_prompt()  # An earlier run of toolring may have read the examples already.
    url = str(engine.url / "v1")
    model = connect("openai-chat:local", url, engine.key, SETTINGS | {"id_slot": 0})
    return model, Server(url, engine.key, SETTINGS | {"id_slot": 1})


async def attempt(loop, case, grader, model, server, max_steps):
    session = await session_for(case)
    try:
        if loop == "plain":
            calls, answer, stop, steps = await plain_loop(case, server, session, max_steps)
        else:
            result = await agent_for(Stage(case), model, max_steps=max_steps).arun(case.prompt, session=session)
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
    # The cases of one file stay together, so that the server reads their tool list once.
    batches = defaultdict(list)
    for part in args.parts:
        for name, task in tasks(part, args.wheel).items():
            keys = [key for loop in args.loops or LOOPS if (key := (args.model, part, loop, name)) not in done]
            if keys and any(text in name for text in args.only or [""]):
                batches[name if part == "bfcl" else name.split("/")[0]].append((keys, *task))
    ways = reach(args.model) if batches else ()
    for batch in batches.values():
        # In the order of a hash, and both loops together, so that a run that is cut short favours no kind of task.
        for keys, case, grader in sorted(batch, key=lambda item: hashlib.sha256(item[0][0][3].encode()).digest()):
            await asyncio.gather(*(record(args.out, key, case, grader, *ways) for key in keys))


async def record(out, key, case, grader, model, server):
    row = dict(zip(("model", "part", "loop", "case"), key, strict=True))
    # BFCL grades one reply.
    row |= await attempt(row["loop"], case, grader, model, server, 1 if row["part"] == "bfcl" else MAX_STEPS)
    with out.open("a", encoding="utf-8") as file:
        file.write(json.dumps(row, ensure_ascii=False) + "\n")
    print(*key[1:], row["status"], *row["reasons"][:1], flush=True)


def tables(file):
    """Print the pass rates, over the cases that both loops have finished."""
    groups, runs = defaultdict(lambda: defaultdict(lambda: defaultdict(list))), recorded(file)
    for (model, part, loop, name), row in runs.items():
        if all((model, part, other, name) in runs for other in LOOPS):
            # The name of a case that is not in English ends with its language, as in "single/lab (ru)".
            for group in ("all", name.split("/")[1], *["not in English"] * name.endswith(")")):
                outcome = Outcome(name, model, status=row["status"], steps=row["steps"])
                groups[model, part][group][loop].append(outcome)
    for (model, part), rows in groups.items():
        print(f"\n{model}, {part}: passed, with 95% intervals\n\n| Cases | {' | '.join(LOOPS)} |\n|---|---|---|")
        for group in sorted(rows):
            print(f"| {group} | {' | '.join(_cell(score(rows[group][loop])) for loop in LOOPS)} |")


def _cell(scored):
    steps = f"; {scored['steps']:.1f} steps" if scored["steps"] else ""
    return rate_text(scored) + steps + f"; errors: {scored['errors']}" * bool(scored["errors"])


def main(argv=None, reach=embedded):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="tune, test or bfcl; with none, only print the tables")
    parser.add_argument("--out", type=Path, required=True, help="outcomes are appended here, and not run again")
    parser.add_argument("--model", default=DEFAULT_MODEL.removeprefix("local:"), help="a repository or a GGUF file")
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
