"""Changed tables, a prompt that is run again, and the experiments' lessons, in real Chromium."""

import asyncio
import time

import pytest
from page_driver import browser, fetch, press, say, tab, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Reply
from web_driver import serving

from toolring import Agent, Session
from toolring._util.home import default_store
from toolring.events import Progress
from toolring.toolbox import file_tools, reckoning_tools, reflection_tools, upload

pytestmark = pytest.mark.slow


def calling(name, **arguments):
    return Reply(calls=[Call(name, arguments)])


def sides(page, title):
    return page.locator(f"#comparison tbody tr:has(th :text-is('{title}'), th:text-is('{title}')) td")


def editor(page, name):
    row = tab(page, "Tools").locator(f"[data-tool={name}]")
    row.locator("summary").click()
    return row


TABLES = {
    "bills.csv": ("2026-01-05,Rent,900\n2026-01-05,Coffee,3\n", "2026-01-05,Rent,950\n"),
    "columns.csv": ("id,note,city\n1,a,Oslo\n2,b,Rome\n", "id,town\n2,Rome\n1,Oslo\n"),
    "commas.tsv": ("Ek, Ann, Dr\t1,5\nLi, Bo, Mr\t2,5\n", "Ek, Ann, Dr\t1,5\nLi, Bo, Mr\t2,75\n"),
    "unsure.csv": ("2026-01-05,Tea,3\n2026-01-05,Tea,4\n", "2026-01-05,Tea,5\n"),
}


def test_a_changed_table_shows_what_was_done_to_it(visit, serve):  # noqa: F811
    session = Session.open(default_store(), "s")
    for path, (old, _) in TABLES.items():
        upload(session, path, old.encode())
    writes = [Call("write_file", {"path": path, "content": new}) for path, (_, new) in TABLES.items()]
    page = visit(serve([Reply(calls=writes), Reply("Done.")]), query="&session=s")
    say(page, "Go.", "Done.")
    changes, dialog = tab(page, "Files").locator(".changes"), page.locator("dialog")

    def show(path):
        page.keyboard.press("Escape")
        changes.get_by_role("button", name=path).last.click()
        expect(page.locator("#dialog-title")).to_contain_text(path)

    show("bills.csv")
    expect(dialog.locator("tbody th")).to_have_text(["1 changed", "2 removed"])
    expect(dialog.locator("td :is(del, ins)")).to_have_text(["900", "950"])
    show("columns.csv")
    expect(dialog.locator(".table-summary")).to_have_text(
        "1 row moved. Column note removed. Column city renamed to town."
    )
    expect(dialog.locator("td.differs")).to_have_count(0)
    show("commas.tsv")
    expect(dialog.locator("td :is(del, ins)")).to_have_text(["2,5", "2,75"])
    show("unsure.csv")
    expect(dialog).to_contain_text("it is unclear which row became which")
    expect(dialog.locator("table")).to_have_count(0)
    expect(dialog.locator(".added")).to_have_text("+2026-01-05,Tea,5")


def test_a_prompt_runs_again_with_later_uploads_and_its_steering(visit, serve):  # noqa: F811
    def steer() -> str:
        """Stand for a user who types during the turn."""
        Session.open(default_store(), "s").send("In French.")
        return "ok"

    def wait_for_steering() -> str:
        """Last until the text has been sent again, as a real model's reply would."""
        fork = Session.open(default_store(), next(one.id for one in Session.find(default_store()) if one.id != "s"))
        while not fork.unread():
            time.sleep(0.01)
        return fork.files["new.txt"].decode()

    model = serve([calling("steer"), Reply("Before."), calling("wait_for_steering"), Reply("After.")])
    page = visit(model, [*file_tools(), steer, wait_for_steering], query="&session=s")
    say(page, "Go.", "Before.")
    panel = tab(page, "Files")
    panel.locator("input").set_input_files({"name": "new.txt", "mimeType": "text/plain", "buffer": b"uploaded later"})
    expect(panel.locator(".tree")).to_contain_text("new.txt")
    editor(page, "steer").get_by_role("button", name="Run the prompt again").click()
    expect(sides(page, "Answer")).to_have_text(["Before.", "After."])
    expect(page.locator(".call .outcome")).to_contain_text("uploaded later")
    expect(page.locator("#transcript .prompt")).to_have_text(["Go.", "In French."])
    expect(sides(page, "Steering")).to_have_text(["Before step 2: In French."] * 2)
    expect(sides(page, "new.txt")).to_have_text(["Not there", "A file of 14 bytes"])


