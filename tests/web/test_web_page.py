"""Each flow of the page, in real Chromium."""

import asyncio
import json
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from cli_driver import stored
from page_driver import browser, fetch, press, say, tab, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Failure, Reply

from toolring import Agent, Context, check, tool
from toolring._util.home import default_store
from toolring.events import Progress, TextDelta
from toolring.providers.local.provider import Local
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

# ruff: noqa: F811
pytestmark = pytest.mark.slow

LINES = "Mild.\nSome rain.\nWind.\n"
WRITE = Reply(calls=[Call("write_file", {"path": "notes/paris.md", "content": LINES})], thinking="First write.")
EXERCISE = [WRITE, Reply(calls=[Call("read_file", {"path": "notes/paris.md"})]), Reply("It says **Some rain.**")]


def test_the_first_visit_to_the_end_of_the_exercise(visit, serve):
    model = serve(EXERCISE)
    page = visit(model)
    assert "token" not in page.url
    press(page, "make notes/paris.md with three lines")
    expect(page.locator(".markdown strong")).to_have_text("Some rain.")
    expect(page.locator(".call > header strong")).to_have_text(["write_file", "read_file"])
    expect(page.locator(".call").last).to_contain_text(model.requests[2].results[0].id)
    expect(page.locator(".call").last.locator("footer")).to_contain_text("characters")
    expect(page.get_by_text("First write.")).to_be_hidden()
    expect(page.locator("#session-list li")).to_contain_text("make notes/paris.md")
    expect(page.locator("#ring")).to_have_attribute("data-state", "done")
    expect(page.locator("#next")).to_contain_text("Now break it on purpose")
    press(page, "Request and response")
    dialog = page.get_by_role("dialog")
    for folded in ("x-api-key: [hidden]", "message_stop", "input_schema"):
        expect(dialog.locator("details", has_text=folded)).to_have_count(1)
    expect(dialog.locator("section > div")).to_contain_text(["make notes/paris.md", '"name": "write_file"'])


def test_files_can_be_seen_uploaded_and_downloaded(visit, serve):
    page = visit(serve(EXERCISE))
    say(page, "Go.", "It says")
    panel = tab(page, "Files")
    panel.locator(".changes").get_by_role("button", name="notes/paris.md").click()
    expect(page.locator("dialog .added").last).to_have_text("+Wind.")
    page.keyboard.press("Escape")
    panel.locator("input").set_input_files({"name": "a b#.bin", "mimeType": "text/plain", "buffer": b"\0\xff"})
    panel.locator(".tree").get_by_role("button", name="a b#.bin").click()
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == b"\0\xff"


def test_the_bill_lights_up_the_requests_that_carried_a_result(visit, serve):
    both = Reply(calls=[Call("fetch", {"lines": 5000}, id="big"), Call("fetch", {"lines": "many"})])
    page = visit(serve([WRITE, both, EXERCISE[1], Reply("Done.")]))
    say(page, "Go.", "Done.")
    expect(page.locator(".bars li")).to_have_count(4)
    page.locator(".results button").first.click()
    expect(page.locator(".bars .lit > .hint")).to_have_text(["3", "4"])
    big, wrong = page.locator(".call.lit"), page.locator(".call[data-stage=error]")
    assert big.bounding_box()["y"] == wrong.bounding_box()["y"]
    assert page.locator(".bars .cached").last.bounding_box()["width"] > 50
    expect(big).to_contain_text("trimmed to")
    expect(page.locator(".results button").first).to_contain_text("fetch 5000")
    big.get_by_role("button", name="Show whole").click()
    expect(page.get_by_role("dialog")).to_contain_text("line 2500 of the report")
    page.keyboard.press("Escape")
    page.locator(".bars li").nth(2).click()
    expect(page.locator(".step.lit")).to_contain_text("Step 3")


def test_a_reload_and_a_second_tab_pick_up_a_running_turn_and_stop_it(visit, serve):
    release = threading.Event()

    def slow(ctx: Context):
        ctx.progress("half way", 1, 2)
        release.wait(60)

    page = visit(serve([Reply(calls=[Call("slow")]), Reply("Went on.")]), [slow])
    say(page, "Go.")
    expect(page.locator(".call")).to_contain_text("half way 50%")
    page.reload()
    expect(page.locator("#ring .active")).to_have_text("3")
    second = page.context.new_page()
    second.goto(page.url.partition("?")[0])
    press(second, "Stop")
    press(second, "Go on")
    page.bring_to_front()
    expect(page.locator(".call")).to_contain_text("Outcome unknown")
    expect(page.locator("#transcript")).to_contain_text("Went on.")
    release.set()


