"""What the page does about a restart of its server, and with the flags that it was started with, in real Chromium."""

from urllib.parse import urlsplit

import pytest
from cli_driver import flags_for, stored
from page_driver import browser, open_tab, press, say, tab, visit_tabs  # noqa: F401
from playwright.sync_api import expect
from scripted import Call, Reply
from web_driver import serving, serving_flags

from toolring import Agent, Model
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

# ruff: noqa: F811
pytestmark = pytest.mark.slow


def test_a_session_keeps_its_folder_and_names_it(open_tab, serve, monkeypatch, tmp_path):
    for folder in (old := tmp_path / "old", new := tmp_path / "new"):
        folder.mkdir()
    model = serve([Reply(calls=[Call("write_file", {"path": "a.md", "content": "x"})]), Reply("Done.")])
    flags = flags_for(model, monkeypatch)
    with serving_flags(*flags) as site:
        site.api("PUT", "sessions/virtual/file?path=a.md", b"x")
    with serving_flags(*flags, "--dir", old) as site:
        site.turn("Write.")
        site.api("POST", "sessions/by-hand/call", {"name": "write_file", "arguments": '{"path": "b", "content": ""}'})
    with serving_flags(*flags, "--dir", new) as site:
        page = open_tab(site)
        expect(page.locator("#folder")).to_have_text(str(old))
        expect(page.locator(".call")).to_contain_text(f"It acts on the real folder {old}")
        press(page, "Approve")
        expect(page.locator("#transcript")).to_contain_text("Done.")
        press(page, "New session")
        expect(page.locator("#folder")).to_have_text(str(new))
        assert [site.api("GET", f"sessions/{id}/agent")["folder"] for id in ("virtual", "by-hand")] == [None, str(old)]
        assert ((old / "a.md").read_text(), list(new.iterdir())) == ("x", [])
    old.rename(tmp_path / "moved")
    with serving_flags(*flags, "--dir", new) as site:
        status, _, refusal = site.fetch("POST", "/api/sessions/s/turn", {"prompt": "More."})
        assert (status, b"toolring chat --session s --dir" in refusal) == (400, True)


def test_the_folder_of_a_programs_own_agent_is_named(visit_tabs, tmp_path):
    script = [call("write_file", path="a.md", content="x")]
    _, page = visit_tabs(Agent(ScriptedModel(script), tools=file_tools(tmp_path)))
    say(page, "Write.")
    expect(page.locator(".call")).to_contain_text(f"It acts on the real folder {tmp_path}")
    expect(page.locator("#folder")).to_have_text(str(tmp_path))


def test_a_childs_call_names_the_childs_folder(visit_tabs, tmp_path):
    (inner := tmp_path / "inner").mkdir()
    child = Agent(ScriptedModel([call("write_file", path="a.md", content="x")]), tools=file_tools(inner))
    tools = [child.as_tool("clerk"), *file_tools(tmp_path)]
    _, page = visit_tabs(Agent(ScriptedModel([call("clerk", task="Write.")]), tools=tools))
    say(page, "Write.")
    expect(page.locator(".call .folder")).to_have_text(f"It acts on the real folder {inner}")


def test_a_fallback_with_no_key_is_left_out_until_it_has_one(open_tab, serve):
    model, fallback = serve(lambda request: Reply("Done.")), "openai:gpt-6.2-sol"
    with serving(Agent([Model(model.name, base_url=model.url), fallback])) as site:
        page = open_tab(site)
        panel = tab(page, "Keys")
        panel.get_by_label("Key", exact=True).fill(model.key)
        press(page, "Use this model")
        expect(panel.locator(".warning")).to_contain_text(f"The fallback {fallback} is left out")
        say(page, "Go.", "Done.")
        site.api("PUT", "model", {"model": fallback, "key": "sk-0123456789abcdef"})
        site.api("PUT", "model", {"model": model.name, "base_url": model.url})
        expect(panel.locator(".warning")).to_have_count(0)
        site.api("DELETE", "key", {"provider": "openai"})
        expect(panel.locator(".warning")).to_have_count(1)


def test_a_tab_from_before_a_restart_does_nothing_until_it_has_caught_up(open_tab):
    agent = Agent(ScriptedModel(["One.", "Two."]))
    with serving(agent) as site:
        page = open_tab(site)
        say(page, "First.", "One.")
        page.locator("#prompt").fill("A draft.")
    with serving(agent.replace(max_steps=7), urlsplit(site.url).port) as site:
        expect(page.locator("#banner")).to_contain_text("holds the token")
        page.locator("#undo").click()
        expect(page.locator("#toast")).to_contain_text("nothing was done")
        site.turn("Second.")
        open_tab(site)
        expect(page.locator("#transcript")).to_contain_text("Two.")
        expect(page.locator("#banner")).to_be_hidden()
        expect(page.locator("#max-steps")).to_have_value("7")
        expect(page.locator("#prompt")).to_have_value("A draft.")
        page.locator("#undo").click()
        expect(page.locator(".step")).to_have_count(1)


def test_a_pasted_key_keeps_the_settings_of_the_flags_and_of_the_session(open_tab, serve, monkeypatch):
    model = serve(lambda request: Reply("Done."))
    flags = [*flags_for(model, monkeypatch), "--set", "max_tokens=777"]
    with serving_flags(*flags, "--set", 'metadata={"user_id": "ann"}') as site:
        site.turn("Before.")
    monkeypatch.delenv(model.form.KEY_VARIABLE)
    with serving_flags(*flags) as site:
        page = open_tab(site)
        tab(page, "Keys").get_by_label("Key", exact=True).fill(model.key)
        press(page, "Use this model")
        expect(page.get_by_placeholder("A key is set")).to_be_visible()
        say(page, "After.")
        expect(page.locator(".step")).to_have_count(2)
        site.turn("New.", "t")
    sent = [(request.body["max_tokens"], request.body.get("metadata")) for request in model.requests]
    assert sent == [(777, {"user_id": "ann"}), (777, {"user_id": "ann"}), (777, None)]
    assert len(stored("s").remembered["provider_settings"]) == 2


def test_a_chosen_model_is_given_a_price_and_none_of_the_first_ones_headers(visit_tabs, serve):
    other = serve([Reply("Done.", tokens=(1000, 100))], "openai-chat", model="mine")
    _, page = visit_tabs(serve([]).agent(headers={"x-team": "billing"}))
    panel = tab(page, "Keys")
    panel.get_by_label("Provider").select_option("openai-chat")
    for label, text in (("Model", "mine"), ("Base URL", other.url), ("Key", other.key), ("Input", "2,5")):
        panel.get_by_label(label, exact=True).fill(text)
    press(page, "Use this model")
    expect(page.locator("#toast")).to_have_text("A price needs both the input and the output.")
    panel.get_by_label("Output").fill("$10")
    press(page, "Use this model")
    expect(page.locator("#model")).to_have_text("openai-chat:mine")
    page.locator("#budget").fill("5")
    say(page, "Go.", "Done.")
    assert stored("s").bill().total == pytest.approx(0.0035)
    assert "x-team" not in other.requests[0].headers
    expect(panel.get_by_label("Input")).to_have_value("2.5")
    panel.get_by_label("Model").fill("another")
    expect(panel.get_by_label("Input")).to_be_empty()
