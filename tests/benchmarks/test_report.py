"""The page of results, and what publishing a run does to it."""

import json
import sys

from paths import ROOT

sys.path.insert(0, str(ROOT / "benchmarks"))

import report

PUBLISHED = json.loads(report.PUBLISHED.read_text())


def start_up(ours, peer):
    start = {"ours": {"start_s": ours}, "plain_loop": {"start_s": peer}}
    return {"start": start, "versions": {}, "machines": {"start": "A laptop"}}


def test_the_page_shows_the_published_figures():
    page = report.PAGE.read_text(encoding="utf-8")
    assert page == report.page_for(PUBLISHED), "run benchmarks/report.py"
    assert [name for name, text in report.regions(PUBLISHED).items() if text not in page] == []


def test_publishing_one_trial_from_another_machine_keeps_the_others():
    results = report.merged(PUBLISHED, start_up(0.1, 1.0))
    assert {name for name in PUBLISHED if results[name] != PUBLISHED[name]} == {"start", "machines"}
    assert results["machines"] == PUBLISHED["machines"] | {"start": "A laptop"}
    page = report.page_for(results)
    assert "0.10 s, 0.10x" in page
    assert "`start`: A laptop." in page


def test_a_missed_target_is_marked_and_fails_the_run():
    assert report.all_met(start_up(0.1, 1.0))
    assert not report.all_met(start_up(0.2, 1.0))
    assert "**0.20 s, 0.20x (missed)**" in report.regions(start_up(0.2, 1.0))["speed"]
