"""The server carries out each action once, and alone holds the settings."""

import json
import ssl

import aiohttp
import pytest
from scripted import Call, Reply
from web_driver import serving

from toolring import Session
from toolring._util.home import default_store
from toolring.providers.hosts import HOSTS
from toolring.toolbox import file_tools


@pytest.fixture
def site(serve):
    with serving(serve(lambda request: Reply("Done.")).agent(tools=file_tools(), max_steps=9)) as site:
        yield site


@pytest.mark.parametrize(
    ("action", "body", "left", "sessions"),
    [
        ("undo", {}, ["One."], 1),
        ("turn", {"prompt": "Three."}, ["One.", "Two.", "Three."], 1),
        ("fork", {"again": True}, ["One.", "Two."], 2),
    ],
)
def test_a_repeated_request_gets_the_first_ones_answer(site, action, body, left, sessions):
    site.turn("One.")
    site.turn("Two.")
    answers = []
    for _ in range(2):
        status, _, data = site.fetch("POST", f"/api/sessions/s/{action}", body, **{"Idempotency-Key": "k"})
        answers.append((status, data))
        site.settled()
    assert answers == [(200, answers[0][1])] * 2
    assert (site.prompts(), len(site.api("GET", "sessions"))) == (left, sessions)


def test_a_page_that_is_out_of_date_cannot_undo(site):
    site.turn("One.")
    seen = {"revision": site.turn("Two.")["revision"]}
    assert [site.fetch("POST", "/api/sessions/s/undo", seen)[0] for _ in range(2)] == [200, 409]
    assert site.prompts() == ["One."]


@pytest.mark.parametrize(
    ("typed", "dollars"),
    [("0,05", 0.05), (" $1.5", 1.5), ("0,005", 0.005), ("", None), ("1,000", 7), ("-1", 7), ("inf", 7), ("5c", 7)],
)
def test_a_budget_is_read_as_typed_or_refused(site, typed, dollars):
    site.api("PUT", "limits", {"max_cost": 7})
    status, _, data = site.fetch("PUT", "/api/limits", {"max_cost": typed})
    agent = site.api("GET", "sessions/s/agent")
    assert (agent["max_cost"], agent["max_steps"]) == (dollars, 9)
    assert (status, b"such as 0.05" in data) == ((400, True) if dollars == 7 else (200, False))


def test_files_that_cannot_be_rewound_are_named(serve, tmp_path):
    model = serve([Reply(calls=[Call("write_file", {"path": "a.md", "content": "x"})]), Reply("One."), Reply("Two.")])
    with serving(model.agent(tools=file_tools(tmp_path)), yes=True) as site:
        site.turn("Go.")
        (tmp_path / "a.md").write_text("mine")
        again = site.api("POST", "sessions/s/fork", {"again": True})
        site.settled(again["id"])
    assert (list(again["kept"]), (tmp_path / "a.md").read_text()) == (["a.md"], "mine")


def test_no_hosts_key_goes_to_another(site, canned, monkeypatch):
    """Every host is given the same address, so only its name keeps the keys apart."""
    names, sent = [*HOSTS, "azure", "openai-chat"], {}
    for name, host in HOSTS.items():
        monkeypatch.setenv(host.key_variable, f"environment-{name}-0123456789")
    monkeypatch.setenv("OPENAI_API_KEY", "environment-openai-0123456789")
    respond = canned.respond

    def record(received):
        sent[current] = sent.get(current, "") + str(received.headers)
        return respond(received)

    monkeypatch.setattr(canned, "respond", record)
    for name in names[::2]:
        site.api("PUT", "model", {"model": f"{name}:m", "base_url": canned.url, "key": f"pasted-{name}-0123456789"})
    for current in names:
        site.api("PUT", "model", {"model": f"{current}:m", "base_url": canned.url})
        site.turn("Go.", current)
    for name in names:
        assert "environment-" not in sent[name]
        assert [one for one in names if f"pasted-{one}-0" in sent[name]] == ([name] if name in names[::2] else [])


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_a_clouds_login_does_not_go_to_a_typed_address(site, canned, cloud):
    status, _, data = site.fetch("PUT", "/api/model", {"model": f"{cloud}:m", "base_url": canned.url})
    assert (status, "Paste a key" in json.loads(data)["error"]) == (400, True)


def test_a_redo_sends_the_page_the_whole_conversation(site):
    site.turn("One.")
    site.turn("Two.")
    site.api("POST", "sessions/s/undo")
    known = site.settled()
    Session.open(default_store(), "s").redo()
    news = site.api("GET", f"sessions/s?after={known['end']}&undone={known['undone']}")
    assert (known["can_redo"], news["can_redo"], news["start"], site.prompts()) == (True, False, 0, ["One.", "Two."])


def test_a_switched_model_keeps_the_proxy_and_verify(serve, canned, scripted_server, monkeypatch):
    """The scripted server plays the proxy. The request is answered only if it goes by way of it."""
    model, contexts, post = serve([Reply("Done.")], "openai-chat"), [], aiohttp.ClientSession.request
    context = ssl.create_default_context()

    def note_context(self, *args, **options):
        contexts.append(options["ssl"])
        return post(self, *args, **options)

    monkeypatch.setattr(aiohttp.ClientSession, "request", note_context)
    with serving(serve([]).agent(proxy=scripted_server.url, verify=context)) as site:
        address = model.url.replace(scripted_server.url, canned.url)
        site.api("PUT", "model", {"model": model.name, "base_url": address, "key": model.key})
        site.turn("Go.")
    assert (len(model.requests), set(contexts)) == (1, {context})


def test_a_fork_after_an_undo_is_cut_at_the_right_step(site):
    site.turn("One.")
    site.turn("Undone.")
    site.api("POST", "sessions/s/undo")
    site.turn("Two.")
    second = [item for item in site.turn("Three.")["items"] if item["kind"] == "reply"][1]
    assert site.prompts(site.api("POST", "sessions/s/fork", {"step": second["index"]})["id"]) == ["One.", "Two."]
    assert site.prompts(site.api("POST", "sessions/s/fork", {"again": True})["id"]) == ["One.", "Two.", "Three."]
