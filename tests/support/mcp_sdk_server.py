"""A server built on the MCP SDK, and the fixture `host`, which serves it over HTTP."""

import contextlib
import logging
import socket
import threading

import pytest
import uvicorn
from mcp.server import MCPServer as SdkServer
from mcp.server.mcpserver import Context
from mcp_driver import SECRET
from starlette.responses import PlainTextResponse

from toolring.mcp import MCPServer

HEADERS = {"Authorization": f"Bearer {SECRET}"}


def sdk_server():
    level, handlers = logging.root.level, logging.root.handlers[:]
    server = SdkServer("sums")
    logging.root.level, logging.root.handlers = level, handlers  # It sets up logging.

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    def repeat(text: str, times: int = 1) -> str:
        return text * times

    @server.tool()
    async def grow(ctx: Context) -> None:
        server.add_tool(lambda: "hello", name="new")
        await ctx.notify_tools_changed()

    return server


class Hosted:
    """The SDK's server behind a gate. `fault` is a status to answer with, or "drop"."""

    def __init__(self, legacy=False, sse=False):
        self.legacy, self.fault = legacy, None
        self.app = sdk_server().sse_app() if sse else sdk_server().streamable_http_app()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/{'sse' if sse else 'mcp'}"
        config = uvicorn.Config(self.gate, interface="asgi3", log_config=None, timeout_graceful_shutdown=0.01)
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([self.listener],))

    async def gate(self, scope, receive, send):
        headers, fault = dict(scope.get("headers", ())), None
        if scope["type"] == "http" and scope["method"] == "POST":
            fault, self.fault = self.fault, None
        if scope["type"] == "http" and headers.get(b"authorization") != HEADERS["Authorization"].encode():
            fault = 401
        if self.legacy and headers.get(b"mcp-method") == b"server/discover":
            fault = 400
        if fault == "drop":
            await PlainTextResponse(": wait\n\n", media_type="text/event-stream")(scope, receive, send)
        else:
            await (PlainTextResponse("No.", fault) if fault else self.app)(scope, receive, send)

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture
def host():
    with contextlib.ExitStack() as stack:

        def start(**options):
            (hosted := Hosted(**options)).thread.start()
            stack.callback(hosted.stop)
            return hosted, stack.enter_context(MCPServer(f"{hosted.url}?key={SECRET}", headers=HEADERS))

        yield start