def test_a_tool_on_demand_is_compared_and_its_description_can_be_copied(visit, serve):  # noqa: F811
    def ledger(year: int) -> str:
        """Get it.

        Args:
            year: Four digits.
        """

    model = serve([Reply("Before."), Reply("After.")])
    page = visit(model, reflection_tools([ledger]), permissions=["clipboard-read", "clipboard-write"])
    say(page, "Go.", "Before.")
    editor(page, "ledger").get_by_label("Description of").fill("Fetch a year's accounts.")
    press(page, "Run the prompt again")
    expect(sides(page, "Answer")).to_have_text(["Before.", "After."])
    expect(page.locator("#comparison")).not_to_contain_text("the same descriptions")
    press(page, "Reset")
    page.reload()
    expect(sides(page, "ledger").locator(".description")).to_have_text(["Get it.", "Fetch a year's accounts."])
    sides(page, "ledger").last.get_by_role("button", name="As a docstring").click()
    page.locator("dialog").get_by_role("button", name="Copy").click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == '    """Fetch a year\'s accounts.\n\n    Args:\n        year: Four digits.\n    """'


@pytest.mark.parametrize("on_demand", [False, True])
def test_a_lesson_follows_what_its_turn_was_offered(visit, serve, on_demand):  # noqa: F811
    tools = reflection_tools(reckoning_tools()) if on_demand else reckoning_tools()
    page = visit(serve([Reply("Guessed."), Reply("Again.")]), tools)
    lesson, switch = page.locator("#next .lesson"), page.locator("[data-tool=calculator] [role=switch]")
    press(page, "Turn a tool off and ask for it")
    expect(lesson).to_contain_text("calculator")
    with page.expect_response("**/agent"):
        switch.check()
    page.reload()
    expect(lesson).to_contain_text("You asked for calculator, which was off.")
    say(page, "Use the calculator tool to work out 48193 * 7717.", "Again.")
    tab(page, "Tools")
    with page.expect_response("**/agent"):
        switch.uncheck()
    page.reload()
    expect(page.locator("#next")).to_contain_text("Now break it on purpose")
    expect(lesson).to_have_count(0)


def test_a_model_that_gets_stuck_has_a_lesson(visit, serve):  # noqa: F811
    page = visit(serve(lambda request: calling("calculator", expression="1")))
    press(page, "Turn a tool off and ask for it")
    expect(page.locator("#transcript")).to_contain_text("kept repeating itself")
    expect(page.locator("#next .lesson")).to_contain_text("The model kept repeating itself")


def test_a_model_that_reads_its_prompt_shows_a_bar_with_the_time_left(browser):  # noqa: F811
    class Reading:
        name, window, secrets = "reading", None, ()

        async def ask(self, request, emit):
            emit(Progress("Reading the tool list", 1, 4, seconds_left=400, note="It is read only once."))
            await asyncio.Event().wait()

    with serving(Agent(Reading())) as site, browser.new_page() as page:
        page.goto(f"{site.url}&session=s")
        expect(page.locator("#model")).to_have_text("reading")
        say(page, "Go.")
        expect(page.locator("#live .progress")).to_contain_text("Reading the tool list 25%, 7 min left")
        expect(page.locator("#live .progress p")).to_have_text("It is read only once.")
        assert site.api("GET", "sessions/s")["silent_for"] is None
