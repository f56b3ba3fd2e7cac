"""Logging in to an MCP server from the page, in Chromium."""

import pytest
from mcp_oauth_server import system_browser as system_browser
from mcp_oauth_server import tracker as tracker
from page_driver import browser as browser
from page_driver import press, say, tab
from page_driver import visit as visit
from playwright.sync_api import expect
from scripted import Call, Reply

from toolring import MCPServer

pytestmark = pytest.mark.slow


def answer_login(page, button):
    with page.context.expect_page() as opened:
        press(page, "Log in to tracker")
    opened.value.get_by_label("Name").fill("ann")
    press(opened.value, button)
    expect(opened.value.locator("body")).to_contain_text("You can close this tab")
    opened.value.close()


def test_a_login_from_the_page(visit, serve, tracker, system_browser):
    model = serve([Reply(calls=[Call("my_issues", {})]), Reply("You have one.")])
    system_browser.user = None
    with MCPServer(tracker.url, name="tracker", auth="oauth") as server:
        page = visit(model, [server])
        say(page, "My issues?", until="needs a login")
        answer_login(page, "Deny")
        expect(page.locator("#toast")).to_contain_text("the login was declined")
        answer_login(page, "Allow")
        expect(page.locator("#logins")).to_be_empty()
        expect(tab(page, "Tools")).to_contain_text("close_issue")
        tracker.authority.revoke("ann")
        press(page, "Try again")
        expect(page.locator("#transcript")).to_contain_text("Not run yet: its server needs a login.")
        answer_login(page, "Allow")
        expect(page.locator("#logins")).to_be_empty()
        press(page, "Try again")
        expect(page.locator("#scroller")).to_contain_text("You have one.")
    assert "Issue 7 is open for ann." in str(model.requests[1].body) and tracker.authority.logins == 2
