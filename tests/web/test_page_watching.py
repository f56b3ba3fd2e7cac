"""The page for someone who asks why a program is dear: under `toolring watch`, and on a folder of logs."""

import re

import pytest
from page_driver import browser, open_tab, press, say  # noqa: F401
from playwright.sync_api import expect
from scripted import Reply
from watched_program import MODEL, watching, write_log
from web_driver import listening, serving

from toolring.cli.web import harness_for_logs

pytestmark = pytest.mark.slow


def dearest(site):
    return site.api("GET", "find?order=cost")["sessions"][0]["id"]


def test_a_watched_session_shows_its_misses_its_model_and_what_passed(open_tab, serve):  # noqa: F811
    own = serve([], "openai-chat").agent()
    with watching(own) as (site, program):
        program.converse("Why is it slow?")
        page = open_tab(site, dearest(site))
        expect(page.locator(".step .miss")).to_have_count(2)
        miss = page.locator(".step").nth(1).locator(".miss")
        for told in ("caching was not asked for", "$0.0450 extra", "09:41", "Move the clock out of the system prompt"):
            expect(miss).to_contain_text(told)
        expect(page.locator(".bars .missed")).to_have_count(2)
        expect(page.locator(".bill .could-save")).to_contain_text("Caching could save about $")
        expect(page.locator(".bill .causes li").first).to_contain_text("2 cache misses")
        expect(page.locator("#ran-on")).to_have_text(f"anthropic:{MODEL}")
        expect(page.locator("#model")).to_be_hidden()

        press(page, "Request and response")
        expect(page.locator("#dialog")).to_contain_text("It is 09:40.")
        expect(page.locator("#dialog")).not_to_contain_text("cache_control")
    with serving(own) as site:
        page = open_tab(site, dearest(site))
        press(page, "Request and response")
        expect(page.locator("#dialog")).to_contain_text("has no copy of it")
        expect(page.locator("#dialog")).not_to_contain_text("It is 09:40.")


def test_a_watched_session_offers_nothing_that_writes_until_it_is_forked(open_tab, serve):  # noqa: F811
    model = serve([Reply("Mine now.")], "openai-chat")
    with watching(model.agent()) as (site, program):
        program.converse("Why is it slow?", steps=1)
        page = open_tab(site, dearest(site))
        expect(page.locator(".call")).to_contain_text("The program has sent no result so far.")
        expect(page.locator("#ring .label")).to_have_text("A watched conversation")
        expect(page.get_by_role("button", name=re.compile("^(Go on|Send|Undo|Wipe|Delete)$"))).to_have_count(0)

        page.locator("#read-only button").click()
        expect(page.locator("#ran-on")).to_have_text(f"Ran on anthropic:{MODEL}.")
        say(page, "And now?", until="Mine now.")
        expect(page.locator("#ran-on")).to_be_hidden()


def test_the_list_has_costs_and_an_order_and_the_overview_follows_the_program(open_tab, serve):  # noqa: F811
    with watching(serve([]).agent()) as (site, program):
        program.converse("Dear", 3, 30_000)
        program.converse("Cheap", 1)
        page = open_tab(site, dearest(site))
        amounts = page.locator("#session-list .amount")
        expect(amounts).to_have_text(["$0.0500", "$0.4650"])
        page.locator("#session-order").select_option("cost")
        expect(amounts).to_have_text(["$0.4650", "$0.0500"])
        expect(page.locator("#grand-total")).to_have_text("$0.5150")

        press(page, "Overview")
        expect(page.get_by_label("By day")).to_contain_text("4 requests$0.5150")
        expect(page.get_by_label("By tool")).to_contain_text("search_logs2 calls")
        expect(page.get_by_label("By cause").locator(".causes li").first).to_contain_text("cache misses")

        program.converse("No price", 1, models=["nameless"])
        page.evaluate("dispatchEvent(new Event('focus'))")  # Sooner than the list would look by itself.
        expect(amounts.last).to_have_text("unknown")
        expect(page.locator("#overview .total")).to_contain_text("At least $0.5150")
        expect(page.locator("#overview .warning")).to_contain_text("anthropic:nameless")

        press(page, "See the worst case")
        expect(page.locator(".prompt")).to_be_visible()
        page.go_back()
        page.reload()
        expect(page.locator("#overview .total")).to_be_visible()


def test_a_folder_of_logs_opens_on_its_overview_and_fits_a_phone(open_tab, tmp_path):  # noqa: F811
    write_log(tmp_path / "a.jsonl", "Cheap", 10_000)
    write_log(tmp_path / "b.jsonl", "Dear <b>one</b>", 30_000, day="2026-02-01")
    with listening(harness_for_logs(str(tmp_path))) as site:
        page = open_tab(site, "")
        page.set_viewport_size({"width": 390, "height": 800})
        expect(page.get_by_label("By day").locator("li")).to_contain_text(["2026-03-0", "2026-02-0"])
        assert page.locator("#overview").evaluate("node => node.scrollWidth") <= 390
        page.get_by_label("Dearest sessions").get_by_role("button", name="Dear <b>one</b>").click()
        expect(page.locator(".call")).to_contain_text("app.py")
        expect(page.locator("#read-only")).to_contain_text("b.jsonl")
        expect(page.get_by_role("button", name=re.compile("Fork|Send|Undo|Delete"))).to_have_count(0)
