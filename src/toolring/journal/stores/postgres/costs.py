"""Adding up the sums that a PostgreSQL store keeps."""

from typing import Any

from ..queries import Group, Grouping
from ..sums import Sums
from . import search
from .pool import Pool

# The sum of bigints is a numeric, which would come back as a Decimal.
TOTALS = ", ".join(f"sum({column})" + "::bigint" * (column != "dollars") for column in Sums._fields)
KEYS = {"day": "quarter", "model": "name", "tool": "name", "session": "sums.session", "label": "value"}
WITH_LABEL = "LEFT JOIN toolring_labels AS labels ON labels.session = sums.session AND key = %(key)s"
# The sessions that have spent nothing.
IDLE = """
    SELECT id FROM toolring_sessions
    WHERE NOT EXISTS (SELECT FROM toolring_sums WHERE session = id AND kind = 'model') {}"""


def _wanted(column: str, grouping: Grouping) -> tuple[str, dict[str, Any]]:
    """The conditions on a session's id, and their values."""
    conditions, values = search.has_labels(column, grouping.labels)
    if not grouping.prefix:
        return conditions, values
    return f"{conditions} AND starts_with({column}, %(prefix)s)", values | {"prefix": grouping.prefix}


async def sums(pool: Pool, grouping: Grouping) -> list[Group]:
    labelled, values = _wanted("sums.session", grouping)
    first, end = grouping.quarters or (None, None)
    period = "AND quarter >= %(first)s AND quarter < %(end)s" if grouping.quarters else ""
    query = f"""
        SELECT {KEYS[grouping.by]}, {TOTALS} FROM toolring_sums AS sums {WITH_LABEL if grouping.by == "label" else ""}
        WHERE kind = %(kind)s {period} {labelled} GROUP BY 1"""
    groups = await pool.run(query, kind=grouping.kind, key=grouping.label_key, first=first, end=end, **values)
    if grouping.by == "session" and not grouping.quarters:
        labelled, values = _wanted("id", grouping)
        groups += [(id, *Sums()) for (id,) in await pool.run(IDLE.format(labelled), **values)]
    return groups
