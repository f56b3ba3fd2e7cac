"""`toolring login` and `toolring logout`."""

from collections.abc import Callable
from functools import partial

import click

from .._util.browser import open_in_browser
from ..errors import ConfigError
from ..mcp import MCPServer, servers_from
from .terminal import say, show


def _arguments(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("given", metavar="URL|FILE")(click.argument("name", required=False)(command))


@click.command()
@_arguments
@click.option("--no-open", is_flag=True, help="Do not open a browser. Only print the address to open.")
def login(given: str, name: str | None, no_open: bool) -> None:
    """Log in to an MCP server in the browser. Of an MCP file's servers, NAME picks one.

    The tokens are kept in a file that only you can read, and are refreshed as needed.
    """
    server = _chosen(given, name)
    server.login(partial(_show_address, server.name, not no_open))
    show(f"Logged in to {server.name}.")


@click.command()
@_arguments
def logout(given: str, name: str | None) -> None:
    """Delete the tokens for an MCP server, and have it revoke them. Of an MCP file's servers, NAME picks one."""
    server = _chosen(given, name)
    if (revoked := server.logout()) is None:
        show(f"You were not logged in to {server.name}.")
    else:
        caveat = "" if revoked else " The tokens are deleted here, but the server did not revoke them."
        show(f"Logged out of {server.name}.{caveat}")


def _show_address(name: str, opens: bool, address: str) -> None:
    say(f"To log in to {name}, {'go on in the browser, or ' if opens else ''}open\n{address}")
    if opens:
        open_in_browser(address)


def _chosen(given: str, name: str | None) -> MCPServer:
    servers = {server.name: server for server in servers_from(given)}
    if name is None and len(servers) == 1:
        [name] = servers
    if name not in servers:
        raise ConfigError(f"Add the name of one of its servers: {', '.join(servers) or 'it has none'}.")
    return servers[name]
