"""Calling an MCP server from a test, and `Plain`, which starts mcp_plain_server.py."""

import asyncio
import base64
import subprocess
import sys
import time

from paths import SUPPORT

from toolring import ToolResult
from toolring.mcp import MCPServer

COMMAND = [sys.executable, "-S", str(SUPPORT / "mcp_plain_server.py")]
SECRET = "hunter2-hunter2"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
ENCODED = base64.b64encode(PNG).decode()


def tools_of(server):
    return {tool.name: tool for tool in asyncio.run(server.list_tools())}


def call(server, tool, /, **arguments):
    return asyncio.run(tools_of(server)[tool](**arguments))


def until(condition):
    while not condition():
        time.sleep(0.01)


class Plain:
    def __init__(self, folder):
        self.folder, self.servers = folder, []
        self.env = {"PIDS": str(folder / "pids"), "API_TOKEN": SECRET, "ZONE": "Europe/Paris"}

    def __call__(self, *faults, **options):
        self.servers.append(MCPServer([*COMMAND, *faults], env=self.env, **options))
        return self.servers[-1]

    @property
    def pids(self):
        return (self.folder / "pids").read_text().split() if (self.folder / "pids").exists() else []

    @property
    def alive(self):
        rows = subprocess.run(["ps", "-A", "-o", "pid=,stat="], capture_output=True, text=True).stdout.splitlines()
        return [pid for pid, state in map(str.split, rows) if pid in self.pids and not state.startswith("Z")]


def results_of(agent):
    return [event for event in agent.stream("Go") if isinstance(event, ToolResult)]
