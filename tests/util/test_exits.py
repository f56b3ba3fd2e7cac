"""An interrupted command leaves soon, and cleans up exactly once, whatever its tools' threads are doing."""

import subprocess
import sys

import pytest

PROGRAM = """
import atexit, threading, time
from concurrent.futures import ThreadPoolExecutor
from toolring._util import exits

exits.THREAD_PATIENCE_SECONDS = {patience}
exits.at_exit(lambda: print("first registered"))
exits.at_exit(lambda: time.sleep({cleaning}) or print("last registered"))
{more}
exits.exit_soon(130)
"""


def leave(more, patience=0.05, cleaning=0):
    program = PROGRAM.format(more=more, patience=patience, cleaning=cleaning)
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (130, "")
    return ended.stdout.splitlines()


@pytest.mark.parametrize(
    "stuck",
    ["threading.Thread(target=threading.Event().wait).start()", "ThreadPoolExecutor().submit(threading.Event().wait)"],
)
def test_a_stuck_thread_is_left_behind(stuck):
    assert leave(stuck) == ["last registered", "first registered"]


def test_leaving_needs_no_new_thread():
    refuse = "def refuse(_): raise RuntimeError('no new thread')\nthreading.Thread.start = refuse"
    assert leave(refuse) == ["last registered", "first registered"]


def test_slow_clean_up_is_neither_cut_short_nor_repeated():
    assert leave("", cleaning=0.2) == ["last registered", "first registered"]


def test_with_no_thread_stuck_the_programs_own_exit_functions_run_too():
    assert leave("atexit.register(print, 'own')", patience=30) == ["own", "last registered", "first registered"]
