"""Dates and time zones, as people spell them."""

import difflib
import re
import unicodedata
import zoneinfo
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache

from ..._util.jsontext import Json, shorten
from ...errors import ToolError
from .arithmetic import tidy

LONGEST = 100
DAYS_FROM_NOW = {"yesterday": -1, "today": 0, "tomorrow": 1}
UNSEEN = ("Cf", "Mn")  # Format characters, and accents.
OFFSET = re.compile(r"(?:utc|gmt)?_?([-+])_?(1[0-4]|0?\d)(?::?([0-5]\d))?")


def _typed(spelling: str) -> str:
    """Return the text as it would be typed on an English keyboard.

    Windows puts invisible marks into dates, and word processors change the dashes.
    """
    letters = unicodedata.normalize("NFKD", shorten(spelling, LONGEST))
    return re.sub("[\u2010-\u2015\u2212]", "-", "".join(c for c in letters if unicodedata.category(c) not in UNSEEN))


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if name and seconds is None:
        raise ToolError(f"The zone {name} has no certain meaning. Give an offset, as in 2024-10-27 09:00 -05:00.")
    return None if seconds is None else timezone(timedelta(seconds=seconds))


def read_date(spelling: str) -> datetime:
    from dateutil.parser import parse

    text = _typed(spelling)
    if text.lower() == "now":
        return datetime.now().replace(microsecond=0)
    if text.lower() in DAYS_FROM_NOW:
        return datetime.combine(date.today() + timedelta(DAYS_FROM_NOW[text.lower()]), time())
    # Both parsers would take the offset in 2024-10-27+02:00 for a time of day.
    text = re.sub(r"^(\d{4}-\d\d-\d\d) ?(?=[-+]\d\d:?\d\d$|Z$)", r"\1T00:00", text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    # dateutil reads UTC+3 as three hours behind. JavaScript ends a date with its zone's name, in brackets.
    plain = re.sub(
        r"(?i)(utc|gmt) ?(?=[-+]\d)|^the |日|(?<=[-+]\d{4}) \(.*\)$", " ", re.sub("[年月] ?", "-", text)
    ).strip()
    orders = (False,) if re.match(r"\D*\d{4}", plain) else (False, True)  # A leading year puts the month next.
    try:
        # The text is parsed with two default dates. If the results differ, it left out a part of the date.
        (first, check), *others = (
            [parse(plain, default=datetime(n, n, n), dayfirst=order, tzinfos=_offset) for n in (1, 3)]
            for order in orders
        )
    except (ValueError, ArithmeticError):
        raise ToolError(f"{text!r} is not a date, or not in a known spelling. Write it as YYYY-MM-DD.") from None
    if first != check or f"{first.year:04}" not in plain:
        raise ToolError(f"{text!r} needs a day, a month and a year of four digits. Write it as YYYY-MM-DD.")
    if others and (other := others[0][0]) != first:
        raise ToolError(
            f"{text!r} is ambiguous: the month may come first ({first.date()}) or the day ({other.date()}). "
            "Write it as YYYY-MM-DD."
        )
    return first


def _spelled(moment: datetime) -> str:
    return moment.isoformat().removesuffix("T00:00:00")


def reckon(start_date: str, end_date: str, years: int, months: int, days: int, hours: float) -> Json:
    from dateutil.relativedelta import relativedelta

    start = read_date(start_date)
    result: Json = {"start_date": _spelled(start)}
    try:
        if end_date.strip():
            end = read_date(end_date)
            if (start.tzinfo is None) != (end.tzinfo is None):
                raise ToolError("Only one of the dates has a time zone. Give both an offset, or neither.")
            span, parts = end - start, relativedelta(end, start)
            result |= {"end_date": _spelled(end), "days": tidy(span / timedelta(days=1))}
            if span % timedelta(days=1):
                result["hours"] = tidy(span / timedelta(hours=1))
            result["same_as"] = f"{parts.years} years, {parts.months} months, {parts.days} days"
        if years or months or days or hours or not end_date.strip():
            later = start + relativedelta(years=years, months=months) + timedelta(days=days, hours=hours)
            result |= {"date": _spelled(later), "weekday": f"{later:%A}"}
    except (ValueError, OverflowError):
        raise ToolError("The result is not within the years 1 to 9999.") from None
    return result


@cache
def _zones() -> dict[str, str]:
    """Return the time zones, keyed by full name and by city, in lower case."""
    names = sorted(zoneinfo.available_timezones(), reverse=True)
    return {name.rpartition("/")[2].lower(): name for name in names} | {name.lower(): name for name in names}


def read_zone(spelling: str) -> tzinfo | None:
    """Find the time zone that a text names. None stands for this computer's zone."""
    text = _typed(spelling).lower().replace(" ", "_")
    if text in ("", "local"):
        return None
    if text in ("utc", "z"):
        return UTC
    if found := OFFSET.fullmatch(text):
        return timezone(timedelta(hours=int(found[1] + found[2]), minutes=int(found[1] + (found[3] or "0"))))
    if name := _zones().get(text):
        return zoneinfo.ZoneInfo(name)
    nearest = difflib.get_close_matches(text.rpartition("/")[2].partition(",")[0], _zones(), 1, 0.8)
    hint = f"Did you mean {_zones()[nearest[0]]}?" if nearest else "Give one such as Europe/Paris or UTC+2."
    raise ToolError(f"{shorten(spelling, LONGEST)!r} is not a known time zone. {hint}")
