"""The command's flags, and its steps: read the table, run the jobs, write the rows and say how it went."""

import concurrent.futures
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..._util.jsontext import counted, shorten
from ..._util.loops import Background
from ...billing.bill import money
from ...errors import ConfigError, SessionError, ToolringError
from ...pricing.prices import total
from ...result import Result
from ...session import Session
from ...stores import Store, open_store
from .. import leave_interrupted
from ..questions import Questions
from ..run import STOPPED_EARLY, flags_that_lead_back
from ..settings import Settings, agent_for, agent_options, is_file, json_option, remember, settle
from ..terminal import say, show_json, stdout_kept_clear
from ..toolkit import tools_for
from .answers import OWN_COLUMNS, answer_type, cells_for, fields_of
from .progress import Bar
from .reading import Row, Table, read_table
from .template import Template
from .writing import free_names, require_writable, write_table

DRAW_SECONDS = 0.2
MOST_NOTES = 3
MapOver = Callable[[dict[str, str]], Coroutine[Any, Any, object]]


@click.command("map")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--prompt", metavar="TEMPLATE", required=True, help="Each {column} is replaced by the row's cell.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The results: .csv, .tsv or .jsonl."
)
@click.option("--id", metavar="ID", help="The map's name in the store. [the file's name]")
@click.option("--key", metavar="COLUMN", help="The column that names each job. [the row's number]")
@click.option("--schema", metavar="TYPE", help="The answer's type: a JSON Schema's file, or MODULE:NAME.")
@click.option(
    "--try", "trial", type=click.IntRange(1), metavar="N", help="Run the first N rows, and estimate the bill."
)
@click.option("--concurrency", type=click.IntRange(1), default=20, metavar="N", help="The most jobs at once. [20]")
@click.option("--batch", is_flag=True, help="Use the provider's batch API, at half price.")
@click.option("--encoding", metavar="NAME", help="The input's encoding, such as cp1252. [UTF-8]")
@click.option("-y", "--yes", is_flag=True, help="Approve every call that asks.")
@click.option("--by", metavar="NAME", help="Who is recorded as deciding on calls.")
@agent_options
@json_option
def map_command(file: Path, prompt: str, out: Path, key: str | None, trial: int | None, **flags: Any) -> None:
    """Run one job for each row of a CSV or JSON Lines file. The same command goes on where it stopped.

    Here --max-cost is for all the rows together, over every run of the command.

    The input is JSON Lines, or CSV with commas, semicolons, tabs or bars, of up to 500 MB. Its header is the first row
    that has the prompt's columns. Rows above it and empty rows are left out, and a row in which the prompt's columns
    are all empty is skipped. In --prompt, {{ and }} are braces.

    --out is written at the end, also after Ctrl-C. A new column whose name is taken gets a number, as in cost_2.
    Without --yes, a terminal asks about the calls that wait once the other jobs have ended. The exit status is 3
    unless every job is done. --json prints id, out, jobs, stops, cost and estimate.
    """
    template, id = Template(prompt), file.name if flags["id"] is None else flags["id"]
    table = read_table(file, flags["encoding"], [*template.columns, *([] if key is None else [key.strip()])])
    rows = _by_key(table, key and key.strip(), file)
    every = {
        name: template.filled(row.wanted) for name, row in rows.items() if any(map(row.wanted.get, template.columns))
    }
    if not every:
        raise ConfigError(f"{file}: in every row, the columns that --prompt names are empty.")
    prompts = dict(list(every.items())[:trial])
    settings = settle(flags, {})
    read = [file, flags["store"], flags["schema"] or file, *settings.tools, *filter(is_file, settings.mcp)]
    require_writable(out, read)
    store, ending = open_store(flags["store"]), None
    bar = Bar(len(prompts), partial(_spent, store, id))
    with stdout_kept_clear():
        kind = answer_type(flags["schema"])
        agent = agent_for(replace(settings, max_cost=None), tools_for(settings, flags["store"])).replace(output=kind)
        fields = fields_of(kind)
        options = {"concurrency": flags["concurrency"], "max_cost": settings.max_cost, "batch": flags["batch"]}
        try:
            _run(partial(agent.amap, store=store, id=id, progress=bar.note, **options), prompts, bar, flags)
        except (KeyboardInterrupt, ToolringError) as error:
            ending = error
    dollars = {one.key: one.dollars for one in Session.costs(store, by="session", prefix=f"{id}/")}
    costs = {name: dollars.get(f"{id}/{name}", 0.0) for name in rows}
    if bar.outcomes:  # Otherwise an earlier output would be replaced by an empty one.
        outcomes = {name: bar.outcomes.get(name, "unfinished" if name in every else "skipped") for name in rows}
        answered = (
            (rows[name], cells_for(outcomes[name], costs[name], fields)) for name in (prompts if trial else rows)
        )
        write_table(out, table, added := free_names([*OWN_COLUMNS, *fields], table.columns), answered)
        _report(bar, added, fields, len(rows) - len(every), settings)
        say(f"{bar.counts}; {_spent(store, id)}; written to {out}")
    if isinstance(ending, ToolringError):
        raise ending
    estimate = _estimate(bar, costs, every) if trial and not ending else None
    if flags["as_json"]:
        stops = Counter(getattr(outcome, "stop", "error") for outcome in bar.outcomes.values())
        cost = total(list(dollars.values()))
        show_json({"id": id, "out": str(out), "jobs": len(prompts), "stops": stops, "cost": cost, "estimate": estimate})
    if ending:
        say("Interrupted. The same command goes on.", "yellow")
        leave_interrupted()
    sys.exit(0 if all(getattr(outcome, "stop", "") == "done" for outcome in bar.outcomes.values()) else STOPPED_EARLY)


