"""`toolring cost`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from .._util.jsontext import counted
from ..billing.bill import Bill, RequestCost, ToolCost, money, total_to_show
from ..billing.ledger import bill_of
from ..errors import ConfigError
from ..messages import Price
from ..pricing.prices import HOW_TO_GIVE
from ..transcripts.folder_bill import bill_of_folder
from ..transcripts.saved import bill_of_saved
from .filters import day_option, label_option
from .folder_cost import show_folder_bill
from .inputs import json_file
from .sessions import existing_store, stored_session
from .settings import is_file, json_option, price_option, store_option
from .store_cost import show_costs
from .tables import MOST_ROWS, show_causes, show_table
from .terminal import show, show_json

BAR_WIDTH = 24
MOST_REQUESTS = 40


@click.command(
    epilog="FILE is a log of Claude Code or Codex, or any other conversation that `check` reads. FOLDER adds up all of "
    "those in it and below it, such as ~/.claude/projects or ~/.codex/sessions. A file with no usage is counted at "
    "four bytes a token, as if the cache always hit. A request that a program does not log cannot be seen. For a "
    "folder, --json has total, known_total, usage, sessions, tools, results, causes, groups and left_out."
)
@click.argument("id", metavar="[ID|FILE|FOLDER]", required=False)
@click.option(
    "--by", metavar="GROUP", help="For a store or a folder: add up by day, model, tool, session or label:KEY."
)
@day_option("--since", "For a store or a folder: count the requests from this day on.")
@day_option("--before", "For a store or a folder: count the requests before this day.")
@label_option("With no ID: count the sessions with this label.")
@price_option
@click.option("--all", "every_row", is_flag=True, help="Show every request and result.")
@store_option
@json_option
def cost(
    id: str | None, price: tuple[float, ...] | None, every_row: bool, store: str, as_json: bool, **which: Any
) -> None:
    """Show who spent the money: in one session, in a file or a folder of logs, or with no ID in all sessions."""
    fallback = Price(*price) if price else None
    if id is None:
        show_costs(existing_store(store), every_row, as_json, price=fallback, **which)
    elif id and Path(id).is_dir() and not _is_session(store, id):
        if which.pop("labels"):
            raise click.UsageError("Logs have no labels: --label is for a store.")
        bill = bill_of_folder(id, fallback, **which)
        if as_json:
            show_json(asdict(bill))
        else:
            show_folder_bill(bill, which["by"], every_row)
    elif any(which.values()):
        raise click.UsageError("--by, --since, --before and --label are for all sessions, with no ID, or a folder.")
    elif as_json:
        show_json(asdict(_bill(id, store, fallback)))
    else:
        show_bill(_bill(id, store, fallback), every_row)


def _is_session(store: str, id: str) -> bool:
    try:
        stored_session(store, id)
    except ConfigError:
        return False
    return True


def _bill(id: str, store: str, price: Price | None) -> Bill:
    """A session wins over a file of the same name."""
    try:
        return bill_of(stored_session(store, id).entries, price)
    except ConfigError:
        if not (id == "-" or is_file(id)):
            raise
    with json_file(id) as saved:
        return bill_of_saved(saved.conversation, saved.lines, price)


def show_bill(bill: Bill, every_row: bool = False) -> None:
    if not bill.requests:
        show("No request has been made.")
        return
    usage, steps = bill.usage, [r.usage.input_tokens for r in bill.requests if r.usage and r.purpose == "step"]
    times = f", {usage.input_tokens / steps[-1]:.1f} times the last request" if steps and steps[-1] else ""
    amount = money(total_to_show(bill.total, bill.left_out), bill.known_total)
    show(f"Total: {amount} for {counted(len(bill.requests), 'request')}", "bold")
    if bill.is_estimate:
        show("This is an estimate, at four bytes a token: the file does not have every request's usage.", "yellow")
    show(f"{usage.input_tokens:,} tokens in{times}; {usage.output_tokens:,} out")
    for note in bill.left_out:
        show(note, "yellow")
    if bill.total is None:
        _missing([request for request in bill.requests if request.dollars is None])
    _requests(bill.requests, every_row)
    results = [
        (
            r.tool,
            (r.label or r.call_id) + " (trimmed)" * r.trimmed + " (cleared)" * r.cleared,
            r.tokens,
            r.resends,
            r.billed_tokens,
            money(r.dollars, r.known_dollars),
        )
        for r in bill.results
    ]
    show_table(("Result (estimated)", "call", "tokens", "resends", "billed", "cost"), results, 2, every_row)
    _tools(bill.tools, every_row)
    parts = [
        (name, share.tokens, money(share.dollars, share.known_dollars))
        for name, share in bill.parts.items()
        if share.tokens or name not in ("tools", "system") or "unlogged" not in bill.parts  # They were not free.
    ]
    show_table(("Part (estimated)", "billed", "cost"), parts, 1, True)
    if bill.total:
        trimming = f", and trimming about {money(bill.saved_by_trimming)}" if bill.saved_by_trimming else ""
        show(f"\nCaching saved {money(bill.saved_by_caching)}{trimming}.")
        if bill.saved_by_clearing:
            show(
                f"Clearing old results saved about {money(bill.saved_by_clearing)}, net of lost cache and reading back."
            )
    _cache_misses(bill.requests, every_row)
    if worth := [f"{name} {money(amount)}" for name, amount in bill.could_save.items() if (amount or 0) >= 0.0001]:
        show(f"Estimate of what each could still save: {', '.join(worth)}.")
    show_causes(bill.causes, bill.total, every_row)
    if bill.advice:
        show(f"\n{bill.advice}", "yellow")


def _cache_misses(requests: list[RequestCost], every_row: bool) -> None:
    misses = [(number, one.cache_miss) for number, one in enumerate(requests, 1) if one.cache_miss]
    for number, miss in misses if every_row else misses[:MOST_ROWS]:
        show(f"Request {number} missed the cache ({miss.cause}, {money(miss.dollars)}): {miss.place}", "yellow")
    if len(misses) > MOST_ROWS and not every_row:
        show(f"{len(misses) - MOST_ROWS:,} more missed it; --all shows each.", "dim")


def _missing(unknown: list[RequestCost]) -> None:
    if bounded := sum(bool(request.known_dollars) for request in unknown):
        show(f"For {counted(bounded, 'request')}, only a part of the cost is known.", "yellow")
    unknown = [request for request in unknown if not request.known_dollars]
    if unpriced := [request.model for request in unknown if request.usage]:
        tokens = sum(one.usage.input_tokens + one.usage.output_tokens for one in unknown if one.usage)
        show(f"Not included: {counted(len(unpriced), 'request')} of {tokens:,} tokens in all.", "yellow")
        show(f"The price of {', '.join(dict.fromkeys(unpriced))} is unknown. {HOW_TO_GIVE}", "yellow")
    if uncounted := len(unknown) - len(unpriced):
        show(f"The provider reported no usage for {counted(uncounted, 'request')}.", "yellow")


def _requests(requests: list[RequestCost], every_row: bool) -> None:
    longest = max((request.usage.input_tokens for request in requests if request.usage), default=0) or 1
    # A long session shows an even sample, so that the shape of its growth is kept.
    stride = 1 if every_row else -(-len(requests) // MOST_REQUESTS)
    rows: list[Sequence[object]] = []
    for number, request in enumerate(requests, 1):
        if (len(requests) - number) % stride:
            continue
        label, usage = f"{number}{'' if request.purpose == 'step' else f' {request.purpose}'}", request.usage
        label, cost = f"{label} {request.tier}".strip(), money(request.dollars, request.known_dollars)
        if usage is None:
            rows.append((label, "", "?", "?", "?", "?", "?", cost))
            continue
        whole = max(round(usage.input_tokens / longest * BAR_WIDTH), 1)
        resent = min(round((request.resent_tokens or 0) / longest * BAR_WIDTH), whole - bool(request.new_tokens))
        counts = request.new_tokens, request.resent_tokens, usage.cache_read_tokens, usage.cache_write_tokens
        rows.append((label, "░" * resent + "█" * (whole - resent), *counts, usage.output_tokens, cost))
    show_table(("#", "░ resent █ new", "new", "resent", "cached", "written", "out", "cost"), rows, 2, True)
    if stride > 1:
        show(f"One request in {stride} is shown; --all shows each.", "dim")


def _tools(tools: list[ToolCost], every_row: bool) -> None:
    rows = [(tool.tool, tool.results, tool.billed_tokens, money(tool.dollars, tool.known_dollars)) for tool in tools]
    show_table(("Tool (estimated)", "results", "billed", "cost"), rows, 1, every_row)
