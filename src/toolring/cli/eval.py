"""`toolring eval`."""

import functools
import itertools
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from .._util.home import default_store
from .._util.jsontext import Json, counted
from .._util.loops import wait_for
from ..agent import Agent
from ..billing.bill import money
from ..billing.budget import SharedBudget
from ..errors import ConfigError, ToolringError
from ..evals.capture import cases_from
from ..evals.cases import Suite, load
from ..evals.own_agent import OwnAgent
from ..evals.running import GRADED, AgentFor, Outcome, Trial, agent_for, plan, usual_jobs
from ..evals.scores import rate_text, score
from ..events import Event, Progress
from ..messages import Price
from ..providers import connect_all
from ..providers.base import Provider
from ..stores import open_store, shown_store
from . import leave_interrupted
from .eval_help import EPILOG
from .provider_settings import set_option, values_of
from .run import STOPPED_EARLY
from .sessions import stored_session
from .settings import FILE, json_option, price_option, settle, store_option
from .terminal import say, show, show_json, stdout_kept_clear
from .toolfile import load_tools, named
from .toolkit import listed, mcp_servers

Columns = dict[str, list[Outcome]]  # By title: a model, and its set of descriptions.
STOPS = {"cancelled": "Stopped early: interrupted.", "max_cost": "Stopped early: the budget covers no more."}


@click.command(epilog=EPILOG)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("-m", "--model", metavar="PROVIDER:NAME", multiple=True, help="Give several to compare them.")
@click.option("--base-url", metavar="URL", help="The server of the first model's provider.")
@set_option
@click.option("--tools", type=FILE, multiple=True, help="Add the tools of this Python file.")
@click.option("--mcp", metavar="X", multiple=True, help="Add the tools of an mcpServers file, a command or a URL.")
@click.option("--agent", metavar="MODULE:NAME", help="Run this Agent, with its own model, tools, system and hooks.")
@click.option("--context", metavar="MODULE:NAME", help="Give this value to tools and hooks as ctx.context.")
@click.option("-k", "--only", metavar="TEXT", default="", help="Only the cases with this in their name.")
@click.option("-n", "--repeat", type=click.IntRange(1, 1000), default=1, help="Runs of each case. [1]")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), help="Runs at once. [4; 1 for a local model]")
@click.option("--threshold", type=click.FloatRange(0, 1), default=1.0, help="The least pass rate, such as 0.8. [1]")
@click.option("--max-steps", type=click.IntRange(1), help="The most requests in a run. [10, or the Agent's]")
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
    if flags["agent"] and (given := [name for name in ("model", "base_url", "tools", "mcp", "price") if flags[name]]):
        raise click.UsageError(f"Leave out --{given[0].replace('_', '-')}: the Agent of --agent has its own.")
    if flags["agent"] and flags["provider_settings"]:
        raise click.UsageError("Leave out --set: the Agent of --agent has its own.")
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


def _from_flags(file: Path, **flags: Any) -> tuple[Suite, Sequence[Provider], AgentFor]:
    servers = mcp_servers(flags["mcp"])
    if silent := [server.name for server in servers if not listed([server])]:
        raise ConfigError(f"The MCP server {silent[0]} gave no tools, so nothing was run.")
    own = [tool for path in flags["tools"] for tool in load_tools(Path(path))]
    suite = load(file, listed([*own, *servers]), load_tools)
    names = settle({"model": ",".join(flags["model"]) or None}, {}).model.split(",")
    given = values_of(flags["provider_settings"])
    models = connect_all(list(dict.fromkeys(names)), flags["base_url"], given.pop("api_key", None), given)
    prices = {model.name: Price(*flags["price"]) for model in models if flags["price"]}
    settings: Json = {"price": prices} | ({"max_steps": flags["max_steps"]} if flags["max_steps"] else {})
    return suite, models, functools.partial(agent_for, **settings)


def _from_agent(file: Path, context: Any, **flags: Any) -> tuple[Suite, Sequence[Provider], AgentFor]:
    if not isinstance(agent := named(flags["agent"]), Agent):
        raise ConfigError(f"{flags['agent']} is a {type(agent).__name__}, not an Agent.")
    if flags["max_steps"]:
        agent = agent.replace(max_steps=flags["max_steps"])
    own = OwnAgent(agent, flags["real"])
    return wait_for(own.suite(file, context)), agent.models[:1], own.agent_for


def _run(file: Path, only: str, repeat: int, max_cost: float | None, **flags: Any) -> tuple[Columns, str]:
    context = named(reference) if (reference := flags.pop("context")) else None
    suite, models, agents = _from_agent(file, context, **flags) if flags["agent"] else _from_flags(file, **flags)
    work = plan(suite, only, repeat, models)
    columns: Columns = {}
    for *_, outcome in work:
        columns.setdefault(f"{outcome.model} {outcome.descriptions}".strip(), []).append(outcome)
    ended, notice = itertools.count(1), functools.cache(say)

    def emit(event: Event) -> None:
        if isinstance(event, Progress) and event.call_id is None:  # A model is loading, or reading its prompt.
            for line in filter(None, (event.note, event.message)):
                notice(line, "dim")

    def done(run: Outcome) -> None:
        number = next(ended)
        if run.status in GRADED:
            say(f"[{number}/{len(work)}] {run.status}: {run.case}; {run.model} {run.descriptions}".strip(), "dim")

    budget = None if max_cost is None else SharedBudget(max_cost)
    trial = Trial(open_store(flags["store"]), budget, agents, emit, context, real=flags["real"], approve=flags["yes"])
    try:
        wait_for(trial.run_all(work, flags["jobs"] or usual_jobs(models), done))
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