def test_text_shows_as_markdown_while_it_streams(visit):
    release = threading.Event()

    class Pausing(ScriptedModel):
        async def ask(self, request, emit):
            emit(TextDelta("So **far**"))
            await asyncio.to_thread(release.wait, 60)
            return await super().ask(request, emit)

    model = Pausing(["So **far**, so good."])
    page = visit(SimpleNamespace(name=model.name, agent=partial(Agent, model)))
    say(page, "Go.")
    expect(page.locator("#live strong")).to_have_text("far")
    expect(page.locator("#ring .active")).to_have_text("2")
    release.set()
    expect(page.locator("#ring")).to_have_attribute("data-state", "done")
    expect(page.locator(".markdown")).to_have_text("So far, so good.")


def test_approval_shows_a_diff_and_takes_a_reason(visit, serve, tmp_path):
    (tmp_path / "a.txt").write_text("old\n")
    writes = [Call("write_file", {"path": name, "content": "new\n"}) for name in ("a.txt", "b.txt")]
    model = serve([Reply(calls=writes), Reply("Done.")])
    page = visit(model, file_tools(tmp_path))
    say(page, "Go.", "needs your approval")
    expect(page.locator(".diff .removed")).to_have_text("-old")
    press(page, "Approve")
    expect(page.get_by_label("Reason for denying")).to_have_count(1)
    page.get_by_label("Reason for denying").fill("not that one")
    press(page, "Deny")
    expect(page.locator("#transcript")).to_contain_text("Done.")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "new\n"}
    assert "not that one" in model.requests[1].results[1].text


def test_wipe_undo_fork_export_and_delete(visit, serve):
    page = visit(serve(EXERCISE), query="&session=s")
    say(page, "Go.", "It says")
    say(page, "/wipe")
    expect(page.locator("#welcome")).to_be_visible()
    say(page, "/undo", "It says")
    press(page, "Fork from here")
    expect(page.locator(".step")).to_have_count(1)
    expect(page.locator("#session-list li")).to_have_count(2)
    press(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="anthropic", exact=True).click()
    exported = json.loads(download.value.path().read_text())
    assert (len(exported["messages"]), check(exported)) == (3, [])
    press(page, "Delete")
    press(page, "Delete for good")
    expect(page.locator("#session-list li")).to_have_count(1)
    page.locator("#session-list button").click()
    expect(page.locator(".step")).to_have_count(3)
    press(page, "Undo")
    expect(page.locator("#welcome")).to_be_visible()
    assert stored("s").files == {}


def test_limits_and_errors_say_what_happened(visit, serve):
    page = visit(serve([Failure(404, "not_found_error", "no such model"), WRITE]))
    page.get_by_label("Max steps").fill("1")
    say(page, "Go.", "Check the model's name")
    press(page, "See what was sent")
    expect(page.get_by_role("dialog")).to_contain_text("not_found_error")
    page.keyboard.press("Escape")
    press(page, "Try again")
    expect(page.locator("#transcript")).to_contain_text("cap on steps")
    page.get_by_label("Budget").fill("0.0001")
    say(page, "More.", "pass the budget")


def test_a_description_is_edited_and_the_prompt_runs_again(visit, serve):
    model = serve([Reply("Before."), Reply("After.")])
    page = visit(model)
    say(page, "Go.", "Before.")
    row = tab(page, "Tools").locator("[data-tool=calculator]")
    row.locator("summary").click()
    row.get_by_label("Arguments for").fill('{"expression": "6*7"}')
    row.get_by_role("button", name="Call", exact=True).click()
    expect(row.get_by_role("status")).to_contain_text("42")
    row.get_by_label("Description of").fill("Does sums.")
    press(page, "Run the prompt again")
    expect(page.locator(".markdown")).to_have_text("After.")
    assert len(model.requests[1].body["messages"]) == 1
    assert "Does sums." in [tool["description"] for tool in model.requests[1].body["tools"]]


