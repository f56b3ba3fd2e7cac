"""`toolring cost` with no id: what all the sessions of a store have cost."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._util.jsontext import Json, counted
from ..billing.bill import known_sum, money
from ..messages import Usage
from ..pricing.prices import HOW_TO_GIVE, total
from ..session import Session
from ..stores import CostGroup, Store
from .sessions import IDS_AT_ONCE
from .tables import MOST_ROWS, show_table
from .terminal import show, show_json


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """The rows of a large store hold no cycles, and searching them for some would take a quarter of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_cycle_collection()
def show_costs(store: Store, every_row: bool, as_json: bool, by: str | None, **which: Any) -> None:
    """`which` holds the other arguments of `Session.costs`."""
    groups = Session.costs(store, by=by or "session", **which)
    whole = Session.costs(store, by="model", **which) if by == "tool" else groups  # Tools have only shares of it.
    tools = [] if by else Session.costs(store, by="tool", **which)
    dollars, known = total([one.dollars for one in whole]), known_sum(one.known_dollars for one in whole)
    if as_json:
        totals = {"total": dollars, "known_total": known}
        if by:
            show_json(totals | {"groups": list(map(_group_json, groups))}, compact=by == "session")
        else:
            listed = {"sessions": list(map(_session_json, groups)), "tools": list(map(_tool_json, tools))}
            show_json(totals | listed, compact=True)
    elif by:
        show(f"Total: {money(dollars, known)} for {counted(sum(one.requests for one in whole), 'request')}", "bold")
        if dollars is None:
            show(f"Some requests lack a price or their usage. {HOW_TO_GIVE}", "yellow")
        if by == "tool":
            _show_tools(groups, every_row)
        elif by == "session":
            _show_sessions(store, groups, every_row)
        else:
            _show_groups(by, groups, every_row)
    else:
        _show_total(groups, known)
        _show_sessions(store, groups, every_row)
        _show_tools(tools, every_row)


def _show_total(sessions: list[CostGroup], known: float) -> None:
    amounts = [one.dollars for one in sessions]
    unknown, whole = amounts.count(None), known_sum(amounts)
    beside = f", and {counted(unknown, 'session')} of unknown cost" if unknown else ""
    if known > whole:
        beside += f", of which {money(known - whole)} is known"
    show(f"Total: {money(whole)} for {counted(len(amounts) - unknown, 'session')}{beside}", "bold")


def _show_groups(by: str, groups: list[CostGroup], every_row: bool) -> None:
    if by == "day":  # People read days as a calendar.
        groups, every_row = sorted(groups, key=lambda one: one.key or ""), True
    rows = [(one.key or "(none)", one.requests, one.usage.input_tokens, _money(one)) for one in groups]
    head = by.removeprefix("label:") if ":" in by else by.capitalize()
    show_table((head, "requests", "tokens in", "cost"), rows, 1, every_row)


def _show_sessions(store: Store, groups: list[CostGroup], every_row: bool) -> None:
    shown = groups if every_row else groups[:MOST_ROWS]
    titles: dict[str, str] = {}
    for start in range(0, len(shown), IDS_AT_ONCE):
        ids = [one.key or "" for one in shown[start : start + IDS_AT_ONCE]]
        titles |= {one.id: one.title for one in Session.find(store, ids=ids, limit=len(ids))}
    rows = [
        (one.key, titles.get(one.key or "", ""), one.requests, one.usage.input_tokens, _money(one)) for one in shown
    ]
    show_table(("Session", "first prompt", "requests", "tokens in", "cost"), rows, 2, every_row, len(groups))


def _show_tools(tools: list[CostGroup], every_row: bool) -> None:
    rows = [(one.key, one.calls, one.failures, _tokens(one.usage), _money(one)) for one in tools]
    show_table(("Tool (estimated)", "calls", "failures", "billed", "cost"), rows, 1, every_row)
    if any(one.failures for one in tools):
        show("`toolring sessions --failed TOOL` lists the sessions in which a tool failed.", "dim")


def _money(group: CostGroup) -> str:
    return money(group.dollars, group.known_dollars)


def _tokens(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens


def _usage_json(usage: Usage) -> Json:
    """`dataclasses.asdict` takes a second for 100,000 of these."""
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "long_cache_write_tokens": usage.long_cache_write_tokens,
    }


def _group_json(one: CostGroup) -> Json:
    amounts = {"key": one.key, "dollars": one.dollars, "requests": one.requests, "known_dollars": one.known_dollars}
    calls = {} if one.calls is None else {"calls": one.calls, "failures": one.failures}
    return amounts | calls | {"usage": _usage_json(one.usage)}


def _session_json(one: CostGroup) -> Json:
    return {"id": one.key, "requests": one.requests, "usage": _usage_json(one.usage), "total": one.dollars}


def _tool_json(one: CostGroup) -> Json:
    """The fields of a bill's `tools`, and the tool's calls and failures."""
    counts = {"tool": one.key, "results": one.calls, "calls": one.calls, "failures": one.failures}
    return counts | {"billed_tokens": _tokens(one.usage), "dollars": one.dollars, "known_dollars": one.known_dollars}
