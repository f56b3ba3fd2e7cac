"""One Agent for many users, each with a token of their own."""

import asyncio

import pytest
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, authorize_in_browser
from mcp_driver import until
from mcp_oauth_server import system_browser as system_browser
from mcp_oauth_server import tracker as tracker

from toolring import Agent, ConfigError, LoginRequired, MCPServer
from toolring.mcp import lifetime
from toolring.testing import ScriptedModel


def agent_with(server):
    return Agent(ScriptedModel([]), tools=[server])


def test_users_share_no_tools_results_or_connections(tracker, monkeypatch):
    monkeypatch.setattr("toolring.mcp.users.MOST_KEPT", 2)
    users = ["ann", "bob", "cy", "di"]
    tokens, before = {user: tracker.authority.token_for(user) for user in users}, set(lifetime._owners)

    async def token(ctx):
        return tokens[ctx.context]

    async def everyone():
        return await asyncio.gather(*(agent.acall("my_issues", {}, context=user) for user in users * 2))

    with MCPServer(tracker.url, auth=token) as server:
        agent = agent_with(server).adjust_tools(lambda tool, ctx: tool.replace(cache=60))
        assert [result.text for result in asyncio.run(everyone())] == [f"Issue 7 is open for {u}." for u in users * 2]
        until(lambda: len(set(lifetime._owners) - before) == 2)
        anns = {tool.name: tool for tool in agent.list_tools(context="ann")}
        assert anns.keys() - {tool.name for tool in agent.list_tools(context="bob")} == {"purge"}
        assert agent.call("debug", {}, context="bob").text == "[key hidden]"
        # A tool that was listed for ann does not carry her token.
        assert agent_with(anns["my_issues"]).call("my_issues", {}, context="bob").text == "Issue 7 is open for bob."
        with pytest.raises(ConfigError, match="a login for each user"):
            asyncio.run(anns["my_issues"]())
    assert not set(lifetime._owners) - before


@pytest.mark.parametrize(("token", "why"), [(None, "not logged in"), ("stale-token-1", "rejected the token")])
def test_a_user_with_no_valid_token_is_refused_alone(tracker, token, why):
    tokens = {"ann": tracker.authority.token_for("ann"), "bob": token}
    with MCPServer(tracker.url, name="tracker", auth=lambda ctx: tokens[ctx.context]) as server:
        agent = agent_with(server)
        with pytest.raises(LoginRequired, match=f"{why}. Have this user log in") as raised:
            agent.run("My issues?", context="bob")
        assert raised.value.server == "tracker"
        assert agent.call("my_issues", {}, context="ann").text == "Issue 7 is open for ann."


def test_the_function_may_give_the_sdks_auth_for_a_user(tracker, system_browser):
    app = OAuthApp("shop", store=InMemoryOAuthStore())

    async def show(address):
        await asyncio.to_thread(system_browser.open, address)

    with MCPServer(tracker.url, auth=lambda ctx: app.auth(tracker.url, user_id=ctx.context)) as server:
        agent = agent_with(server)
        with pytest.raises(LoginRequired, match="not logged in"):
            agent.list_tools(context="ann")
        asyncio.run(authorize_in_browser(app.auth(tracker.url, user_id="ann"), open_url=show))
        agent.list_tools(context="ann")
        tracker.authority.access.clear()
        assert agent.call("my_issues", {}, context="ann").text == "Issue 7 is open for ann."
        assert tracker.authority.refreshes == 1


def test_what_auth_cannot_be():
    url = "http://127.0.0.1:9/mcp"
    for given, options, why in [
        (url, {"auth": "my-own-token-1"}, "A fixed token goes in headers"),
        ("uvx thing", {"auth": "oauth"}, "A command takes env"),
        (url, {"auth": "oauth", "headers": {"authorization": "Bearer x"}}, "either auth, or"),
    ]:
        with pytest.raises(ConfigError, match=why) as raised:
            MCPServer(given, **options)
        assert "my-own-token-1" not in str(raised.value)
    with pytest.raises(ConfigError, match="must return a token or None, not a dict"):
        agent_with(MCPServer(url, auth=lambda ctx: {})).list_tools()
