"""Printing. Text from a model, a tool or a file passes through here, so that it cannot steer the terminal."""

import contextlib
import json
import logging
import os
import re
import sys
from collections.abc import Iterator

import click

# Control characters but tab and line feed, and the marks that reorder text.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def styled(text: str, style: str | None = None) -> str:
    """`style` is "dim", "bold" or a colour."""
    if style is None or os.environ.get("NO_COLOR"):
        return plain(text)
    if style in ("dim", "bold"):
        return click.style(plain(text), dim=style == "dim" or None, bold=style == "bold" or None)
    return click.style(plain(text), fg=style)


def say(text: str = "", style: str | None = None, end: str = "\n") -> None:
    """To standard error."""
    click.echo(styled(text, style) + end, err=True, nl=False)


def show(text: str = "", style: str | None = None) -> None:
    """To standard output."""
    click.echo(styled(text, style))


def show_json(value: object, compact: bool = False) -> None:
    """`compact` is for long lists, which take ten times as long to indent."""
    if compact:  # In ASCII, every unsafe character is escaped already.
        click.echo(json.dumps(value, check_circular=False))
        return
    text = json.dumps(value, indent=2, ensure_ascii=False)
    click.echo(UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


@contextlib.contextmanager
def stdout_kept_clear() -> Iterator[None]:
    """Send to standard error whatever tools and their child processes print."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


class _TerminalLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record), "yellow")


def show_logs() -> None:
    """A logged traceback may quote a model or a file, so it is printed as carefully as any other text."""
    logging.lastResort = _TerminalLog(logging.WARNING)
