"""toolring alone before the benchmarks' referee: every fault case, and the two simulated bills."""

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
def test_fault_case(ours, name, form):
    assert ours.fault_in(name, form) == ""


# What the cheapest peer pays with caching on, as docs/benchmarks.md has it, and the share that we may pay.
@pytest.mark.parametrize(("workload", "peer", "share"), [("cost_10_turns", 0.132, 0.6), ("cost_40_turns", 2.4, 0.36)])
def test_bill(ours, workload, peer, share):
    assert 0 < ours.dollars_for(workload) <= share * peer
