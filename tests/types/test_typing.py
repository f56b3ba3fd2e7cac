"""Both type checkers find fault with exactly the lines of typed_use.py that are marked."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from paths import ROOT

from toolring import Agent, Context, Handle, Result
from toolring.testing import ScriptedModel, call

FILE = Path(__file__).with_name("typed_use.py")
COMMANDS = {"mypy": ["mypy", "--strict"], "pyright": ["pyright", "--pythonpath", sys.executable]}


@pytest.mark.slow
@pytest.mark.parametrize("checker", COMMANDS)
def test_wrong_uses_are_errors_and_right_ones_are_not(checker):
    marked = {number for number, line in enumerate(FILE.read_text().splitlines(), 1) if line.endswith("# error")}
    ran = subprocess.run([sys.executable, "-m", *COMMANDS[checker], FILE], capture_output=True, text=True, cwd=ROOT)
    found = {int(number) for number in re.findall(r"typed_use\.py:(\d+):(?:\d+ -)? error", ran.stdout)}
    assert found == marked, ran.stdout + ran.stderr


def test_the_generic_forms_work_at_run_time():
    def direct(ctx: Context[int]):
        return ctx.context

    def optional(ctx: Context[int] | None = None):
        return ctx.context

    def postponed(ctx: "Context[OnlyForCheckers]"):  # noqa: F821
        return ctx.context

    model = ScriptedModel([[call("direct"), call("optional"), call("postponed")], "Done."])
    assert Agent[int, str](model, tools=[direct, optional, postponed]).run("Go.", context=7).output == "Done."
    assert [result.text for result in model.requests[1].results] == ["7"] * 3
    assert [form.__origin__ for form in (Agent[int], Result[str], Handle[str])] == [Agent, Result, Handle]
