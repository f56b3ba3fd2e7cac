"""Tools, changed files, two runs, lessons and PDFs in the page, in real Chromium."""

import base64
import sys

import pytest
from cli_driver import flags_for, process
from page_driver import browser, fetch, press, say, tab, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Reply
from web_driver import serving

from toolring import Session
from toolring._util.home import default_store
from toolring._util.loops import wait_for
from toolring.entries import Cleared
from toolring.session import journal_of
from toolring.toolbox import file_tools

pytestmark = pytest.mark.slow

PDF = (
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
)


def calling(name, **arguments):
    return Reply(calls=[Call(name, arguments)])


def writing(content, path="a.csv"):
    return calling("write_file", path=path, content=content)


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_tools_on_demand_are_listed_and_a_failed_server_says_why(browser, serve, tmp_path, monkeypatch):  # noqa: F811
    own = (f'def own_{n}():\n    "Fetch ledger {n}."\n    return "ran {n}"\n' for n in range(500))
    (tmp_path / "mine.py").write_text("".join(own))
    (tmp_path / "broken.py").write_text('raise SystemExit("no database is set")')
    model = serve([calling("list_available_tools", query="zebra 498"), Reply("Done.")])
    flags = ["--tools", tmp_path / "mine.py", "--mcp", f"{sys.executable} {tmp_path / 'broken.py'}"]
    with process("web", "--no-open", *flags_for(model, monkeypatch), *flags) as web, browser.new_page() as page:
        page.goto(web.stdout.readline().strip())
        press(page, "See why")
        expect(page.locator(".failed-servers")).to_contain_text("no database is set")
        expect(page.locator("[data-tool^=own_]")).to_have_count(500)
        page.locator(".tool-filter").fill("LEDGER 498")
        page.locator("[data-tool=own_498] [role=switch]").uncheck()
        page.locator(".tool-filter").fill("own_499")
        expect(row := page.locator(".tools > li:visible")).to_have_count(1)
        row.get_by_text("on demand").click()
        row.get_by_label("Description of").fill("Count zebra.")
        row.get_by_role("button", name="Call", exact=True).click()
        expect(row.get_by_role("status")).to_contain_text("ran 499")
        expect(row.get_by_text("edited")).to_be_visible()
        say(page, "Go.", "Done.")
        expect(page.locator(".call .outcome")).to_contain_text("own_499 (not loaded): Count zebra.")
        expect(page.locator(".call .outcome")).not_to_contain_text("own_498")


def test_an_uploaded_table_shows_the_rows_that_changed(visit, serve):  # noqa: F811
    first, second = 'id,city\n1,Oslo\n2,"Rome, IT"\n3,Bern\n', 'id,city\n2,"Rome, IT"\n3,Bern\n4,Riga\n'
    page = visit(serve([writing(first), Reply("One."), writing(second), Reply("Two.")]))
    panel = tab(page, "Files")
    panel.locator("input").set_input_files(file("a.csv", b"id,city\r\n1,Oslo\r\n2,Roma\r\n3,Bern\r\n"))
    expect(panel.locator(".tree")).to_contain_text("a.csv")
    say(page, "Go.", "One.")
    say(page, "More.", "Two.")
    panel.locator(".tree button").click()
    press(page, "What changed since the upload")
    expect(page.locator(".changed-rows tbody th")).to_have_text(["2 removed", "2 changed", "4 added"])
    expect(page.locator(".changed-rows del")).to_have_text("Roma")
    expect(page.locator(".changed-rows ins")).to_have_text("Rome, IT")


def test_a_real_files_diff_is_rebuilt_through_later_changes_and_a_move(visit, serve, tmp_path):  # noqa: F811
    (folder := tmp_path / "real").mkdir()
    (folder / "a.txt").write_text("one\ntwo\nthree\n")
    script = [writing("one\nTWO\nthree\n", "a.txt"), writing("one\n2\nthree\n", "a.txt"), Reply("One.")]
    script += [writing("other\n", "a.txt"), calling("move_file", source="a.txt", destination="b.txt"), Reply("Two.")]
    page = visit(serve(script), file_tools(folder))
    for prompt, answer in (("Go.", "One."), ("More.", "Two.")):
        say(page, prompt)
        for _ in range(2):
            call = page.locator(".call[data-stage=asking]").get_attribute("data-call")
            press(page, "Approve")
            expect(page.locator(f".call[data-call='{call}']")).to_have_attribute("data-stage", "done")
        expect(page.locator("#transcript")).to_contain_text(answer)
    changes = tab(page, "Files").locator(".changes")
    expect(changes.locator("li")).to_have_text(["a.txt", "a.txt", "a.txt was moved to b.txt"])
    changes.locator("button").first.click()
    expect(page.locator("dialog :is(.removed, .added)")).to_have_text(["-two", "+2"])
    page.keyboard.press("Escape")
    (folder / "b.txt").write_text("edited in an editor\n")
    changes.locator("button").first.click()
    expect(page.locator("dialog")).to_contain_text("changed from outside this session")


