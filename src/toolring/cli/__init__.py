"""The command line. Each command parses its arguments, calls the library and prints.

This module picks the command, and imports only that command's module, to keep the start quick.
"""

import importlib
import io
import sys
from typing import Any, NoReturn

import click

from .._util.exits import exit_soon
from ..errors import ToolringError
from . import epilogs
from .terminal import say, show_json, show_logs
from .traces import export_if_asked

INTERRUPTED = 130
# Each command's module, imported only when it is needed.
COMMANDS = {
    "run": "run",
    "chat": "chat",
    "map": "map",
    "web": "web",
    "watch": "watch",
    "sessions": "sessions",
    "show": "sessions",
    "cost": "cost",
    "undo": "sessions",
    "redo": "sessions",
    "fork": "sessions",
    "copy": "sessions",
    "delete": "sessions",
    "check": "check",
    "tools": "tools",
    "eval": "eval",
    "lint": "lint",
    "mcp": "mcp",
    "login": "login",
    "logout": "login",
    "worker": "worker",
}


def leave_interrupted() -> NoReturn:
    """Python would wait for a tool that blocks on a thread of its own making, as with asyncio.to_thread."""
    exit_soon(INTERRUPTED)


def _fail(ctx: click.Context, message: str, status: int) -> NoReturn:
    if ctx.meta.get("json"):
        show_json({"error": message})
    say(f"error: {message}", "red")
    ctx.exit(status)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f".{COMMANDS[name]}", __name__), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        show_logs()
        export_if_asked()
        try:
            return super().invoke(ctx)
        except ToolringError as error:
            _fail(ctx, str(error), 1)
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            _fail(ctx, f"{error.format_message()} (See `{command} --help`.)", error.exit_code)
        except KeyboardInterrupt:
            leave_interrupted()


@click.group(
    cls=Commands,
    epilog=epilogs.MAIN,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="toolring")
def main() -> None:
    """The tool-calling loop: a model asks for a function, toolring runs it and sends the result back."""
