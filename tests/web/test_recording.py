"""The recording that the page offers while no model is ready."""

import asyncio
import re
import threading

import pytest
from page_driver import browser, open_tab, press, say, tab  # noqa: F401
from playwright.sync_api import expect
from scripted import Reply
from web_driver import serving

from toolring import Agent, Session
from toolring._util.home import default_store
from toolring.cli.transcript import Transcript
from toolring.events import Progress
from toolring.providers.local.provider import DEFAULT_MODEL
from toolring.web.recording import JOURNAL

TASK = "make notes/paris.md with three lines about the weather, then read it back"


def test_the_recording_is_the_embedded_model_doing_the_first_task():
    session = Session().load(JOURNAL.read_text(encoding="utf-8"))
    bill = session.as_of(len(session.entries) - 1).bill()  # A loaded session is not billed for its past.
    assert session.messages[0].text == TASK
    assert len(session.files["notes/paris.md"].splitlines()) == 3
    assert {request.model for request in bill.requests} == {DEFAULT_MODEL}
    assert bill.total == 0 < bill.usage.input_tokens


def test_a_model_is_not_ready_while_it_lacks_a_key_or_has_yet_to_load():
    with serving(Agent(DEFAULT_MODEL)) as site:
        assert not site.api("GET", "sessions/s/agent")["is_ready"]
        for key, is_ready in ("", False), ("pasted-key", True):
            site.api("PUT", "model", {"model": "anthropic:claude-sonnet-5-6", "key": key})
            assert site.api("GET", "sessions/s/agent")["is_ready"] is is_ready


def test_the_recording_cannot_be_changed_and_is_in_no_store_or_total():
    with serving(Agent(DEFAULT_MODEL)) as site:
        frame = "sessions/@recording-6"
        assert len(site.api("GET", f"{frame}/bill")["requests"]) == 2
        for method, path in ("POST", "/turn"), ("POST", "/fork"), ("POST", "/undo"), ("PUT", "/file"), ("DELETE", ""):
            status, _, body = site.fetch(method, f"/api/{frame}{path}", {})
            assert (status, b"This is a recording" in body) == (409, True)
        assert b"has frames 1 to 10" in site.fetch("GET", "/api/sessions/@recording-0")[2]
        assert site.api("GET", "total")["requests"] == 0
    assert Session.find(default_store()) == []


def test_the_terminal_points_to_the_recording_once_during_a_first_run(capsys):
    transcript = Transcript([])
    for note in ("", "It is large.", "It is large.", "It is read once."):
        transcript.show(Progress("Loading", note=note))
    assert capsys.readouterr().err.count("toolring web has a recording") == 1


@pytest.mark.slow
def test_the_recording_is_stepped_through_while_a_turn_loads_its_model(open_tab, serve, monkeypatch):  # noqa: F811
    agent, loaded = serve([Reply("Here at last.")]).agent(), threading.Event()
    provider = agent.models[0]
    provider.needs_loading, attempts = True, provider.attempts

    async def load_first(request, emit):
        emit(Progress("Reading the tool list", 1, 4))
        await asyncio.to_thread(loaded.wait, 120)
        provider.needs_loading = False
        return await attempts(request, emit)

    monkeypatch.setattr(provider, "attempts", load_first)
    with serving(agent) as site:
        page = open_tab(site)
        say(page, "Hello?")
        expect(page.locator("#live")).to_contain_text("Reading the tool list")
        press(page, "step through a recording")
        bar, station = page.locator("#recording"), page.locator("#ring .label")
        expect(bar).to_contain_text("This is a recording")
        expect(page.locator(".prompt")).to_have_text(TASK)
        expect(station).to_have_text("Request")
        expect(page.locator(".bill")).to_contain_text("No request yet")

        press(page, "Next")
        expect(station).to_have_text("Reply")
        expect(page.locator(".call")).to_contain_text("Not started")
        expect(page.locator(".bill .total")).to_have_text("Free 1 request")
        expect(tab(page, "Files")).to_contain_text("No virtual files yet")
        bar.get_by_role("button", name="Next").dblclick()
        expect(station).to_have_text("Results")
        expect(page.locator(".tree")).to_contain_text("paris.md")
        expect(page.get_by_role("button", name=re.compile("Fork|Send|Stop|Undo|Delete|Upload"))).to_have_count(0)

        for _ in range(8):  # Two more than there are.
            page.keyboard.press("Enter")
        expect(bar).to_contain_text("10 of 10")
        expect(tab(page, "Bill").locator(".total")).to_have_text("Free 3 requests")
        expect(page.locator(".bill")).not_to_contain_text("$")
        press(page, "Back")
        expect(page.locator(".bill .total")).to_have_text("Free 2 requests")
        expect(page.locator(".step")).to_have_count(2)

        press(page, "Leave")
        expect(page.locator("#live")).to_contain_text("Reading the tool list")
        expect(bar).to_contain_text("While no model is ready")
        loaded.set()
        expect(page.locator("#transcript")).to_contain_text("Here at last.")
        expect(bar).to_be_hidden()