def _by_key(table: Table, column: str | None, file: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for number, row in enumerate(table.rows, 1):
        if not (key := str(number) if column is None else row.wanted[column]):
            raise ConfigError(f"{file}: line {row.line} has no {column!r}, and --key needs one in every row.")
        if key in rows:
            lines = f"lines {rows[key].line} and {row.line}"
            raise ConfigError(f"{file}: {lines} both have the {column!r} {key!r:.80}, and --key must tell rows apart.")
        rows[key] = row
    return rows


def _spent(store: Store, id: str) -> str:
    try:
        groups = Session.costs(store, by="model", prefix=f"{id}/")
    except SessionError:  # The map itself says what is wrong.
        return "cost unknown"
    spent = money(total([one.dollars for one in groups]), sum(one.known_dollars for one in groups))
    return spent.replace("unknown", "cost unknown")


def _run(map_over: MapOver, prompts: dict[str, str], bar: Bar, flags: dict[str, Any]) -> None:
    """Questions come when no job can go on without an answer, so that none holds up another."""
    questions = Questions(Session(), flags["yes"], flags["by"])
    while prompts:
        try:
            with Background(map_over(prompts)) as running:
                bar.draw()
                while not concurrent.futures.wait([running.outcome], DRAW_SECONDS).done:
                    bar.draw()
                running.result()
        finally:
            bar.clear()
        prompts = {key: text for key, text in prompts.items() if _is_settled(bar.outcomes[key], questions)}


def _is_settled(outcome: Result | ToolringError, questions: Questions) -> bool:
    if not (isinstance(outcome, Result) and outcome.stop in ("approval", "waiting")):
        return False
    questions.turn_to(outcome.session)
    return questions.settle_approvals() | questions.ask_for_results()


def _report(bar: Bar, added: list[str], fields: list[str], skipped: int, settings: Settings) -> None:
    for wanted, name in zip([*OWN_COLUMNS, *fields], added, strict=True):
        if name != wanted:
            say(f"The column {wanted!r} is taken, so the new one is {name!r}.", "dim")
    if skipped:
        say(f"Skipped {counted(skipped, 'row')}, in which the prompt's columns are empty.", "dim")
    if bar.earlier:
        say(f"{counted(len(bar.earlier), 'job')} had ended before. To ask again, give another --id.", "dim")
    notes: dict[str, list[str]] = {}
    for key, outcome in bar.outcomes.items():
        if note := outcome.reason if isinstance(outcome, Result) else str(outcome):
            notes.setdefault(note, []).append(key)
    for note, keys in sorted(notes.items(), key=lambda pair: -len(pair[1]))[:MOST_NOTES]:
        say(f"{counted(len(keys), 'job')} ({shorten(', '.join(keys), 40)}): {shorten(note, 300)}", "yellow")
    if len(notes) > MOST_NOTES:
        say(f"The column {added[OWN_COLUMNS.index('note')]!r} has the rest.", "yellow")
    _say_how_to_answer((one for one in bar.outcomes.values() if isinstance(one, Result)), settings)


def _say_how_to_answer(results: Iterable[Result], settings: Settings) -> None:
    waiting = [result for result in results if result.stop in ("approval", "waiting")]
    if any(result.stop == "approval" for result in waiting):
        say("To decide on the calls, run the same command in a terminal, or with --yes.", "yellow")
    if deferred := [result for result in waiting if result.stop == "waiting"]:
        for result in deferred:  # `toolring run` then has the same model and tools.
            remember(result.session, replace(settings, max_cost=None))
        session, call = deferred[0].session.id, deferred[0].pending[0].id
        command = shlex.join(["toolring", "run", "--session", session, *flags_that_lead_back(), "--answer", call])
        say(f"Give a result with: {command}=TEXT", "yellow")


def _estimate(bar: Bar, costs: dict[str, float | None], every: dict[str, str]) -> float | None:
    done = [key for key, outcome in bar.outcomes.items() if getattr(outcome, "stop", "") == "done"]
    if not done or (spent := total([costs[key] for key in done])) is None:
        say(f"There is no estimate: {'the cost is unknown. Give --price.' if done else 'no job is done.'}", "yellow")
        return None
    estimate = round(spent / len(done) * len(every), 6)
    say(f"Estimate: {money(estimate)} for all {len(every):,} rows, at the mean of these {len(done):,}.")
    longer = sum(map(len, every.values())) / len(every) / (sum(len(every[key]) for key in done) / len(done))
    if longer > 1.5:
        say(f"It may be low: on average, the prompts are {longer:.1f} times as long as those tried.", "yellow")
    return estimate
