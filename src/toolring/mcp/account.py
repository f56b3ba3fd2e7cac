"""A server as one login sees it: the connection, the tools and the instructions. Accounts share none of these.

Everything here runs on `MCP_LOOP`, so nothing needs a lock against threads.
"""

import asyncio
import html
import json
import logging
import math
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from .._util.forks import PerProcess, no_fork
from .._util.jsontext import Json, clean, fingerprint, shorten
from .._util.keys import known_keys, mask, note_key
from ..errors import ConfigError, LoginRequired, OutcomeUnknown, ToolError
from ..messages import Attachment
from ..tools.toolset import SourceTool
from .failures import NoAnswer, Refused, ServerDown, TryAgain
from .lifetime import CLOSED, keep_open
from .logins import Login
from .targets import Target

if TYPE_CHECKING:
    from .connection import Connection

log = logging.getLogger("toolring")

T = TypeVar("T")

RETRY_SECONDS = 30.0
LONGEST_INSTRUCTIONS = 4000  # Characters.
MOST_TOKENS = 4  # An account masks its latest ones.


@dataclass(frozen=True, repr=False)
class Options:
    """The settings of an `MCPServer`, which hold for all of its accounts."""

    name: str
    target: Target
    timeout: float | None
    start_timeout: float
    only: set[str] | None
    without: set[str]
    warned: set[str] = field(default_factory=set)  # So that a warning is not repeated for each user.


