"""One process's connections to a PostgreSQL database. Statements outlast a restart of the server."""

import asyncio
import concurrent.futures
import contextvars
import logging
import math
import secrets
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg_pool import AsyncConnectionPool

from ...._util.forks import withhold_from_children
from ...._util.jsontext import shorten
from ...._util.loops import DATABASE_LOOP
from ....errors import ConfigError, SessionError
from ..address import URL, shown_store

Rows = list[tuple[Any, ...]]

CONNECTIONS = 8
PATIENCE_SECONDS = 60
TRANSIENT = ("08", "40", "57")  # The SQLSTATE classes of a lost connection, a rollback and a shutdown.
# These timeouts let us notice a server that has vanished. The URL may override them.
DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 1, "tcp_user_timeout": 10_000}
SETUP = """SELECT set_config('default_transaction_isolation', 'read committed', false),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)"""

logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())  # It warns of every reconnection.


def settings_of(url: str) -> str:
    try:
        if URL.fullmatch(url):
            given: dict[str, Any] = conninfo_to_dict("postgresql://" + url.partition("://")[2])
            return make_conninfo("", **DEFAULTS | given | {"client_encoding": "utf8"})
    except (psycopg.Error, UnicodeError):
        pass  # The error is dropped because it quotes the URL, with its password.
    raise ConfigError(
        "The store's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only libpq's"
        " parameters after it. In a name or a password, write @ / ? % & and a space as %40 %2F %3F %25 %26 %20."
    )


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, UnicodeError) as error:
        reason = str(error).partition("\n")[0].rpartition(" failed: ")[2].removeprefix("FATAL:")
        raise SessionError(f"Cannot use {shown_store(url)}: {shorten(reason, 200).rstrip('.')}.") from None


async def _set_up(connection: psycopg.AsyncConnection[Any]) -> None:
    withhold_from_children(connection)  # Or the server would think a dead parent alive, and keep its claims.
    await connection.execute(SETUP)


class Pool:
    """The connections live on DATABASE_LOOP, so any event loop can use them, and a blocked one cannot stall them."""

    def __init__(self, url: str) -> None:
        self.name = f"toolring {secrets.token_hex(8)}"  # The server lists our connections under it.
        self._url = url
        self._slots = asyncio.Semaphore(CONNECTIONS - 1)  # One connection is kept free for renewing claims.
        self._connections = AsyncConnectionPool(
            settings_of(url),
            kwargs={"autocommit": True, "application_name": self.name},
            configure=_set_up,
            open=False,
            min_size=0,
            max_size=CONNECTIONS,
            max_idle=60,
            max_lifetime=math.inf,  # A process with no connection loses its claims, so none is retired.
            timeout=1,
            reconnect_timeout=0.5,  # The pool's own backoff doubles, and would notice a restart late.
        )

    async def _execute_with_retries(
        self, statement: str, values: dict[str, Any], slot: AbstractAsyncContextManager[None]
    ) -> Rows:
        async with asyncio.timeout(PATIENCE_SECONDS), slot:
            await self._connections.open()
            while True:
                try:
                    async with self._connections.connection() as connection:
                        cursor = await connection.execute(statement, values)
                        return await cursor.fetchall() if cursor.description else []
                except psycopg.OperationalError as error:
                    if error.sqlstate and not error.sqlstate.startswith(TRANSIENT):
                        raise
                await asyncio.sleep(0.05)

    def start(self, statement: str, *, urgent: bool = False, **values: Any) -> concurrent.futures.Future[Rows]:
        """A statement is a transaction of its own, so a frozen process holds no lock. It may run more than once."""
        work = self._execute_with_retries(statement, values, nullcontext() if urgent else self._slots)
        # The context is empty, or the pool's long-lived tasks would keep the first caller's variables alive.
        return contextvars.Context().run(DATABASE_LOOP.submit, work)

    async def run(self, statement: str, **values: Any) -> Rows:
        try:
            with explained(self._url):
                return await asyncio.wait_for(asyncio.wrap_future(self.start(statement, **values)), PATIENCE_SECONDS)
        except TimeoutError:
            raise SessionError(
                f"Cannot use {shown_store(self._url)}: no answer for {PATIENCE_SECONDS} seconds."
                " What was stored is safe. Go on when the server is back."
            ) from None
