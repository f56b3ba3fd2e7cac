"""The command that the docs give for the small-model scores, on the smallest real model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from real_servers import SMALLEST, smallest_gguf  # noqa: F401

COMPARE = Path(__file__).parents[2] / "benchmarks/evals/compare.py"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("smallest_gguf")]


def test_cases_from_several_files_fit_in_the_servers_window(tmp_path):
    """This model is guided, and its window has room for one copy of the examples but not for two."""
    out = tmp_path / "runs.jsonl"
    only = ["--only", "home/single/", "--only", "shop/single/order-status"]
    subprocess.run([sys.executable, COMPARE, "tune", "--model", SMALLEST, "--out", out, *only], check=True)
    rows = [json.loads(line) for line in out.read_text("utf-8").splitlines()]
    assert len(rows) == 4
    assert [row["reasons"] for row in rows if row["status"] == "error"] == []
