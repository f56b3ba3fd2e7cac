"""`auth=` as a function of the Context: an account for each token, and a bound on how many stay connected."""

import time
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .._util import threads
from .._util.forks import no_fork
from .._util.keys import mask, note_key
from .._util.loops import MCP_LOOP
from ..errors import ConfigError, LoginRequired
from ..tools.context import Context
from .account import Account, Options
from .failures import ServerDown
from .logins import Login, UserToken

T = TypeVar("T")

MOST_KEPT = 100  # Accounts beyond this many are dropped, the longest unused first, unless they have work under way.
IDLE_SECONDS = 600.0


class Users:
    """The key is the token itself, so two users share an account only if the server could not tell them apart."""

    def __init__(
        self, token_for: Callable[[Context[Any]], Any], options: Options, new_account: Callable[[Login], Account]
    ) -> None:
        self._token_for, self._options, self._new_account = token_for, options, new_account
        # These are changed only on MCP_LOOP.
        self._accounts: dict[str, tuple[Account, float]] = {}  # With the time of its last use, the latest last.
        self._busy = Counter[str]()

    @property
    def kept(self) -> list[Account]:
        return [account for account, _ in self._accounts.copy().values()]

    async def run(self, ctx: Context[Any] | None, work: Callable[[Account], Coroutine[Any, Any, T]]) -> T:
        """Do the work as this context's user. After a refusal the function is asked once more, for a fresh token."""
        token = await self._token(ctx, None)
        try:
            return await MCP_LOOP.run(self._run(token, work))
        except LoginRequired:
            if (fresh := await self._token(ctx, token)) == token:
                raise
        return await MCP_LOOP.run(self._run(fresh, work))

    async def _token(self, ctx: Context[Any] | None, rejected: str | None) -> str:
        """This runs on the caller's event loop, to which the function's own connections may belong."""
        name = self._options.name
        if ctx is None:
            raise ConfigError(f"The MCP server {name} has a login for each user, so use it through an Agent.")
        with no_fork:
            from .oauth import OAuthError, OAuthUnavailableError, UserAuth, reason_of

        try:
            given = await threads.call(self._token_for, ctx)
            if isinstance(given, UserAuth):
                if given.server_url != self._options.target.url:
                    raise ConfigError(f"The function auth= of the MCP server {name} gave a UserAuth for another URL.")
                given = await given.get_access_token(rejected_token=rejected)
        except OAuthError as error:
            why = mask(reason_of(error), self._options.target.secrets)
            if isinstance(error, OAuthUnavailableError):
                raise ServerDown(why) from None
            raise LoginRequired(
                f"The MCP server {name} needs a login: {why}. {UserToken.advice}", server=name
            ) from error
        if not isinstance(given, str | None):
            kind = type(given).__name__
            raise ConfigError(f"The function auth= of the MCP server {name} must return a token or None, not a {kind}.")
        note_key(token := (given or "").strip().removeprefix("Bearer "))
        return token

    async def _run(self, token: str, work: Callable[[Account], Coroutine[Any, Any, T]]) -> T:
        if token not in self._accounts:
            self._accounts[token] = self._new_account(UserToken(self._options.target, token)), time.monotonic()
        account, _ = self._accounts[token]
        self._busy[token] += 1
        try:
            return await work(account)
        finally:
            self._busy -= Counter([token])
            del self._accounts[token]
            self._accounts[token] = account, time.monotonic()
            self._drop_spare()

    def _drop_spare(self) -> None:
        for token, (account, used) in list(self._accounts.items()):
            if len(self._accounts) <= MOST_KEPT and time.monotonic() - used < IDLE_SECONDS:
                break
            if token not in self._busy:
                del self._accounts[token]
                if account.connection and account.connection.idle:
                    account.connection.close()
