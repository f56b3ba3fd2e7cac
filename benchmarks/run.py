"""Measure toolring side by side with its peers. benchmarks/README.md gives the method.

Exits with 1 if a target is missed.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import conversations
import lineup
import report
from lineup import BASELINE, CLIENTS, TO_BEAT
from referee.contender import Unfinished
from scripted import Server
from trials import BILLED, REPEATABLE, TRIALS

SAVED = lineup.HERE.parent / ".dev" / "benchmarks.json"


def arguments() -> argparse.Namespace:
    peers = [name for name in CLIENTS if name not in ("ours", BASELINE)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"any of {', '.join(TRIALS)} (default: all)")
    parser.add_argument(
        "--logs",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="of logs, without which `recorded` is skipped",
    )
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has the peers (default: make .dev/peers)")
    parser.add_argument("--harness", metavar="PYTHON", help=f"one for {TO_BEAT} (default: make .dev/peers-harness)")
    parser.add_argument(
        "--against", nargs="*", choices=peers, default=peers, metavar="PEER", help=f"none, or any of {', '.join(peers)}"
    )
    parser.add_argument("--publish", action="store_true", help="put these figures into docs/benchmarks.md")
    args = parser.parse_args()
    if unknown := [name for name in args.trials if name not in TRIALS]:
        parser.error(f"there is no trial {unknown[0]}. Choose from {', '.join(TRIALS)}.")
    if "recorded" in args.trials and not args.logs:
        parser.error("the trial recorded needs --logs FOLDER. benchmarks/README.md says where to get logs.")
    usual = [name for name in TRIALS if args.logs or name != "recorded"]
    args.trials = [name for name in TRIALS if name in (args.trials or usual)]
    args.sets = {}
    for folder in args.logs:
        if not (sets := conversations.sets_in(folder.resolve())):
            parser.error(f"{folder} has no .jsonl or .json log with {conversations.FEWEST_STEPS} steps of calls.")
        if sets.keys() & args.sets.keys():
            parser.error(f"two folders are named {folder.resolve().name}, and a folder's name is that of its figures.")
        args.sets |= sets
    for python in filter(None, (args.peers, args.harness)):
        if not shutil.which(python):
            parser.error(f"{python} is not a program.")
    if sys.platform == "win32":
        parser.error("the benchmarks need Linux or macOS.")
    return args


def takes_part(peer: str, trial: str) -> bool:
    if trial == "jobs":
        return peer == "pydantic_agent"
    return trial in BILLED if peer in (TO_BEAT, BASELINE) else trial not in ("recorded", "shared_cache", "long")


def python_for(peer: str, args: argparse.Namespace) -> str:
    if given := args.harness if peer == TO_BEAT else args.peers:
        # Not resolved: following the link would lead out of the virtual environment.
        return str(Path(shutil.which(given)).absolute())
    return lineup.python_of(CLIENTS[peer].environment)


def measure(args: argparse.Namespace) -> dict:
    peers = [peer for peer in args.against if any(takes_part(peer, trial) for trial in args.trials)]
    pythons = {"ours": sys.executable, BASELINE: sys.executable} | {peer: python_for(peer, args) for peer in peers}
    versions = {name: lineup.version_in(python, CLIENTS[name].package) for name, python in pythons.items()}
    if missing := [name for name, version in versions.items() if not version]:
        sys.exit(f"{pythons[missing[0]]} does not have {CLIENTS[missing[0]].package}.")
    for python in set(pythons.values()):
        lineup.compile_bytecode(python)
    results, referee = {"versions": versions, "machines": {}}, Server()
    for name in args.trials:
        print(f"{name} ... ", end="", file=sys.stderr, flush=True)
        began = time.monotonic()
        try:
            present = {who: python for who, python in pythons.items() if who == "ours" or takes_part(who, name)}
            trial = partial(TRIALS[name], sets=args.sets) if name == "recorded" else TRIALS[name]
            results[name] = trial(present, referee)
            if name not in REPEATABLE:
                results["machines"][name] = report.machine()
            print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
        except Unfinished as error:
            print(error, file=sys.stderr)
    return results


def main() -> int:
    args = arguments()
    try:
        results = measure(args)
    except subprocess.CalledProcessError:
        sys.exit("The peers could not be installed. Give an environment that has them with --peers or --harness.")
    except KeyboardInterrupt:
        return 130
    SAVED.parent.mkdir(exist_ok=True)
    SAVED.write_text(json.dumps(results, indent=2))
    print(*report.regions(results).values(), sep="\n\n")
    for name, why in results.get("faults", {}).get("ours", {}).get("failed", {}).items():
        print(f"toolring fails {name}: {why}", file=sys.stderr)
    print(f"\nAll figures, and why each failed case failed: {SAVED}", file=sys.stderr)
    if unfinished := [name for name in args.trials if name not in results]:
        sys.exit(f"No figures from {', '.join(unfinished)}.{' Nothing was published.' * args.publish}")
    if args.publish:
        report.publish(results)
    return int(not report.all_met(results))


if __name__ == "__main__":
    sys.exit(main())
