"""Adding up the sums that a SQLite store keeps."""

import sqlite3
from collections.abc import Sequence

from ..queries import Group, Grouping
from ..sums import Sums
from . import search

TOTALS = ", ".join(f"sum({column})" for column in Sums._fields)
KEYS = {"day": "quarter", "model": "name", "tool": "name", "session": "sums.session", "label": "value"}
WITH_LABEL = "LEFT JOIN labels INDEXED BY labels_by_session ON labels.session = sums.session AND key = ?"
# The sessions that have spent nothing.
IDLE = "SELECT id FROM sessions WHERE NOT EXISTS (SELECT 1 FROM sums WHERE session = id AND kind = 'model') AND {}"


def _wanted(column: str, grouping: Grouping) -> tuple[str, Sequence[object]]:
    """The condition on a session's id, and its values."""
    condition, values = search.has_labels(column, grouping.labels)
    if not grouping.prefix:
        return condition, values
    return f"{condition} AND {search.HAS_PREFIX.replace('id', column)}", [*values, grouping.prefix, grouping.prefix]


def sums(db: sqlite3.Connection, grouping: Grouping) -> list[Group]:
    labelled, label_values = _wanted("sums.session", grouping)
    join, join_values = (WITH_LABEL, [grouping.label_key]) if grouping.by == "label" else ("", [])
    period, key = "quarter >= ? AND quarter < ?" if grouping.quarters else "1", KEYS[grouping.by]
    query = f"SELECT {key}, {TOTALS} FROM sums {join} WHERE kind = ? AND {period} AND {labelled} GROUP BY {key}"
    groups = db.execute(query, (*join_values, grouping.kind, *(grouping.quarters or ()), *label_values)).fetchall()
    if grouping.by == "session" and not grouping.quarters:
        labelled, label_values = _wanted("id", grouping)
        groups += [(id, *Sums()) for (id,) in db.execute(IDLE.format(labelled), label_values)]
    return groups
