"""Where journals are kept: in memory, in a SQLite file or in PostgreSQL.

`base.Store` is the interface, and `open_store` picks the store for a path or URL. A store's module is imported
when it is first opened, so that a program pays only for the database that it uses.
"""

import os
from pathlib import Path

from ..._util.threads import once_at_a_time
from ...errors import ConfigError
from .base import Store


def open_store(where: str | os.PathLike[str] | Store) -> Store:
    """The store in a SQLite file or at a postgresql:// URL."""
    if not isinstance(where, str | os.PathLike):
        if not hasattr(where, "claim"):
            raise ConfigError(f"A store is the path of a SQLite file or a postgresql:// URL, not {where!r:.80}.")
        return where
    if "://" not in (address := os.fspath(where)):
        from .sqlite.store import open_sqlite

        return open_sqlite(Path(where))
    if (scheme := address.partition(":")[0]).lower() not in ("postgresql", "postgres"):
        raise ConfigError(f"A store is the path of a SQLite file or a postgresql:// URL, not a {scheme!r} URL.")
    try:
        from .postgres.store import open_postgres
    except ImportError as error:
        advice = 'In a clone of toolring: pip install ".[postgres]"'
        raise ConfigError(f"A PostgreSQL store needs the postgres extra. {advice}") from error
    return open_postgres(address)


async def aopen_store(where: str | os.PathLike[str] | Store) -> Store:
    """Opening a store by its address may load a driver, or make or migrate a file, so it is done off the loop."""
    if not isinstance(where, str | os.PathLike):
        return open_store(where)
    return await once_at_a_time((open_store, os.fspath(where)), lambda: open_store(where))
