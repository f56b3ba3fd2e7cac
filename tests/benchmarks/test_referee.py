"""toolring alone before the benchmarks' referee: every fault case, and the simulated bills."""

import json
import sys

import pytest
from paths import ROOT

sys.path.insert(0, str(ROOT / "benchmarks"))

import conversations
import trials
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


def log_of_reading(path):
    """A log in Claude Code's form, in which the model quotes a line of a file that it read long before."""

    def text(number, place):
        return f"this is the line in place {place} of the file that has number {number}"

    rows = [("user", "Read them.")]
    for number in range(40):
        quoted = text(0, 50) if number == 35 else ""
        rows.append(("assistant", [{"type": "tool_use", "id": f"t{number}", "name": "Read", "input": {"old": quoted}}]))
        whole = "\n".join(text(number, place) for place in range(100))
        rows.append(("user", [{"type": "tool_result", "tool_use_id": f"t{number}", "content": whole}]))
    lines = (json.dumps({"type": role, "message": {"role": role, "content": content}}) for role, content in rows)
    path.write_text("\n".join(lines))


@pytest.mark.slow
def test_the_recorded_trial_makes_each_reader_go_back_for_what_was_cleared(tmp_path):
    log_of_reading(tmp_path / "one.jsonl")
    with Server() as referee:
        pythons = dict.fromkeys(("ours", "ours_whole"), sys.executable)
        (figures,) = trials.recorded(pythons, referee, conversations.sets_in(tmp_path)).values()
    searches, rereads, whole = *figures["ours"].values(), figures["ours_whole"]
    assert [bill["requests"] for bill in (searches, rereads, whole)] == [42, 42, 41]
    assert searches["dollars"] < rereads["dollars"] < whole["dollars"]


@pytest.mark.slow
def test_the_best_case_costs_what_is_published(ours):
    published = json.loads((ROOT / "benchmarks" / "figures.json").read_text())["best_case"]["ours"]
    assert ours.bill_for("best_case") == pytest.approx(published, rel=0.03)
