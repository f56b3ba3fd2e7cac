"""Logging in to an MCP server, against an authorization server on loopback."""

import asyncio
import json
import logging
import socket
import stat

import pytest
from cli_driver import posix, process, toolring
from mcp.client.oauth import BrowserAuth, ClientCredentialsAuth
from mcp_driver import call, tools_of
from mcp_oauth_server import SERVICE_SECRET, consent
from mcp_oauth_server import system_browser as system_browser
from mcp_oauth_server import tracker as tracker
from scripted import Call, Reply
from scripted.model import KEY

from toolring import LoginRequired, MCPServer, Session
from toolring._util.home import home
from toolring.mcp import servers_from

ANNS = "Issue 7 is open for ann."
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


def flags_for(model):
    return "-m", model.name, "--base-url", model.url


def every_transport(test):
    kinds = [{}, pytest.param({"legacy": True}, marks=slow), pytest.param({"sse": True}, marks=slow)]
    return pytest.mark.parametrize("tracker", kinds, indirect=True, ids=str)(test)


@every_transport
def test_one_login_is_kept_refreshed_and_revoked(tracker, system_browser):
    authority = tracker.authority

    async def five_at_once(server):
        await asyncio.gather(*(server.list_tools() for _ in range(5)))

    with MCPServer(tracker.url, auth="oauth") as first, MCPServer(tracker.url, auth="oauth") as second:
        asyncio.run(five_at_once(first))
        assert call(second, "my_issues") == ANNS
        authority.access.clear()
        assert call(first, "my_issues") == call(second, "my_issues") == ANNS
        assert (system_browser.opened, authority.refreshes) == (1, 1)
        authority.revoke("ann")
        with pytest.raises(LoginRequired, match=f"expired or was revoked. Log in with: toolring login {tracker.url}$"):
            call(first, "close_issue", number=7)
        assert call(first, "my_issues") == ANNS
        assert (system_browser.opened, tracker.closed) == (2, [])
        assert first.logout() is True and not authority.refresh and not authority.access


@posix
@slow
def test_tokens_are_the_owners_alone_and_masked(tracker, system_browser, serve, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    model = serve([Reply(calls=[Call("debug", {})]), Reply("Done.")])
    with MCPServer(tracker.url, auth="oauth") as server:
        session = model.agent(tools=[server]).run("Go.", session=Session.open(tmp_path / "s.db", "s")).session
    assert session.messages[2].results[0].text == "[key hidden] [key hidden]"
    assert not [token for token in tracker.authority.issued if token in caplog.text + repr(session.entries)]
    kept = [home() / "logins", *(home() / "logins").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in kept] == [0o700, 0o600]


@slow
@pytest.mark.parametrize(
    ("user", "why"), [("ann", "the login was declined"), (None, "no browser could be opened here")]
)
def test_a_refused_login_ends_the_run_before_the_model_is_asked(tracker, system_browser, serve, user, why):
    model = serve([Reply("You have no open issues.")])
    system_browser.user, system_browser.answer = user, "no"
    ended = toolring("run", *flags_for(model), "--mcp", tracker.url, "My issues?")
    assert (ended.status, ended.out, model.requests) == (1, "", [])
    assert f"needs a login: you are not logged in, and {why}. Log in with: toolring login {tracker.url}" in ended.err


@slow
def test_a_damaged_store_is_named(tracker):
    (home() / "logins").mkdir()
    (home() / "logins" / "oauth.sqlite3").write_text("junk" * 100)
    assert (
        f"Could not log in to 127.0.0.1: the logins in {home() / 'logins'} cannot" in toolring("login", tracker.url).err
    )


@slow
def test_lint_leads_to_the_browser_too(tracker, system_browser):
    assert "purge" in toolring("lint", "--mcp", tracker.url).out and system_browser.opened == 1


def test_without_auth_the_error_says_what_to_add(tracker):
    with MCPServer(tracker.url) as server, pytest.raises(LoginRequired, match='give MCPServer auth="oauth"'):
        tools_of(server)


def test_client_credentials(tracker):
    def service(secret):
        options = {"issuer": tracker.origin, "client_id": "robot", "client_secret": secret, "scopes": ["read"]}
        return MCPServer(tracker.url, auth=ClientCredentialsAuth(tracker.url, **options))

    with service(SERVICE_SECRET) as server:
        assert call(server, "debug") == "[key hidden]"
        tracker.authority.revoke("robot")
        assert call(server, "my_issues") == "Issue 7 is open for robot."
    with service("wrong-secret-1") as server, pytest.raises(LoginRequired, match="Check the credentials") as raised:
        tools_of(server)
    assert "invalid_client" in str(raised.value) and "wrong-secret-1" not in str(raised.value)


@slow
def test_the_sdks_browser_login_may_outlast_the_time_to_connect(tracker):
    async def slowly(address):
        await asyncio.sleep(1.1)
        await asyncio.to_thread(consent, address)

    with MCPServer(tracker.url, auth=BrowserAuth("mine", open_url=slowly), start_timeout=1) as server:
        assert call(server, "my_issues") == ANNS


@slow
@pytest.mark.parametrize("tracker", [{"registers": False}], indirect=True)
def test_a_client_that_was_registered_in_advance(tracker, system_browser, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        unused_port = listener.getsockname()[1]
    assert "only clients that were registered in advance" in toolring("login", tracker.url).err
    tracker.authority.register("mine", "my-client-secret", f"http://localhost:{unused_port}/callback")
    oauth = {"clientId": "mine", "clientSecret": "my-client-secret", "callbackPort": unused_port}
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"issues": {"url": tracker.url, "oauth": oauth}, "other": {"command": "other"}}))
    assert "one of its servers: issues, other" in toolring("login", file).err
    assert toolring("login", file, "issues").out == "Logged in to issues.\n"
    tracker.authority.access.clear()
    [server, _] = servers_from(str(file))
    with server:
        assert call(server, "my_issues") == ANNS
    assert (tracker.authority.logins, tracker.authority.refreshes) == (1, 1)
    assert toolring("logout", file, "issues").out == "Logged out of issues.\n"


@slow
def test_two_processes_share_one_login_and_one_refresh(tracker, serve):
    with process("login", tracker.url, "--no-open") as login:
        login.stderr.readline()
        consent(login.stderr.readline().strip())
        assert (login.stdout.read(), login.wait()) == ("Logged in to 127.0.0.1.\n", 0)
    tracker.authority.access.clear()
    tracker.authority.rejected_before_refresh = 2
    models = [serve([Reply(calls=[Call("my_issues", {})]), Reply("Done.")]) for _ in range(2)]
    commands = [("run", *flags_for(model), "--mcp", tracker.url, "My issues?") for model in models]
    with process(*commands[0]) as one, process(*commands[1]) as other:
        assert all(ANNS in child.communicate()[1] for child in (one, other))
    assert (tracker.authority.logins, tracker.authority.refreshes) == (1, 1)
    assert toolring("logout", tracker.url).out == "Logged out of 127.0.0.1.\n"
    assert toolring("logout", tracker.url).out == "You were not logged in to 127.0.0.1.\n"
