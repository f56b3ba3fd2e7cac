"""Logins in errors, the run's key in what the user says, and a folder's files on their way to the network."""

import pytest
from cli_driver import everything_stored, flags_for, process, stored, toolring
from scripted import Call, Reply
from temporal_server import temporal  # noqa: F401
from web_driver import Site, serving

from toolring import Agent, Session, ToolError, tool
from toolring._util.home import default_store
from toolring.testing import ScriptedModel, call

SECRET = "madeUp7Qx2Lm9Rt4"
ERRORS = {
    "no answer from postgresql://ann:%s@db:5432/shop": "no answer from postgresql://[key hidden]@db:5432/shop",
    "redis://:%s@cache/0 is down": "redis://[key hidden]@cache/0 is down",
    "https://%s@git.example/a.git": "https://[key hidden]@git.example/a.git",
    "amqp://ann:p@%s@queue/a": "amqp://[key hidden]@queue/a",
    "mysql://ann:a/b#%s@db/shop": "mysql://[key hidden]@db/shop",
    r'{"url": "https:\/\/ann:%s@h\/a"}': r'{"url": "https:\/\/[key hidden]@h\/a"}',
    "401 for url 'https://h/a?api_key=%s&city=Oslo'": "401 for url 'https://h/a?api_key=[key hidden]&city=Oslo'",
    "with url: /v1?q=a&key=%s (Caused by x)": "with url: /v1?q=a&key=[key hidden] (Caused by x)",
    "https://h/?X-Amz-Signature=%s": "https://h/?X-Amz-Signature=[key hidden]",
    "https://h/?a=1&amp;accessToken=%s": "https://h/?a=1&amp;accessToken=[key hidden]",
    "https://h/#id_token=%s": "https://h/#id_token=[key hidden]",
    "/go?to=%2Fa%3Fsig%3D%s": "/go?to=%2Fa%3Fsig%3D[key hidden]",
    "host=db password=%s user=ann": "host=db password=[key hidden] user=ann",
    "Login(password='a %s', user='ann')": "Login(password='[key hidden]', user='ann')",
    "Server=db;Pwd=%s;Uid=ann": "Server=db;Pwd=[key hidden];Uid=ann",
    "Authorization: Basic %s==\nHost: h": "Authorization: Basic [key hidden]\nHost: h",
    "{'Authorization': 'Token %s', 'a': 'b'}": "{'Authorization': 'Token [key hidden]', 'a': 'b'}",
    "[(b'x-api-key', b'%s')]": "[(b'x-api-key', b'[key hidden]')]",
    "Command '['curl', '-u', 'ann:%s']' failed": "Command '['curl', '-u', 'ann:[key hidden]']' failed",
    "curl --user ann:%s https://h": "curl --user ann:[key hidden] https://h",
    "['deploy', '--token', '%s', 'a']": "['deploy', '--token', '[key hidden]', 'a']",
    "X-Api-Key: %s": "X-Api-Key: [key hidden]",
    "Cookie: a=1; id=%s\nHost: h": "Cookie: [key hidden]\nHost: h",
    '{"client_secret": "%s"}': '{"client_secret": "[key hidden]"}',
    "Illegal header value b'Bearer %s'": "Illegal header value b'Bearer [key hidden]'",
}
HARMLESS = [
    "https://h:8080/users/ann@example.com?keyword=a&max_tokens=5&author=b&code=NO",
    '{"url":"https://example.com","mail":"ann@example.com"}',
    "Authorization: the header is missing. Send a Bearer token.",
    "sorted(key=len) met token=EOF, and password: must be text",
]


def failing(error):
    def look() -> str:
        raise error

    return look


def told_of(error, session=None):
    model = ScriptedModel([call("look"), "Done."])
    Agent(model, tools=[failing(error)]).run("Go.", session=session)
    return model.requests[1].results[0].text


