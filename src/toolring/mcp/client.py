"""`MCPServer`: someone's MCP server, as a source of tools."""

import asyncio
import html
import logging
import math
import os
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self, TypeVar

from .._util.forks import no_fork
from .._util.jsontext import Json, clean, fingerprint, shorten
from .._util.keys import known_keys, mask
from .._util.loops import MCP_LOOP
from ..errors import ConfigError, OutcomeUnknown, ToolError
from ..messages import Attachment
from ..tools.context import Context
from ..tools.tool import TIMEOUT, Tool
from ..tools.toolset import SourceTool
from .lifetime import CLOSED, close_connections, keep_open
from .targets import target_of

if TYPE_CHECKING:
    from .connection import Connection

log = logging.getLogger("toolring")

T = TypeVar("T")

RETRY_SECONDS = 30.0
LONGEST_INSTRUCTIONS = 4000  # Characters.

_failures: ContextVar[set[tuple[str, str]] | None] = ContextVar("mcp_failures", default=None)


class MCPServer:
    """An MCP server, for an Agent's `tools`. It is started on first use, and again after it fails.

    Args:
        server: A URL; a command, as one line or a list; or the SDK's `StdioServerParameters` or server object.
        name: Tells its tools from others of the same name. By default, the host or the program.
        headers: Sent to a URL with every request.
        env: A command's environment, beyond PATH, HOME and the like. It inherits no keys.
        timeout: Seconds for one call. None is no limit.
        start_timeout: Seconds to connect, and to list the tools.
        approval: Ask before each tool that the server does not mark read-only.
        only: Offer no tools but these.
        without: Do not offer these tools.
        sse: Use the older HTTP+SSE transport. By default, for a URL whose path ends in /sse.
    """

    def __init__(
        self,
        server: Any,
        *,
        name: str | None = None,
        headers: Mapping[str, str] | None = None,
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
        self._target = target_of(server, headers or {}, env or {}, cwd, sse)
        self.name: str = name or self._target.name
        self._timeout, self._start_timeout, self._approval = timeout, start_timeout, approval
        self._only, self._without = None if only is None else _names(only), _names(without)
        # The attributes below are changed only on MCP_LOOP, so they need no lock.
        self._tools: dict[str, Tool] = {}  # The key is the fingerprint of the tool's definition.
        self._instructions = ""
        self._connection: Connection | None = None
        self._listing: asyncio.Task[None] | None = None
        self._retry: asyncio.Task[None] | None = None
        self._retry_at = math.inf
        self._failure: str | None = None  # Why the latest listing failed.
        self._warned: set[str] = set()

    def __repr__(self) -> str:
        return f"MCPServer({self.name!r})"

    async def list_tools(self) -> list[Tool]:
        """Its tools. If it cannot be reached, this logs a warning and gives those last known."""
        tools = await MCP_LOOP.run(self._list())
        if (failure := self._failure) and (noted := _failures.get()) is not None:
            noted.add((self.name, failure))
        return tools

    def close(self) -> None:
        """End the connection and the server's processes. A later call starts it again."""
        if self._connection:
            MCP_LOOP.submit(close_connections(self)).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await MCP_LOOP.run(close_connections(self))

    async def _list(self) -> list[Tool]:
        self._listing, self._retry = _unless_inherited(self._listing), _unless_inherited(self._retry)
        changed = self._connection and self._connection.ready and self._connection.changed
        if self._listing is None or (changed and self._listing.done() and self._retry_at == math.inf):
            self._listing = asyncio.create_task(self._refresh())
        elif time.monotonic() > self._retry_at and (self._retry is None or self._retry.done()):
            # The retry is not awaited, so that a server that failed before does not hold up a run again.
            self._retry = asyncio.create_task(self._refresh())
        if self._listing.get_loop() is asyncio.get_running_loop():
            await asyncio.shield(self._listing)
        return list(self._tools.values())

    async def _list_definitions(self) -> tuple[list[Json], list[str]]:
        try:
            listed, problems = await self._request(lambda connection: connection.list_tools(self._start_timeout))
        except ToolError as error:
            reason = self._one_line(str(error))
            raise ConfigError(f"The MCP server {self.name} did not list its tools: {reason}.") from None
        definitions = [
            definition | {"description": self._masked(definition["description"])}
            for name, definition in listed.items()
            if name not in self._without and name in (self._only or listed)
        ]
        return definitions, [self._one_line(problem) for problem in problems]

    async def _refresh(self) -> None:
        try:
            definitions, problems = await self._request(lambda connection: connection.list_tools(self._start_timeout))
        except ToolError as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if str(error) != CLOSED:
                self._failure = self._one_line(str(error))
                self._warn(f"its tools could not be listed: {error}", once_for="listing")
            return
        self._retry_at, self._failure = math.inf, None
        self._warned.discard("listing")
        if unknown := (self._only or set()) - definitions.keys():
            problems.append(f"it has no tool {', '.join(sorted(unknown))}; it has {', '.join(definitions)}")
        for problem in problems:
            self._warn(problem, once_for=problem)
        names = (definitions.keys() if self._only is None else self._only) - self._without
        wanted = {fingerprint(definition): definition for name, definition in definitions.items() if name in names}
        # The instructions are replaced only when the tools change. A server may word them differently at each start,
        # and a changed system prompt would cost every session its prompt cache.
        if wanted.keys() != self._tools.keys() and (latest := self._labelled_instructions()) != self._instructions:
            self._instructions, self._tools = latest, {}
        self._tools = {key: self._tools.get(key) or self._tool(definition) for key, definition in wanted.items()}

    def _labelled_instructions(self) -> str:
        text = self._masked(clean(self._connection.instructions if self._connection else "")).strip()
        if not text:
            return ""
        if (excess := len(text) - LONGEST_INSTRUCTIONS) > 0:
            self._warn(f"only the first {LONGEST_INSTRUCTIONS:,} characters of its instructions are sent", "long")
            text = f"{text[:LONGEST_INSTRUCTIONS]}\n[{excess:,} more characters are left out.]"
        # The tag is escaped so that the server's text cannot close the element and pass for the user's.
        text = re.sub(r"<(?=\s*/?\s*mcp_instructions)", "&lt;", text, flags=re.IGNORECASE)
        return f'<mcp_instructions server="{html.escape(self.name)}">\n{text}\n</mcp_instructions>'

    def _warn(self, problem: str, once_for: str) -> None:
        if once_for not in self._warned:
            self._warned.add(once_for)
            log.warning("MCP server %r: %s.", self.name, self._one_line(problem))

    async def _request(self, send: Callable[["Connection"], Awaitable[T]]) -> T:
        with no_fork:  # A child that is forked during an import gets half a module, or waits for it for ever.
            from .connection import TryAgain

        try:
            return await send(await self._connect())
        except TryAgain:
            return await send(await self._connect())

    async def _connect(self) -> "Connection":
        from .connection import Connection

        if self._connection is None or not self._connection.usable:
            self._connection = Connection(self._target, self._start_timeout, self._connection)
            keep_open(self._connection, self)
        return await self._connection.opened()

    def _tool(self, definition: Json) -> Tool:
        name, hints = definition["name"], definition["annotations"]

        # The context's name must differ from every argument of the server's.
        async def call(_toolring_context: Context | None = None, **arguments: Any) -> str | list[str | Attachment]:
            def report(message: str, done: float, total: float | None) -> None:
                if _toolring_context:
                    _toolring_context.progress(self._masked(message), done, total)

            return await MCP_LOOP.run(self._call(name, arguments, report))

        tool = SourceTool(
            function=call,
            name=name,
            description=self._masked(definition["description"]),
            schema=definition["inputSchema"],
            writes=not hints["readOnlyHint"],
            approval=self._approval and not hints["readOnlyHint"],
            idempotent=hints["readOnlyHint"] or hints["idempotentHint"],
            timeout=None,  # The connection keeps the time, so that it can replace a server that hangs.
        )
        tool.instructions = self._instructions
        return tool

    async def _call(self, name: str, arguments: Json, report: Callable[..., None]) -> str | list[str | Attachment]:
        try:
            parts, failed = await self._request(
                lambda connection: connection.call(name, arguments, self._timeout, report)
            )
        except OutcomeUnknown as error:
            raise OutcomeUnknown(self._one_line(f"the MCP server {self.name} gave no result: {error}")) from None
        except ToolError as error:
            raise ToolError(self._masked(f"The MCP server {self.name} failed: {error}")) from None
        parts = [self._masked(part) if isinstance(part, str) else part for part in parts]
        text = "\n".join(part if isinstance(part, str) else "[An image.]" for part in parts)
        if failed:
            raise ToolError(text)
        return parts if any(isinstance(part, Attachment) for part in parts) else text

    def _masked(self, text: str) -> str:
        return mask(text, sorted([*self._target.secrets, *known_keys()], key=len, reverse=True))

    def _one_line(self, text: str) -> str:
        return "".join(filter(str.isprintable, shorten(self._masked(text), 700))).rstrip(".")


@contextmanager
def noting_failures() -> Iterator[set[tuple[str, str]]]:
    """Collect the name of each server that cannot list its tools within the block, and the reason, with keys masked.

    This finds a server wherever it is: in a list, on demand, or in what a function of the Context returns.
    """
    noted: set[tuple[str, str]] = set()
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
    return MCP_LOOP.submit(server._list_definitions()).result()  # noqa: SLF001


def _unless_inherited(task: asyncio.Task[None] | None) -> asyncio.Task[None] | None:
    """None for a task that was running when this process was forked, since it goes on only in the parent."""
    return task if task and (task.done() or task.get_loop() is asyncio.get_running_loop()) else None


def _names(given: Iterable[str]) -> set[str]:
    return {given} if isinstance(given, str) else set(map(str, given))
