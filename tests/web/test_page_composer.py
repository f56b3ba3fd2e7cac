"""The prompt box, its limits and text that steers a turn, in real Chromium."""

import threading

import pytest
from cli_driver import stored
from page_driver import browser, press, say, tab, visit_tabs  # noqa: F401
from playwright.sync_api import expect

from toolring import Agent, tool
from toolring.testing import ScriptedModel, call

# ruff: noqa: F811
pytestmark = pytest.mark.slow

REFUSED = [
    ("#budget", "5c", "The budget must be an amount of dollars, such as 0.05, not '5c'."),
    ("#max-steps", "0", "Max steps must be a whole number from 1 to 999999999, not '0'."),
]


@pytest.fixture
def in_a_slow_call(visit_tabs):
    """Gives the page, the model, and the function that ends the call."""
    release, model = threading.Event(), ScriptedModel([call("wait"), "Done."])
    _, page = visit_tabs(Agent(model, tools=[tool(lambda: release.wait(30), name="wait")]))
    say(page, "Go.")
    expect(page.locator(".call")).to_contain_text("Running…")
    yield page, model, release.set
    release.set()


def test_steering_text_shows_while_it_waits_and_can_be_taken_back(in_a_slow_call):
    page, model, release = in_a_slow_call
    waiting = page.locator("#unread .prompt p")
    page.locator("#prompt").fill("In <b>dollars</b>.")
    page.keyboard.press("Enter")
    expect(waiting).to_have_text(["In <b>dollars</b>."])
    stored("s").send("In euros.")
    expect(waiting).to_have_count(2)
    page.reload()
    press(page, "Take back")
    expect(waiting).to_have_text(["In euros."])
    expect(page.locator("#prompt")).to_have_value("In <b>dollars</b>.")
    release()
    expect(page.locator("#transcript")).to_contain_text("Done.")
    expect(waiting).to_have_count(0)
    assert "In euros." in str(model.requests[1].messages) and "dollars" not in str(model.requests[1].messages)


def test_esc_in_another_field_does_not_stop_the_turn(in_a_slow_call):
    page, _, _ = in_a_slow_call
    stops = []
    page.on("request", lambda request: request.url.endswith("/stop") and stops.append(request))
    for field in ("#session-search", "#budget"):
        page.locator(field).press("Escape")
    page.locator("#prompt").fill("More.")
    with page.expect_response("**/steer"):
        page.keyboard.press("Enter")
    assert not stops
    page.keyboard.press("Escape")
    expect(page.locator("#stop")).to_be_hidden()
    expect(page.locator("#unread")).to_contain_text("when the conversation goes on")


def test_what_is_typed_straight_after_enter_is_all_that_the_box_holds(visit_tabs):
    _, page = visit_tabs(Agent(ScriptedModel(["Done."])))
    held = []
    page.route("**/turn", lambda route: held.append(route))
    with page.expect_request("**/turn"):
        say(page, "First.")
    page.keyboard.type("Next")
    held[0].continue_()
    expect(page.locator("#transcript")).to_contain_text("Done.")
    expect(page.locator("#prompt")).to_have_value("Next")
    with page.expect_request("**/turn"):
        say(page, "Refused.")
    page.keyboard.type("Later")
    held[1].fulfill(status=409, json={"error": "No."})
    expect(page.locator("#prompt")).to_have_value("Refused.\nLater")


def test_enter_works_once_the_turn_shows_though_the_first_enter_has_no_answer_yet(visit_tabs):
    _, page = visit_tabs(Agent(ScriptedModel(["One.", "Two."])))
    page.route("**/turn", lambda route: route.fetch(), times=1)  # The server gets it, and the page hears nothing.
    say(page, "First.", "One.")
    say(page, "Second.", "Two.")


def test_a_draft_and_its_documents_stay_with_their_session(visit_tabs):
    _, page = visit_tabs(Agent(ScriptedModel([])))
    page.locator("#prompt").fill("For s.")
    page.locator("#composer [type=file]").set_input_files({"name": "a.pdf", "mimeType": "", "buffer": b"%PDF-1.4"})
    expect(page.locator(".attached li")).to_have_count(1)
    press(page, "New session")
    expect(page.locator("#prompt")).to_be_empty()
    expect(page.locator(".attached li")).to_have_count(0)
    page.go_back()
    expect(page.locator("#prompt")).to_have_value("For s.")
    expect(page.locator(".attached li")).to_have_count(1)


def test_nothing_runs_while_a_refused_limit_stands_in_its_field(visit_tabs):
    model = ScriptedModel([call("pay"), "Done."])
    site, page = visit_tabs(Agent(model, tools=[tool(lambda: "Paid.", name="pay", approval=True)]))

    def expect_refusal(button):
        for field, typed, words in REFUSED:
            page.locator(field).fill(typed)
            with page.expect_response("**/limits"):
                page.locator(field).blur()
            with page.expect_response("**/limits"):
                press(page, button)
            expect(page.locator("#toast")).to_have_text(words)
            page.locator(field).fill("5")

    expect_refusal("Ask for what no tool covers")
    assert not model.requests
    site.turn("Pay.")
    expect_refusal("Approve")
    (other := stored("s")).approve(other.pending[0].id)
    expect_refusal("Go on")
    tab(page, "Tools").locator("[data-tool=pay] summary").click()
    expect_refusal("Run the prompt again")
    assert (len(model.requests), len(site.api("GET", "sessions"))) == (1, 1)
    page.locator("#max-steps").blur()
    expect(page.locator("#toast")).to_be_empty(timeout=6000)  # Before it would go by itself.
