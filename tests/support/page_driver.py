"""Open the harness's page in real Chromium, and work it."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from real_servers import program
from web_driver import serving

from toolring.toolbox import file_tools, reckoning_tools

expect.set_options(timeout=30_000)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


def fetch(lines: int) -> str:
    """Return a long report."""
    return "".join(f"line {n} of the report\n" for n in range(lines))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens the page. A script error, a breach of the policy or a request to another origin fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_page(model, tools=None, query="", **context):
            agent = model.agent(tools=tools or [*file_tools(), *reckoning_tools(), fetch], max_steps=40)
            site = stack.enter_context(serving(agent))
            page = stack.enter_context(browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | context))
            page = page.new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
            own = (site.origin, f"blob:{site.origin}", "chrome:", "chrome-extension:")  # The last two: its PDF viewer.
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.goto(site.url + query)
            expect(page.locator("#model")).to_have_text(model.name)
            return page

        yield open_page
    assert not faults


@pytest.fixture
def visit_tabs(browser):
    """Serves an agent, and gives the site and its tabs on session s. A script error fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_tabs(agent, tabs=1, **base):
            site = stack.enter_context(serving(agent, **base))
            context = stack.enter_context(browser.new_context(viewport={"width": 1400, "height": 900}))
            pages = [context.new_page() for _ in range(tabs)]
            for page in pages:
                page.on("pageerror", faults.append)
                page.goto(f"{site.url}&session=s")
                expect(page.locator("#model")).not_to_be_empty()
            return site, *pages

        yield open_tabs
    assert not faults


@pytest.fixture
def open_tab(browser):
    """Opens a site's session in another tab of one window. A script error fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:

        def open_page(site, session="s"):
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.goto(f"{site.url}&session={session}")
            expect(page.locator("#model")).not_to_be_empty()
            return page

        yield open_page
    assert not faults


def say(page, prompt, until=None):
    """By id, since a search by role takes seconds on a long page."""
    expect(page.locator("#send")).to_be_visible()
    page.locator("#prompt").fill(prompt)
    page.keyboard.press("Enter")
    if until:
        expect(page.locator("#scroller")).to_contain_text(until)
        expect(page.locator("#send")).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")
