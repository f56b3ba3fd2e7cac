"""Programs that fork, run in a process of their own so that pytest is not forked."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import asyncio, gc, os, signal, sys, threading, time, warnings
from toolring import Agent, MCPServer
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

def call(server, tool, /, **arguments):
    return asyncio.run({one.name: one for one in asyncio.run(server.list_tools())}[tool](**arguments))

def in_child(work):
    if not (pid := os.fork()):
        signal.alarm(30)
        work()
        gc.collect()
        sys.exit()
    assert os.waitpid(pid, 0)[1] == 0
"""


def program(source, **values):
    given = "".join(f"{name} = {value!r}\n" for name, value in values.items())
    return [sys.executable, "-c", PRELUDE + given + textwrap.dedent(source)]


def run(source, env=None, **values):
    """What a program prints. It must end well, and say nothing on standard error."""
    env = os.environ | (env or {})
    done = subprocess.run(program(source, **values), env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()
