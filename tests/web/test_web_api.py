import json
import signal
import subprocess
import sys

import pytest
from cli_driver import everything_stored, flags_for, posix, process, stored, toolring
from scripted import Call, Failure, Reply
from web_driver import Site, serving

from toolring import Image, Session, tool
from toolring._util.home import default_store
from toolring.toolbox import file_tools
from toolring.web.watched import Watched

WRITE = Reply(calls=[Call("write_file", {"path": "a.md", "content": "one\n"}, id="w1")], thinking="Hm.")
KEY = "pasted-key-0123456789"


@pytest.fixture
def site(serve):
    with serving(serve([]).agent(tools=file_tools())) as site:
        yield site


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:1"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Origin": "http://example.com"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_who_may_ask(site, headers, status):
    got, sent, _ = site.fetch("GET", "/api/sessions", **headers)
    assert got == status
    assert "default-src 'none'" in sent["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in sent


def test_only_the_pages_own_files_are_served(site):
    assert b"<title>toolring" in site.fetch("GET", "/")[2]
    assert site.fetch("GET", "/api.js", Authorization="")[0] == 200
    assert [site.fetch("GET", path)[0] for path in ("/..%2Fapi.py", "/../server.py", "/api.py")] == [404] * 3


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "sessions/s/turn", b"{", 400),
        ("POST", "sessions/s/turn", b"[" * 100_000, 400),
        ("POST", "sessions/s/turn", {"prompt": " "}, 400),
        ("POST", "sessions/s/decide", {"call_id": "none", "approve": True}, 400),
        ("POST", "sessions/s/fork", {"step": 7}, 400),
        ("PUT", "limits", {"max_steps": 0, "max_cost": None}, 400),
        ("PUT", "model", {"model": "nobody:x", "key": KEY}, 400),
        ("PUT", "model", {"key": KEY}, 400),
        ("PUT", "sessions/s/file?path=../a", b"x", 400),
        ("GET", "sessions/s/items/-1", None, 400),
        ("GET", "sessions/s/items/0", None, 404),
        ("GET", "sessions/s/export?format=doc", None, 400),
        ("GET", "sessions/%00", None, 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_get_a_reason(site, method, path, body, status):
    got, _, data = site.fetch(method, f"/api/{path}", body)
    assert (got, bool(json.loads(data)["error"])) == (status, True)
    assert KEY.encode() not in data


def test_a_request_that_is_too_large_is_refused_unread(site):
    assert site.fetch("PUT", "/api/sessions/s/file?path=a", b"", **{"Content-Length": str(2**30)})[0] == 413


def test_a_key_goes_only_to_the_address_that_it_was_entered_for(site, serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-environment")
    first = serve([Reply("One."), Failure(401, "authentication_error", f"bad key {KEY}")])
    second = serve([Reply("Two.")], needs_key=False)
    site.api("PUT", "model", {"model": first.name, "base_url": first.url, "key": KEY})
    reply = next(item for item in site.turn("Go.")["items"] if item["kind"] == "reply")
    site.api("PUT", "model", {"model": second.name, "base_url": second.url})
    site.turn("Go.")
    site.api("PUT", "model", {"model": first.name, "base_url": first.url})
    failed = site.turn("Go.")
    assert [request.headers["x-api-key"] for request in first.requests] == [KEY, KEY]
    assert not {"x-api-key", "authorization"} & second.requests[0].headers.keys()
    assert "401" in failed["live"]["error"]
    shown = [
        failed,
        *(site.api("GET", f"sessions/s/{path}") for path in ("agent", f"items/{reply['index']}", "failure")),
    ]
    assert [(one["status"], "bad key" in one["response"]) for one in shown[-1]["exchanges"]] == [(401, True)]
    assert KEY not in json.dumps(shown)
    assert KEY.encode() not in everything_stored()


def test_another_model_at_the_first_address_keeps_its_key(serve):
    model = serve([Reply("Done.")])
    with serving(model.agent()) as site:
        site.api(
            "PUT", "model", {"model": "anthropic:other", "base_url": site.api("GET", "sessions/s/agent")["base_url"]}
        )
        site.turn("Go.")
    assert (model.requests[0].body["model"], model.requests[0].headers["x-api-key"]) == ("other", model.key)


@pytest.mark.parametrize("in_the_harness", [True, False])
def test_a_step_opens_the_request_that_was_sent(serve, wire, in_the_harness):
    model = serve([WRITE, Reply("Done.")], wire)
    agent = model.agent(tools=file_tools(), system="Be brief.", max_tokens=99)
    with serving(agent) as site:
        if in_the_harness:
            site.turn("Go.")
        else:
            agent.run("Go.", session=Session.open(default_store(), "s"))
        last = [item for item in site.settled()["items"] if item["kind"] == "reply"][-1]
        step = site.api("GET", f"sessions/s/items/{last['index']}")
    (exchange,) = step["exchanges"]
    assert step["rebuilt"] is not in_the_harness
    assert json.loads(exchange["request"]) == model.requests[1].body
    assert "Done." in step["reply"]
    assert ("Done." in exchange["response"]) is in_the_harness
    assert model.key not in json.dumps(step)


def test_a_reply_is_shown_once_whenever_the_page_asks(serve, monkeypatch):
    show, moments = Watched.show, []

    def ask_and_show(watched, event):
        news = watched.news(0, None)
        moments.append(json.dumps([news["items"], news["live"]]))
        show(watched, event)

    monkeypatch.setattr(Watched, "show", ask_and_show)
    with serving(serve([WRITE, Reply("Done."), Reply("Again.")]).agent(tools=file_tools())) as site:
        site.turn("Go.")
        site.turn("More.")
    for text in ("Hm.", "Done.", "Again."):
        assert max(moment.count(text) for moment in moments) == 1


def test_what_is_done_by_hand_is_undone_alone(serve):
    with serving(serve([WRITE, Reply("Done.")]).agent(tools=file_tools())) as site:
        site.turn("Go.")
        site.api("PUT", "sessions/s/file?path=b.bin", b"\0\xff")
        arguments = '{"path": "a.md", "content": "two"}'
        assert not site.api("POST", "sessions/s/call", {"name": "append_file", "arguments": arguments})["error"]
        assert stored("s").files == {"a.md": b"one\ntwo", "b.bin": b"\0\xff"}
        assert site.api("POST", "sessions/s/undo")["prompt"] == "called append_file by hand"
        assert site.api("POST", "sessions/s/undo")["prompt"] == "uploaded b.bin"
        assert (stored("s").files, len(stored("s").messages)) == ({"a.md": b"one\n"}, 4)


def test_an_agent_called_by_hand_is_on_the_bill(serve):
    child = serve([Reply("Hello.")])
    with serving(serve([]).agent(tools=[child.agent()])) as site:
        result = site.api("POST", "sessions/s/call", {"name": "ask_agent", "arguments": '{"task": "Greet."}'})
        assert (result["text"], site.api("GET", "sessions/s/bill")["total"]) == (
            "Hello.",
            pytest.approx(child.bill.dollars),
        )


def test_a_prompt_runs_again_with_its_images(serve):
    model = serve([Reply("One."), Reply("Two.")])
    model.agent().run(["What is it?", Image(b"GIF89a")], session=Session.open(default_store(), "s"))
    with serving(model.agent()) as site:
        site.settled(site.api("POST", "sessions/s/fork", {"again": True})["id"])
    assert model.requests[1].body == model.requests[0].body


@pytest.mark.parametrize("id", ["c", "c1", "call_1", "call_12", "toolu_01XFDUDYJgAACzvnptvVoYEL"])
def test_any_id_is_misspelt_so_that_check_knows_it(serve, id):
    with serving(serve([Reply(calls=[Call("list_dir", id=id)]), Reply("Done.")]).agent(tools=file_tools())) as site:
        site.turn("Go.")
        broken = site.api("GET", "sessions/s/misspelt")
    assert (broken["right"], [finding["rule"] for finding in broken["findings"]]) == (id, ["misspelt-id"])


@posix
@pytest.mark.slow
def test_the_command_takes_the_flags_and_goes_on_with_the_command_lines_sessions(serve, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text('print("loading")\ndef get_weather(city: str): "Mine."\n')
    (folder := tmp_path / "real").mkdir()
    flags = flags_for(serve([WRITE, Reply("Done.")]), monkeypatch)
    assert toolring("run", "Go.", *flags, "--dir", folder, "--session", "s").status == 3
    with process("web", "--port", 0, "--no-open", *flags, "--tools", tmp_path / "mine.py", "--without", "grep") as web:
        site = Site(web.stdout.readline().strip())
        agent = site.api("GET", "sessions/new/agent")
        assert (len(agent["tools"]), agent["max_steps"], agent["folder"]) == (21, 40, None)
        assert {one["name"] for one in agent["tools"] if not one["on"]} == {"grep", "web_search", "fetch_url"}
        assert [session["id"] for session in site.api("GET", "sessions")] == ["s"]
        site.api("POST", "sessions/s/decide", {"call_id": "w1", "approve": True})
        assert site.settled()["items"][-1]["stop"] == "done"
        assert (folder / "a.md").read_text() == "one\n"
        taken = toolring("web", "--no-open", "--port", site.origin.rpartition(":")[2], *flags)
        assert (taken.status, "Cannot listen" in taken.err) == (1, True)
        web.send_signal(signal.SIGINT)
        assert (web.wait(), web.stderr.read()) == (130, "loading\nloading\n")


def test_one_call_opens_it_on_a_users_own_agent():
    program = (
        "from toolring import Agent; from toolring.web import serve\n"
        "def mine(): ...\n"
        "serve(Agent('anthropic:any', tools=[mine]), open=False)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as child:
        try:
            tools = Site(child.stdout.readline().strip()).api("GET", "sessions/s/agent")["tools"]
        finally:
            child.kill()
    assert [tool["name"] for tool in tools] == ["mine"]


@posix
@pytest.mark.slow
@pytest.mark.parametrize(("web_flags", "stop", "steps"), [([], "done", 43), (["--max-steps", 3], "max_steps", 3)])
def test_the_command_keeps_a_turns_own_limit_unless_a_flag_replaces_it(serve, monkeypatch, web_flags, stop, steps):
    sums = [Reply(calls=[Call("calculate", {"expression": f"{number} + 1"})]) for number in range(41)]
    model = serve([Reply(calls=[Call("pay")]), *sums, Reply("Done.")])
    flags, pay = flags_for(model, monkeypatch), tool(lambda: "Paid.", name="pay", approval=True)
    session = model.agent(tools=[pay]).run("Go.", session=Session.open(default_store(), "s"), max_steps=50).session
    session.deny(session.pending[0].id)
    with process("web", "--no-open", *flags, *web_flags) as web:
        assert Site(web.stdout.readline().strip()).turn(None)["items"][-1]["stop"] == stop
    assert len(model.requests) == steps
