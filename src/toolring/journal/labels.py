"""Labels: short texts on a session, by which to find, bill and delete it."""

import asyncio
import time
from collections.abc import Mapping

from .._util.keys import mask_own_keys
from ..entries import Labelled, labels_in
from ..errors import ConfigError, SessionBusy
from .journal import Journal

# A key, a value and a session's id must together fit in one row of a PostgreSQL index.
LONGEST_KEY = 100
LONGEST_VALUE = 300
MOST_LABELS = 50
PATIENCE_SECONDS = 1  # For another process that is opening the same session.
HOW_TO_CHANGE = "To change it, open the session without that label, and call `relabel`."


def checked_key(key: object) -> str:
    if not (isinstance(key, str) and 0 < len(key) <= LONGEST_KEY and key.isprintable() and "=" not in key):
        raise ConfigError(f"A label's key is 1 to {LONGEST_KEY} printable characters with no '=', not {key!r:.80}.")
    return key


def checked(labels: Mapping[str, str] | None) -> dict[str, str]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        raise ConfigError(f'labels is a dict such as {{"user": "ann"}}, not a {type(labels).__name__}.')
    if len(labels) > MOST_LABELS:
        raise ConfigError(f"A session has {MOST_LABELS} labels at most, not {len(labels):,}.")
    for key, value in labels.items():
        if mask_own_keys(pair := f"{key}={value}") != pair:
            raise ConfigError("A label holds an API key. Labels are stored and shown, so it was refused.")
        checked_key(key)
        if not (isinstance(value, str) and 0 < len(value) <= LONGEST_VALUE and value.isprintable()):
            raise ConfigError(
                f"The label {key!r} takes a text of 1 to {LONGEST_VALUE} printable characters, not {value!r:.80}."
            )
    return dict(labels)


async def add_labels(journal: Journal, labels: dict[str, str], *, may_replace: bool = False) -> None:
    """A session that has them already is not claimed, so it can be opened with its labels while a run holds it."""

    def changed() -> dict[str, str] | None:
        had = labels_in(journal.entries)
        if not may_replace and (taken := [key for key, value in labels.items() if had.get(key, value) != value]):
            # The other value is not shown, since it may name another user.
            raise ConfigError(f"Session {journal.id} has another value for the label {taken[0]!r}. {HOW_TO_CHANGE}")
        return None if labels.items() <= had.items() else checked(had | labels)

    deadline = time.monotonic() + PATIENCE_SECONDS
    while changed():
        try:
            async with journal.writing():
                if new := changed():
                    await journal.append(Labelled(new))
        except SessionBusy:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.02)
            await journal.catch_up()
