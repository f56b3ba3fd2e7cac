"""The tools that work with numbers, dates and data."""

from datetime import datetime
from typing import Any

from ..._util.jsontext import Json
from ...errors import ToolError
from ...tools.context import Context, scope_of
from ...tools.tool import Tool
from ..common import built_in, room, workspace_of
from ..files.folder import AnyPath, Folder
from .arithmetic import evaluate
from .dates import read_zone, reckon

LARGEST_JSON = 50_000_000  # Bytes. Parsed, a file takes several times as much.
LONGEST_ANSWER = 8_000


def reckoning_tools(folder: AnyPath | None = None) -> list[Tool]:
    """The tools that calculate, convert and query. `query_json` reads in `folder`, or else the virtual files."""
    real = None if folder is None else Folder(folder, ())

    def query_json(ctx: Context, path: str, query: str) -> str:
        """Get one part of a JSON file, without reading all of it.

        Args:
            path: Relative path of the file.
            query: JMESPath, such as items[0].name.

        Help:
            Files of up to 50 MB, and 8,000 characters of result. A .jsonl file is a list. keys(@) shows the top.
            Example: {"path": "shop.json", "query": "items[?price > `10` && kind == 'book'].name"}
        """
        from .queries import answer

        with workspace_of(real, ctx, path) as workspace, workspace.open(workspace.locate(path)) as file:
            data = file.read(LARGEST_JSON + 1)
        if len(data) > LARGEST_JSON:
            raise ToolError(f"{path} is over {LARGEST_JSON:,} bytes, too large to query. Use grep or read_file.")
        return answer(path, data, query, min(room(ctx), LONGEST_ANSWER), scope_of(ctx).secrets)

    functions: list[Any] = [calculator, unit_converter, date_calculator, current_time, query_json]
    return [*map(built_in, functions)]


def calculator(expression: str) -> Json:
    """Calculate an arithmetic expression exactly. It has + - * / ^ %, and functions such as sqrt and round.

    Args:
        expression: Such as (2 + 3.5) * 4^2.

    Help:
        Whole numbers are exact up to 1,000 digits. Angles are in radians, or as 30°. It has pi, e, ln, log(x, base),
        exp, sin, cos, tan, floor, ceil, abs, min, max, sum, mean, factorial, comb, perm, gcd and lcm, and no
        variables. Example: {"expression": "round(1000 * (1 + 0.05)^10, 2)"}
    """
    return {"result": evaluate(expression)}


def unit_converter(value: float, from_unit: str, to_unit: str) -> Json:
    """Convert a value from one unit of measurement to another. It knows no currencies.

    Args:
        value: The number to convert.
        from_unit: The unit that the value is in.
        to_unit: The unit wanted.

    Help:
        Gallons, pints, cups and tons are the US ones, unless written as "UK gallon" or "tonne".
        Example: {"value": 60, "from_unit": "miles per hour", "to_unit": "km/h"}
    """
    from .units import convert

    return convert(value, from_unit, to_unit)


def date_calculator(
    start_date: str,
    end_date: str = "",
    years: int = 0,
    months: int = 0,
    weeks: int = 0,
    days: int = 0,
    hours: float = 0,
) -> Json:
    """Count the days between two dates, or add a period to a date.

    Args:
        start_date: YYYY-MM-DD, or today.
        end_date: The date to count to, as YYYY-MM-DD. Leave it out to add a period.
        years: Years to add.
        months: Months to add.
        weeks: Weeks to add.
        days: Days to add. Negative goes back.
        hours: Hours to add.

    Help:
        Dates may have a time and an offset. Ambiguous ones, such as 03/04/2020, are refused. A month after
        31 January is the last of February. A date alone gives its weekday.
        Example: {"start_date": "27 October 2024", "days": -90}
    """
    return reckon(start_date, end_date, years, months, 7 * weeks + days, hours)


def current_time(timezone: str = "") -> Json:
    """Get today's date and the time now.

    Args:
        timezone: Such as Europe/Paris or UTC. Leave it out for local time.

    Help:
        It takes an IANA zone, the city in a zone's name, or an offset. Example: {"timezone": "UTC+5:30"}
    """
    now = datetime.now().astimezone(read_zone(timezone))
    return {"datetime": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "timezone": str(now.tzinfo)}
