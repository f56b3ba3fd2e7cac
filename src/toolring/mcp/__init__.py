"""The Model Context Protocol. `client` uses another program's tools, and `server` offers ours to other programs.

The MCP SDK is imported when a server is first used.
"""

from .client import MCPServer
from .config import servers_from

__all__ = ["MCPServer", "servers_from"]
