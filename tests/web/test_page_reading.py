"""Reading the page in real Chromium: Markdown, the list of sessions, notices and the bill."""

import asyncio
import threading
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from page_driver import browser, say, visit  # noqa: F401
from playwright.sync_api import expect

from toolring import Agent, Call, Price, Session
from toolring._util.home import default_store
from toolring._util.loops import wait_for
from toolring.entries import ApprovalAsked, Cleared, StepClosed
from toolring.events import TextDelta
from toolring.journal.stores import open_store
from toolring.messages import Prompt, Reply, Text, ToolResult, Usage
from toolring.testing import ScriptedModel, call

# ruff: noqa: F811
pytestmark = pytest.mark.slow


def hosted(model):
    return SimpleNamespace(name=model.name, agent=partial(Agent, model))


def store_journals(journals):
    async def write():
        store = open_store(default_store())
        for id, entries in journals.items():
            async with store.claim(id) as claim:
                await store.append(id, 0, entries, claim)

    wait_for(write())


def prompt(text):
    return Prompt((Text(text),))


def test_markdown_is_right_while_it_streams_and_after(visit):
    release = threading.Event()
    start = "2**10 and 3**4, see [a [1]](https://x.test/A_(b))\n\n|a|b|\n|-|-:|\n|`x\\|y`|2|\n\n```py\nx = '<b>'"

    class Pausing(ScriptedModel):
        async def ask(self, request, emit):
            emit(TextDelta(start))
            await asyncio.to_thread(release.wait, 60)
            return await super().ask(request, emit)

    page = visit(hosted(Pausing([start + "\n```\n\n**Done**"])))
    say(page, "Go.")
    for part in (page.locator("#live"), page.locator("#transcript")):
        expect(part.locator(".markdown > p").first).to_have_text("2**10 and 3**4, see a [1]")
        expect(part.locator("a")).to_have_attribute("href", "https://x.test/A_(b)")
        expect(part.locator("td")).to_have_text(["x|y", "2"])
        expect(part.locator("td").last).to_have_css("text-align", "right")
        expect(part.locator("pre")).to_have_text("x = '<b>'")
        release.set()
    expect(page.locator(".markdown strong")).to_have_text(["Done"])


def test_a_changed_call_and_a_checked_answer_are_shown_as_they_stand(visit):
    def pay(cents: int):
        return "ok"

    agent = Agent(
        ScriptedModel([call("pay", cents=40000), "hunter2", "Paid."]),
        tools=[pay],
        before_tool=lambda call, ctx: replace(call, arguments={"cents": 4000}),
        check_output=lambda answer, ctx: answer == "Paid.",
    )
    agent.run("Pay Ada.", session=Session.open(default_store(), "s"))
    page = visit(hosted(ScriptedModel([])))
    page.locator("#session-list li").filter(has_text="Pay Ada.").click()
    expect(page.locator(".call dd:visible")).to_have_text(["4000"])
    expect(page.locator(".call .changed")).to_contain_text("was changed")
    expect(page.get_by_role("button", name="pay 4000 ")).to_be_visible()  # In the bill.
    page.locator(".call summary").click()
    expect(page.locator(".call dd:visible")).to_have_text(["4000", "40000"])
    expect(page.locator(".step .held")).to_have_count(1)
    expect(page.locator(".step .markdown")).to_have_text(["Paid."])
    assert "hunter2" not in page.content()


def test_the_list_pages_searches_and_marks(visit):
    pay = Call("c1", "pay", {})
    journals = {f"s{n}": [prompt(f"Task {n}.")] for n in range(301)}
    store_journals(journals | {"asks": [prompt("Pay Ada."), Reply((pay,)), ApprovalAsked(pay, "", False)]})
    page = visit(hosted(ScriptedModel([])))
    rows = page.locator("#session-list li")
    expect(rows.filter(has_text="Waits for approval")).to_contain_text(["Pay Ada."])
    for first in (201, 101, 1):
        page.locator("#older-sessions").click()
        expect(rows.first).to_contain_text(f"Task {first}.")
    expect(page.locator("#older-sessions")).to_be_disabled()
    page.locator("#session-search").fill("ADA pay")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(["Pay Ada."])
    page.locator("#session-search").fill("absent")
    expect(rows).to_have_text(["No session's prompts hold those words."])


def test_a_notice_covers_nothing(visit):
    page = visit(hosted(ScriptedModel([])), viewport={"width": 360, "height": 700})
    say(page, "/nonsense")
    notice = page.locator("#toast p")
    expect(notice).to_be_visible()
    top = "document.querySelector('#toast').getBoundingClientRect().top"
    assert page.evaluate(f"document.querySelector('.layout').getBoundingClientRect().bottom <= {top} + 1")
    page.evaluate("import('./dom.js').then((dom) => (dom.openDialog('Title', 'Body'), dom.toast('Failed.', true)))")
    expect(page.locator("dialog #toast")).to_have_text("Failed.")
    assert page.evaluate(f"document.querySelector('#dialog-body').getBoundingClientRect().bottom <= {top} + 1")


def test_the_bill_shows_the_known_sum_cleared_results_and_savings(visit):
    def reply(part, tokens, price=Price(10, 10)):  # noqa: B008
        return Reply((part,), model="own:priced" if price else "own:other", usage=Usage(tokens, 0), price=price)

    entries = [
        prompt("Look."),
        reply(Call("c1", "fetch", {}), 1000),
        ToolResult("c1", "fetch", (Text("word " * 8000),)),
        StepClosed(),
        reply(Text("Seen."), 11_000),
        Cleared({"c1": "Cleared."}),
        prompt("Again."),
        reply(Text("Yes."), 1100),
    ]
    store_journals({"whole": entries, "part": [*entries, prompt("More."), reply(Text("No."), 1200, None)]})
    page = visit(hosted(ScriptedModel([])), query="&session=whole")
    bill = page.locator(".bill")
    expect(bill).to_contain_text("1 old result was cleared. Clearing old results saved about $0.")
    expect(bill.locator(".result")).to_contain_text("then cleared")
    page.locator("#session-list [title=part]").click()
    expect(bill.locator(".total strong")).to_have_text("At least $0.1310")
    expect(bill).to_contain_text("Not included: 1 request (1,200 tokens) to own:other")
    expect(bill.locator(".bars .amount")).to_have_text(["$0.0100", "$0.1100", "$0.0110", "unknown"])
    expect(bill.locator(".result .amount")).to_contain_text("≥ $0.")
    assert Session.open(default_store(), "part").bill().total is None


def test_at_phone_width_the_rings_label_covers_no_button(visit):
    page = visit(hosted(ScriptedModel([])), viewport={"width": 360, "height": 700})
    expect(page.locator("#ring .label")).to_be_visible()
    label, undo = page.locator("#ring .label").bounding_box(), page.locator("#undo").bounding_box()
    assert label["y"] + label["height"] <= undo["y"]