class Account:
    def __init__(self, options: Options, login: Login, make_tool: Callable[[Json], SourceTool]) -> None:
        self.login = login
        self.failure: str | None = None  # Why the latest listing failed.
        self.refusal: Refused | None = None  # The server's latest word on the login, until it accepts one.
        self.refused_call: Refused | None = None  # This outlasts a listing: it stays until a call or a login succeeds.
        self.connection: Connection | None = None
        self._options, self._make_tool = options, make_tool
        self._tools: dict[str, SourceTool] = {}  # The key is the fingerprint of the tool's definition.
        self._instructions = ""
        self._listing: asyncio.Task[None] | None = None
        self._retry: asyncio.Task[None] | None = None
        self._retry_at = math.inf
        self._tokens = deque[str](maxlen=MOST_TOKENS)
        self._prompts = 0  # How many logins in the browser have ended, well or not.
        self._prompting, self._connecting = PerProcess(asyncio.Lock), PerProcess(asyncio.Lock)

    async def tools(self, may_prompt: bool) -> list[SourceTool]:
        """If the server is down, these are the tools last known. Raises LoginRequired."""
        prompts, earlier = self._prompts, self.refusal
        await self._list()
        # A server may list its tools for a login with which it will not run one. The user is asked about that once.
        refusal = self.refusal or (earlier if earlier is self.refused_call else None)
        if refusal and may_prompt and self.login.can_prompt:
            async with self._prompting.get():
                # Another run may have asked the user meanwhile.
                if prompts == self._prompts and (failure := await self._prompt(refusal, None)):
                    raise self.login_required(Refused(f"{refusal}, and {failure}"))
            await self._list()
        if self.refusal:
            raise self.login_required(self.refusal)
        return list(self._tools.values())

    async def log_in(self, open_url: Callable[[str], object] | None) -> None:
        if failure := await self._prompt(self.refusal or self.refused_call, open_url):
            name = self._options.name
            raise LoginRequired(f"Could not log in to {name}: {self._one_line(str(failure))}.", server=name)

    async def _prompt(self, refusal: Refused | None, open_url: Callable[[str], object] | None) -> Refused | None:
        """Returns why the login failed, if it did."""
        _import_sdk()
        try:
            await self.login.prompt(refusal, open_url)
        except Refused as failure:
            return failure
        finally:
            self._prompts += 1
        self._listing = self.refused_call = None
        return None

    async def log_out(self) -> bool | None:
        _import_sdk()
        self._listing = None
        try:
            return await self.login.forget()
        except Refused as failure:
            raise ConfigError(f"Could not log out: {self._one_line(str(failure))}.") from None

    def login_required(self, refusal: Refused) -> LoginRequired:
        name = self._options.name
        return LoginRequired(
            f"The MCP server {name} needs a login: {self._one_line(str(refusal))}. {self.masked(self.login.advice)}",
            server=name,
        )

    async def definitions(self) -> tuple[list[Json], list[str]]:
        if self.login.can_prompt:
            try:
                return await self._definitions()
            except LoginRequired:
                await self.tools(may_prompt=True)
        return await self._definitions()

    async def _definitions(self) -> tuple[list[Json], list[str]]:
        options = self._options
        try:
            listed, problems = await self._request(lambda connection: connection.list_tools(options.start_timeout))
        except Refused as refusal:
            raise self.login_required(refusal) from None
        except ToolError as error:
            reason = self._one_line(str(error))
            raise ConfigError(f"The MCP server {options.name} did not list its tools: {reason}.") from None
        definitions = [
            definition | {"description": self.masked(definition["description"])}
            for name, definition in listed.items()
            if name not in options.without and name in (options.only or listed)
        ]
        return definitions, [self._one_line(problem) for problem in problems]

    async def call(self, name: str, arguments: Json, report: Callable[..., None]) -> str | list[str | Attachment]:
        server, seconds = self._options.name, self._options.timeout

        def report_masked(message: str, done: float, total: float | None) -> None:
            report(self.masked(message), done, total)

        try:
            parts, failed = await self._request(
                lambda connection: connection.call(name, arguments, seconds, report_masked)
            )
        except Refused as refusal:
            self.refusal = self.refused_call = refusal
            raise self.login_required(refusal) from None
        except (ServerDown, NoAnswer) as error:
            raise type(error)(self._one_line(str(error))) from None
        except OutcomeUnknown as error:
            raise OutcomeUnknown(self._one_line(f"the MCP server {server} gave no result: {error}")) from None
        except ToolError as error:
            raise ToolError(self.masked(f"The MCP server {server} failed: {error}")) from None
        self.refused_call = None
        parts = [self.masked(part) if isinstance(part, str) else part for part in parts]
        text = "\n".join(part if isinstance(part, str) else "[An image.]" for part in parts)
        if failed:
            raise ToolError(text)
        return parts if any(isinstance(part, Attachment) for part in parts) else text

    def masked(self, text: str) -> str:
        return mask(text, [*self._options.target.secrets, *self._tokens, *known_keys()])

    async def _list(self) -> None:
        self._listing, self._retry = _unless_inherited(self._listing), _unless_inherited(self._retry)
        changed = self.connection and self.connection.ready and self.connection.changed and self._retry_at == math.inf
        if self._listing is None or (self._listing.done() and (changed or self.refusal)):
            self._listing = asyncio.create_task(self._refresh())
        elif time.monotonic() > self._retry_at and (self._retry is None or self._retry.done()):
            # The retry is not awaited, so that a server that failed before does not hold up a run again.
            self._retry = asyncio.create_task(self._refresh())
        if self._listing.get_loop() is asyncio.get_running_loop():
            await asyncio.shield(self._listing)

    async def _refresh(self) -> None:
        options = self._options
        try:
            definitions, problems = await self._request(lambda connection: connection.list_tools(options.start_timeout))
        except Refused as refusal:
            self._retry_at, self.failure, self.refusal = math.inf, None, refusal
            return
        except ToolError as error:
            self._retry_at, self.refusal = time.monotonic() + RETRY_SECONDS, None
            if str(error) != CLOSED:
                self.failure = self._one_line(str(error))
                self._warn(f"its tools could not be listed: {error}", once_for="listing")
            return
        self._retry_at, self.failure, self.refusal = math.inf, None, None
        options.warned.discard("listing")
        if unknown := (options.only or set()) - definitions.keys():
            problems.append(f"it has no tool {', '.join(sorted(unknown))}; it has {', '.join(definitions)}")
        for problem in problems:
            self._warn(problem, once_for=problem)
        names = (definitions.keys() if options.only is None else options.only) - options.without
        wanted = {fingerprint(definition): definition for name, definition in definitions.items() if name in names}
        # The instructions are replaced only when the tools change. A server may word them differently at each start,
        # and a changed system prompt would cost every session its prompt cache.
        if wanted.keys() != self._tools.keys() and (latest := self._labelled_instructions()) != self._instructions:
            self._instructions, self._tools = latest, {}
        self._tools = {key: self._tools.get(key) or self._tool(definition) for key, definition in wanted.items()}

    def _tool(self, definition: Json) -> SourceTool:
        # Only tokens are masked in a schema. The value of a header, such as a media type, may be one that it needs.
        schema = json.loads(mask(json.dumps(definition["inputSchema"]), self._tokens))
        description = self.masked(definition["description"])
        tool = self._make_tool(definition | {"description": description, "inputSchema": schema})
        tool.instructions = self._instructions
        return tool

    def _labelled_instructions(self) -> str:
        text = self.masked(clean(self.connection.instructions if self.connection else "")).strip()
        if not text:
            return ""
        if (excess := len(text) - LONGEST_INSTRUCTIONS) > 0:
            self._warn(f"only the first {LONGEST_INSTRUCTIONS:,} characters of its instructions are sent", "long")
            text = f"{text[:LONGEST_INSTRUCTIONS]}\n[{excess:,} more characters are left out.]"
        # The tag is escaped so that the server's text cannot close the element and pass for the user's.
        text = re.sub(r"<(?=\s*/?\s*mcp_instructions)", "&lt;", text, flags=re.IGNORECASE)
        return f'<mcp_instructions server="{html.escape(self._options.name)}">\n{text}\n</mcp_instructions>'

    def _warn(self, problem: str, once_for: str) -> None:
        if once_for not in self._options.warned:
            self._options.warned.add(once_for)
            log.warning("MCP server %r: %s.", self._options.name, self._one_line(problem))

    async def _request(self, send: Callable[["Connection"], Awaitable[T]]) -> T:
        try:
            return await send(await self._connect())
        except TryAgain:
            return await send(await self._connect())

    async def _connect(self) -> "Connection":
        connection_class, options = _import_sdk(), self._options
        async with self._connecting.get():
            if self.connection is None or not self.connection.usable:
                # The connection must not refer to its account, which could then never be collected.
                auth, on_token = await self.login.http_auth(), partial(_note_token, self._tokens)
                self.connection = connection_class(
                    options.target, options.start_timeout, self.connection, auth, on_token
                )
                keep_open(self.connection, self)
        return await self.connection.opened()

    def _one_line(self, text: str) -> str:
        return "".join(filter(str.isprintable, shorten(self.masked(text), 700))).rstrip(".")


def _import_sdk() -> type["Connection"]:
    with no_fork:  # A child that is forked during an import gets half a module, or waits for it for ever.
        from .connection import Connection

    return Connection


def _note_token(latest: deque[str], token: str) -> None:
    """The process masks only so many keys, so with very many users an account must know its own."""
    note_key(token)
    if token not in latest:
        latest.append(token)


def _unless_inherited(task: asyncio.Task[None] | None) -> asyncio.Task[None] | None:
    """None for a task that was running when this process was forked, since it goes on only in the parent."""
    return task if task and (task.done() or task.get_loop() is asyncio.get_running_loop()) else None
