"""Calls that wait for a decision or a result, in real Chromium."""

import json
import threading

import pytest
from cli_driver import stored
from page_driver import browser, say, visit_tabs  # noqa: F401
from playwright.sync_api import expect
from pydantic import BaseModel, field_validator

from toolring import Agent, Deferred, Tool, tool
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

# ruff: noqa: F811
pytestmark = pytest.mark.slow

QUESTION = {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]}
ask_user = Tool(name="ask_user", description="Ask the user.", schema=QUESTION)


def export(month: str) -> str:
    """Export a report."""
    raise Deferred(f"The export of <b>{month}</b> has started.")


class Amount(BaseModel):
    dollars: int

    @field_validator("dollars")
    @classmethod
    def is_round(cls, dollars):
        if dollars % 10:
            raise ValueError("only whole tens are paid")
        return dollars


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(approval=True)
    def refund(order: int, amount: Amount) -> str:
        """Pay money back."""
        paid.append((order, amount.dollars))
        return f"Refunded ${amount.dollars}."

    return refund


@pytest.fixture(params=["own", "child"])
def agent_that(request):
    """Makes an agent that follows a script, itself or in a child. `then` are the top agent's last replies."""

    def make(script, tools, then=("Done.",)):
        agent = Agent(ScriptedModel([*script, *then]), tools=tools)
        if request.param == "own":
            return agent
        return Agent(ScriptedModel([call("clerk", task="Do it."), *then]), tools=[agent.as_tool("clerk")])

    return make


def card(page, name):
    return page.get_by_label(f"Call to {name}").last


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def expect_state(page, words):
    expect(page.locator("#ring .label")).to_have_text(words)


def test_a_question_is_answered_on_its_card(visit_tabs, agent_that):
    site, page = visit_tabs(agent_that([call("ask_user", question="For how many? " * 60 + "And when?")], [ask_user]))
    say(page, "Book a table.")
    expect_state(page, "Waiting for an answer")
    expect(page.locator("#session-list")).to_contain_text("Waits for an answer")
    expect(card(page, "ask_user")).to_contain_text("And when?")
    expect(page.locator("#transcript")).not_to_contain_text("has no result yet")
    press(page, "Answer")
    expect(card(page, "ask_user").get_by_role("alert")).to_have_text("The answer is empty.")
    page.get_by_label("Your answer").fill("Two, at eight.")
    page.keyboard.press("Enter")
    expect_state(page, "Done")
    expect(card(page, "ask_user").locator(".record")).to_contain_text("Answered")
    expect(card(page, "ask_user").locator("pre")).to_have_text("Two, at eight.")
    expect(page.locator("#session-list")).not_to_contain_text("Waits")
    assert site.fetch("POST", "/api/sessions/s/answer", {"call_id": "none", "text": "Three."})[0] == 400


def test_a_deferred_call_shows_its_note_and_takes_an_error(visit_tabs, agent_that):
    _, page = visit_tabs(agent_that([call("export", month="March")], [export]))
    say(page, "Export.")
    expect(page.locator(".note")).to_have_text("The export of <b>March</b> has started.")
    page.get_by_label("Your answer").fill("The disk is full.")
    press(page, "Answer as an error")
    expect_state(page, "Done")
    expect(card(page, "export")).to_have_attribute("data-stage", "error")
    expect(card(page, "export")).to_contain_text("The disk is full.")


def test_a_late_answer_reaches_the_model_and_keeps_what_was_typed(visit_tabs, agent_that):
    _, page = visit_tabs(agent_that([call("export", month="March")], [export], then=["Hello.", "It came."]))
    say(page, "Export.")
    page.get_by_label("Your answer").fill("412 rows")
    say(page, "Say hello meanwhile.")
    expect(page.locator(".step").last).to_contain_text("Hello.")
    expect_state(page, "Done")
    expect(card(page, "export").get_by_text("went on without it")).to_be_visible()
    press(page, "Answer")
    expect(page.locator(".step").last).to_contain_text("It came.")
    assert "412 rows" in stored("s").messages[-2].text
    page.reload()
    expect(page.locator(".notice.late")).to_have_text("A late result from export reached the model: 412 rows")
    expect(card(page, "export").locator(".badge")).to_have_text("late")


@pytest.mark.parametrize("late", [False, True])
def test_another_processs_answer_shows_and_the_turn_goes_on(visit_tabs, late):
    script = [call("export", month="March"), *["Hello."] * late, "It came."]
    _, page = visit_tabs(Agent(ScriptedModel(script), tools=[export]))
    say(page, "Export.")
    expect_state(page, "Waiting for an answer")
    if late:
        say(page, "Say hello.")
        expect_state(page, "Done")
    (other := stored("s")).answer(other.pending[0].id, "412 rows")
    expect(card(page, "export").locator("pre")).to_have_text("412 rows")
    press(page, "Go on")
    expect(page.locator(".step").last).to_contain_text("It came.")
    expect_state(page, "Done")