@pytest.mark.parametrize("text", ERRORS)
def test_a_login_in_an_exception_reaches_no_model_store_or_log(text, caplog):
    session = Session()
    assert told_of(OSError(text.replace("%s", SECRET)), session) == f"OSError: {ERRORS[text]}"
    assert SECRET not in session.export("journal") + caplog.text
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("text", HARMLESS)
def test_the_rest_of_an_error_is_kept(text):
    assert told_of(ToolError(text)) == text


def test_a_login_is_masked_in_a_tool_error_a_cause_and_a_hook(caplog):
    url = f"https://h/?token={SECRET}"
    assert told_of(ToolError(url)) == "https://h/?token=[key hidden]"
    wrapped = RuntimeError("No luck.")
    wrapped.__cause__ = OSError(url)
    assert told_of(wrapped) == "RuntimeError: No luck."
    model, session = ScriptedModel([call("look"), "Done."]), Session()
    Agent(model, tools=[failing(wrapped)], before_tool=lambda *_: failing(OSError(url))()).run("Go.", session=session)
    assert SECRET not in session.export("journal") + caplog.text
    assert caplog.text.count("OSError: https://h/?token=[key hidden]") >= 2


def test_a_result_keeps_its_signed_link():
    def link() -> str:
        return f"https://h/report.pdf?signature={SECRET}"

    model = ScriptedModel([call("link"), "Done."])
    Agent(model, tools=[link]).run("Go.")
    assert model.requests[1].results[0].text == link()


KEY = "sk-made-up-4Hn8Vb2Xc6Zq"


@tool(approval=True)
def pay() -> str:
    return "paid"


def test_the_key_is_masked_in_all_that_the_user_says(serve, caplog):
    model = serve([Reply(calls=[Call("pay", {})]), Reply("Done.")])
    model.key = KEY
    agent = model.agent(tools=[pay], system=f"system {KEY}", before_request=lambda ctx: f"note {KEY}")
    stored("s").send(f"early {KEY}")
    assert KEY.encode() not in everything_stored()
    (waiting,) = agent.run(f"prompt {KEY}", session=stored("s")).pending
    stored("s").deny(waiting.id, f"reason {KEY}")
    assert agent.run(session=stored("s")).stop == "done"
    assert [one.title for one in Session.find(default_store())] == ["prompt [key hidden]"]
    assert KEY.encode() not in everything_stored() + caplog.text.encode()
    sent = str(model.requests[-1].body)
    assert all(f"{word} [key hidden]" in sent for word in ("system", "note", "early", "prompt", "reason"))


