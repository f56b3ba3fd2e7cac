"""The page's actions and its view of the server's state, in real Chromium."""

import asyncio
import re
import subprocess
import sys
import threading

import pytest
from page_driver import browser, visit_tabs  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Reply

from toolring import Session
from toolring._util.home import default_store
from toolring.providers.hosts import HOSTS
from toolring.toolbox import file_tools

# ruff: noqa: F811
pytestmark = pytest.mark.slow


@pytest.fixture
def release():
    """What a script or a tool waits for, so that it hangs until the test ends."""
    yield (event := threading.Event())
    event.set()


def say(page, prompt):
    page.locator("#prompt").fill(prompt)
    page.keyboard.press("Enter")


def expect_turns(page, count):
    expect(page.locator(".step")).to_have_count(count)
    expect(page.locator("#send")).to_be_visible()


def slow_double_click(page, button):
    """The server has answered the first click before the second comes."""
    button.hover()
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.mouse.down()
        page.mouse.up()
    page.wait_for_timeout(200)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def editor(page, tool):
    page.locator("#tab-Tools").click()
    row = page.locator(f"[data-tool={tool}]")
    row.locator("summary").first.click()
    return row


def test_a_double_click_acts_once_and_redo_brings_a_turn_back(visit_tabs, serve):
    calls = []

    def note() -> str:
        calls.append(1)
        return "noted"

    model = serve(lambda request: Reply("Done.", delay=0.4))
    site, page = visit_tabs(model.agent(tools=[note]))
    for count in (1, 2):
        page.locator("#prompt").fill(f"Prompt {count}.")
        slow_double_click(page, page.locator("#send"))
        expect_turns(page, count)
    slow_double_click(page, page.locator("#undo"))
    expect_turns(page, 1)
    page.locator("#redo").click()
    expect_turns(page, 2)
    expect(page.locator("#redo")).to_be_disabled()
    page.locator("#undo").evaluate("button => (button.click(), button.click())")
    expect_turns(page, 1)
    say(page, "/redo")
    expect_turns(page, 2)
    row = editor(page, "note")
    slow_double_click(page, row.get_by_role("button", name="Call", exact=True))
    expect(row).to_contain_text("noted")
    slow_double_click(page, row.get_by_role("button", name=re.compile("again")))
    expect(page).not_to_have_url(re.compile("session=s$"))
    expect_turns(page, 2)
    assert (len(calls), len(model.requests), len(site.api("GET", "sessions"))) == (1, 3, 2)


def test_a_refused_prompt_stays_in_the_box(visit_tabs, serve, release):
    model = serve(lambda request: release.wait(60) and Reply("Done."), model="unpriced")
    _, page = visit_tabs(model.agent())
    page.locator("#prompt").fill("Keep me.")
    page.locator("#budget").fill("0,05")
    page.keyboard.press("Enter")
    expect(page.locator("#budget")).to_have_value("0.05")
    expect(page.locator("#toast")).to_be_empty()
    for budget, error in (("0.05", "Give one under Keys"), ("1,000", "such as 0.05")):
        page.locator("#budget").fill(budget)
        page.locator("#send").click()
        expect(page.locator("#toast")).to_contain_text(error)
    page.locator("#budget").fill("")
    other = model.agent().start("First.", session=Session.open(default_store(), "s"))
    expect(page.locator("#ring")).to_have_attribute("data-state", "elsewhere")
    with page.expect_response("**/turn") as refused:
        page.locator("#send").click()
    expect(page.locator("#toast")).to_contain_text(refused.value.json()["error"])
    expect(page.locator("#prompt")).to_have_value("Keep me.")
    page.locator("#stop").click()
    assert (other.result().stop, [request.prompt for request in model.requests]) == ("cancelled", ["First."])


def test_a_silent_model_can_be_asked_again_and_esc_stops_from_anywhere(visit_tabs, serve, release):
    async def slow() -> str:
        await asyncio.Event().wait()

    model = serve(lambda request: (len(model.requests) == 2 or release.wait(60)) and Reply("At last."))
    _, page = visit_tabs(model.agent(tools=[slow]))
    page.clock.install()
    say(page, "Go.")
    expect(page.locator("#live")).to_contain_text("Waiting for the model")
    page.clock.fast_forward(3000)
    expect(page.locator("#silence")).to_contain_text(re.compile(r"silent for \d+ s"))
    page.locator("#max-steps").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#live")).to_contain_text("The new limits apply from the next prompt")
    page.clock.fast_forward(5000)
    page.locator("#silence button").click()
    expect_turns(page, 1)
    assert model.requests[1].body == model.requests[0].body
    expect(page.locator("#silence")).to_be_hidden()
    expect(page.locator("#live")).not_to_contain_text("The new limits")
    say(page, "More.")
    expect(page.locator("#stop")).to_be_visible()
    row = editor(page, "slow")
    page.keyboard.press("Escape")
    expect(page.locator("#stop")).to_be_hidden()
    row.get_by_role("button", name="Call", exact=True).click()
    expect(page.locator("#stop")).to_be_visible()
    page.keyboard.press("Escape")
    expect(row).to_contain_text("The call was stopped")
    expect(page.locator("#undo")).to_be_enabled()


