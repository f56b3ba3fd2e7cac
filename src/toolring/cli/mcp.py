"""`toolring mcp`: serve tools over MCP."""

import asyncio
import os
import secrets
import socket
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, TextIO

import click

from .._util.home import home
from .._util.jsontext import counted
from .._util.threads import in_thread
from ..errors import ConfigError
from ..tools.tool import Tool
from .settings import FILE, FOLDER
from .terminal import say
from .toolfile import load_tools
from .toolkit import require_known


@click.command()
@click.option("--tools", "files", type=FILE, multiple=True, help="Serve the tools of this Python file.")
@click.option("--dir", "folder", type=FOLDER, help="Serve the file tools, on this folder.")
@click.option("--without", metavar="NAME", multiple=True, help="Turn a tool off.")
@click.option("-y", "--yes", is_flag=True, help="Run calls that need approval without asking.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Serve HTTP on 127.0.0.1, not stdio. 0: any.")
def mcp(files: tuple[str, ...], folder: str | None, without: tuple[str, ...], yes: bool, port: int | None) -> None:
    """Serve tools to any MCP client. With neither --tools nor --dir, serve the calculators."""
    incoming, outgoing = _take_standard_streams()
    tools = _tools(files, folder, without)
    from ..mcp.server import server_of

    server = server_of(tools, yes=yes)
    listener = None if port is None else _listen(port)
    say(f"Serving {counted(len(tools), 'tool')} over MCP, on {'HTTP' if listener else 'stdio'}.", "dim")
    if listener is None:
        asyncio.run(_serve_stdio(server, incoming, outgoing))
    else:
        _serve_http(server, listener, outgoing)


def _take_standard_streams() -> tuple[TextIO, TextIO]:
    """From here on, tools and their child processes read nothing, and print to standard error."""
    incoming = os.fdopen(os.dup(0), encoding="utf-8-sig", errors="replace")
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return incoming, outgoing


def _tools(files: tuple[str, ...], folder: str | None, without: tuple[str, ...]) -> list[Tool]:
    from ..toolbox import file_tools, reckoning_tools

    built_in = file_tools(folder, protect=[home(), *files]) if folder else [] if files else reckoning_tools()
    own = [tool for path in dict.fromkeys(files) for tool in load_tools(Path(path))]
    replaced = {tool.name for tool in own}
    tools = [*own, *(tool for tool in built_in if tool.name not in replaced)]
    require_known(without, tools)
    return [tool for tool in tools if tool.name not in without]


async def _serve_stdio(server: Any, incoming: TextIO, outgoing: TextIO) -> None:
    import anyio
    from mcp import stdio_server

    async def lines() -> AsyncIterator[str]:  # The SDK's own reader would hold up Ctrl-C until the next line.
        while line := await in_thread(incoming.readline):
            yield line

    try:
        async with stdio_server(lines(), anyio.wrap_file(outgoing)) as streams:  # type: ignore[arg-type]
            await server.run(*streams, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # The client has gone.


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from None


def _serve_http(server: Any, listener: socket.socket, outgoing: TextIO) -> None:
    import uvicorn
    from starlette.responses import PlainTextResponse

    given = os.environ.get("TOOLRING_MCP_TOKEN", "").strip()
    expected = f"Bearer {given or secrets.token_urlsafe()}"
    app = server.streamable_http_app()

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        sent = dict(scope.get("headers", ())).get(b"authorization", b"")
        allowed = scope["type"] == "lifespan" or secrets.compare_digest(sent, expected.encode())
        await (app if allowed else PlainTextResponse("Send Authorization: Bearer TOKEN.", 401))(scope, receive, send)

    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=outgoing)
    print(f"Authorization: {'Bearer $TOOLRING_MCP_TOKEN' if given else expected}", file=outgoing, flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="warning", timeout_graceful_shutdown=1)).run([listener])