def test_the_three_ways_to_break_it(visit, serve):
    model = serve([Reply(calls=[Call("calculator", {"expression": "1"}, id="c1")]), Reply("No."), Reply("I cannot.")])
    page = visit(model)
    press(page, "Misspell a result's id")
    expect(page.get_by_role("dialog")).to_contain_text("a sample conversation")
    page.keyboard.press("Escape")
    press(page, "Turn a tool off and ask for it")
    expect(page.locator(".call")).to_contain_text("There is no tool called 'calculator'")
    expect(page.get_by_role("switch", name="calculator", exact=True)).not_to_be_checked()
    press(page, "Ask for what no tool covers")
    expect(page.locator("#transcript")).to_contain_text("I cannot.")
    page.get_by_text("Break things on purpose").click()
    press(page, "Misspell a result's id")
    expect(page.locator(".finding")).to_contain_text("c1")


def test_a_pasted_key_is_used_and_never_shown_again(visit, serve):
    other = serve([Reply("From the other.")], "openai-chat")
    page = visit(serve([]))
    panel = tab(page, "Keys")
    panel.get_by_label("Provider").select_option("openai-chat")
    for label, text in (("Model", "mine"), ("Base URL", other.url), ("Key", "pasted-key-0123456789")):
        panel.get_by_label(label, exact=True).fill(text)
    press(page, "Use this model")
    expect(page.locator("#model")).to_have_text("openai-chat:mine")
    expect(panel.get_by_placeholder("A key is set")).to_have_value("")
    say(page, "Go.", "From the other.")
    assert other.requests[0].headers["authorization"] == "Bearer pasted-key-0123456789"
    assert "pasted-key" not in page.content() + page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_the_embedded_model_shows_its_download(visit, serve, monkeypatch):
    async def load(self, emit):
        emit(Progress("Downloading", 1, 4))
        await asyncio.Event().wait()

    monkeypatch.setattr(Local, "load", load)
    page = visit(serve([]))
    tab(page, "Keys").get_by_label("Provider").select_option("local")
    press(page, "Use this model")
    expect(page.get_by_role("tabpanel")).to_contain_text("Downloading 25%")


def test_html_stays_text_and_no_remote_image_loads(visit, serve):
    html = '<img src=x onerror="document.title=1"><b>bold</b>'
    name = html.replace("/", "").replace('"', "")
    answer = (
        f"{html}\n\n![a](http://127.0.0.1:9/a.png) [b](javascript:alert(1))\n\n- one\n  - two\n\n|a|b|\n|-|-|\n|1|2|"
    )
    page = visit(
        serve([Reply(calls=[Call("write_file", {"path": name, "content": html})], thinking=html), Reply(answer)])
    )
    say(page, html, "image: a")
    tab(page, "Files").locator(".tree button").click()
    expect(page.get_by_role("dialog")).to_contain_text(html)
    assert page.locator(".layout img, .layout b, dialog img, dialog b").count() == 0
    assert page.locator(".markdown a").evaluate_all("all => all.map(a => a.href)") == ["http://127.0.0.1:9/a.png"]
    expect(page.locator(".markdown li li, .markdown td")).to_have_text(["two", "1", "2"])


def test_at_phone_width_nothing_overflows_and_the_keyboard_works(visit, serve):
    page = visit(serve([*EXERCISE[:2], Reply("x" * 300)]), viewport={"width": 360, "height": 700}, color_scheme="dark")
    say(page, "Go.", "xxx")
    overflows = "[document.documentElement, scroller, panels].some(node => node.scrollWidth > node.clientWidth)"
    assert not page.evaluate(overflows)
    page.get_by_role("button", name="Inspect").press("Enter")
    expect(page.locator(".bars li")).to_have_count(3)
    page.get_by_role("tab", name="Bill").press("ArrowRight")
    expect(page.get_by_role("switch", name="grep")).to_be_visible()
    assert not page.evaluate(overflows)


