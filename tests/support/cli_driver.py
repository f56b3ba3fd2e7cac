"""Three ways for a test to run the command line: in this process, in another, and in a terminal."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

from toolring import Session
from toolring._util.home import default_store, home
from toolring.cli import main
from toolring.journal.stores import open_store

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a pseudo-terminal")
PROGRAM = [sys.executable, "-m", "toolring"]


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def toolring(*args, stdin=os.devnull):
    """Run a command in this process, which saves the second that a new one costs."""
    out, err = io.StringIO(), io.StringIO()
    with (
        Path(stdin).open() as file,
        patch("sys.stdin", file),
        patch("toolring.cli.exit_soon", sys.exit),  # How an interrupted command leaves, which would end the tests too.
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main(list(map(str, args)), "toolring")
    return Ended(ending.value.code, out.getvalue(), err.getvalue())


@contextmanager
def process(*args):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, *map(str, args)], **pipes, encoding="utf-8") as child:
        try:
            yield child
        finally:
            child.kill()


def terminal(*args):
    import pexpect

    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": "1"}
    child = pexpect.spawn(PROGRAM[0], [*PROGRAM[1:], *map(str, args)], env=env, encoding="utf-8", timeout=60)
    child.delaybeforesend = None
    return child


def flags_for(model, monkeypatch):
    """The flags that lead to a scripted model. Its key goes in the environment."""
    monkeypatch.setenv(model.form.KEY_VARIABLE, model.key)
    return ["-m", model.name, "--base-url", model.url]


def stored(id):
    return Session.open(default_store(), id)


def everything_stored():
    """The bytes of the default store and of every file beside it."""
    # A store that nothing holds closes at the next garbage collection, which moves its log into the main file and
    # deletes it. If that happened between two reads, one would fail or the log's text would be missed.
    assert Path(default_store()).exists()
    _held = open_store(default_store())
    return b"".join(path.read_bytes() for path in home().iterdir() if path.is_file())


def typed(request):
    """A request's prompt, without the command line's note of the date and folder."""
    return request.prompt.partition("\n(For context: ")[0]