def test_the_key_is_masked_in_a_loaded_history_and_a_task_for_a_child(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Session().load([{"role": "user", "content": KEY}]).messages[0].text == "[key hidden]"
    child = ScriptedModel(["Done."])
    Agent(ScriptedModel([call("ask_agent", task=KEY), "Done."]), tools=[Agent(child).as_tool()]).run("Go.")
    assert child.requests[0].prompt == "[key hidden]"


def test_the_command_line_stores_no_pasted_key(serve, monkeypatch):
    model = serve([Reply("Done.")])
    model.key = KEY
    flags = flags_for(model, monkeypatch)
    assert toolring("run", f"Use {KEY}", "--system", f"Use {KEY}", *flags).status == 0
    assert "Use [key hidden]" in toolring("sessions").out
    assert KEY.encode() not in everything_stored()


def test_the_page_stores_no_pasted_key(serve):
    model = serve([Reply("Done.")])
    model.key = KEY + "2"
    with serving(Agent(ScriptedModel([]))) as site:
        site.api("PUT", "model", {"model": model.name, "base_url": model.url, "key": model.key})
        site.turn(f"Use {model.key}")
    assert stored("s").messages[0].text == "Use [key hidden]"


@pytest.mark.slow
@pytest.mark.parametrize("knows_key", [True, False])
def test_a_submitted_prompt_is_masked_by_whoever_knows_the_key(serve, monkeypatch, temporal, tmp_path, knows_key):  # noqa: F811
    model = serve([Reply("Done.")])
    model.key = key = f"sk-made-up-{knows_key}-7Tg3"
    queue = ["--temporal", temporal, "--queue", tmp_path.name]
    with process("worker", *queue, *flags_for(model, monkeypatch)):
        monkeypatch.delenv(model.form.KEY_VARIABLE)
        monkeypatch.chdir(tmp_path)
        (tmp_path / ".env").write_text(f"{model.form.KEY_VARIABLE}={key}" * knows_key)
        for _ in range(2):  # The same run again is known by its prompt.
            assert toolring("run", f"Use {key}.", "--run-id", "s", *queue).out == "Done.\n"
    assert stored("s").messages[0].text == "Use [key hidden]."
    assert (key.encode() not in everything_stored()) == knows_key


FETCH = Reply(calls=[Call("fetch_url", {"url": "nonsense"})])  # It is refused before any connection is made.


@pytest.fixture
def stop_of(monkeypatch):
    def run(model, *flags):
        return toolring("run", "Go.", "--session", "s", "--json", *flags_for(model, monkeypatch), *flags).json["stop"]

    return run


def test_with_a_folder_a_network_call_asks(serve, stop_of, tmp_path):
    assert stop_of(serve([FETCH]), "--dir", tmp_path, "--web") == "approval"


def test_a_chat_asks_too(serve, monkeypatch, tmp_path):
    (tmp_path / "lines").write_text("Go.\n")
    flags = [*flags_for(serve([FETCH]), monkeypatch), "--dir", tmp_path, "--web", "--session", "s"]
    toolring("chat", *flags, stdin=tmp_path / "lines")
    assert [waiting.name for waiting in stored("s").pending] == ["fetch_url"]


@pytest.mark.slow
def test_the_page_asks_once_the_tools_are_switched_on(serve, stop_of, monkeypatch, tmp_path):
    stop_of(model := serve([Reply("Hello."), FETCH]), "--dir", tmp_path)
    with process("web", "--no-open", *flags_for(model, monkeypatch)) as server:
        site = Site(server.stdout.readline().strip())
        site.api("PUT", "tool", {"name": "fetch_url", "on": True})
        site.turn("Go.")
        for session, asks in (("s", True), ("other", False)):
            tools = {tool["name"]: tool["asks"] for tool in site.api("GET", f"sessions/{session}/agent")["tools"]}
            assert [tools[name] for name in ("fetch_url", "web_search", "get_weather")] == [asks] * 3
    assert [waiting.name for waiting in stored("s").pending] == ["fetch_url"]


@pytest.mark.slow
def test_a_worker_asks_in_a_session_that_had_a_folder(serve, stop_of, monkeypatch, temporal, tmp_path):  # noqa: F811
    stop_of(model := serve([Reply("Hello."), FETCH]), "--dir", tmp_path)
    queue = ["--temporal", temporal, "--queue", tmp_path.name]
    with process("worker", *queue, "--web", *flags_for(model, monkeypatch)):
        assert toolring("run", "Go.", "--session", "s", "--json", *queue).json["stop"] == "approval"


def test_without_a_folder_or_with_yes_none_asks(serve, stop_of, tmp_path):
    assert stop_of(serve([FETCH, Reply("Done.")]), "--web") == "done"
    assert stop_of(serve([FETCH, Reply("Done.")]), "--dir", str(tmp_path), "--yes") == "done"


@pytest.mark.parametrize("order", [1, -1])
def test_the_two_flags_may_come_in_different_turns(serve, stop_of, tmp_path, order):
    first, second = [["--dir", str(tmp_path)], ["--web"]][::order]
    model = serve([Reply("Hello."), FETCH])
    assert [stop_of(model, *first), stop_of(model, *second)] == ["done", "approval"]
