"""A long diff in the page, in real Chromium."""

import pytest
from page_driver import browser, say, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Reply

from toolring.toolbox import file_tools

pytestmark = pytest.mark.slow


def test_the_page_counts_what_it_leaves_out_and_shows_it_when_asked(visit, serve, tmp_path):  # noqa: F811
    (tmp_path / "a.csv").write_text("".join(f"{n},row\n" for n in range(1, 4)))
    rows = "1,row\r\n2,\u00a0row\n3,row\n" + "".join(f"{n},row\n" for n in range(4, 1001))
    page = visit(serve([Reply(calls=[Call("write_file", {"path": "a.csv", "content": rows})])]), file_tools(tmp_path))
    say(page, "Go.", "needs your approval")
    expect(page.locator(".diff .added").first).to_have_text("+1,row⟨CR⟩")
    expect(page.locator(".left-out")).to_contain_text("Not shown: 805 more lines")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".diff .added")).to_have_count(999)
    expect(page.locator(".diff .added").last).to_have_text("+1000,row")
    expect(page.locator(".left-out")).to_have_count(0)
