"""The flags that name labels and dates."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _labels(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in given:
        key, _, value = pair.partition("=")
        if not (key and value):
            raise click.BadParameter("write KEY=VALUE, such as user=ann")
        if labels.setdefault(key, value) != value:
            raise click.BadParameter(f"a session has one value for a key, and {key!r} was given two")
    return labels


def _day(ctx: click.Context, option: click.Parameter, given: str | None) -> date | None:
    try:
        return None if given is None else date.fromisoformat(given)
    except ValueError:
        raise click.BadParameter("write a day as YYYY-MM-DD, such as 2026-12-01") from None


def _unix_time(ctx: click.Context, option: click.Parameter, given: str | None) -> float | None:
    try:
        return None if given is None else datetime.fromisoformat(given).timestamp()
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter("write a day or a time, such as 2026-12-01 or 2026-12-01T14:30") from None


def label_option(help: str) -> Callable[[F], F]:
    return click.option("--label", "labels", metavar="KEY=VALUE", multiple=True, callback=_labels, help=help)


def day_option(name: str, help: str) -> Callable[[F], F]:
    return click.option(name, metavar="DATE", callback=_day, help=help)


def time_option(name: str, help: str) -> Callable[[F], F]:
    """A day stands for its start. Times are local unless they name an offset."""
    return click.option(name, metavar="DATE", callback=_unix_time, help=help)
