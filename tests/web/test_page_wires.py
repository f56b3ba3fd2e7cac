"""Each hosted wire, driven through the page on the scripted server."""

import pytest
from page_driver import browser, say, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Reply

from toolring.toolbox import file_tools

pytestmark = pytest.mark.slow

# For each wire: a part of its address, and how its request marks a result.
SIGNS = {
    "anthropic": ("/messages", "tool_result"),
    "openai": ("/responses", "function_call_output"),
    "openai-chat": ("/chat/completions", "tool_call_id"),
    "gemini": ("/interactions", "function_result"),
}


@pytest.mark.parametrize("name", SIGNS)
def test_a_call_an_approval_and_the_wire_view(visit, serve, tmp_path, name):  # noqa: F811
    (tmp_path / "a.txt").write_text("old\n")
    read, write = Call("read_file", {"path": "a.txt"}), Call("write_file", {"path": "a.txt", "content": "new\n"})
    model = serve([Reply(calls=[read]), Reply(calls=[write]), Reply("It is **new**.")], name)
    page = visit(model, file_tools(tmp_path))
    say(page, "Renew it.", "needs your approval")
    expect(page.locator(".call").first).to_contain_text("old")
    expect(page.locator(".diff .added")).to_have_text("+new")
    assert (tmp_path / "a.txt").read_text() == "old\n"
    page.locator(".decision").get_by_role("button", name="Approve").click()
    expect(page.locator("#transcript .markdown strong")).to_have_text("new")
    assert (tmp_path / "a.txt").read_text() == "new\n"
    assert "old" in model.requests[1].results[0].text
    expect(page.locator(".bars li")).to_have_count(3)

    page.locator(".step").last.get_by_role("button", name="Request and response").click()
    address, result = SIGNS[name]
    request, response = page.locator(".exchange section").first, page.locator(".exchange section").last
    expect(request.locator("summary").first).to_contain_text(address)
    for shown in ("[hidden]", "The tool list", "Renew it.", result):
        expect(request).to_contain_text(shown)
    expect(response).to_contain_text("Response: 200")
    expect(response).to_contain_text("It is **new**.")
