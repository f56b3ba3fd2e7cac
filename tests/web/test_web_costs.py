"""What the server tells of many sessions' costs, and what it refuses to do to another program's sessions."""

import json
import re

import pytest
from scripted import Reply
from watched_program import KEY, MODEL, watching, write_log
from web_driver import listening, serving

from toolring import ConfigError, Price, Session
from toolring._util.home import default_store
from toolring.cli.web import harness_for_logs
from toolring.transcripts.folder_bill import bill_of_folder
from toolring.web import costs, passed
from toolring.web.server import make_app


def writing_routes(harness, id):
    routes = [route for route in make_app(harness, "").router.routes() if route.method not in ("GET", "HEAD")]
    return [(route.method, re.sub(r"{.*?}", id, route.resource.canonical)) for route in routes]


def listed(site, order="cost"):
    return site.api("GET", f"find?order={order}")["sessions"]


@pytest.mark.parametrize("is_answered", [True, False])
def test_no_route_changes_a_watched_session_even_on_a_later_server(serve, is_answered):
    agent = serve([]).agent()
    with watching(agent) as (site, program):
        if is_answered:
            program.converse("Why?")
        else:
            program.post({"model": MODEL, "messages": [{"role": "user", "content": "Why?"}]}, {"error": {}}, 529)
    with serving(agent) as site:
        id = listed(site)[0]["id"]
        before = Session.open(default_store(), id).export("journal")
        routes = [one for one in writing_routes(program.harness, id) if id in one[1] and not one[1].endswith("/fork")]
        assert len(routes) > 10
        for method, path in routes:
            status, _, body = site.fetch(method, path, {"prompt": "Go on."})
            assert (status, b"read only" in body) == (409, True), path
        assert not site.api("GET", f"sessions/{id}")["can_go_on"]
    after = Session.open(default_store(), id)
    assert (after.export("journal"), after.unread()) == (before, [])


@pytest.mark.parametrize("again", [False, True])
def test_a_fork_of_a_watched_session_is_the_users_own(serve, again):
    with watching(serve([Reply("Mine.")]).agent()) as (site, program):
        program.converse("Why?")
        id = listed(site)[0]["id"]
        before = Session.open(default_store(), id).export("journal")
        fork = site.api("POST", f"sessions/{id}/fork", {"again": again})["id"]
        news = site.settled(fork) if again else site.turn("And now?", fork)
        assert news["read_only"] is None
        replies = [item["index"] for item in news["items"] if item["kind"] == "reply"]
        steps = [site.api("GET", f"sessions/{fork}/items/{index}") for index in replies]
        assert [step.get("foreign", False) for step in steps] == [True] * (0 if again else 3) + [False]
    assert Session.open(default_store(), id).export("journal") == before


def test_a_watched_request_is_shown_as_it_passed_or_not_at_all(serve, monkeypatch):
    monkeypatch.setattr(passed, "MOST_BYTES", 8000)
    with watching(serve([]).agent()) as (site, program):
        program.converse("Why?")
        id = listed(site)[0]["id"]
        replies = [item["index"] for item in site.api("GET", f"sessions/{id}")["items"] if item["kind"] == "reply"]
        first, _, last = (site.api("GET", f"sessions/{id}/items/{index}")["exchanges"] for index in replies)
    assert first == []
    assert list(json.loads(last[0]["request"])) == ["model", "system", "messages"]
    assert KEY not in str(last)


def test_unknown_costs_are_not_zero_and_make_the_total_a_lower_bound(serve):
    with watching(serve([]).agent()) as (site, program):
        program.converse("Partly known", 2, 20_000, (MODEL, "nameless"))
        program.converse("Known", 1)
        program.converse("Unknown", 1, models=["nameless"])
        assert [(one["dollars"], one["known_dollars"]) for one in listed(site)] == [
            (None, 0.1),
            (0.05, 0.05),
            (None, 0),
        ]
        assert site.api("GET", "total") == {"dollars": None, "known_dollars": 0.15, "requests": 4}
        assert site.api("GET", "causes")["known_dollars"] == pytest.approx(0.15)


def test_causes_are_of_the_dearest_sessions_and_follow_them_as_they_grow(serve, monkeypatch):
    monkeypatch.setattr(costs, "MOST_EXPLAINED", 2)
    with watching(serve([]).agent()) as (site, program):
        program.converse("Cheap", 1)
        assert site.api("GET", "causes")["is_whole"]
        program.converse("Dear", 3, 30_000)
        program.converse("Middling", 1, 20_000)
        found = site.api("GET", "causes")
        assert (found["is_whole"], found["is_final"], found["sessions"]) == (False, True, 2)
        assert found["known_dollars"] == pytest.approx(0.465 + 0.1)
        assert {cause["dollars"] for cause in found["causes"]} == {None}
        assert found["causes"][0]["session"] == listed(site)[0]["id"]


def test_a_folder_of_logs_has_the_figures_of_the_command_line_and_takes_no_write(tmp_path):
    write_log(tmp_path / "a.jsonl", "Cheap", 10_000)
    write_log(tmp_path / "b.jsonl", "Dear", 30_000, "nameless", "2026-02-01")
    price = Price(10, 10)
    with listening(harness := harness_for_logs(str(tmp_path), price)) as site:
        overview, bill = site.api("GET", "overview"), bill_of_folder(tmp_path, price)
        assert overview["total"]["dollars"] == bill.total == 0.7
        assert [one["dollars"] for one in overview["tool"]] == [one.dollars for one in bill.tools]
        assert [one["dollars"] for one in site.api("GET", "causes")["causes"]] == [one.dollars for one in bill.causes]
        assert [one["title"] for one in listed(site, "updated")] == ["Cheap", "Dear"]
        id = listed(site)[0]["id"]
        assert site.api("GET", f"sessions/{id}/bill")["total"] == 0.6
        for method, path in writing_routes(harness, id):
            assert site.fetch(method, path, [])[0] == (200 if path == "/api/markdown" else 409), path
        assert b"no such log" in site.fetch("GET", "/api/sessions/other")[2]


def test_a_folder_with_no_logs_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="There is no log"):
        harness_for_logs(str(tmp_path))