def test_two_runs_are_shown_side_by_side(visit, serve):  # noqa: F811
    page = visit(serve([Reply("Before."), calling("fetch", lines=2), Reply("After.")]))
    say(page, "Go.", "Before.")
    row = tab(page, "Tools").locator("[data-tool=fetch]")
    row.locator("summary").click()
    row.get_by_label("Description of").fill("Always use this.")
    press(page, "Run the prompt again")

    def sides(title):
        return page.locator(f"#comparison tbody tr:has(th :text-is('{title}'), th:text-is('{title}')) td")

    expect(sides("Answer")).to_have_text(["Before.", "After."])
    page.reload()
    expect(sides("fetch").locator(".description")).to_have_text(["Return a long report.", "Always use this."])
    expect(sides("Calls")).to_have_text(["None", "fetch(lines: 2)"])
    expect(sides("Steps")).to_have_text(["1", "2"])
    expect(page.locator(".total strong")).to_have_text(sides("Cost").last.inner_text())
    press(page, "The run before")
    expect(page.locator("#comparison")).to_be_empty()


def test_each_experiment_ends_with_what_went_wrong_and_a_rule(visit, serve):  # noqa: F811
    page = visit(serve([calling("calculator", expression="1"), Reply("No."), Reply("Booked!"), calling("fetch")]))
    press(page, "Misspell a result's id")
    expect(page.locator("dialog .lesson")).to_contain_text("Rule 1")
    page.keyboard.press("Escape")
    press(page, "Turn a tool off and ask for it")
    expect(lesson := page.locator("#next .lesson")).to_contain_text("called a tool that it was not offered")
    press(page, "Ask for what no tool covers")
    expect(lesson).to_contain_text("made no call, so nothing was done")
    with page.expect_response("**/agent"):
        page.locator("#max-steps").fill("1")
        page.locator("#max-steps").blur()
    press(page, "Ask for what no tool covers")
    expect(lesson).to_contain_text("Rule 4")


def test_a_card_shows_that_its_result_was_cleared(visit, serve):  # noqa: F811
    model = serve([Reply(calls=[Call("fetch", {"lines": 3}, id="old"), Call("fetch", {"lines": 1})]), Reply("Done.")])
    model.agent(tools=[fetch]).run("Go.", session=(session := Session.open(default_store(), "s")))

    async def clear():
        async with (journal := journal_of(session)).writing():
            await journal.append(Cleared({"old": "[A stub.]"}))

    wait_for(clear())
    page = visit(model, query="&session=s")
    expect(page.locator(".call:has(.badge:text-is('cleared'))")).to_have_attribute("data-call", "old")
    press(page, "Show whole")
    expect(page.locator("dialog pre")).to_contain_text(["[A stub.]", "line 2 of the report"])


def test_a_pdf_is_attached_or_uploaded_and_shown(visit, serve):  # noqa: F811
    model = serve([calling("read_file", path="b.pdf"), Reply("Read.")])
    page = visit(model)
    tab(page, "Files").locator("input").set_input_files(file("b.pdf", PDF))
    page.locator(".tree button").click()
    expect(page.locator("iframe.pdf")).to_have_attribute("title", "b.pdf")
    press(page, "Close")
    page.locator("#composer [type=file]").set_input_files([file("a.pdf", PDF), file("c.pdf", b"<html>")])
    expect(page.get_by_text("c.pdf is not a PDF")).to_be_visible()
    say(page, "Go.", "Read.")
    assert model.requests[0].body["messages"][0]["content"][0]["source"]["data"] == base64.b64encode(PDF).decode()
    expect(page.locator(".attached li")).to_have_count(0)
    expect(page.locator(".document button")).to_have_text(["a.pdf", "b.pdf"])
    page.locator(".call .document button").click()
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == PDF


def test_bad_documents_and_positions_are_refused(serve):
    with serving(serve([]).agent()) as site:
        turn = {"prompt": "Go.", "documents": [{"name": "a.pdf", "data": "AAAA"}]}
        status, _, body = site.fetch("POST", "/api/sessions/s/turn", turn)
        assert (status, b"a.pdf is not a PDF" in body) == (400, True)
        assert site.fetch("GET", "/api/sessions/s/changes/0/0")[0] == 400
        assert site.fetch("GET", "/api/sessions/s/items/0/documents/0")[0] == 404
        assert site.api("GET", "sessions/s/comparison") is None
