"""toolring lint."""

import contextlib
import dataclasses
from pathlib import Path

import click

from .. import _lint as linter
from .._lint.reading import Definition, definitions
from .._util.jsontext import counted
from ..errors import ConfigError
from ..mcp import servers_from
from .inputs import json_file
from .settings import json_option
from .terminal import show, show_json, stdout_kept_clear
from .toolfile import load_tools

NOTES = """All files and servers are linted as one set, as if a model were offered them together. JSON may be a tool, a
list, a request body or an MCP tools/list answer. Tools that a provider hosts are skipped. --json prints
[{tool, rule, place, message, better}].

toolring mends names and schemas before it sends them, so the rules on what providers take matter most for tools that
other clients use too. --mcp sees schemas with their spelling mended: to check that too, lint a saved tools/list answer.

The rules:"""


@click.command(epilog="\n\n".join([NOTES, *(f"{rule}: {finds}" for rule, finds in linter.RULES.items())]))
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--mcp", metavar="X", multiple=True, help="Lint an MCP server: a command, a URL or an mcpServers file.")
@click.option("--ignore", metavar="RULE", multiple=True, help="Switch a rule off. Repeat it, or use commas.")
@click.option("--provider", type=click.Choice(linter.PROVIDERS), help="Report all that this one drops, and no other.")
@json_option
def lint(
    files: tuple[str, ...], mcp: tuple[str, ...], ignore: tuple[str, ...], provider: str | None, as_json: bool
) -> None:
    """Find faults in tools' descriptions and schemas.

    FILE is Python, which is imported, or JSON in any provider's shape. Give - for standard input.
    """
    ignored = [rule for given in ignore for rule in given.replace(",", " ").split()]
    if unknown := set(ignored) - set(linter.RULES):
        raise click.UsageError(f"There is no rule {min(unknown)!r}. There are {', '.join(linter.RULES)}.")
    if not files and not mcp:
        raise click.UsageError("Give a FILE, or --mcp.")
    with stdout_kept_clear(), contextlib.ExitStack() as running:
        tools = [tool for file in dict.fromkeys(files) for tool in _in_file(file)]
        tools += definitions(running.enter_context(one) for given in dict.fromkeys(mcp) for one in servers_from(given))
    if not tools:
        raise ConfigError("There are no tools to lint.")
    findings = linter.lint(tools, ignore=ignored, provider=provider)
    if as_json:
        show_json([dataclasses.asdict(finding) for finding in findings])
    else:
        for finding in findings:
            show(f"{finding.tool}: {finding.place}: {finding.message} [{finding.rule}]\n  Better: {finding.better}\n")
        show(f"{counted(len(findings), 'finding') if findings else 'No findings'} in {counted(len(tools), 'tool')}.")
    click.get_current_context().exit(int(bool(findings)))


def _in_file(file: str) -> list[Definition]:
    if file.lower().endswith(".py"):
        return list(definitions(load_tools(Path(file).absolute())))
    with json_file(file) as saved:
        if not saved.lines:
            return list(definitions(saved.conversation))
        rows = (definitions(row, f"line {line}") for line, row in zip(saved.lines, saved.conversation, strict=True))
        # A log of requests repeats its tools on every line.
        return list({(at, repr(tool)): tool for row in rows for at, tool in enumerate(row)}.values())