def test_two_tabs_stay_in_step(visit_tabs, serve):
    site, one, other = visit_tabs(serve([]).agent(tools=file_tools()), tabs=2)
    other.locator("#max-steps").fill("7")
    one.locator("#budget").fill("2")
    one.keyboard.press("Enter")
    expect(other.locator("#budget")).to_have_value("2")
    other.locator("#max-steps").press("Enter")
    expect(one.locator("#max-steps")).to_have_value("7")
    one.locator("#tab-Tools").click()
    one.locator("[data-tool=grep] [role=switch]").click()
    expect(other.locator("[data-tool=grep] [role=switch]")).not_to_be_checked()
    agent = site.api("GET", "sessions/s/agent")
    assert (agent["max_steps"], agent["max_cost"]) == (7, 2)


def test_running_again_keeps_a_description_from_another_tab(visit_tabs, serve):
    model = serve([Reply("One."), Reply("Two.")])
    site, one, other = visit_tabs(model.agent(tools=file_tools()), tabs=2)
    site.turn("Go.")
    edited, stale = editor(one, "grep"), editor(other, "grep")
    expect(stale.get_by_label("Description of")).to_be_visible()
    edited.get_by_label("Description of").fill("Finds text.")
    edited.get_by_label("Description of").blur()
    expect(stale.get_by_label("Description of")).to_have_value("Finds text.")
    stale.get_by_role("button", name=re.compile("again")).click()
    expect(other.locator("#transcript")).to_contain_text("Two.")
    assert "Finds text." in [tool["description"] for tool in model.requests[1].body["tools"]]


def test_a_call_whose_process_died_is_not_running(visit_tabs, serve):
    model = serve([Reply(calls=[Call("nap")])])
    _, page = visit_tabs(model.agent())
    source = (
        "import time\nfrom toolring import Agent, Session\n"
        "def nap(): time.sleep(120)\n"
        f"agent = Agent({model.name!r}, base_url={model.url!r}, api_key={model.key!r}, tools=[nap])\n"
        f"agent.run('Go.', session=Session.open({str(default_store())!r}, 's'))"
    )
    with subprocess.Popen([sys.executable, "-c", source]) as child:
        try:
            expect(page.locator(".call")).to_contain_text("Running…")
        finally:
            child.kill()
    expect(page.locator(".call")).to_contain_text("has no result")
    expect(page.locator("#live")).to_contain_text("Go on")


def test_running_a_prompt_again_first_rewinds_the_folder(visit_tabs, serve, tmp_path):
    (tmp_path / "log.txt").write_text("old\n")
    appends = [Reply(calls=[Call("append_file", {"path": "log.txt", "content": f"{n}\n"})]) for n in (1, 2)]
    model = serve([appends[0], Reply("First."), appends[1], Reply("Second.")])
    _, page = visit_tabs(model.agent(tools=file_tools(tmp_path)), yes=True, folder=str(tmp_path))
    say(page, "Go.")
    expect_turns(page, 2)
    editor(page, "grep").get_by_role("button", name=re.compile("again")).click()
    expect(page.locator("#transcript")).to_contain_text("Second.")
    assert (tmp_path / "log.txt").read_text() == "old\n2\n"


def test_keys_names_the_hosts_and_forgetting_a_key_changes_nothing_else(visit_tabs, serve, canned):
    site, page = visit_tabs(serve([]).agent())
    page.locator("#tab-Keys").click()
    listed = page.locator("#provider option").evaluate_all("options => options.map(({ value }) => value)")
    assert {*HOSTS, "azure", "bedrock", "vertex"} <= set(listed)
    page.locator("#provider").select_option("groq")
    expect(page.locator("#model-name")).to_have_value(HOSTS["groq"].usual_model)
    page.locator("#base-url").fill(canned.url)
    page.locator("#key").fill("pasted-key-0123456789")
    page.keyboard.press("Enter")
    expect(page.locator("#key")).to_have_attribute("placeholder", "A key is set")
    page.locator("#model-name").fill("half-typed")
    page.get_by_text("Forget this key").click()
    expect(page.locator("#key")).to_have_attribute("placeholder", "Paste a key")
    agent = site.api("GET", "sessions/s/agent")
    assert (agent["model"], agent["pasted_keys"]) == (f"groq:{HOSTS['groq'].usual_model}", [])


