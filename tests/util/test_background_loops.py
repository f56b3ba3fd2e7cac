"""Code that blocks one background loop must not stop the work on another."""

import asyncio
import threading

from mcp.server import MCPServer as SdkServer

from toolring import Agent, MCPServer
from toolring._util.loops import DATABASE_LOOP
from toolring.testing import ScriptedModel, call


def run_once(tools, name):
    """The result of one call of the named tool, in a blocking run."""
    result = Agent(ScriptedModel([call(name), "Done."]), tools=tools).run("Go.")
    return str(result.session.messages)


def test_a_caller_with_its_own_running_loop_uses_the_shared_loop():
    loops = []

    async def note() -> str:
        """Note the loop."""
        loops.append(asyncio.get_running_loop())
        return "noted"

    async def notebook_cell():
        run_once([note], "note")

    run_once([note], "note")
    asyncio.run(notebook_cell())
    assert loops[0] is loops[1]


def test_an_async_tool_can_block_on_a_run_that_uses_an_open_mcp_connection():
    sdk = SdkServer("inner")
    sdk.tool(name="ping")(lambda: "pong from the server")

    with MCPServer(sdk) as server:
        asyncio.run(server.list_tools())

        async def delegate() -> str:
            """Run another agent."""
            return run_once([server], "ping")

        assert "pong from the server" in run_once([delegate], "delegate")


def test_the_database_loop_runs_while_a_tool_of_an_in_process_server_blocks():
    sdk, ran = SdkServer("inner"), threading.Event()

    async def renew():
        ran.set()

    @sdk.tool()
    async def block() -> str:
        DATABASE_LOOP.submit(renew())
        return "it ran meanwhile" if ran.wait(10) else "it was starved"

    with MCPServer(sdk) as server:
        assert "it ran meanwhile" in run_once([server], "block")
