"""toolring alone before the benchmarks' referee: every fault case, and the simulated bills."""

import subprocess
import sys

import pytest
from paths import ROOT

sys.path.insert(0, str(ROOT / "benchmarks"))

from referee import case
from referee.contender import Contender
from scripted import Server

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the referee waits on a pipe with select")

FAULTS = [(name, wire) for name, found in case.load("faults").items() for wire in found.wires]


@pytest.fixture(scope="module")
def ours():
    with Server() as referee, Contender("ours", sys.executable, referee) as contender:
        yield contender


@pytest.mark.parametrize(("name", "form"), FAULTS)
@pytest.mark.slow
def test_fault_case(ours, name, form):
    assert ours.fault_in(name, form) == ""


# What the configured peer pays, as docs/benchmarks.md has it, its requests, and the share of its bill that we may pay.
@pytest.mark.parametrize(
    ("turns", "dollars", "requests", "share"), [(10, 0.068, 11, 1), (40, 0.63, 49, 0.95), (200, 7.27, 254, 0.7)]
)
@pytest.mark.slow
def test_bill(ours, turns, dollars, requests, share):
    bill = ours.bill_for(f"cost_{turns}_turns")
    assert 0 < bill["dollars"] <= share * dollars
    assert bill["requests"] <= 1.15 * requests


def test_the_benchmarks_start_by_themselves():
    done = subprocess.run([sys.executable, ROOT / "benchmarks" / "run.py", "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