def test_a_late_answer_can_be_given_during_a_turn(visit_tabs):
    release = threading.Event()
    script = [call("export", month="March"), call("wait"), "It came."]
    _, page = visit_tabs(Agent(ScriptedModel(script), tools=[export, tool(lambda: release.wait(30), name="wait")]))
    say(page, "Export.")
    expect_state(page, "Waiting for an answer")
    say(page, "Wait meanwhile.")
    expect(card(page, "wait")).to_contain_text("Running…")
    page.get_by_label("Your answer").fill("412 rows")
    press(page, "Answer")
    expect(page.locator("#toast")).to_contain_text("at its next step")
    release.set()
    expect(page.locator(".notice.late")).to_contain_text("412 rows")


def test_an_edit_is_checked_kept_and_run_once(visit_tabs, agent_that, refund, paid):
    order = 2**60 + 1  # JavaScript would round it.
    _, page = visit_tabs(agent_that([call("refund", order=order, amount={"dollars": 400})], [refund]))
    say(page, "Refund.")
    press(page, "Edit arguments")
    editor, own = page.get_by_label("Arguments, as JSON"), card(page, "refund")
    expect(editor).to_be_visible()
    given = editor.input_value()
    for wrong, told in [("4,,", "not valid JSON"), ('"lots"', "do not fit refund")]:
        editor.fill(given.replace("400", wrong))
        press(page, "Approve as edited")
        expect(own.get_by_role("alert")).to_contain_text(told)
        expect(editor).to_have_value(given.replace("400", wrong))
    editor.fill(given.replace("400", "45"))  # It fits the schema, and only the tool's validator refuses it.
    press(page, "Approve as edited")
    expect(own.locator(".note")).to_contain_text("only whole tens are paid")
    page.reload()
    expect(own).to_contain_text("needs your approval again")
    expect(editor).to_have_value(given.replace("400", "45"))
    editor.fill(given.replace("400", "40"))
    press(page, "Approve as edited")
    expect_state(page, "Done")
    expect(own.locator(".record li").last).to_contain_text("Approved by the page's user, with edited arguments")
    expect(own.locator("dl").first).to_contain_text(json.dumps({"dollars": 40}, separators=(",", ":")))
    assert paid == [(order, 40)]


def test_a_tool_is_allowed_for_the_session(visit_tabs, agent_that, refund, paid):
    _, page = visit_tabs(agent_that([call("refund", order=n, amount={"dollars": 10}) for n in (1, 2)], [refund]))
    say(page, "Refund.")
    expect(page.locator("#session-list")).to_contain_text("Waits for approval")
    page.get_by_label("Allow refund for the rest of this session").check()
    press(page, "Approve")
    expect_state(page, "Done")
    expect(page.locator(".record li")).to_contain_text(["for the rest of the session", "approved for the session"])
    assert paid == [(1, 10), (2, 10)]


def test_a_call_that_asks_again_says_why_and_a_decision_says_whose_it_is(visit_tabs, tmp_path):
    (folder := tmp_path / "real").mkdir()
    (folder / "a.md").write_text("old\n")
    _, page = visit_tabs(
        Agent(ScriptedModel([call("write_file", path="a.md", content="new\n"), "Done."]), tools=file_tools(folder))
    )
    say(page, "Write.")
    expect_state(page, "Waiting for approval")
    (folder / "a.md").write_text("mine\n")
    press(page, "Approve")
    expect(page.locator(".note")).to_have_text("It asks again, because the files that it acts on changed.")
    expect_state(page, "Waiting for approval")
    (other := stored("s")).deny(other.pending[0].id, "It is mine.", by="ann")
    expect(page.locator(".record li").last).to_contain_text("Denied by ann: It is mine.")
    press(page, "Go on")
    expect_state(page, "Done")
    assert (folder / "a.md").read_text() == "mine\n"


def test_an_approved_call_does_not_wait_for_a_deferred_one(visit_tabs, refund, paid):
    calls = [call("export", month="March"), call("refund", order=1, amount={"dollars": 10})]
    _, page = visit_tabs(Agent(ScriptedModel([calls, "Done."]), tools=[export, refund]))
    say(page, "Both.")
    expect_state(page, "Waiting for approval")
    press(page, "Approve")
    expect(card(page, "refund")).to_contain_text("Refunded $10.")
    expect_state(page, "Waiting for an answer")
    expect(page.get_by_role("button", name="Go on")).to_have_count(0)
    assert paid == [(1, 10)]


def test_a_fork_asks_for_its_own_approval(visit_tabs, refund, paid):
    script = [call("refund", order=1, amount={"dollars": 10}), "Done."]
    _, page = visit_tabs(Agent(ScriptedModel(script), tools=[refund]))
    say(page, "Refund.")
    expect_state(page, "Waiting for approval")
    (other := stored("s")).approve(other.pending[0].id)
    expect_state(page, "Unfinished")
    press(page, "Fork from here")
    expect_state(page, "Waiting for approval")
    press(page, "Approve")
    expect_state(page, "Done")
    assert paid == [(1, 10)]
