"""The page says what it waits for, what failed, what it leaves out and what it would replace, in real Chromium."""

import re
import threading

import pytest
from cli_driver import stored
from page_driver import browser, fetch, press, say, tab, visit_tabs  # noqa: F401
from playwright.sync_api import expect
from scripted import Failure, Reply

from toolring import Agent
from toolring.testing import ScriptedModel, call

# ruff: noqa: F811
pytestmark = pytest.mark.slow

NO_MODEL = Failure(404, "not_found_error", "no such model")


def delegating_to(model):
    return Agent(ScriptedModel([call("clerk", task="Do it."), "Done."]), tools=[model.agent().as_tool("clerk")])


def test_a_childs_card_says_that_its_model_is_limited_or_slow(visit_tabs, serve):
    release, limited = threading.Event(), Failure(429, "rate_limit_error", "Slow down", {"retry-after": "1"})
    model = serve(lambda request: limited if len(model.requests) == 1 else release.wait(30) and Reply("Did it."))
    _, page = visit_tabs(delegating_to(model))
    try:
        say(page, "Go.")
        expect(page.locator(".call")).to_contain_text(re.compile(r"Slow down.*Trying again in \d s"))
        expect(page.locator(".call")).to_contain_text(re.compile(r"waited \d+ s for its model"))
    finally:
        release.set()
    expect(page.locator("#transcript")).to_contain_text("Done.")
    expect(page.locator("#scroller")).not_to_contain_text(re.compile("Slow down|its model"))


def test_a_failure_shows_once(visit_tabs, serve):
    _, page = visit_tabs(serve([NO_MODEL, Reply("Done.")]).agent())
    say(page, "Go.")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    assert page.locator("#scroller").inner_text().count("no such model") == 1
    press(page, "Try again")
    expect(page.locator("#transcript")).to_contain_text("Done.")
    expect(page.get_by_text("no such model")).to_be_visible()


def test_a_wiped_session_loses_its_title(visit_tabs):
    _, page = visit_tabs(Agent(ScriptedModel(["One."])))
    say(page, "A secret.", "One.")
    expect(page.locator("#session-list")).to_contain_text("A secret.")
    page.locator("#wipe").click()
    expect(page.locator("#session-list")).not_to_contain_text("A secret.")


def test_an_upload_asks_before_it_replaces_a_file(visit_tabs):
    _, page = visit_tabs(Agent(ScriptedModel([])))
    panel = tab(page, "Files")

    def upload(**files):
        chosen = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
        panel.locator("input").set_input_files(chosen)

    upload(a=b"old")
    expect(panel.locator(".tree li")).to_have_count(1)
    upload(a=b"newer", b=b"other")
    press(page, "Keep")
    assert stored("s").files == {"a": b"old", "b": b"other"}
    upload(a=b"newer", b=b"other")
    expect(page.get_by_role("dialog").locator("li")).to_have_text(["a"])
    press(page, "Replace")
    expect(panel.locator(".tree li").first).to_contain_text("5 bytes")
    assert stored("s").files == {"a": b"newer", "b": b"other"}


def test_what_is_cut_short_says_so(visit_tabs):
    def echo(text: str) -> str:
        return text

    calls = [call("echo", text=text) for text in ("x" * 600, *(f"{n} " + "wide " * 38 for n in range(110)))]
    _, page = visit_tabs(Agent(ScriptedModel([calls, "Done."]), tools=[echo, fetch]))
    say(page, "Go.", "Done.")
    expect(page.locator(".call dd").first).to_contain_text("… [100 more characters not shown]")
    assert page.locator(".outcome pre").nth(1).evaluate("text => text.scrollHeight <= text.clientHeight")
    expect(tab(page, "Bill")).to_contain_text(re.compile(r"dearest of 111 results"))
    row = tab(page, "Tools").locator("[data-tool=fetch]")
    row.locator("summary").click()
    row.get_by_label("Arguments for").fill('{"lines": 5000}')
    row.get_by_role("button", name="Call", exact=True).click()
    expect(row.get_by_role("status")).to_contain_text("[18,890 more characters not shown]")