def test_a_step_is_added_to_500_without_drawing_them_again(visit, serve):
    long = ScriptedModel([*(call("fetch", lines=n % 7) for n in range(499)), "End."])
    session = Agent(long, tools=[tool(fetch, polls=True)], max_steps=500).run("Go.").session.copy_to(default_store())
    page = visit(serve([Reply("More.")]), query=f"&session={session.id}")
    # `wait_for` and not `expect`, whose retries take seconds on a page this long.
    last = page.locator(".step:last-child .markdown")
    last.filter(has_text="End.").wait_for()
    page.wait_for_function("node => node.getBoundingClientRect().bottom <= innerHeight", arg=last.element_handle())
    expect(last).to_be_in_viewport()
    first = page.locator(".step").first.element_handle()
    say(page, "Go on.")
    last.filter(has_text="More.").wait_for()
    page.locator("#send").wait_for()
    assert first.evaluate("node => node.isConnected")
    page.locator(".bars li").nth(500).wait_for(state="attached")
    assert page.locator(".bars li").count() == 501


def test_without_the_token_the_page_says_so(visit, serve):
    page = visit(serve([]))
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("holds the token")


def test_a_key_in_a_base_url_or_one_that_was_replaced_is_not_shown(visit, serve):
    in_url, old = "sk-9fQ2xLm7Rt4vBn8Zc1Kd", "sk-old-0123456789"
    model = serve(lambda request: Failure(401, "authentication_error", f"Neither {old} nor {in_url} is known"))
    page = visit(model)
    page.get_by_role("tab", name="Keys").click()
    page.locator("#base-url").fill(f"{model.url}?code={in_url}")
    page.locator("#key").fill(old)
    page.get_by_role("button", name="Use this model").click()
    expect(page.locator("#base-url")).to_have_value(f"{model.url}?code=***")
    say(page, "Go.")
    expect(page.locator("body")).to_contain_text("Neither [key hidden] nor [key hidden]")
    page.locator("#key").fill("sk-new-0123456789")
    with page.expect_response("**/api/model") as chosen:
        page.get_by_role("button", name="Use this model").click()
    assert chosen.value.ok
    page.get_by_role("button", name="See what was sent").click()
    expect(page.locator("dialog")).to_contain_text("Neither [key hidden] nor [key hidden]")
    assert old not in page.content() and in_url not in page.content()


def test_a_childs_work_is_shown_inside_its_call_and_approved_there(visit, serve):
    @tool(approval=True)
    def refund(cents: int):
        return "Refunded."

    script = [["Let me look.", call("fetch", lines=2)], call("refund", cents=500), "It is refunded."]
    clerk = Agent(ScriptedModel(script), tools=[fetch, refund]).as_tool("clerk", "Handles refunds.")
    page = visit(serve([Reply(calls=[Call("clerk", {"task": "Refund order 7."})]), Reply("All done.")]), [clerk])
    say(page, "I want my money back.")
    work = page.get_by_role("article", name="Call to clerk").get_by_role("group", name="The agent's work")
    expect(work).to_contain_text("line 1 of the report")
    expect(work).to_contain_text("needs your approval")
    work.get_by_role("button", name="Approve").click()
    expect(work).to_contain_text("Refunded.")
    expect(page.locator("#transcript")).to_contain_text("All done.")


def test_the_prompt_box_steers_and_the_cap_holds_across_approvals(visit, serve):
    release = threading.Event()

    def script(request):
        release.wait(60)
        return Reply(calls=[Call("pay", {"cents": len(model.requests)})])

    def pay(cents: int) -> str:
        return "paid"

    model = serve(script)
    page = visit(model, [tool(pay, approval=True)])
    page.get_by_label("Max steps").fill("2")
    say(page, "/model big")
    expect(page.locator("body")).to_contain_text("There is no command /model")
    say(page, "//pay twice")
    expect(page.locator("#stop")).to_be_visible()
    expect(page.locator("#prompt")).to_have_value("")
    page.locator("#prompt").fill("In euros.")
    page.keyboard.press("Enter")
    expect(page.locator("#prompt")).to_have_value("")
    release.set()
    for allowance in (1, 2):
        for step in (2 * allowance - 1, 2 * allowance):
            expect(page.locator(".step")).to_have_count(step)
            expect(page.locator("#send")).to_be_visible()
            page.locator(".step").last.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("It reached the cap on steps.")).to_have_count(allowance)
        assert len(model.requests) == 2 * allowance
        if allowance == 1:
            page.get_by_role("button", name="Go on").click()
    expect(page.locator(".steered")).to_have_text("In euros.")
    assert [request.prompt for request in model.requests[:2]] == ["/pay twice", "In euros."]
