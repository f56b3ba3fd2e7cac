"""What the commands read: a JSON file, or piped text."""

import contextlib
import select
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from ..errors import ConfigError
from ..transcripts.files import File, read
from .terminal import say

MOST_PIPED = 10_000_000  # Characters: more than any model's window.


@contextlib.contextmanager
def json_file(file: str) -> Iterator[File]:
    """`-` is standard input. A fault found inside the block is also said with the file's name."""
    name = "standard input" if file == "-" else file
    try:
        with click.open_file(file, "rb") as stream:
            saved = read(stream)
        yield saved
    except OSError as error:
        raise ConfigError(f"Cannot read {name}: {error.strerror}.") from None
    except ConfigError as error:
        raise ConfigError(f"{name}: {error}") from None


def piped_text() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], 3)[0]:
        say("Waiting for piped input to end. If there is none, add < /dev/null.", "dim")
    with _standard_input() as piped:
        return _checked(piped.read(MOST_PIPED + 1)).rstrip("\n")


def piped_lines() -> Iterator[str]:
    """Each line that is not blank, as soon as it arrives."""
    with _standard_input() as piped:
        while line := piped.readline(MOST_PIPED + 1):
            if text := _checked(line).strip():
                yield text


def _standard_input() -> TextIO:
    return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)


def _checked(text: str) -> str:
    if len(text) > MOST_PIPED:
        raise ConfigError(f"Piped input is over {MOST_PIPED:,} characters. Put it in a file and use --dir.")
    if "\0" in text:
        raise ConfigError("Piped input must be UTF-8 text, and this is binary or UTF-16.")
    if "\ufffd" in text:  # Not an error: one stray byte must not keep a log or a diff from the model.
        say("warning: some of the piped input is not UTF-8, and the model sees \ufffd in its place.", "yellow")
    return text