@pytest.fixture
def two_sessions(visit_tabs, serve):
    """The page shows t, and Back leads to s."""
    site, page = visit_tabs(serve(lambda request: Reply("Done.")).agent(tools=file_tools()))
    site.turn("In s.")
    site.turn("In t.", "t")
    page.locator("#session-list [title=t]").click()
    expect(page.locator("#transcript")).to_contain_text("In t.")
    return site, page


def back_during(page, pattern, act):
    """Go back to s while the first request that matches is on its way."""
    held = []
    page.route(re.compile(pattern), lambda route: held.append(route), times=1)
    act()
    while not held:
        page.wait_for_timeout(20)
    page.go_back()
    expect(page.locator("#transcript")).to_contain_text("In s.")
    with page.expect_response(held[0].request.url):
        held[0].continue_()


def test_a_dialog_closes_when_its_session_is_left(two_sessions):
    site, page = two_sessions
    for button in ("#delete", "#export"):
        page.locator(button).click()
        page.go_back()
        expect(page.locator("#transcript")).to_contain_text("In s.")
        assert not page.get_by_role("dialog").is_visible()
        page.go_forward()
        expect(page.locator("#transcript")).to_contain_text("In t.")
    back_during(page, "/items/", page.get_by_role("button", name="Request and response").click)
    page.wait_for_timeout(300)
    assert not page.get_by_role("dialog").is_visible() and not page.locator("#toast").inner_text()
    assert len(site.api("GET", "sessions")) == 2


def test_delete_is_refused_if_the_session_went_on_behind_its_dialog(two_sessions):
    site, page = two_sessions
    page.locator("#delete").click()
    site.turn("More.", "t")
    expect_turns(page, 2)
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("#toast")).to_contain_text("has just changed")
    page.locator("#delete").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("#welcome")).to_be_visible()
    assert [one["id"] for one in site.api("GET", "sessions")] == ["s"]


def test_slow_actions_stay_with_the_session_in_which_they_began(two_sessions):
    site, page = two_sessions

    def forward():
        page.go_forward()
        expect(page.locator("#transcript")).to_contain_text("In t.")

    page.locator("#max-steps").evaluate("field => (field.value = 7, field.dispatchEvent(new Event('input')))")
    with page.expect_response("**/turn"):
        back_during(page, "/limits", lambda: say(page, "Also in t."))
    expect(page.locator("#prompt")).to_be_empty()
    assert (site.prompts("s"), site.prompts("t")) == (["In s."], ["In t.", "Also in t."])

    forward()
    page.locator("#tab-Files").click()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").click()
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"x"} for name in "ab"]
    with page.expect_response(re.compile("path=b")):
        back_during(page, "path=a", lambda: chooser.value.set_files(files))
    assert [len(site.api("GET", f"sessions/{id}/files")) for id in "st"] == [0, 2]

    forward()
    row = editor(page, "grep")
    row.get_by_label("Description of").evaluate("box => (box.value = 'New.', box.dispatchEvent(new Event('input')))")
    with page.expect_response(re.compile("/fork")) as forked:
        back_during(page, "/tool$", row.get_by_role("button", name=re.compile("again")).click)
    assert site.prompts(forked.value.json()["id"]) == ["In t.", "Also in t."]
    expect(page.locator("#toast")).to_contain_text("runs again")
    assert page.url.endswith("session=s")


def test_nothing_of_a_session_can_be_pressed_while_the_next_one_loads(two_sessions):
    _, page = two_sessions
    page.route("**/sessions/s", lambda route: None)
    page.go_back()
    expect(page.locator("#transcript")).to_be_empty(timeout=5000)
    assert all(page.locator(f"#{name}").is_disabled() for name in ("undo", "redo", "wipe", "delete", "export"))


def test_a_second_tabs_yes_to_an_old_diff_is_refused(visit_tabs, serve, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("first\n")
    model = serve([Reply(calls=[Call("write_file", {"path": "notes.txt", "content": "model\n"})]), Reply("Done.")])
    site, one, other = visit_tabs(model.agent(tools=file_tools(tmp_path)), tabs=2, folder=str(tmp_path))
    say(one, "Rewrite it.")
    for page in (one, other):
        expect(page.locator(".call")).to_contain_text("-first")
    held = []
    other.route("**/decide", lambda route: held.append(route), times=1)
    other.get_by_role("button", name="Approve").click()
    notes.write_text("newer\n")
    one.get_by_role("button", name="Approve").click()
    expect(one.locator(".call")).to_contain_text("-newer")
    site.settled()
    expect(other.locator(".call")).to_contain_text("-newer")
    held[0].continue_()
    expect(other.locator("#toast")).to_contain_text("has changed since")
    assert notes.read_text() == "newer\n"
    other.get_by_role("button", name="Approve").click()
    expect(one.locator("#transcript")).to_contain_text("Done.")
    assert notes.read_text() == "model\n"
