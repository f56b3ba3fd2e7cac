"""The script that measures answers with previews and clearing, on scripted models."""

import itertools
import re
import sys

import pytest
from paths import ROOT

from toolring.messages import Results
from toolring.testing import ScriptedModel, call

sys.path.insert(0, str(ROOT / "benchmarks"))

import recall

WINDOW = recall.LEAST_WINDOW


def results_in(seen):
    return [result for message in seen.messages if isinstance(message, Results) for result in message.results]


def reader(searches):
    """It answers from what it was sent of the document with the key. If that fails, it may search that once."""

    def reply(seen):
        key = re.search(r"[A-Z]-\d+", seen.prompt)[0]
        read = results_in(seen)[recall.LETTERS.index(key[0])]
        text = seen.results[0].text if seen.results else read.text
        if found := re.search(rf"{key}\D+(\d{{5}})\b", text):
            return f"It is {int(found[1]):,}."
        if searches and not seen.results:
            return call("read_result", call_id=read.call_id, pattern=key)
        return "I cannot tell."

    return ScriptedModel(itertools.repeat(reply), window=WINDOW)


def right(outcomes, arm, kind):
    return sum(one["right"] for one in outcomes if one["arm"] == arm and one["id"].startswith(kind))


@pytest.mark.parametrize("searches", [True, False])
@pytest.mark.slow
def test_only_the_defaults_need_reading_back(tmp_path, searches):
    outcomes = recall.measure(lambda: reader(searches), WINDOW, tmp_path / "out.jsonl", "scripted")
    for kind in ("large", "old"):
        assert right(outcomes, "whole", kind) == 18
        assert right(outcomes, "defaults", kind) == 18 if searches else right(outcomes, "defaults", kind) <= 6
    assert not any(one["calls"] for one in outcomes if one["arm"] == "whole")


def test_a_run_goes_on_from_its_file(tmp_path):
    models = iter([reader(True) for _ in range(69)])
    with pytest.raises(StopIteration):
        recall.measure(models.__next__, WINDOW, tmp_path / "out.jsonl", "scripted")
    models = iter([reader(True) for _ in range(3)])
    outcomes = recall.measure(models.__next__, WINDOW, tmp_path / "out.jsonl", "scripted")
    assert len({(one["id"], one["arm"]) for one in outcomes}) == len(outcomes) == 72
