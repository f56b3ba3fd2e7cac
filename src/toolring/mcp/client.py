"""`MCPServer`: someone's MCP server, as a source of tools."""

import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar, cast

from .._util.jsontext import Json
from .._util.loops import MCP_LOOP, wait_for
from ..errors import ConfigError, LoginRequired, OutcomeUnknown, ToolError
from ..messages import Attachment
from ..tools.context import Context, scope_of
from ..tools.tool import TIMEOUT, Tool, with_changes
from ..tools.toolset import SourceTool
from .account import Account, Options
from .failures import NoAnswer, ServerDown
from .lifetime import close_connections
from .logins import Login, login_for
from .targets import target_of
from .users import Users

T = TypeVar("T")


class Failure(NamedTuple):
    """Why a server's tools are missing."""

    server: "MCPServer"
    reason: str
    can_log_in: bool = False


_failures: ContextVar[list[Failure] | None] = ContextVar("mcp_failures", default=None)


class MCPServer:
    """An MCP server, for an Agent's `tools`. It is started on first use, and again after it fails.

    Args:
        server: A URL; a command, as one line or a list; or the SDK's `StdioServerParameters` or server object.
        name: Tells its tools from others of the same name. By default, the host or the program.
        headers: Sent to a URL with every request.
        auth: For a URL. "oauth" logs in through the browser, and keeps the tokens. A function of the `Context`, sync
            or async, gives each user's bearer token, or their `UserAuth` from the SDK's `OAuthApp`. Any auth object
            of `mcp.client.oauth`, such as `ClientCredentialsAuth`, is one login for all users.
        env: A command's environment, beyond PATH, HOME and the like. It inherits no keys.
        timeout: Seconds for one call. None is no limit.
        start_timeout: Seconds to connect, and to list the tools.
        approval: Ask before each tool that the server does not mark read-only.
        only: Offer no tools but these.
        without: Do not offer these tools.
        sse: Use the older HTTP+SSE transport. By default, for a URL whose path ends in /sse.

    A tool without `readOnlyHint` counts as `writes`, and one with that or `idempotentHint` as `idempotent`. A tool
    whose name is taken is offered as NAME__TOOL, and one whose schema is not valid is left out with a warning.
    Pictures stay pictures, resources and links become text, and other binary data becomes a note. Instructions are
    limited to 4,000 characters for one server, and 20,000 for all.

    A server that could not start is tried again at most every 30 seconds. A forked child starts its own. Tokens go
    only over HTTPS or to this machine, and the latest 100 users stay connected. Secrets of fewer than 8 characters
    are not hidden.
    """

    def __init__(
        self,
        server: Any,
        *,
        name: str | None = None,
        headers: Mapping[str, str] | None = None,
        auth: Any = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        timeout: float | None = TIMEOUT,
        start_timeout: float = 30.0,
        approval: bool = False,
        only: Iterable[str] | None = None,
        without: Iterable[str] = (),
        sse: bool | None = None,
    ) -> None:
        for seconds in (TIMEOUT if timeout is None else timeout, start_timeout):
            if type(seconds) not in (int, float) or not seconds > 0:
                raise ConfigError(f"An MCP server's timeout is a number of seconds above 0, not {seconds!r}.")
        target = target_of(server, headers or {}, env or {}, cwd, sse)
        self.name: str = name or target.name
        self._approval = approval
        self._options = Options(
            self.name, target, timeout, start_timeout, None if only is None else _names(only), _names(without)
        )
        login = login_for(target, auth)
        self._accounts = self._account(login) if login else Users(auth, self._options, self._account)

    def __repr__(self) -> str:
        return f"MCPServer({self.name!r})"

    async def list_tools(self, ctx: Context[Any] | None = None) -> list[Tool]:
        """Its tools.

        If it cannot be reached, this logs a warning and gives those last known.

        Raises LoginRequired if it refuses the login. `ctx` is needed only if `auth` is a function.
        """
        noted = _failures.get()

        async def listed(account: Account) -> tuple[list[SourceTool], str | None]:
            tools = await account.tools(may_prompt=noted is None)
            if noted is not None and account.refused_call and account.login.can_prompt:
                noted.append(Failure(self, str(account.login_required(account.refused_call)), can_log_in=True))
            return tools, account.failure

        try:
            tools, failure = await self._on_account(ctx, listed)
        except ServerDown as error:
            tools, failure = [], str(error)
        except LoginRequired as error:
            if noted is None:
                raise
            can_log_in = isinstance(self._accounts, Account) and self._accounts.login.can_prompt
            noted.append(Failure(self, str(error), can_log_in))
            return []
        if failure:
            self._report(failure, ctx)
        return list(tools)

    def login(self, open_url: Callable[[str], object] | None = None) -> None:
        """With `auth="oauth"`: log in through the browser now. Raises LoginRequired if the user does not.

        Args:
            open_url: Is given the address to show the user, in place of the system's browser. It must not block.
        """
        wait_for(self.alogin(open_url))

    async def alogin(self, open_url: Callable[[str], object] | None = None) -> None:
        """Like `login`."""
        await self._on_account(None, lambda account: account.log_in(open_url))

    def logout(self) -> bool | None:
        """With `auth="oauth"`: delete its tokens.

        Returns whether they were revoked too, or None if it had none.
        """
        return wait_for(self._on_account(None, Account.log_out))

    def close(self) -> None:
        """End the connections and the server's processes.

        A later call starts it again.
        """
        if owners := self._connected():
            MCP_LOOP.submit(close_connections(*owners)).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if owners := self._connected():
            await MCP_LOOP.run(close_connections(*owners))

    def _connected(self) -> list[Account]:
        accounts = [self._accounts] if isinstance(self._accounts, Account) else self._accounts.kept
        return [account for account in accounts if account.connection]

    def _account(self, login: Login) -> Account:
        return Account(self._options, login, self._tool)

    async def _on_account(self, ctx: Context[Any] | None, work: Callable[[Account], Coroutine[Any, Any, T]]) -> T:
        if isinstance(self._accounts, Account):
            return await MCP_LOOP.run(work(self._accounts))
        return await self._accounts.run(ctx, work)

    def _report(self, failure: str, ctx: Context[Any] | None) -> None:
        if ctx:
            scope_of(ctx).failed_servers[self.name] = failure
        if (noted := _failures.get()) is not None:
            noted.append(Failure(self, f"The MCP server {self.name} did not list its tools: {failure}."))

    def _tool(self, definition: Json) -> SourceTool:
        name, hints = definition["name"], definition["annotations"]

        # The context's name must differ from every argument of the server's.
        async def call(_toolring_context: Context | None = None, **arguments: Any) -> str | list[str | Attachment]:
            return await self._call(name, arguments, _toolring_context)

        tool = SourceTool(
            function=call,
            name=name,
            description=definition["description"],
            schema=definition["inputSchema"],
            writes=not hints["readOnlyHint"],
            approval=self._approval and not hints["readOnlyHint"],
            idempotent=hints["readOnlyHint"] or hints["idempotentHint"],
            timeout=None,  # The connection keeps the time, so that it can replace a server that hangs.
        )
        return cast(SourceTool, with_changes(tool, is_remote=True))

    async def _call(self, name: str, arguments: Json, ctx: Context | None) -> str | list[str | Attachment]:
        """The account is that of the caller, and not of whoever listed the tool."""
        report = ctx.progress if ctx else lambda *_: None
        try:
            return await self._on_account(ctx, lambda account: account.call(name, arguments, report))
        except ServerDown as error:
            self._report(str(error), ctx)
            raise ToolError(f"The MCP server {self.name} failed: {error}") from None
        except NoAnswer as error:
            self._report(str(error), ctx)
            raise OutcomeUnknown(f"the MCP server {self.name} gave no result: {error}") from None


@contextmanager
def noting_failures() -> Iterator[list[Failure]]:
    """Collect the servers that cannot list their tools within the block. None opens a browser or raises LoginRequired.

    This finds a server wherever it is: in a list, on demand, or in what a function of the Context returns.
    """
    noted: list[Failure] = []
    token = _failures.set(noted)
    try:
        yield noted
    finally:
        _failures.reset(token)


def list_definitions(server: MCPServer) -> tuple[list[Json], list[str]]:
    """The tools as the server defines them, and the reason why each of the others cannot be used. Keys are masked.

    Unlike `MCPServer.list_tools`, this raises ConfigError if the server cannot be reached. It is a function so that
    the linter can use it without its being a public method.
    """
    return wait_for(server._on_account(None, Account.definitions))  # noqa: SLF001


def _names(given: Iterable[str]) -> set[str]:
    return {given} if isinstance(given, str) else set(map(str, given))
