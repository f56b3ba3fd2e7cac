import io
import runpy

import pytest
from paths import ROOT
from scripted import Call, Reply

EXAMPLE = str(ROOT / "examples" / "hooks.py")


@pytest.fixture
def example(monkeypatch, capsys):
    def run(model, typed=""):
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("sys.argv", [EXAMPLE, model.name])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        runpy.run_path(EXAMPLE, run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("typed", "told"), [("y\n", "Refunded $250"), ("n\n", "did not allow"), ("", "Not run")])
def test_the_retry_the_log_and_the_gate(serve, example, typed, told):
    calls = Call("order_total", {"order": "a-1002"}), Call("refund", {"order": "A-1002", "dollars": "250"})
    model = serve([*(Reply(calls=[call]) for call in calls), Reply("That is all.")])
    out = example(model, typed)
    assert out.splitlines()[:2] == [
        "step 1: order_total {'order': 'a-1002'} -> 'There is no order a-1002.'",
        "step 1: order_total {'order': 'A-1002'} -> '250'",
    ]
    assert model.requests[1].results[0].text == "250"
    assert told in model.requests[2].results[0].text
    assert out.endswith("That is all.\ndone after 3 steps\n")


def test_the_step_counter(serve, example):
    model = serve([Reply(calls=[Call("order_total", {"order": f"B-{number}"})]) for number in range(6)])
    assert example(model).endswith("cancelled after 6 steps\n")
    assert ["last step" in request.prompt for request in model.requests] == [False] * 5 + [True]
