"""`toolring eval`."""

import functools
import itertools
import shlex
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from .._util.home import default_store
from .._util.jsontext import Json, counted
from .._util.loops import wait_for
from ..billing.bill import money
from ..billing.budget import Budget
from ..errors import ConfigError, ToolringError
from ..evals.capture import cases_from
from ..evals.cases import load
from ..evals.running import GRADED, Outcome, Trial
from ..evals.scores import rate_text, score
from ..events import Event, Progress
from ..journal.stores import open_store
from ..journal.stores.address import shown_store
from ..messages import Price
from ..providers import connect_all
from . import leave_interrupted
from .run import STOPPED_EARLY
from .sessions import stored_session
from .settings import FILE, json_option, price_option, settle, store_option
from .terminal import say, show, show_json, stdout_kept_clear
from .toolfile import load_tools
from .toolkit import listed, mcp_servers

Columns = dict[str, list[Outcome]]  # By title: a model, and its set of descriptions.
STOPS = {"cancelled": "Stopped early: interrupted.", "max_cost": "Stopped early: the budget covers no more."}


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("-m", "--model", metavar="PROVIDER:NAME", multiple=True, help="Give several to compare them.")
@click.option("--base-url", metavar="URL", help="The server of the first model's provider.")
@click.option("--tools", type=FILE, multiple=True, help="Add the tools of this Python file.")
@click.option("--mcp", metavar="X", multiple=True, help="Add the tools of an mcpServers file, a command or a URL.")
@click.option("-k", "--only", metavar="TEXT", default="", help="Only the cases with this in their name.")
@click.option("-n", "--repeat", type=click.IntRange(1, 1000), default=1, help="Runs of each case. [1]")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), help="Runs at once. [4; 1 for a local model]")
@click.option("--threshold", type=click.FloatRange(0, 1), default=1.0, help="The least pass rate, such as 0.8. [1]")
@click.option("--max-steps", type=click.IntRange(1), default=10, help="The most requests in a run. [10]")
@click.option("--max-cost", type=click.FloatRange(0), metavar="DOLLARS", help="The most to spend on all runs.")
@click.option("--real", is_flag=True, help="Really run your tools, in place of canned results.")
@click.option("-y", "--yes", is_flag=True, help="With --real, approve every call that asks.")
@click.option("--from-session", metavar="ID", help="Print this session as a file of cases, and run nothing.")
@price_option
@store_option
@json_option
def eval(file: Path | None, from_session: str | None, threshold: float, as_json: bool, **flags: Any) -> None:
    """Run the cases in a YAML file on one or more models, and report how many pass."""
    if (file is None) == (from_session is None):
        raise click.UsageError("Give either a FILE of cases, or --from-session ID.")
    if file is None:
        return show(cases_from(stored_session(flags["store"], str(from_session))).rstrip("\n"))
    with stdout_kept_clear():
        columns, stop = _run(file, **flags)
    scores = [{"model": its[0].model, "descriptions": its[0].descriptions, **score(its)} for its in columns.values()]
    ok = stop == "done" and all(not one["errors"] and one["rate"] >= threshold for one in scores)
    if as_json:
        runs = [asdict(run) for column in columns.values() for run in column]
        show_json({"ok": ok, "stop": stop, "threshold": threshold, "scores": scores, "runs": runs})
    else:
        _show(columns, scores, flags["store"])
    if not ok:
        fault = "some runs had errors" if any(one["errors"] for one in scores) else f"a rate is under {threshold:.0%}"
        say(STOPS.get(stop, f"Not passed: {fault}."), "yellow")
    if stop == "cancelled":
        leave_interrupted()
    sys.exit(STOPPED_EARLY if stop == "max_cost" else int(not ok))


def _run(file: Path, only: str, repeat: int, max_cost: float | None, **flags: Any) -> tuple[Columns, str]:
    servers = mcp_servers(flags["mcp"])
    if silent := [server.name for server in servers if not listed([server])]:
        raise ConfigError(f"The MCP server {silent[0]} gave no tools, so nothing was run.")
    own = [tool for path in flags["tools"] for tool in load_tools(Path(path))]
    suite = load(file, listed([*own, *servers]), load_tools)
    if not (cases := [case for case in suite.cases if only.casefold() in case.name.casefold()]):
        raise ConfigError(f"No case in {file} has {only!r} in its name.")
    names = settle({"model": ",".join(flags["model"]) or None}, {}).model.split(",")
    models = connect_all(list(dict.fromkeys(names)), flags["base_url"], None, {})
    prices = {model.name: Price(*flags["price"]) for model in models if flags["price"]}
    columns: Columns = {}
    work = []
    # Every column has its turn at a case before the next, so that an early stop leaves them comparable.
    for case in cases * repeat:
        for model, (words, reworded) in itertools.product(models, suite.descriptions.items()):
            outcome = Outcome(case.name, model.name, words)
            columns.setdefault(f"{model.name} {words}".strip(), []).append(outcome)
            work.append((replace(case, tools={n: reworded.get(n, t) for n, t in case.tools.items()}), model, outcome))
    ended, notice = itertools.count(1), functools.cache(say)

    def emit(event: Event) -> None:
        if isinstance(event, Progress) and event.call_id is None:  # A model is being downloaded or loaded.
            notice(event.message, "dim")

    def done(run: Outcome) -> None:
        number = next(ended)
        if run.status in GRADED:
            say(f"[{number}/{len(work)}] {run.status}: {run.case}; {run.model} {run.descriptions}".strip(), "dim")

    settings = {"price": prices} | {name: flags[name] for name in ("real", "yes", "max_steps")}
    trial = Trial(open_store(flags["store"]), Budget(max_cost), settings, emit)
    try:
        wait_for(trial.run_all(work, flags["jobs"] or (1 if all(getattr(m, "free", 0) for m in models) else 4), done))
    except KeyboardInterrupt:
        return columns, "cancelled"
    if (tried := [run for *_, run in work if run.status != "skipped"]) and all(r.status == "error" for r in tried):
        raise ToolringError(tried[0].reasons[0])
    return columns, "max_cost" if trial.out_of_money else "done"


def _show(columns: Columns, scores: list[Json], store: str) -> None:
    where = "" if store == default_store() else f" --store {shlex.quote(shown_store(store))}"
    for (title, runs), scored in zip(columns.items(), scores, strict=True):
        graded = Counter(run.case for run in runs if run.status in GRADED)
        failed = {(run.case, *run.reasons): run.session for run in runs if run.status == "failed"}
        alike = Counter((run.case, *run.reasons) for run in runs)
        for (case, *reasons), session in sorted(failed.items()):
            show(f"FAILED {case} ({title}; {alike[case, *reasons]} of {counted(graded[case], 'run')})", "red")
            show("".join(f"  {reason}\n" for reason in reasons) + f"  toolring show {session}{where}\n")
        for reason, times in Counter(run.reasons[0] for run in runs if run.status == "error").items():
            show(f"ERROR ({title}; {times} of {counted(len(runs), 'run')}): {reason}\n", "yellow")
        for one in scored["mix_ups"]:
            show(f"MIX-UP ({title}; {counted(one['times'], 'run')}): {one['taken']} in place of {one['expected']}")
    width = max(map(len, columns))
    show(f"\n{'model':<{width}}  {'passed (95% interval)':<30}  errors  skipped  steps  cost", "bold")
    for title, one in zip(columns, scores, strict=True):
        counts = f"{one['errors']:>6}  {one['skipped']:>7}  {one['steps'] or 0:>5.1f}"
        show(f"{title:<{width}}  {rate_text(one):<30}  {counts}  {money(one['cost'])}")
