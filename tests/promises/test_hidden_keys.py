"""A key that was replaced, or that stands in a base URL, reaches neither the page, the terminal nor the journal."""

import json

import pytest
from cli_driver import everything_stored, toolring
from scripted import Call, Failure, Reply
from web_driver import serving

from toolring import Agent

KEY = "sk-9fQ2xLm7Rt4vBn8Zc1Kd"
PLACES = {
    "user": lambda url: url.replace("//", f"//{KEY}@"),
    "password": lambda url: url.replace("//", f"//me:{KEY}@"),
    "query": lambda url: f"{url}?code={KEY}",
    "path": lambda url: f"{url}/{KEY}",
}


def everything_shown(site):
    news = site.settled()
    steps = [f"items/{item['index']}" for item in news["items"] if item["kind"] == "reply"]
    paths = ["agent", "failure", "bill", "export?format=journal", *steps]
    return json.dumps(news) + "".join(site.fetch("GET", f"/api/sessions/s/{path}")[2].decode() for path in paths)


@pytest.fixture
def refusing(serve):
    """Like many servers, it repeats the address that it does not know."""
    return serve(lambda request: Failure(404, "not_found_error", f"Nothing for {KEY}"), needs_key=False)


@pytest.mark.parametrize("pasted", [False, True])
@pytest.mark.parametrize("then", ["sk-another-0123456789", ""])
def test_a_key_stays_hidden_once_it_is_replaced_or_forgotten(serve, pasted, then):
    script = [Reply(f"You sent {KEY}", [Call("nothing", {})]), Failure(401, "authentication_error", f"bad {KEY}")]
    model = serve(script)
    choice = {"model": model.name, "base_url": model.url}
    with serving(model.agent() if pasted else model.agent(api_key=KEY)) as site:
        if pasted:
            site.api("PUT", "model", choice | {"key": KEY})
        site.turn("Go.")
        site.api("PUT", "model", choice | {"key": then})
        shown = everything_shown(site)
    assert KEY not in shown and "bad [key hidden]" in shown and "You sent [key hidden]" in shown


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.slow
def test_the_page_hides_a_key_in_a_base_url(refusing, place, typed):
    url = PLACES[place](refusing.url)
    with serving(Agent(refusing.name, base_url=refusing.url if typed else url)) as site:
        if typed:
            site.api("PUT", "model", {"model": refusing.name, "base_url": url, "key": "sk-pasted-0123456789"})
        assert site.turn("Go.")["live"]["error"]
        assert KEY not in everything_shown(site)
        shown = site.api("GET", "sessions/s/agent")["base_url"]
        assert shown == url.replace(f"me:{KEY}", KEY).replace(KEY, "***")
        site.api("PUT", "model", {"model": "anthropic:other", "base_url": shown})
        site.turn(None)
        assert KEY not in everything_shown(site)
        status, _, reason = site.fetch("PUT", "/api/model", {"model": "anthropic:m", "base_url": f"{shown}/2"})
    assert (status, b"Enter the whole address" in reason) == (400, True)
    first, second = ((one.path, one.headers.get("authorization")) for one in refusing.requests)
    assert first == second
    assert KEY.encode() not in everything_stored()
    refusing.faults.clear()  # It has no route with a key in it.


@pytest.mark.parametrize("place", PLACES)
def test_the_command_line_hides_a_key_in_a_base_url(refusing, place):
    ended = toolring("run", "Go.", "-m", refusing.name, "--base-url", PLACES[place](refusing.url), "--session", "s")
    assert ended.status and "[key hidden]" in ended.err
    assert KEY not in ended.out + ended.err and KEY.encode() not in everything_stored()
    again = toolring("run", "--session", "s")
    assert ("Give --base-url again" in again.err, len(refusing.requests)) == (
        (True, 1) if place == "path" else (False, 2)
    )
    refusing.faults.clear()  # It has no route with a key in it.


@pytest.mark.parametrize(
    "path", ["/compatible-mode/v1", "/v1beta/openai", "/openai/deployments/my-gpt-4o-production?api-version=2024-10-21"]
)
def test_an_ordinary_address_is_shown_as_it_is(refusing, path):
    with serving(Agent(refusing.name, base_url=refusing.url + path)) as site:
        assert site.api("GET", "sessions/s/agent")["base_url"] == refusing.url + path
